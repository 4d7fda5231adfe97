use orch_testkit::github::{Access, Check, Commit, Rules, TokenKind};
use orch_testkit::repo::TestRepo;
use serde_json::{Value, json};

use super::{Shop, bearer, lines, send};

#[test]
fn a_branch_gets_one_pull_request() {
    let shop = Shop::new();
    let new = json!({"title": "Again", "head": "topic", "base": "main"});
    shop.call(&shop.alice, "POST pulls", new).is(422, "already exists for acme:topic");
    assert_eq!(shop.get("pulls?head=acme:topic").json[0]["number"], 1);
    assert_eq!(shop.get("pulls?head=acme:other").json, json!([]));
}

#[test]
fn a_large_diff_is_refused_and_binaries_have_no_patch() {
    let shop = Shop::new();
    let binary = Commit::new("Add files").write("0.bin", [0, 1]);
    shop.pull.push(&shop.alice, (0..300).fold(binary, |all, n| all.write(&format!("f{n}"), "x\n")));
    let url = format!("{}/repos/acme/shop/pulls/1", shop.github.url());
    send("GET", &url, "accept: application/vnd.github.diff\r\n", &Value::Null)
        .unwrap()
        .is(406, "too_large");

    let files = shop.get("pulls/1/files");
    assert_eq!(files.json.as_array().unwrap().len(), 30);
    assert!(files.json[0].get("patch").is_none() && files.json[1]["patch"].is_string());
    assert!(files.header("link").contains("/repositories/1/pulls/1/files?page=2"));
}

#[test]
fn mergeable_is_null_for_a_while_and_base_sha_goes_stale() {
    let shop = Shop::new();
    shop.repo.configure(|it| it.mergeable_delay = 1);
    let tip =
        shop.repo.push(&shop.alice, "main", [("a.txt", lines(&[]).replace("line 5", "five"))]);
    assert_eq!(shop.get("pulls/1").json["mergeable"], Value::Null);
    let pull = shop.get("pulls/1").json;
    assert_eq!([&pull["mergeable"], &pull["mergeable_state"]], [&json!(false), &json!("dirty")]);
    assert_ne!(pull["base"]["sha"], tip);
}

#[test]
fn a_merge_obeys_the_guard_and_the_rules_but_an_admin_skips_classic_protection() {
    let shop = Shop::new();
    let admin = shop.github.user("root");
    shop.repo.grant(&admin, Access::Admin);
    shop.repo.protect("main", Rules::requiring(&["test"]));
    shop.repo.set_check(&shop.pull.head(), Check::job("test").failing("no"));
    let merge = |user, sha: &str| shop.call(user, "PUT pulls/1/merge", json!({"sha": sha}));

    merge(&admin, &"0".repeat(40)).is(409, "Head branch was modified");
    merge(&shop.alice, &shop.pull.head()).is(405, "rule violations");
    shop.pull.set_draft(true);
    merge(&admin, &shop.pull.head()).is(405, "still a draft");
    shop.pull.set_draft(false);
    merge(&admin, &shop.pull.head()).is(200, r#""merged":true"#);
    assert_eq!(shop.repo.read("main", "a.txt"), Some(lines(&[5, 25])));
}

#[test]
fn git_works_over_http_within_what_the_token_may_do() {
    let shop = Shop::new();
    let scratch = TestRepo::new();
    let limited = shop.github.user_with("alice", TokenKind::NoWorkflowScope);
    let clone = scratch.at(scratch.scratch("clone"));
    shop.repo.configure(|it| it.private = true);
    shop.repo.protect("main", Rules::default());
    shop.repo.clone_as(&limited, clone.path());

    clone.git(["fetch", "origin", "refs/pull/1/head"]);
    let pushed = clone.switch("topic").write("b.txt", "b\n").commit("Add b");
    clone.git(["push", "origin", "topic"]);
    assert_eq!(shop.pull.head(), pushed);

    let refusal = |target| clone.try_git(["push", "origin", target]).unwrap_err();
    assert!(refusal("HEAD:main").contains("Protected branch"));
    assert!(refusal("HEAD:refs/pull/1/head").contains("hidden ref"));
    clone.write(".github/workflows/ci.yml", "on: push\n").commit("Add CI");
    assert!(refusal("topic").contains("`workflow` scope"));
    let stranger = shop.github.user("stranger");
    shop.call(&stranger, "GET pulls/1", Value::Null).is(404, "Not Found");
}

#[test]
fn a_fork_moves_its_pull_request_and_an_old_name_redirects() {
    let shop = Shop::new();
    let bob = shop.github.user("bob");
    let fork = shop.repo.fork(&bob);
    fork.push(&bob, "idea", [("b.txt", "1\n")]);
    let pull = shop.repo.open_pull(&bob, "bob:idea", "An idea");
    let head = fork.push(&bob, "idea", [("b.txt", "2\n")]);
    assert_eq!(shop.repo.git(&["rev-parse", "refs/pull/2/head"]), head);
    pull.delete_fork();

    shop.repo.rename("acme/store");
    let moved = shop.get("pulls/2");
    assert_eq!(moved.status, 301);
    let found = send("GET", moved.header("location"), &bearer(&bob), &Value::Null).unwrap().json;
    assert_eq!([&found["head"]["sha"], &found["head"]["repo"]], [&json!(head), &Value::Null]);
}
