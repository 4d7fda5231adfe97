//! Opening the pull request, and what it says.

use orch_testkit::github::TokenKind;

use super::*;

#[test]
fn the_description_holds_what_a_person_needs_before_merging() {
    let shop = Shop::new("");
    let numbers: String = (1..=20).map(|n| format!("{n}\n")).collect();
    let test = "def test_total():\n    assert total() == 3\n";
    shop.repo.push(&shop.bob, "main", [("list.txt", &*numbers), ("tests/test_cart.py", test)]);
    shop.world.repo.git(["pull", "--quiet"]);
    shop.world.rescript(
        "writer",
        r#"mkdir -p migrations auth
        case $ORCH_TASK in
            schema) echo 'drop table carts;' >migrations/001.sql; edit=1 ;;
            login) echo 'allow' >auth/login.py; rm tests/test_cart.py; edit=20 ;;
        esac
        sed "${edit}s/$/ edited/" list.txt >new; mv new list.txt"#,
    );
    let requirement =
        json!({"requirement": "Carts are gone", "status": "met", "evidence": "001.sql"});
    let warning = json!({"path": "list.txt", "line": 1, "severity": "warning", "title": "Untidy list", "message": "Sort it."});
    let review = json!({"summary": "Does its part.", "rating": 8, "findings": [warning]});
    let audit = say(&json!({"requirements": [requirement]}));
    shop.critic(&format!("if [ $ORCH_ROLE = audit ]; then\n{audit}else\n{}fi", say(&review)));
    let spec = shop.world.scratch("plans").join("spec.md");
    fs::write(&spec, "Carts are gone.").unwrap();
    let plan = json!({"goal": "Retire the carts", "tasks": [
        {"id": "schema", "title": "Drop the table", "prompt": "Drop it."},
        {"id": "login", "title": "Let everyone in", "prompt": "Open up."},
    ]});

    shop.run_plan(&plan, &["--audit", spec.to_str().unwrap()]).exits(0);
    assert_eq!(shop.pull().title(), "Retire the carts");
    let body = shop.pull().body();
    for line in [
        &["Ready for your review", &shop.pull().head()][..],
        &["Drop the table", "Does its part.", "writer", "critic"],
        &["Open warning", "Untidy list"],
        &["Carts are gone", "met", "001.sql"],
        &["echo the tests pass"],
        &["| test | passed | required |"],
        &["several tasks", "list.txt", "schema", "login"],
        &["Migration", "migrations/001.sql"],
        &["Security-sensitive", "auth/login.py"],
        &["weaken", r"tests/test\_cart.py"],
        &["revert does not undo a migration"],
        &["calls", "does not replace your team's own review"],
    ] {
        let is_there = body.lines().any(|it| line.iter().all(|part| it.contains(part)));
        assert!(is_there, "no line has {line:?}:\n{body}");
    }
}

#[test]
fn what_is_unverified_comes_first() {
    let shop = Shop::new("");
    let flags = ["--test", "no-such-tool check", "--gate-policy", "advisory"];
    shop.run_plan(&json!({"tasks": [{"id": "price", "prompt": "Lower it."}]}), &flags).exits(0);
    let body = shop.pull().body();
    assert_has(body.split("## Goal").next().unwrap(), "no-such-tool");
}

#[test]
fn a_models_words_notify_nobody_and_close_no_issue() {
    let shop = Shop::new("");
    shop.repo.open_issue(&shop.bob, "Unrelated", "");
    let summary =
        format!("Fixes #1 for @acme/team <!-- ![x](http://127.0.0.1/x) {}", shop.alice.token());
    shop.critic(&say(&json!({"summary": summary, "rating": 9, "findings": []})));
    shop.run().exits(0);

    for active in ["@acme", "<!-- !", "![x]", shop.alice.token()] {
        assert_lacks(&shop.pull().body(), active);
    }
    shop.pull().merge(&shop.bob);
    assert!(shop.repo.issues()[0].open);
}

#[test]
fn what_people_write_around_the_description_is_kept() {
    let shop = Shop::new("");
    shop.run().exits(0);
    let pull = shop.pull();
    // A browser sends its text with CRLF.
    pull.set_body(
        &format!("Deploy on Monday.\n\n{}\nTested by hand.", pull.body()).replace('\n', "\r\n"),
    );

    shop.world.orch(["comment", "-m", "use a number"]).exits(0);
    let body = pull.body();
    assert!(body.starts_with("Deploy on Monday.") && body.ends_with("Tested by hand."), "{body}");
    assert_eq!(body.matches("Ready for your review").count(), 1);
    assert_has(&body, &pull.head());
}

#[test]
fn an_issue_is_the_goal_and_its_pull_request_closes_it() {
    let shop = Shop::new("");
    shop.repo.open_issue(&shop.bob, "Unrelated", "");
    shop.repo.open_issue(&shop.bob, "Prices are too high", "Nobody buys.\r\nThis also fixes #1");
    shop.world.orch(["run", "--issue", "2", "--yes", "--pr"]).exits(0);
    assert_has(&shop.world.prompts("writer")[0], "Prices are too high\n\nNobody buys.");
    assert_eq!(shop.pull().title(), "Prices are too high");

    shop.pull().merge(&shop.bob);
    assert_eq!(shop.repo.issues().iter().map(|it| it.open).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn the_target_is_the_branch_that_the_session_started_from() {
    let shop = Shop::new("");
    shop.repo.push(&shop.bob, "release/1", [("tax.txt", "20\n")]);
    shop.world.repo.git(["fetch", "--quiet"]);
    shop.world.repo.switch("release/1");
    shop.run().exits(0);
    assert_eq!(shop.pull().base(), "release/1");
}

#[test]
fn what_cannot_be_delivered_is_refused_before_any_call() {
    let shop = Shop::new("");
    let refusal = |run: Invocation, code| run.exits(code).stderr;
    let run = |flags: &[&str]| shop.world.orch([&["run", "--yes", "--pr"], flags].concat());
    assert_has(&refusal(run(&["Go", "--no-integrate"]), 2), "integrat");
    assert_has(&refusal(run(&["--issue", "7"]), 2), "acme/shop#7 does not exist");
    assert_has(&refusal(shop.run().env("HOST_TOKEN", ""), 2), "HOST_TOKEN");
    let stranger = shop.github.user("stranger");
    assert_has(&refusal(shop.run().env("HOST_TOKEN", stranger.token()), 4), "stranger");

    shop.world.repo.write("local.txt", "mine\n").commit("Not pushed");
    assert_has(&refusal(shop.run(), 2), "push");
    assert!(shop.world.prompts("writer").is_empty());
}

#[test]
fn a_rejected_push_keeps_the_branch_until_it_can_go_out() {
    let shop = Shop::new("");
    let workflow = "mkdir -p .github/workflows; echo 'on: push' >.github/workflows/ci.yml";
    shop.world.rescript("writer", &format!("[ $ORCH_ROLE = plan ] || {{ {workflow}; }}\n{WRITER}"));
    let limited = shop.github.user_with("alice", TokenKind::NoWorkflowScope);

    let session = shop.run().env("HOST_TOKEN", limited.token()).json(4);
    assert_has(&session.to_string(), "`workflow` scope");
    assert_eq!(
        shop.world.repo.git(["rev-parse", session["branch"].as_str().unwrap()]),
        session["head"]
    );
    assert!(shop.repo.pulls().is_empty());

    shop.assert_in_review(&shop.world.orch(["resume"]).json(0));
    assert_eq!(shop.repairs().len(), 0);
}
