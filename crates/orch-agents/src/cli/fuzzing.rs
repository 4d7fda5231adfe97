//! The fuzzer's way to a CLI's reader, without a process for each input.

use orch_core::agent::AgentFailure;
use orch_process::Output;

use super::{Cli, dialect::Ending};
use crate::{Reply, Request, fault::Context, relay::Relay};

impl Cli {
    /// What a run comes to that printed `stdout` and ended as `exit`. `None` if the CLI says that
    /// it does not know the conversation.
    pub fn replay(
        self,
        request: &Request,
        stdout: &str,
        exit: &Output,
    ) -> Option<Result<Reply, AgentFailure>> {
        let secrets = request.launcher.known_secrets();
        let mut events = Relay::new(&request.events, secrets);
        let mut reader = (self.dialect().reader)(request);
        _ = stdout.lines().try_for_each(|line| reader.read(&secrets.mask(line), &mut events));
        let report = reader.finish(exit);
        let context = Context { subject: String::new(), install: "", login: "", secrets };
        match report.ending {
            Ending::Answer { text, structured } => {
                Some(Ok(Reply { structured, ..Reply::new(text) }.masked(secrets)))
            }
            Ending::Failed(fault) => Some(Err(fault.explain(&context, Some(exit)))),
            Ending::UnknownConversation => None,
        }
    }
}
