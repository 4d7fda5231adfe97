//! orch-git against real repositories.

mod commit;
mod diff;
mod files;
mod left_out;
mod merge;
mod migrate;
mod pool;
mod refs;
mod remote;
mod repo;
mod rescue;
mod reviewer;
mod setup;
mod snapshot;
mod spawns;
mod submodules;
mod writer;

use std::path::Path;

use orch_core::id::{CommitId, TreeId};
use orch_git::{Checkout, Lease, OwnRef, Pool, Repo, WriterLease};
use orch_process::Launcher;
use orch_testkit::repo::{GIT_ENV, TestRepo};

/// Starts git with none of this machine's settings.
fn launcher() -> Launcher {
    let path = std::env::var_os("PATH").expect("a PATH");
    Launcher::default().env_clear().env("PATH", path).envs(GIT_ENV)
}

async fn open(user: &TestRepo) -> Repo {
    open_with(user.path(), launcher()).await
}

async fn open_with(dir: &Path, launcher: Launcher) -> Repo {
    Repo::discover_with(dir, launcher).await.unwrap()
}

/// A launcher whose global git config is `config`.
fn with_global_config(user: &TestRepo, config: &str) -> Launcher {
    let path = user.scratch("home").join("gitconfig");
    user.write(&path, config);
    launcher().env("GIT_CONFIG_GLOBAL", path)
}

/// A launcher whose `git` is the script `body`, in which `$GIT` is the real one.
fn with_git_script(user: &TestRepo, body: &str) -> Launcher {
    let bin = user.scratch("bin");
    user.write_script(bin.join("git"), body);
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    launcher().env("GIT", launcher().find("git").unwrap()).env("PATH", path)
}

fn id(text: impl AsRef<str>) -> CommitId {
    text.as_ref().parse().unwrap()
}

fn hidden(name: &str) -> OwnRef {
    OwnRef::hidden(name).unwrap()
}

fn sample() -> TestRepo {
    TestRepo::with_files([("a.txt", "a\n"), ("src/b.txt", "b\n"), (".gitignore", "target\n.env\n")])
}

/// The paths in a tree or commit.
fn files(user: &TestRepo, tree: impl AsRef<str>) -> Vec<String> {
    user.git(["ls-tree", "-r", "--name-only", tree.as_ref()]).lines().map(Into::into).collect()
}

fn show(user: &TestRepo, tree: impl AsRef<str>, path: &str) -> String {
    user.git(["show", &format!("{}:{path}", tree.as_ref())])
}

async fn pool(user: &TestRepo) -> Pool {
    Pool::new(open(user).await, user.scratch("pool"))
}

/// A lease on the user's HEAD that is rescued to `refs/orch/rescue`, and the means to work in it.
async fn work(pool: &Pool, user: &TestRepo) -> (WriterLease, TestRepo) {
    let mut lease = pool.writer(Checkout::for_agent(id(user.head()))).await.unwrap();
    lease.begin_work(hidden("rescue")).await.unwrap();
    let agent = inside(user, &lease);
    (lease, agent)
}

/// The work in a lease, which must be whole.
async fn tree(lease: &WriterLease) -> TreeId {
    let work = lease.snapshot().await.unwrap();
    assert_eq!(work.defects, [] as [&str; 0]);
    work.tree
}

fn inside(user: &TestRepo, lease: &Lease) -> TestRepo {
    user.at(lease.path())
}
