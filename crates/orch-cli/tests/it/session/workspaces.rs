//! What agents and gates find around them.

use super::*;

#[test]
fn a_workspace_has_its_copies_its_set_up_and_a_port_of_its_own() {
    let world = crew(
        "touch $SHARED/in-$ORCH_TASK; until [ -f $SHARED/in-x -a -f $SHARED/in-y ]; do sleep 0.05; done
         cat .env installed >$ORCH_TASK.txt; echo $URL >>$SHARED/urls",
    );
    world.rescript("critic", &format!("ls -A >>$SHARED/seen\n{}", say(&approval())));
    let teardown = tally(&world, "teardown", "ran");
    world.repo.write(".gitignore", "installed\n").commit("Ignore what set-up makes");
    world.repo.write(".env", "COLOUR=red\n").write(
        "orch.toml",
        format!(
            "[workspace]\ncopy = ['.env']\nsetup = 'echo yes >installed'\nteardown = '{teardown}'\n\
             env = {{ URL = 'localhost:$ORCH_PORT' }}"
        ),
    );

    let session = run(&world, "x y", &["--test", "test -f .env -a -f installed"]).json(0);

    assert_eq!(files(&world, &session), ".gitignore a.txt x.txt y.txt");
    assert_eq!(file(&world, &session, "x.txt"), "COLOUR=red\nyes");
    let urls = shared(&world, "urls");
    let [one, other] = urls.lines().collect::<Vec<_>>()[..] else { panic!("{urls}") };
    assert!(one != other && one["localhost:".len()..].parse::<u16>().is_ok(), "{urls}");
    assert!(!shared(&world, "seen").contains(".env"));
    assert!(shared(&world, "teardown").lines().count() >= 3);
}

#[test]
fn agents_and_gates_get_no_code_host_token() {
    let mut world = crew("env >x.txt");
    world.env("GH_TOKEN", "ghp_secret_token").env("SSH_AUTH_SOCK", "/agent");

    let session = run(&world, "x", &["--test", "test -z \"$GH_TOKEN\""]).json(0);

    let seen = file(&world, &session, "x.txt");
    assert!(!seen.contains("ghp_secret_token") && !seen.contains("SSH_AUTH_SOCK=/agent"), "{seen}");
}

#[test]
fn a_session_starts_from_a_subfolder_of_a_linked_worktree() {
    let world = crew(WRITE);
    let linked = world.repo.at(world.scratch("linked"));
    world.repo.git(["worktree", "add", "-b", "side", linked.path().to_str().unwrap()]);
    let base = linked.write("sub/b.txt", "b\n").commit("Add a folder");

    let session = run(&world, "x", &["-C", linked.path().join("sub").to_str().unwrap()]).json(0);

    assert_eq!(session["base"], base);
    assert_eq!(files(&world, &session), "a.txt sub/b.txt x.txt");
}

#[test]
fn a_deleted_repository_gives_a_clear_message_and_the_record_still_opens() {
    let world = crew("exit 1");
    let id = text(&run(&world, "x", &[]).json(4)["id"]).to_owned();
    let elsewhere = world.scratch("elsewhere");
    let orch = |command: &str| world.orch([command, &id, "-C", elsewhere.to_str().unwrap()]);
    fs::remove_dir_all(world.repo.path().join(".git")).unwrap();

    assert_has(&orch("resume").spawn().wait().stderr, "repository");
    assert_eq!(orch("show").json(0)["status"], "blocked");
}

#[test]
fn teardown_comes_after_an_unfinished_turn_is_saved() {
    let world = crew("echo $CALL >>x.txt; [ $CALL = 2 ]");
    world.repo.write("orch.toml", "workspace.teardown = 'git clean -fdq'");
    let session = run(&world, "x", &[]).json(0);
    assert_eq!(file(&world, &session, "x.txt"), "1\n2");
}

