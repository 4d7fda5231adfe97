//! The tests that every implementation of [`Forge`] must pass.
//!
//! They never ask which host they run on: where hosts differ, they go by its capabilities. To run
//! them, implement [`Stage`] for a throwaway server, and give its constructor to [`suite!`].

pub mod comments;
pub mod merging;
pub mod pulls;

use std::sync::Arc;

use orch_core::{
    forge::{CheckState, Forge, NewPullRequest, PullRequest, once},
    id::CommitId,
};

/// A fresh repository on a host, with a `main` branch, and what is done to it behind orch's back.
pub trait Stage {
    /// A client for the repository, with the token of `actor`.
    fn forge(&self, actor: Actor) -> Arc<dyn Forge>;

    /// A client for a repository that does not exist.
    fn nowhere(&self) -> Arc<dyn Forge>;

    /// Commits files on a branch. A new branch starts from `main`.
    fn push(&self, branch: &str, files: &[(&str, &str)]) -> CommitId;

    /// Reports a check on a commit, as a CI system outside the host does.
    fn report(&self, commit: &CommitId, name: &str, state: CheckState);

    /// Has the host demand a check of every merge into `main`.
    fn require(&self, check: &str);

    /// The text of a file on `main`.
    fn read(&self, path: &str) -> Option<String>;
}

/// Whose token a client has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Actor {
    /// The account that orch runs as. It has write access.
    Orch,
    /// Another account with write access.
    Colleague,
    /// An account that can only read and comment.
    Stranger,
    /// A token that the host does not know.
    Expired,
}

/// Declares every test of the suite. `$stage` is evaluated for each, and tokio must be at hand.
#[macro_export]
macro_rules! suite {
    ($stage:expr) => {
        $crate::suite! { $stage;
            pulls::a_wrong_number_a_wrong_name_and_a_wrong_token_are_told_apart,
            pulls::a_branch_gets_one_pull_request,
            pulls::an_issue_is_opened_once,
            pulls::each_check_has_its_latest_result_however_many_there_are,
            comments::commentable_lines_are_the_rows_of_the_hunks,
            comments::a_review_is_posted_once_and_on_its_lines,
            comments::a_review_of_an_old_head_is_not_posted,
            comments::a_copied_marker_does_not_stand_in_for_a_comment,
            comments::threads_are_answered_and_resolved_as_far_as_the_host_can,
            comments::only_people_with_write_access_ask_for_work,
            merging::the_cleared_commit_is_merged_once,
            merging::a_push_after_the_check_is_not_merged,
            merging::the_hosts_rules_are_reported_and_obeyed,
        }
    };
    ($stage:expr; $($module:ident::$test:ident,)*) => {$(
        #[tokio::test]
        async fn $test() {
            $crate::$module::$test(&$stage).await;
        }
    )*};
}

/// Opens a pull request that changes lines 5 and 6 of forty, and drops line 30.
async fn open_pull(stage: &dyn Stage) -> PullRequest {
    let before: String = (1..=40).map(|number| format!("line {number}\n")).collect();
    let after = before.replace("line 5\nline 6\n", "five\nsix\n").replace("line 30\n", "");
    stage.push("main", &[(FILE, &before)]);
    stage.push(BRANCH, &[(FILE, &after)]);
    once::pull_request(&*stage.forge(Actor::Orch), &proposal("First")).await.unwrap().item
}

const FILE: &str = "é dir/list.txt";
const BRANCH: &str = "orch/topic#1";

fn proposal(body: &str) -> NewPullRequest {
    NewPullRequest {
        title: "Spell some numbers".into(),
        body: body.into(),
        head_branch: BRANCH.into(),
        base_branch: "main".into(),
    }
}
