//! Reviews the diff on standard input with Claude Code.
//!
//!     git diff main | cargo run --example embed

use std::{error::Error, io};

use orch_review::{AgentAdapter, Change, Cli, CliAgent, Reviewer, text::terminal_line};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let diff = io::read_to_string(io::stdin())?;
    println!("{}", review(CliAgent::new(Cli::Claude), &diff).await?);
    Ok(())
}

async fn review(agent: impl AgentAdapter + 'static, diff: &str) -> Result<String, Box<dyn Error>> {
    let review = Reviewer::new(agent).review(Change::from_unified_diff(diff)?).await?;

    // An agent that fails leaves a review with no approval, and the reason.
    if let Some(unread) = review.failures.first() {
        return Err(unread.failure.message.as_str().into());
    }
    let mut report = String::new();
    for finding in review.open_findings() {
        let line = format!("{}: {}: {}", finding.location(), finding.severity, finding.title);
        report += &(terminal_line(&line) + "\n");
    }
    Ok(report + review.recommendation.map_or("nothing to review", |verdict| verdict.as_str()))
}

#[tokio::test]
async fn it_reports_what_a_scripted_agent_finds() {
    let script = r#"echo '{"summary": "", "rating": 3, "findings": [
        {"path": "a.py", "quote": "n = 1 / 0", "severity": "critical", "message": "It throws"}]}'"#;
    let agent = orch_review::CommandAgent::shell("script", script);
    let diff = "--- a/a.py\n+++ b/a.py\n@@ -7 +7 @@\n-n = 1\n+n = 1 / 0\n";

    assert_eq!(review(agent, diff).await.unwrap(), "a.py:7: critical: It throws\nrequest_changes");
}