#[test]
fn what_set_up_makes_is_never_committed_but_a_file_beside_it_is() {
    let world = crew("echo test >tests/x.txt");
    let shared_folder = world.scratch("shared");
    let setup = format!(
        "mkdir -p tests; echo secret >tests/token; cd {}; echo >begun; [ -f go ] || {{ touch $OLDPWD/half; sleep 600; }}",
        shared_folder.display()
    );
    world.repo.write("orch.toml", format!("workspace.setup = '{setup}'"));
    let orch = run(&world, "x", &["--no-integrate"]).spawn();
    orch_testkit::cli::wait_until("set-up has begun", || !shared(&world, "begun").is_empty());
    orch.signal("TERM");
    orch.exits(130);
    fs::write(shared_folder.join("go"), "").unwrap();

    let session = world.orch(["resume"]).json(0);

    let commit = text(&session["tasks"][0]["commit"]);
    assert_eq!(world.repo.git(["ls-tree", "-r", "--name-only", commit]), "a.txt\ntests/x.txt");
}

#[test]
fn a_submodule_is_filled_from_the_users_copy_even_at_an_unpushed_commit() {
    let world = crew("cat libs/lib/lib.txt >x.txt");
    let library = orch_testkit::repo::TestRepo::with_files([("lib.txt", "pushed\n")]);
    let url = library.url();
    world.repo.git(["-c", "protocol.file.allow=always", "submodule", "add", &url, "libs/lib"]);
    let copy = world.repo.at(world.repo.path().join("libs/lib"));
    copy.config("user.name", "Tester").config("user.email", "tester@example.com");
    copy.write("lib.txt", "unpushed\n").commit("Change the library");
    world.repo.commit("Add a submodule");

    let session = run(&world, "x", &["--test", "grep unpushed libs/lib/lib.txt"]).json(0);

    assert_eq!(file(&world, &session, "x.txt"), "unpushed");
}

#[test]
fn stale_build_output_and_undeclared_packages_pass_no_gate() {
    let world = crew("");
    world.repo.write(".gitignore", "dist/\nnode_modules/\n").write("src/util", "").commit("Add");
    world.repo.write("orch.toml", "session.max_repair_rounds = 0");
    let test = "mkdir -p dist; cp src/* dist; test -e dist/util -o -e node_modules/util";
    for install in ["true", "mkdir -p node_modules/util", "true"] {
        world.rescript("writer", &format!("mv src/util src/helpers; {install}"));
        let session = run(&world, "x", &["--test", test]).json(1);
        assert_eq!(column(&session["gates"], "outcome"), "failed");
    }
}

#[test]
fn the_users_stash_branches_and_config_are_out_of_an_agents_reach() {
    let script = "git stash; git stash pop; git checkout main; git config user.name Agent
        echo done >x.txt; git add -A; git commit -m Mine; rm -rf $(git rev-parse --git-common-dir)";
    let world = crew(script);
    world.settings("[sandbox]\nmode = 'off'");
    world.repo.write("a.txt", "private\n").git(["stash"]);
    let before = world.repo.fingerprint();

    let session = run(&world, "x", &[]).json(0);

    assert_eq!(
        (file(&world, &session, "a.txt"), files(&world, &session)),
        ("one".into(), "a.txt x.txt".into())
    );
    assert_eq!(world.repo.fingerprint(), before);
    assert_eq!(world.repo.git(["worktree", "list"]).lines().count(), 1);
}

#[test]
fn a_session_runs_in_a_reftable_repository() {
    let repo = orch_testkit::repo::TestRepo::init(&["--ref-format=reftable"]);
    repo.write("a.txt", "one\n").commit("Start");
    let world = World::with_repo(env!("CARGO_BIN_EXE_orch"), repo);
    hire(&world, "echo done >x.txt; git add -A; git commit -qm Mine");
    assert_eq!(files(&world, &run(&world, "x", &["--test", "git log"]).json(0)), "a.txt x.txt");
}

