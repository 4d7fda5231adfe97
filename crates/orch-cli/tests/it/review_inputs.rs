//! Changes of every size and spelling, and findings that are badly placed.

use std::{collections::HashSet, fs, os::unix::fs::PermissionsExt};

use orch_testkit::{
    cli::{World, approval, say},
    repo::TestRepo,
};
use serde_json::{Value, json};

use crate::{each, fault, objection, reviewed_by};

fn numbered(name: &str, lines: usize) -> String {
    (0..lines).map(|line| format!("let value = compute(input, {name}_{line}_x);\n")).collect()
}

/// How many different lines from [`numbered`] reached the reviewer.
fn lines_seen(world: &World) -> usize {
    let prompts = world.prompts("critic").concat();
    prompts.split([' ', ')']).filter(|word| word.ends_with("_x")).collect::<HashSet<_>>().len()
}

#[test]
fn every_line_of_a_large_change_reaches_the_reviewer_at_little_extra_cost() {
    for (files, lines) in [(1, 20_000), (200, 100), (301, 1)] {
        let world = reviewed_by(&approval());
        for file in 0..files {
            world.repo.write(format!("src/f{file}.rs"), numbered(&format!("f{file}"), lines));
        }
        let review = world.orch(["review"]).json(0);
        assert_eq!(each(&review["files"], "coverage"), json!(vec!["reviewed"; files]));
        assert_eq!(lines_seen(&world), files * lines);
        let diff = world.orch(["diff"]).exits(0).stdout.len();
        let sent = world.prompts("critic").concat().len();
        assert!(lines == 1 || sent * 10 <= diff * 14, "{sent} bytes for a diff of {diff}");
    }
}

#[test]
fn only_the_hunk_of_a_huge_file_is_sent_and_a_huge_line_is_cut_openly() {
    let world = reviewed_by(&approval());
    let huge = numbered("old", 75_000);
    world.repo.write("huge.rs", &huge).commit("Huge");
    world
        .repo
        .write("huge.rs", huge.replace("old_500_x", "edited"))
        .write("line.rs", "x".repeat(2 << 20));
    let review = world.orch(["review", "--base", "HEAD"]).json(0);
    let prompts = world.prompts("critic").concat();
    assert!(prompts.contains("edited") && prompts.len() < 50_000, "{}", prompts.len());
    assert!(review["files"][1]["reason"].as_str().unwrap().contains("cut"), "{}", review["files"]);
}

#[test]
fn a_large_log_does_not_crowd_out_the_source_after_it() {
    let world = reviewed_by(&approval());
    world.repo.write("a.log", "GET / 200\n".repeat(30_000)).write("z.rs", numbered("z", 3));
    world.orch(["review"]).exits(0);
    assert_eq!(lines_seen(&world), 3);
}

#[test]
fn awkward_names_and_bytes_are_reviewed_anchored_and_applied() {
    let files: [(&str, &[u8], &[u8]); 5] = [
        ("é/pay.py", b"a\nbad\n", b"a\ngood\n"),
        ("with space.py", b"a\nbad\n", b"a\ngood\n"),
        ("latin1.py", b"caf\xe9\nbad\n", b"caf\xe9\ngood\n"),
        ("crlf.py", b"\xef\xbb\xbfa\r\nbad\r\n", b"\xef\xbb\xbfa\r\ngood\r\n"),
        ("unended.py", b"a\nbad", b"a\ngood"),
    ];
    let world = reviewed_by(&objection(
        files.map(|(path, ..)| fault(path, "bad", json!({ "suggestion": "good" }))),
    ));
    files.iter().for_each(|(path, before, _)| _ = world.repo.write(path, before));
    assert_eq!(each(&world.orch(["review"]).json(1)["findings"], "line"), json!([2, 2, 2, 2, 2]));
    world.orch(["apply", "--all"]).exits(0);
    for (path, _, after) in files {
        assert_eq!(fs::read(world.repo.path().join(path)).unwrap(), after, "{path}");
    }
}

