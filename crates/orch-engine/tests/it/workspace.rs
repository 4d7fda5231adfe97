//! Workspaces as a session uses them.

use std::fs;

use orch_core::{
    gate::{GateOutcome, GateResult},
    id::CommitId,
    policy::Policy,
    session::Scope,
};
use orch_engine::{
    CancellationToken, Orch, Setup,
    clean::clean,
    progress::{Progress, Row},
    workspace::{Purpose, Workspace, missing_programs, run_gates},
};
use orch_git::{Checkout, OwnRef};
use orch_testkit::repo::{GIT_ENV, TestRepo};

struct Project {
    repo: TestRepo,
    orch: Orch,
    base: CommitId,
    policy: Policy,
    row: Row,
    cancel: CancellationToken,
}

impl Project {
    /// A project with a lock file, whose set-up is `setup`. `$NOTES` is a file outside it.
    async fn new(setup: &str) -> Self {
        let repo = TestRepo::with_files([("uv.lock", "1"), (".gitignore", "deps/\n")]);
        let mut options = Setup::new(repo.scratch("home"), repo.path());
        options.launcher = options.launcher.envs(GIT_ENV).env("GIT_SSH_COMMAND", "login");
        options.launcher = options.launcher.env("NOTES", repo.scratch("shared").join("notes"));
        let mut policy = Policy::default();
        policy.workspace.setup = Some(setup.into());
        Self {
            orch: Orch::open(options).await.unwrap(),
            base: repo.head().parse().unwrap(),
            repo,
            policy,
            row: Progress::default().row("test"),
            cancel: CancellationToken::new(),
        }
    }

    fn purpose(&self) -> Purpose<'_> {
        let Self { base, policy, row, cancel, .. } = self;
        Purpose { base, base_is_foreign: false, policy, logs: self.orch.home(), row, cancel }
    }

    async fn open(&self, checkout: Checkout) -> Workspace {
        Workspace::open(&self.orch, checkout, self.purpose()).await.unwrap()
    }

    async fn visit(&self, commit: &str) {
        let workspace = self.open(Checkout::for_gates(commit.parse().unwrap())).await;
        workspace.release().await.unwrap();
    }

    async fn gate(&self) -> GateResult {
        run_gates(&self.orch, &self.base, &Scope::Integration, self.purpose())
            .await
            .unwrap()
            .remove(0)
    }

    fn notes(&self) -> String {
        fs::read_to_string(self.repo.scratch("shared").join("notes")).unwrap()
    }
}

#[tokio::test]
async fn git_logs_in_only_for_set_up_that_no_agent_has_had_a_hand_in() {
    let project = Project::new("echo $(cat uv.lock) ${GIT_SSH_COMMAND-none} >>$NOTES").await;
    let (base, change) = (project.repo.head(), project.repo.write("uv.lock", "2").commit("Bump"));
    for commit in [&base, &base, &change, &base] {
        project.visit(commit).await;
    }
    assert_eq!(project.notes(), "1 login\n2 none\n1 none\n");
}

#[tokio::test]
async fn a_set_up_that_needs_a_login_gets_it_once_the_slot_is_emptied() {
    let project = Project::new("test -n \"$GIT_SSH_COMMAND\" && test ! -e deps/planted").await;
    let change = project.repo.write("uv.lock", "2").commit("Bump");
    let workspace = project.open(Checkout::for_gates(change.parse().unwrap())).await;
    assert_eq!(workspace.failed_setup().unwrap().name, "setup");
    project.repo.at(workspace.lease().path()).write("deps/planted", "");
    workspace.release().await.unwrap();

    let workspace = project.open(Checkout::for_gates(project.base.clone())).await;
    assert_eq!(workspace.failed_setup(), None);
}

#[tokio::test]
async fn cleaning_saves_the_work_and_nothing_that_was_copied_or_installed() {
    let mut project = Project::new("mkdir venv && touch venv/lib").await;
    project.policy.workspace.copy = vec![".env".into()];
    project.repo.write(".env", "not ignored");

    let saved = OwnRef::hidden("saved").unwrap();
    let mut workspace = project.open(Checkout::for_agent(project.base.clone())).await;
    drop(workspace.begin_work(saved.clone()).await.unwrap());
    let files = project.repo.at(workspace.lease().path());
    assert_eq!(files.read(".env") + &files.read("venv/lib"), "not ignored");
    files.write("work", "");
    drop(workspace);

    let cleaned = clean(&project.orch, &Progress::default()).await.unwrap();
    assert_eq!((cleaned.removed.len(), cleaned.rescued), (1, vec![saved]));
    assert_eq!(project.repo.git(["diff", "--name-only", "HEAD", "refs/orch/saved"]), "work");
}

#[tokio::test]
async fn a_program_that_set_up_installs_is_not_missing() {
    let mut project = Project::new("mkdir deps && ln -s /bin/sh deps/own-tool").await;
    project.policy.workspace.env.insert("PATH".into(), "$ORCH_WORKSPACE/deps:$PATH".into());
    project.policy.gates.integration_test_command = Some("own-tool".into());
    project.policy.gates.task_test_command = Some("no-such-tool".into());

    let missing = missing_programs(&project.orch, project.purpose()).await.unwrap();
    assert_eq!(
        missing.iter().map(|missing| &missing.program).collect::<Vec<_>>(),
        ["no-such-tool"]
    );
}

#[tokio::test]
async fn set_up_runs_again_after_each_teardown() {
    let mut project = Project::new("echo up >>$NOTES").await;
    project.policy.workspace.teardown = Some("echo down >>$NOTES".into());
    project.visit(&project.repo.head()).await;
    project.visit(&project.repo.head()).await;
    assert_eq!(project.notes(), "up\ndown\nup\ndown\n");
}

#[tokio::test]
async fn a_retry_does_not_find_what_the_failed_attempt_built() {
    let mut project = Project::new("").await;
    project.policy.gates.retries = 1;
    project.policy.gates.integration_test_command = Some("echo >>$NOTES; ! mkdir deps".into());

    assert_eq!(project.gate().await.outcome, GateOutcome::Failed);
    assert_eq!(project.notes(), "\n\n");
}

#[tokio::test]
async fn a_gate_that_mends_tracked_files_has_not_passed_though_set_up_may_rewrite_them() {
    let mut project = Project::new("echo 2 >uv.lock").await;
    project.policy.gates.integration_test_command =
        Some("grep -q 2 uv.lock; touch .gitignore".into());
    assert_eq!(project.gate().await.outcome, GateOutcome::Passed);

    project.policy.gates.integration_test_command =
        Some("echo x >>.gitignore; grep -q x .gitignore".into());
    let result = project.gate().await;
    assert_eq!(result.outcome, GateOutcome::Failed);
    assert_eq!(result.reason.unwrap(), "it changed 1 tracked file: .gitignore");
}
