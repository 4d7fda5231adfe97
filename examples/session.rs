//! Drives a session in the repository at hand, with the agent CLIs on `PATH`, and follows it.
//!
//!     cargo run --example session -- /tmp/orch-home "Add rate limiting" "make test"
//!
//! The work ends up on a branch of its own. The checkout does not change.

use std::error::Error;

use orch_core::{
    session::{SessionRecord, Status},
    text::terminal_line,
};
use orch_engine::{
    CancellationToken, Orch, Setup,
    progress::{Progress, Update},
    session::{self, Start, Steer, Work},
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, home, goal, test] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: session STATE_FOLDER GOAL TEST_COMMAND".into());
    };
    let record = deliver(Setup::new(home, "."), goal, test).await?;
    println!("{}: {}", record.status, record.branch.unwrap_or_default());
    Ok(())
}

async fn deliver(setup: Setup, goal: &str, test: &str) -> Result<SessionRecord, Box<dyn Error>> {
    let orch = Orch::open(setup).await?;
    let mut policy = orch.policy()?;
    policy.gates.integration_test_command = Some(test.to_owned());

    let cancel = CancellationToken::new();
    let progress = Progress::new(|update| match update {
        Update::Phase { row, phase, .. } => eprintln!("{row}: {phase:?}"),
        Update::Finished { row, detail, .. } => eprintln!("{row}: {}", terminal_line(&detail)),
        _ => {}
    });

    let start = Start::new(Work::Goal(goal.to_owned()), policy);
    let record = session::start(&orch, start, &progress, &cancel).await?;
    if record.status != Status::AwaitingApproval {
        return Ok(record);
    }
    // This is the place to show the plan to a person.
    Ok(session::steer(&orch, &record.id, Steer::Approve(None), &progress, &cancel).await?)
}

#[tokio::test]
async fn scripted_agents_deliver_a_tested_branch() {
    use orch_review::{CommandAgent, Launcher};
    use orch_testkit::repo::{GIT_ENV, TestRepo};

    let script = r#"case $ORCH_ROLE in
        plan) echo '{"goal": "Greet", "tasks": [{"id": "greet", "prompt": "Write hello.txt"}]}' ;;
        implement) echo hello > hello.txt; echo Done ;;
        *) echo '{"summary": "Greets.", "rating": 9, "findings": []}' ;;
    esac"#;
    let repo = TestRepo::with_files([("README.md", "A project\n")]);
    let mut setup = Setup::new(repo.scratch("home"), repo.path());
    setup.launcher = Launcher::default().envs(GIT_ENV);
    for name in ["one", "other"] {
        setup.agents.push(std::sync::Arc::new(CommandAgent::shell(name, script)));
    }

    let record = deliver(setup, "Greet", "grep -q hello hello.txt").await.unwrap();
    assert_eq!(record.status, Status::Done);
    assert_eq!(repo.git(["show", &format!("{}:hello.txt", record.branch.unwrap())]), "hello");
}
