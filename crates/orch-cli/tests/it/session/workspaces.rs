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
