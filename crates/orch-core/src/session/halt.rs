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
    /// Set-up fails, or the test command cannot start, and the same is true of the base.
    Setup,
    /// The test command ran no test, and the policy is strict.
    NoTests,
    /// The tests fail on the base too, and a repair has not mended them.
    RedBase,
    /// The work is too large to review.
    TooLarge,
    /// A repair or a resolution has undone a task's work, and no repair is left.
    Undone,
    /// The work is finished, but its branch does not hold it.
    Branch,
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
    /// Every task was skipped, or undone at a person's wish.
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
            | Self::Undone
            | Self::Audit
            | Self::NothingLeft
            | Self::Closed => Status::Failed,
            Self::Budget
            | Self::Quota
            | Self::Agent
            | Self::Toolchain
            | Self::Setup
            | Self::NoTests
            | Self::RedBase
            | Self::TooLarge
            | Self::Branch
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
        use Cause::*;
        matches!(self, Agent | Toolchain | Setup | NoTests | Fault | Checks)
    }

    /// Whether a comment answers this halt. Any other comment asks for a change.
    pub fn takes_a_comment(self) -> bool {
        use Cause::*;
        matches!(self, Quota | Agent | NoChange | Review | Gates | Audit | Asleep | GaveUp)
            || matches!(self, Setup | NoTests | RedBase | TooLarge | Undone)
    }

    /// Whether the settings may be at fault, so that a resumption may correct them.
    pub fn takes_a_correction(self) -> bool {
        use Cause::*;
        matches!(self, Toolchain | Setup | NoTests | RedBase | TooLarge | Fault | Agent)
    }
}
