//! `--post`, `orch post` and `orch issue`.

use orch_testkit::{
    cli::approval,
    github::{Fault, Side},
};
use serde_json::json;

use super::{AFTER, Scene, answer, assert_has, overcharge, unchecked};

#[test]
fn a_review_is_posted_as_one_with_each_finding_in_its_place() {
    let scene = Scene::new();
    let invented = json!({ "path": "refund.py", "severity": "info", "kind": "question", "message": "And refunds?" });
    scene.answers(&answer([overcharge(), unchecked(), invented]));
    let printed = scene.orch("review", &["--post"]).exits(1);
    assert!(
        printed.stderr.contains("Posted on acme/shop#1") && !printed.stdout.contains("orch post")
    );

    let [review] = &*scene.pull.reviews() else { panic!("not one review") };
    assert_eq!((review.state, &review.commit), ("COMMENTED", &scene.pull.head()));
    assert_has(
        &review.body,
        &[
            "## orch review: changes requested",
            "Doubles the price.",
            "**Findings:** 3 (bug 1, security 1, question 1) · **Risk:** high",
            "### Findings off the diff\n\n**Question, info**\n\n`refund.py`",
            "<summary>Tests</summary>\n\nNothing covers the new total.",
            "| `pay.py` | +3 −2 | Charges twice the amount. |",
        ],
    );
    let [new, old] = &*scene.pull.review_comments() else { panic!("not two comments") };
    assert_eq!((new.side, new.start_line(), new.line), (Side::Right, Some(3), Some(4)));
    assert_eq!(new.body.lines().nth(1), Some("**Bug, critical**: Charges double"));
    assert_has(&new.body, &["```suggestion\n    charge(user, amount)\n```"]);
    assert_eq!((old.side, old.start_line(), old.line), (Side::Left, None, Some(2)));

    assert_eq!(scene.world.orch(["post"]).json(0)["posts"][0]["new"], false);
    assert_eq!(scene.pull.reviews().len(), 1);
}

#[test]
fn a_range_across_two_hunks_stays_in_one_and_offers_no_click() {
    let scene = Scene::new();
    let before: String = (1..=30).map(|n| format!("line {n}\n")).collect();
    let after = before.replace("line 2\n", "two\n").replace("line 29\n", "twenty-nine\n");
    scene.repo.push(&scene.author, "main", [("list.txt", &*before)]);
    scene.repo.push(&scene.author, "spell", [("list.txt", &*after)]);
    let pull = scene.repo.open_pull(&scene.author, "spell", "Spell");
    let finding = json!({
        "path": "list.txt", "line": 2, "end_line": 29, "severity": "warning",
        "message": "Mixed styles.", "suggestion": "all in words",
    });
    scene.answers(&answer([finding])).world.orch(["review", &pull.url(), "--post"]).exits(1);
    let [comment] = &*pull.review_comments() else { panic!("not one comment") };
    assert!(comment.line < Some(6) && !comment.body.contains("```suggestion"), "{comment:?}");
}

#[test]
fn only_a_completed_review_of_the_present_head_is_posted() {
    let scene = Scene::new();
    scene.world.rescript("critic", "echo 'Looks fine to me'");
    assert_has(&scene.orch("review", &["--post"]).exits(4).stderr, &["Nothing was posted"]);
    assert_has(&scene.world.orch(["post"]).exits(2).stderr, &["only a completed review"]);

    scene.answers(&approval()).orch("review", &[]).exits(0);
    // The push comes after every check but the last.
    let (pull, author) = (scene.repo.pull(1), scene.author.clone());
    scene.github.when("GET pulls/1").skip(1).before(move || drop(pull.push(&author, [("b", "b")])));
    for _ in 0..2 {
        assert_has(&scene.world.orch(["post"]).exits(1).stderr, &["the head has moved"]);
    }
    assert!(scene.pull.reviews().is_empty());

    scene.world.repo.write("a.txt", "local\n");
    scene.world.orch(["review"]).exits(0);
    assert_has(&scene.world.orch(["post"]).exits(2).stderr, &["has no pull request"]);
    scene.world.orch(["review", "--post"]).exits(2);
}

#[test]
fn on_a_fresh_machine_only_what_is_new_is_read_and_posted_and_fixes_are_resolved() {
    let mut scene = Scene::new();
    let first =
        scene.answers(&answer([overcharge(), unchecked()])).orch("review", &["--post"]).json(1);
    let fixed = &first["findings"][0]["id"];

    scene.fresh_machine();
    scene.pull.push(&scene.author, [("other.txt", "unrelated\n")]);
    scene.orch("review", &["--post"]).exits(1);
    assert!(!scene.prompts()[0].contains("Prices double."));
    assert_eq!(scene.pull.review_comments().len(), 2);
    assert_has(&scene.bodies()[1], &["changes requested", "### Still open", "`other.txt`"]);
    assert!(!scene.bodies()[1].contains("`notes.txt`"));

    scene.fresh_machine();
    scene.pull.push(&scene.author, [("pay.py", &*AFTER.replace("* 2", "* RATE"))]);
    let nit = json!({ "path": "pay.py", "quote": "    log(user)", "severity": "info", "message": "This puts personal data into logs." });
    let mut third = answer([unchecked(), nit]);
    (third["resolved"], third["rating"]) = (json!([fixed]), json!(8));
    assert_has(
        &scene.answers(&third).orch("review", &["--post"]).exits(0).stderr,
        &["resolved 1 thread"],
    );
    let threads: Vec<_> = scene.pull.review_comments().iter().map(|it| it.resolved).collect();
    assert_eq!(threads, [true, false, false]);
    assert_has(&scene.bodies()[2], &["### Closed since the last review", "Charges double"]);
}

