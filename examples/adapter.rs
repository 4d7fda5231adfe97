//! A custom adapter: an identity, and one method from a prompt to an answer.
//!
//!     cargo run --example adapter
//!
//! This one needs no model. Yours would send `request.prompt` to one.

use std::error::Error;

use orch_review::{
    AgentAdapter, AgentFailure, Change, Identity, Reply, Request, Review, Reviewer, async_trait,
};
use serde_json::json;

/// Objects to each `dbg!` that a change adds.
struct DebugHunter;

#[async_trait]
impl AgentAdapter for DebugHunter {
    fn identity(&self) -> Identity {
        Identity::new("debug-hunter", "example")
    }

    async fn run(&self, request: Request) -> Result<Reply, AgentFailure> {
        let (mut path, mut findings) = ("", Vec::new());
        for row in request.prompt.lines() {
            let added = row.trim_start_matches(char::is_numeric).strip_prefix('+');
            if let Some((name, _)) = row.strip_prefix("=== ").and_then(|it| it.split_once(" (")) {
                path = name;
            } else if let Some(code) = added.filter(|code| code.contains("dbg!")) {
                let (severity, message) = ("warning", "This prints in production.");
                findings.push(
                    json!({"path": path, "quote": code, "severity": severity, "message": message}),
                );
            }
        }
        let rating = if findings.is_empty() { 8 } else { 6 };
        let answer = json!({"summary": "Looked for dbg!.", "rating": rating, "findings": findings});
        Ok(Reply::new(answer.to_string()))
    }
}

const DIFF: &str = "\
--- a/src/cart.rs
+++ b/src/cart.rs
@@ -20,2 +20,3 @@ impl Cart {
         let total = self.items.iter().map(Item::price).sum();
+        dbg!(&total);
         total
";

async fn review() -> Result<Review, Box<dyn Error>> {
    Ok(Reviewer::new(DebugHunter).review(Change::from_unified_diff(DIFF)?).await?)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    for finding in review().await?.open_findings() {
        println!("{}: {}", finding.location(), finding.message);
    }
    Ok(())
}

#[tokio::test]
async fn its_finding_lands_on_the_line() {
    assert_eq!(review().await.unwrap().findings[0].location(), "src/cart.rs:21");
}