#[test]
fn every_kind_of_change_is_listed_whatever_git_is_set_to() {
    let world = reviewed_by(&approval());
    let repo = &world.repo;
    let submodule = |digit: &str| {
        repo.git([
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("160000,{},vendor", digit.repeat(40)),
        ]);
        repo.git(["commit", "-m", "Move the submodule"]);
    };
    repo.write("old.rs", numbered("kept", 9))
        .write("gone.rs", "check_access();\n")
        .write("tool", "ls\n");
    repo.git(["add", "."]);
    submodule("1");
    repo.git(["mv", "old.rs", "new.rs"]);
    repo.remove("gone.rs").write("logo.webp", b"RIFF\0\0\0\0WEBPVP8 \xff\xfe");
    fs::set_permissions(repo.path().join("tool"), PermissionsExt::from_mode(0o755)).unwrap();
    repo.git(["add", "gone.rs", "logo.webp", "tool"]);
    submodule("2");
    repo.config("diff.renames", "false").config("diff.noprefix", "true");
    repo.config("color.ui", "always").config("diff.external", "false");

    let files = &world.orch(["review", "HEAD^..HEAD"]).json(0)["files"];
    assert_eq!(each(files, "path"), json!(["gone.rs", "logo.webp", "new.rs", "tool", "vendor"]));
    assert_eq!(
        each(files, "status"),
        json!(["deleted", "added", "renamed", "modified", "modified"])
    );
    assert_eq!(
        (&files[1]["coverage"], &files[2]["old_path"]),
        (&json!("excluded"), &json!("old.rs"))
    );
    let prompt = &world.prompts("critic")[0];
    assert!(
        prompt.contains("check_access();") && !prompt.contains("WEBP") && !prompt.contains('\x1b')
    );
}

#[test]
fn a_finding_is_placed_by_its_quote() {
    let world = reviewed_by(&approval());
    let text = |changed: &dyn Fn(usize) -> Option<&'static str>| -> String {
        (1..=90)
            .map(|at| changed(at).map_or(format!("line {at}\n"), |it| format!("{it}\n")))
            .collect()
    };
    world.repo.write("f", text(&|_| None)).commit("Ninety lines");
    world.repo.write(
        "f",
        text(&|at| match at {
            5 => Some("once"),
            20 | 35 | 50 | 65 | 80 => Some("again"),
            _ => None,
        }),
    );
    let place = |finding: Value| {
        world.rescript("critic", &say(&objection([finding])));
        let found = &world.orch(["review", "--base", "HEAD", "--full"]).json(1)["findings"][0];
        json!([found["side"], found["line"], found["applicable"]])
    };
    assert_eq!(place(fault("b/f", "once", json!({ "line": 25 }))), json!(["new", 5, false]));
    assert_eq!(
        place(fault("f", "again", json!({ "line": 53, "suggestion": "x" }))),
        json!(["new", 50, true])
    );
    assert_eq!(place(fault("f", "line 35", json!({}))), json!(["old", 35, false]));
    assert_eq!(
        place(fault("invented", "once", json!({ "line": 5, "suggestion": "x" }))),
        json!(["new", null, false])
    );
    let across = json!({ "quote": null, "line": 5, "end_line": 20, "suggestion": "x" });
    assert_eq!(place(fault("f", "", across)), json!(["new", 5, false]));
}

#[test]
fn a_diff_means_the_same_however_it_is_saved_and_needs_no_repository() {
    let world = reviewed_by(&objection([fault("x.py", "new", json!({}))]));
    let diff = "--- a/x.py\n+++ b/x.py\n@@ -1,2 +1,2 @@\n same\n-old\n+new\n";
    let result = |review: Value| {
        json!([
            each(&review["files"], "path"),
            each(&review["findings"], "id"),
            each(&review["findings"], "line")
        ])
    };
    let outside = world.scratch("outside");
    let review = |file| world.orch(["-C", outside.to_str().unwrap(), "review", "--diff", file]);
    let clean = result(review("-").stdin(diff).json(1));
    assert_eq!((&clean[0], &clean[2]), (&json!(["x.py"]), &json!([2])));
    for saved in [diff.replace('\n', "\r\n"), format!("\u{feff}{diff}"), diff.trim_end().to_owned()]
    {
        fs::write(outside.join("saved.diff"), &saved).unwrap();
        assert_eq!(result(review("saved.diff").json(1)), clean, "{saved:?}");
    }
}

#[test]
fn a_prompt_too_long_for_an_argument_arrives_whole() {
    let world = crate::world();
    let instructions = "Mind the details.\n".repeat(10_000);
    fs::write(world.scratch("home/.config/orch").join("rules.md"), &instructions).unwrap();
    world.agent_with("critic", "instructions = 'rules.md'", &say(&approval()));
    world.repo.write("z.rs", numbered("z", 3));
    world.orch(["review"]).exits(0);
    assert!(world.prompts("critic")[0].starts_with(&instructions));
    assert_eq!(lines_seen(&world), 3);
}

#[test]
fn what_is_staged_is_reviewed_and_gated_before_the_first_commit() {
    let world = World::with_repo(crate::ORCH, TestRepo::new());
    world.reviewer("critic", &approval());
    world
        .repo
        .write("a.json", "{}\n")
        .write("orch.toml", "review.max_comments = 3")
        .write("later", "");
    world.repo.git(["add", "a.json"]);

    let review = world.orch(["review", "--staged"]).json(0);

    assert_eq!(each(&review["files"], "path"), json!(["a.json"]));
    assert_eq!(world.orch(["gates"]).json(0)["outcome"], "passed");
    assert!(world.repo.try_git(["rev-parse", "--verify", "HEAD"]).is_err());
}