const WRITE_IGNORED: &str =
    "mkdir -p tools/build; echo steps >tools/build/steps.py; echo use >x.txt";

#[test]
fn an_ignored_source_file_goes_back_to_its_author() {
    let world = crew(&format!("if [ $CALL = 1 ]; then {WRITE_IGNORED}; else git add -f tools; fi"));
    world.repo.write(".gitignore", "build/\n").commit("Ignore");

    let session = run(&world, "x", &["--test", "test -e a.txt"]).json(0);

    assert_has(&world.prompts("writer")[1], "tools/build/steps.py (git ignores it)");
    assert_eq!(file(&world, &session, "tools/build/steps.py"), "steps");
    assert_eq!(warnings(&session, "workspace"), "");
}

#[test]
fn what_stays_ignored_is_named_to_the_reviewer_the_repair_and_the_user_and_is_kept() {
    let fetch = r#"git checkout $(sed -n 's/^- In \([0-9a-f]*\):.*/\1/p' "$PROMPT") -- tools"#;
    let world =
        crew(&format!("if [ $ORCH_ROLE = repair ]; then {fetch}; else {WRITE_IGNORED}; fi"));
    world.repo.write(".gitignore", "build/\n").commit("Ignore");

    let session =
        run(&world, "x", &["--test", "test ! -e x.txt -o -e tools/build/steps.py"]).json(0);
    world.orch(["clean"]).exits(0);

    assert_has(&world.prompts("critic")[0], "tools/build/steps.py");
    assert_eq!(file(&world, &session, "tools/build/steps.py"), "steps");
    let warning = warnings(&session, "workspace");
    assert_has(&warning, "tools/build/steps.py");
    let kept = warning.rsplit(' ').next().unwrap();
    assert_eq!(world.repo.git(["show", &format!("{kept}:tools/build/steps.py")]), "steps");
}

#[test]
fn a_builds_output_costs_no_call_and_unignored_packages_go_back_once() {
    let build = "mkdir -p dist; echo >dist/a.js; echo done >x.txt";
    for (script, calls) in [
        (build.to_owned(), 1),
        (format!("{build}; mkdir -p node_modules/a; echo >node_modules/a/b"), 2),
    ] {
        let world = crew(&script);
        world.repo.write(".gitignore", "dist/\n").commit("Ignore");
        let session = run(&world, "x", &[]).json(0);
        assert_eq!(
            (world.prompts("writer").len(), files(&world, &session)),
            (calls, ".gitignore a.txt x.txt".into())
        );
    }
}

#[test]
fn a_commit_inside_a_submodule_fails_the_turn() {
    let world = crew("cd lib; echo $CALL >lib.txt; git commit -qam Mine");
    let library = orch_testkit::repo::TestRepo::with_files([("lib.txt", "one\n")]);
    world.repo.git(["-c", "protocol.file.allow=always", "submodule", "add", &library.url(), "lib"]);
    world.repo.commit("Add a submodule");

    let session = run(&world, "x", &[]).json(4);

    assert_has(text(&session["halts"][0]["message"]), "inside the submodule lib");
    assert_has(&world.repo.git(["-C", "lib", "log", "--all", "--format=%s"]), "Mine");
    assert!(world.prompts("critic").is_empty());
}

#[test]
fn a_gate_that_fixes_files_has_its_fix_reviewed_and_gated() {
    let fix = "if grep -qs untidy x.txt; then echo tidy >x.txt; fi";
    let world = crew(&format!("if [ $CALL = 1 ]; then echo untidy >x.txt; else {fix}; fi"));

    let session = run(&world, "x", &["--test", fix]).json(0);

    assert_has(&world.prompts("writer")[1], "it changed 1 tracked file: x.txt");
    assert_eq!(
        (file(&world, &session, "x.txt"), world.prompts("critic").len()),
        ("tidy".into(), 2)
    );
    world
        .repo
        .write("x.txt", "untidy\n")
        .write("orch.toml", format!("gates.integration_test_command = '{fix}'"))
        .commit("Add");
    world.orch(["gates", "--fresh"]).exits(1);
    world.orch(["gates"]).exits(1);
}

