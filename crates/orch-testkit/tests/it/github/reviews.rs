use orch_testkit::github::TokenKind;
use serde_json::{Value, json};

use super::{Reply, Shop, bearer, lines, send};

fn post(shop: &Shop, body: Value) -> Reply {
    shop.call(&shop.alice, "POST pulls/1/reviews", body)
}

#[test]
fn one_misplaced_comment_refuses_the_whole_review() {
    let shop = Shop::new();
    let good = json!({"path": "a.txt", "line": 2, "body": "On context"});
    for (bad, message) in [
        (json!({"path": "a.txt", "line": 15, "body": "x"}), "Line could not"),
        (json!({"path": "b.txt", "line": 5, "body": "x"}), "Path could not"),
        (json!({"path": "a.txt", "start_line": 6, "line": 5, "body": "x"}), "Start position"),
        (json!({"path": "a.txt", "start_line": 5, "line": 25, "body": "x"}), "same hunk"),
    ] {
        post(&shop, json!({"event": "COMMENT", "comments": [good, bad]})).is(422, message);
    }
    assert!(shop.pull.reviews().is_empty());
    post(&shop, json!({"event": "COMMENT", "comments": [good]})).is(200, "COMMENTED");
}

#[test]
fn reviews_that_github_refuses() {
    let shop = Shop::new();
    post(&shop, json!({"event": "APPROVE"})).is(422, "your own pull request");
    post(&shop, json!({"event": "COMMENT"})).is(422, r#""errors":[""]"#);
    post(&shop, json!({"event": "COMMENT", "body": "x".repeat(65_537)})).is(422, "too long");
    let short = &shop.pull.head()[..12];
    post(&shop, json!({"event": "COMMENT", "body": "x", "commit_id": short})).is(422, "commitOID");
    post(&shop, json!({"body": "No event"})).is(200, "PENDING");
    post(&shop, json!({"event": "COMMENT", "body": "x"})).is(422, "one pending review");
}

#[test]
fn a_push_renumbers_or_outdates_comments_and_commit_id_guards_nothing() {
    let shop = Shop::new();
    let old = shop.pull.head();
    shop.pull.comment_on(&shop.alice, "a.txt", 5, "Goes away");
    shop.pull.comment_on(&shop.alice, "a.txt", 25, "Moves");
    shop.pull.push(&shop.alice, [("a.txt", format!("first\n{}", lines(&[25])))]);

    let comments = shop.get("pulls/1/comments").json;
    assert_eq!([&comments[0]["line"], &comments[0]["original_line"]], [&Value::Null, &json!(5)]);
    assert_eq!(comments[1]["line"], 26);
    post(&shop, json!({"event": "COMMENT", "body": "Late", "commit_id": old})).is(200, &old);
}

#[test]
fn threads_are_paged_and_resolved_in_graphql() {
    let shop = Shop::new();
    shop.github.set_page_size(1);
    shop.pull.comment_on(&shop.alice, "a.txt", 5, "One");
    shop.pull.comment_on(&shop.alice, "a.txt", 25, "Two");
    let ask = |user, query: &str, variables: Value| {
        let url = format!("{}/api/graphql", shop.github.url());
        send("POST", &url, &bearer(user), &json!({"query": query, "variables": variables})).unwrap()
    };
    let threads = |after: &Value| {
        let query = r#"query($after: String) { repository(owner: "acme", name: "shop") {
            pullRequest(number: 1) { reviewThreads(first: 100, after: $after) {
                pageInfo { endCursor } nodes { id } } } } }"#;
        let mut reply = ask(&shop.alice, query, json!({"after": after})).json;
        reply["data"]["repository"]["pullRequest"]["reviewThreads"].take()
    };
    let second = threads(&threads(&Value::Null)["pageInfo"]["endCursor"]);

    let resolve = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { isResolved } } }";
    let app = shop.github.user_with("robot", TokenKind::App);
    ask(&app, resolve, second["nodes"][0].clone()).is(200, "FORBIDDEN");
    ask(&shop.alice, resolve, second["nodes"][0].clone()).is(200, r#""isResolved":true"#);
    let resolved: Vec<_> = shop.pull.review_comments().iter().map(|it| it.resolved).collect();
    assert_eq!(resolved, [false, true]);
}
