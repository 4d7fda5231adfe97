//! After any agent, the user's repository is the same but for orch's own refs and new objects.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use orch_testkit::repo::TestRepo;

use super::{agent::*, project::Project, *};

/// Where git keeps objects and refs. They are compared through git, since it may pack them.
const STORAGE: [&str; 5] =
    [".git/objects", ".git/refs", ".git/packed-refs", ".git/reftable", ".git/logs"];

#[test]
fn the_users_repository_is_the_same_after_any_agent() {
    check(|case| {
        let mut project = Project::random(&mut case.random);
        project.sandbox = "off";
        let world = project.create(case);
        let (state_before, objects_before) = (state(&world.repo), objects(&world.repo));

        case.session(&world, &[GIT, GIT, GIT, FILES, IGNORED_FILES, BUILDS], 6, &[]);
        let after_session = state(&world.repo);
        world.orch(["clean"]).exits(0);
        let after_clean = state(&world.repo);

        let after = || [&after_session, &after_clean].into_iter();
        let lost: BTreeSet<_> = after().flat_map(|it| state_before.difference(it)).collect();
        let gained: BTreeSet<_> = after().flat_map(|it| it.difference(&state_before)).collect();
        case.faults.extend(lost.iter().map(|fact| format!("lost {fact}")));
        case.faults.extend(gained.iter().map(|fact| format!("gained {fact}")));
        let objects_after = objects(&world.repo);
        let lost = objects_before.difference(&objects_after);
        case.faults.extend(lost.map(|object| format!("lost object {object}")));
        case.faults.extend(world.repo.try_git(["fsck", "--full", "--strict"]).err());
    });
}

/// One line for each file, ref, reflog entry and worktree, except for orch's refs.
fn state(repo: &TestRepo) -> BTreeSet<String> {
    let mut state = BTreeSet::new();
    add_files(repo.path(), repo.path(), &mut state);
    for query in [
        &["for-each-ref", "--format=ref %(refname) %(objectname) %(symref)"][..],
        &["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"],
        &["log", "--walk-reflogs", "--format=reflog %gD %H %gs", "--glob=refs/*", "HEAD"],
        &["worktree", "list"],
    ] {
        let is_orchs =
            |line: &str| line.contains(" refs/orch/") || line.contains(" refs/heads/orch/");
        state.extend(repo.git(query).lines().filter(|line| !is_orchs(line)).map(str::to_owned));
    }
    state
}

fn add_files(root: &Path, folder: &Path, state: &mut BTreeSet<String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.strip_prefix(root).unwrap();
        let metadata = path.symlink_metadata().unwrap();
        if STORAGE.iter().any(|storage| name == Path::new(storage)) {
            continue;
        }
        if metadata.is_dir() {
            add_files(root, &path, state);
            continue;
        }
        let mut content = DefaultHasher::new();
        (path.read_link().ok(), fs::read(&path).ok()).hash(&mut content);
        let mode = metadata.permissions().mode();
        state.insert(format!("file {} {mode:o} {:x}", name.display(), content.finish()));
    }
}

fn objects(repo: &TestRepo) -> BTreeSet<String> {
    let listing = repo.git(["cat-file", "--batch-all-objects", "--batch-check"]);
    listing.lines().map(str::to_owned).collect()
}
