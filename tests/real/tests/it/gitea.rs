//! What orch's Gitea client assumes about the server, asked of the server itself.

use orch_testkit::gitea::Gitea;
use serde_json::json;

use crate::tool;

#[test]
fn gitea_takes_a_comment_on_no_line_and_ignores_githubs_merge_guard() {
    let mut gitea = Gitea::start(tool("gitea"));
    let repo = gitea.create_repo(&gitea.user("acme"), "shop", [("a.txt", "one\n")]);
    let alice = gitea.user("alice");
    repo.grant(&alice, "write");
    repo.protect("main", &["test"], 0);
    let old = repo.push(&alice, "topic", [("a.txt", "two\n")]);
    let head = repo.push(&alice, "topic", [("a.txt", "three\n")]);
    repo.open_pull(&alice, "topic", "Count on");
    repo.set_status(&head, "test", "success", "");

    let comment = json!({"path": "missing.txt", "new_position": 99, "body": "Nowhere"});
    let review = json!({"event": "COMMENT", "comments": [comment]});
    assert_eq!(repo.call(&alice, "POST pulls/1/reviews", review)["comments_count"], 1);

    gitea.restart();
    orch_testkit::cli::wait_until("it can merge", || repo.get("pulls/1")["mergeable"] == true);
    repo.call(&alice, "POST pulls/1/merge", json!({"Do": "merge", "sha": old}));
    assert_eq!(repo.read("main", "a.txt").as_deref(), Some("three\n"));
}