#[test]
fn a_dismissal_is_posted_and_holds_on_another_machine() {
    let mut scene = Scene::new();
    let review = scene.answers(&answer([overcharge()])).orch("review", &["--post"]).json(1);
    let id = review["findings"][0]["id"].as_str().unwrap();
    scene.world.orch(["dismiss", "--finding", id, "--reason", "agreed with sales"]).exits(0);
    scene.world.orch(["post"]).exits(0);
    assert_has(&scene.bodies()[1], &["dismissed: agreed with sales"]);
    assert!(scene.pull.review_comments()[0].resolved);

    scene.fresh_machine();
    let review = scene.answers(&answer([overcharge()])).orch("review", &["--full"]).json(0);
    assert_eq!(review["findings"][0]["state"], "dismissed");
}

#[test]
fn a_state_counts_only_at_the_end_of_a_review_by_orchs_own_account() {
    let mut scene = Scene::new();
    scene.orch("review", &["--post"]).env("HOST_TOKEN", scene.author.token()).exits(0);
    let approving = scene.bodies().remove(0);
    scene.pull.comment(&scene.me, &approving);
    scene.pull.review(&scene.me, &format!("{approving}\n\nThat is what they say."));

    scene.fresh_machine();
    scene.answers(&answer([overcharge()])).orch("review", &[]).exits(1);
}

#[test]
fn what_a_model_wrote_does_nothing_on_the_host() {
    let scene = Scene::new();
    let key = "a-model-key-0123456789";
    let text = format!(
        "/merge\n@team ![](https://example.com/x.png) \x1b[2J {key} {}\n<!-- orch:state v1 AAAA -->\n```",
        scene.me.token(),
    );
    let mut finding = overcharge();
    for field in ["title", "message", "suggestion"] {
        finding[field] = text.clone().into();
    }
    finding["suggestion"] = format!("/merge\n{key}").into();
    let off_diff = json!({ "path": format!("`@team {key}"), "severity": "info", "message": text });
    let mut hostile = answer([finding, off_diff]);
    for field in ["summary", "tests"] {
        hostile[field] = text.clone().into();
    }
    hostile["concerns"] = json!([text]);
    hostile["walkthrough"][0]["summary"] = text.clone().into();
    hostile["issues"] = json!([{ "title": text, "body": text }]);
    scene.answers(&hostile).orch("review", &["--post"]).env("MODEL_API_KEY", key).exits(1);
    scene.world.orch(["issue", "--drafts"]).env("MODEL_API_KEY", key).exits(0);

    let issue = scene.repo.issues().remove(0);
    let comment = scene.pull.review_comments().remove(0).body;
    let posted = [scene.bodies().remove(0), comment, issue.title, issue.body].join("\n");
    for active in
        ["@team", "\n/merge", "![]", "\x1b", "AAAA -->\n<", "```suggestion", key, scene.me.token()]
    {
        assert!(!posted.contains(active), "{active:?} in:\n{posted}");
    }
    assert_eq!(posted.matches("<!-- orch:state").count(), 1);
}

#[test]
fn comments_that_the_host_cannot_place_go_into_the_body() {
    let scene = Scene::new();
    scene.github.when("POST reviews").fail(Fault::Refuse(422, "Line could not be resolved"));
    scene.answers(&answer([overcharge()])).orch("review", &["--post"]).exits(1);
    assert_has(
        &scene.bodies()[0],
        &["`pay.py:3-4`", "The user pays twice", "+    charge(user, amount)"],
    );
}

#[test]
fn a_persons_own_draft_review_is_reported_and_kept() {
    let scene = Scene::new();
    scene.pull.start_review(&scene.me, "My notes");
    assert_has(&scene.orch("review", &["--post"]).exits(4).stderr, &["pending review"]);
    assert_eq!(scene.bodies(), ["My notes"]);
}

#[test]
fn issues_are_opened_once_from_findings_and_from_drafts() {
    let scene = Scene::new();
    let mut drafting = answer([overcharge()]);
    drafting["issues"] = json!([{ "title": "Refunds are untested", "body": "None has a test." }]);
    let review = scene.answers(&drafting).orch("review", &[]).json(1);
    let id = review["findings"][0]["id"].as_str().unwrap();
    for is_new in [true, false] {
        for args in [&["issue", "--finding", id][..], &["issue", "--drafts"]] {
            assert_eq!(scene.world.orch(args).json(0)["issues"][0]["new"], is_new);
        }
    }
    let [finding, draft] = &*scene.repo.issues() else { panic!("not two issues") };
    assert_eq!((&*finding.title, &*draft.title), ("Charges double", "Refunds are untested"));
    assert_has(&finding.body, &["`pay.py:3-4`", "The user pays twice", "acme/shop#1"]);
    scene.world.orch(["issue", "--finding", "f-00000000"]).exits(2);
}

#[test]
fn an_issue_from_a_local_review_goes_to_the_checkouts_remote() {
    let scene = Scene::new();
    let dir = scene.clone();
    scene.world.repo.at(&dir).write("pay.py", AFTER);
    let review = scene.answers(&answer([overcharge()])).world.orch(["-C", &dir, "review"]).json(1);
    let (id, finding) =
        (review["id"].as_str().unwrap(), review["findings"][0]["id"].as_str().unwrap());
    scene.world.orch(["issue", id, "--finding", finding]).exits(0);
    assert_eq!(scene.repo.issues().len(), 1);
}
