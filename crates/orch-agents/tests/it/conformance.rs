//! The conformance check passes a good adapter, and names what a bad one does wrong.

use orch_agents::{
    AgentAdapter, AgentFailure, CommandAgent, Identity, Reply, Request, Usage, async_trait,
    conformance::{Breach, FILE, check},
};

use crate::launcher;

struct Sloppy;

#[async_trait]
impl AgentAdapter for Sloppy {
    fn identity(&self) -> Identity {
        Identity::new("sloppy", "")
    }

    async fn run(&self, request: Request) -> Result<Reply, AgentFailure> {
        if let Some(checkout) = request.checkout {
            std::fs::write(checkout.join("stray"), "").unwrap();
        }
        let mut reply = Reply::new(request.prompt.chars().take(128 << 10).collect::<String>());
        reply.usage = Usage::default();
        Ok(reply)
    }
}

#[tokio::test]
async fn a_careful_script_passes() {
    let script = format!("tail -n 1; [ $ORCH_ROLE != implement ] || echo hello > {FILE}");
    assert_eq!(check(&CommandAgent::shell("careful", &script), &launcher()).await.unwrap(), []);
}

#[tokio::test]
async fn each_breach_is_named() {
    use Breach::*;
    let expected =
        [Anonymous, LostThePrompt, NoUsage, IgnoredCancellation, WroteAsReviewer, DidNotWrite];
    assert_eq!(check(&Sloppy, &launcher()).await.unwrap(), expected);
}