#[test]
fn workspaces_that_would_find_the_checkouts_packages_are_refused() {
    let mut world = crew(WRITE);
    world.repo.write(".gitignore", "node_modules\n.orch\n").write("node_modules/a/index.js", "");
    let home = world.repo.path().join(".orch");
    world.env("ORCH_HOME", home);

    assert_has(&run(&world, "x", &[]).exits(2).stderr, "set ORCH_HOME");
    world.orch(["gates", "--fresh"]).exits(2);
    assert!(world.prompts("writer").is_empty());
}

#[test]
fn a_secret_of_a_copied_file_and_a_link_into_the_workspace_go_back_to_the_author() {
    let first = "cp keys.json keys.bak; grep URL .env >url; cp .env .env.bak; ln -s $PWD/a.txt link; echo done >x.txt";
    let world = crew(&format!(
        "if [ $CALL = 1 ]; then {first}; else rm *.bak .env.bak url; ln -sf a.txt link; fi"
    ));
    world
        .repo
        .write(".env", "API_KEY=0123456789\nURL=db://me:l0ng-password@host\n")
        .write("keys.json", "[\"one long private line\"]")
        .write("orch.toml", "workspace.copy = ['.env', 'keys.json']");

    let session = run(&world, "x", &[]).json(0);

    for path in [".env.bak", "keys.bak", "url"] {
        assert_has(&world.prompts("writer")[1], &format!("{path} holds the"));
    }
    assert_has(&world.prompts("writer")[1], "the symlink link leads to");
    assert_eq!(files(&world, &session), "a.txt link x.txt");
}

#[test]
fn a_tool_that_an_agent_installs_for_the_whole_user_helps_no_gate() {
    let install =
        "mkdir -p $npm_config_prefix/bin; cp $(command -v sh) $npm_config_prefix/bin/tool";
    let mut world = crew(&format!("{install}; tool -c 'echo done >x.txt'"));
    let prefix = world.scratch("bin").with_file_name("");
    world.env("npm_config_prefix", prefix).repo.write("orch.toml", "session.max_repair_rounds = 0");

    let session = run(&world, "x", &["--test", "test ! -e x.txt || tool -c :"]).json(1);

    assert_eq!(file(&world, &session, "x.txt"), "done");
}

#[test]
fn a_gate_finds_nothing_that_an_earlier_one_built_beside_the_workspace() {
    let world = crew(WRITE);
    run(&world, "x", &["--test", "mkdir ../build"]).json(0);
    run(&world, "x", &["--test", "mkdir ../build"]).json(0);
}

#[test]
fn a_copied_value_that_is_a_word_or_is_public_may_be_committed() {
    let world = crew("echo password=postgres public-123 >x.txt; cp .env.example moved.example");
    let settings = "DB_PASSWORD=postgres\nAPI_KEY=public-123\n";
    world.repo.write(".env.example", settings).commit("Add an example");
    world.repo.write(".env", settings).write("orch.toml", "workspace.copy = ['.env']");
    run(&world, "x", &[]).json(0);
    assert_eq!(world.prompts("writer").len(), 1);
}

#[test]
fn a_file_that_was_refused_as_private_is_taken_once_it_is_no_longer_copied() {
    let world = crew("test -e x.txt || cp .env x.txt");
    world
        .repo
        .write(".env", "API_KEY=0123456789\n")
        .write("orch.toml", "workspace.copy = ['.env']");
    run(&world, "x", &[]).json(4);
    world.repo.write("orch.toml", "workspace.copy = []");
    assert_eq!(file(&world, &world.orch(["resume"]).json(0), "x.txt"), "API_KEY=0123456789");
}
