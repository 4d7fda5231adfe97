//! Why a session cannot go on by itself.

use serde::{Deserialize, Serialize};

use super::{Lane, Status};

/// A lane that needs a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halt {
    /// Where.
    pub lane: Lane,
    /// Why, for code.
    pub cause: Cause,
    /// Why, for people. It may quote an agent or the code host.
    pub message: String,
}

/// The reasons for a [`Halt`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The plan has not been approved.
    Approval,
    /// The budget is spent.
    Budget,
    /// Every agent that could do the work is out of quota, with no known reset.
    Quota,
    /// Every agent that could do the work has failed, or there is none.
    Agent,
    /// A gate's toolchain is missing, and the policy is strict.
    Toolchain,
    /// git, the disk, the remote or the code host failed.
    Fault,
    /// The author came back with nothing, turn after turn.
    NoChange,
    /// The reviewer still asks for changes after the last round.
    Review,
    /// Gates still fail after the last repair.
    Gates,
    /// Requirements are still unmet after the last repair.
    Audit,
    /// Every task was skipped.
    NothingLeft,
    /// Someone rewrote the history of the branch.
    Rewritten,
    /// The pull request was closed without merging.
    Closed,
    /// The repository has no CI, and nobody has accepted that.
    NoCi,
    /// Checks that decide have not reported, or cannot be read.
    Checks,
    /// Something happened whose `wake_on_*` switch is off.
    Asleep,
    /// Too many commits in a row failed their checks.
    GaveUp,
}

impl Cause {
    /// The status of a session that has stopped for this reason.
    pub fn status(self) -> Status {
        match self {
            Self::Approval => Status::AwaitingApproval,
            Self::NoChange
            | Self::Review
            | Self::Gates
            | Self::Audit
            | Self::NothingLeft
            | Self::Closed => Status::Failed,
            Self::Budget
            | Self::Quota
            | Self::Agent
            | Self::Toolchain
            | Self::Fault
            | Self::Rewritten
            | Self::NoCi
            | Self::Checks
            | Self::Asleep
            | Self::GaveUp => Status::Blocked,
        }
    }

    /// Whether orch could not find something out, as opposed to having an answer or a question.
    pub fn is_unknown(self) -> bool {
        matches!(self, Self::Agent | Self::Toolchain | Self::Fault | Self::Checks)
    }

    /// Whether a comment answers this halt. Any other comment asks for a change.
    pub fn takes_a_comment(self) -> bool {
        use Cause::*;
        matches!(self, Quota | Agent | NoChange | Review | Gates | Audit | Asleep | GaveUp)
    }
}
