//! orch against real programs, one module for each subject. Run it with `scripts/test-real`.

mod agents;
mod automation;
mod conformance;
mod delivery;
mod disks;
mod double;
mod gates;
mod gitea;
mod pulls;
mod python;
mod reports;
mod reviews;
mod sandbox;
mod sessions;
mod user;
mod workers;

use std::{env, path::PathBuf};

/// A path that `scripts/test-real` passes in a variable.
fn given(variable: &str) -> PathBuf {
    env::var_os(variable).expect("run these tests with scripts/test-real").into()
}

/// One of the programs that the script installed.
fn tool(name: &str) -> PathBuf {
    let path = given("ORCH_TEST_TOOLS").join("bin").join(name);
    assert!(path.exists(), "scripts/test-real did not install {name}");
    path
}

/// Makes a module of three tests from an `async fn(Cli)`, one for each agent CLI.
macro_rules! with_each_cli {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            use orch_agents::Cli;

            #[tokio::test]
            async fn claude() {
                super::$test(Cli::Claude).await;
            }

            #[tokio::test]
            async fn codex() {
                super::$test(Cli::Codex).await;
            }

            #[tokio::test]
            async fn gemini() {
                super::$test(Cli::Gemini).await;
            }
        }
    )+};
}
use with_each_cli;
