use orch_testkit::github::Fault;
use serde_json::{Value, json};

use super::{Shop, bearer, send};

#[test]
fn a_failed_write_may_or_may_not_have_happened() {
    let shop = Shop::new();
    let url = format!("{}/repos/acme/shop/issues/1/comments", shop.github.url());
    for (fault, status, comments) in [
        (Fault::BadGateway, Some(502), 0),
        (Fault::Drop, None, 0),
        (Fault::SecondaryLimit { retry_after: Some(1) }, Some(429), 0),
        (Fault::WriteThen502, Some(502), 1),
        (Fault::WriteThenDrop, None, 2),
    ] {
        shop.github.when("POST issues/*/comments").fail(fault);
        let reply = send("POST", &url, &bearer(&shop.alice), &json!({"body": "Hello"}));
        assert_eq!((reply.map(|it| it.status), shop.pull.comments().len()), (status, comments));
    }
}

#[test]
fn a_hook_pushes_between_two_calls() {
    let shop = Shop::new();
    let (pull, alice) = (shop.pull.clone(), shop.alice.clone());
    shop.github.when("GET pulls/1").after(move || drop(pull.push(&alice, [("b.txt", "b\n")])));
    let head = || shop.get("pulls/1").json["head"]["sha"].clone();
    assert_ne!(head(), head());
}

#[test]
fn only_unchanged_answers_are_free() {
    let shop = Shop::new();
    shop.github.set_quota(2);
    let url = format!("{}/repos/acme/shop/pulls/1", shop.github.api_url());
    let etag = shop.get("pulls/1").header("etag").to_owned();
    let headers = format!("{}if-none-match: {etag}\r\n", bearer(&shop.alice));
    assert_eq!(send("GET", &url, &headers, &Value::Null).unwrap().status, 304);
    assert_eq!(shop.get("pulls/1").header("x-ratelimit-remaining"), "0");
    shop.get("pulls/1").is(403, "rate limit");
}

#[test]
fn what_it_does_not_know_is_refused_and_remembered() {
    let shop = Shop::new();
    let comment = json!({"path": "a.txt", "line": 5, "body": "x", "subject_type": "line"});
    shop.call(&shop.alice, "POST pulls/1/reviews", json!({"comments": [comment]}))
        .is(422, "subject_type");
    shop.get("pulls?limit=5").is(422, "limit");
    shop.get("pulls/1/wishes").is(404, "no such route");
    assert_eq!(shop.github.take_complaints().len(), 3);
}
