//! The libraries' entry points, with no process and no disk in the way.

use std::hint::black_box;

use orch_core::session::Session;
use orch_review::{
    AgentAdapter, AgentFailure, Change, Diff, Identity, Reply, Request, Reviewer, Settings,
    async_trait,
};
use orch_testkit::cli::approval;

use crate::{
    inputs::{self, PLAN_AND_WRITE},
    measure::{Cost, side_by_side},
    stage::Stage,
    table::{self, growth},
};

const ROUNDS: usize = 5;

pub(crate) fn run() {
    table::growths();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.expect("a runtime");
    let settings = Settings { max_parts: 500, ..Settings::default() };
    let reviewer = Reviewer::new(Approver).settings(settings);
    growth(["`Diff::parse`", "`Reviewer::review`"], 20_000, "changed lines", |lines| {
        let stage = Stage::empty().import(&inputs::change(lines), "feature");
        let diff = stage.program("git", "diff main feature").output();
        let parse = || Cost::of(|| black_box(Diff::parse(diff.as_str()).expect("a diff"))).0;
        let review = || {
            let change = Change::from_unified_diff(diff.as_str()).expect("a diff");
            let (cost, review) = Cost::of(|| runtime.block_on(reviewer.review(change)));
            assert!(review.expect("a review").passes());
            cost
        };
        side_by_side(ROUNDS, [&parse, &review])
    });
    growth(["`Session::replay`"], 10_000, "events", |events| {
        let journal = inputs::journal(&Stage::small().crew(PLAN_AND_WRITE), events);
        let replay = || {
            let journal = journal.clone();
            Cost::of(|| black_box(Session::replay(journal).expect("a session"))).0
        };
        side_by_side(ROUNDS, [&replay])
    });
}

struct Approver;

#[async_trait]
impl AgentAdapter for Approver {
    fn identity(&self) -> Identity {
        Identity::new("approver", "scripted")
    }

    async fn run(&self, _: Request) -> Result<Reply, AgentFailure> {
        Ok(Reply::new(approval().to_string()))
    }
}
