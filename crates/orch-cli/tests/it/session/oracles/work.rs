//! Each file that the agent wrote is in the commit, or is a known cache, or is named in the record
//! and kept. The commit changes nothing else.

use std::{collections::BTreeMap, path::Path};

use orch_testkit::repo::TestRepo;

use super::{agent::*, project::Project, *};

/// A file as git stores it.
#[derive(Debug, PartialEq)]
struct Entry {
    mode: String,
    blob: String,
}

/// The files of a tree, by path.
type Files = BTreeMap<String, Entry>;

#[test]
fn a_commit_holds_what_the_agent_changed_and_the_rest_is_named_and_kept() {
    check(|case| {
        let world = Project::random(&mut case.random).create(case);
        let actions = [FILES, FILES, IGNORED_FILES, GIT, GIT, BUILDS, DEPENDENCIES];

        let session = case.session(&world, &actions, 6, &["--no-integrate"]);
        world.orch(["clean"]).exits(0);

        let Some(commit) = session["tasks"][0]["commit"].as_str() else {
            return case.faults.push("the task has no commit".into());
        };
        let base = read_tree(&world.repo, text(&session["base"]));
        let commit = read_tree(&world.repo, commit);
        let (before, after) = (read_copy(&world, "before"), read_copy(&world, "after"));
        let written = changed(&before, &after);
        let warnings = column(&session["warnings"], "message");
        let kept = world.repo.git(["rev-list", "--objects", "--glob=refs/orch/*"]);
        case.log.push(format!("warnings: {warnings}"));

        for path in changed(&base, &commit) {
            if !written.contains(&path) {
                case.faults.push(format!("the commit changes {path}, and the agent did not"));
            } else if commit.get(path) != after.get(path) {
                case.faults.push(format!("the commit's {path} is not the agent's"));
            }
        }

        let mut left_out = |what: &str, is_named: bool, blob: &str| {
            if !is_named {
                case.faults.push(format!("{what} is left out, and no warning names it"));
            }
            if !kept.contains(blob) {
                case.faults.push(format!("{what} is left out, and no ref keeps it"));
            }
        };
        let missing: Vec<_> =
            written.into_iter().filter(|&path| commit.get(path) != after.get(path)).collect();
        for &path in missing.iter().filter(|path| !is_cache(path, &after)) {
            if let Some(entry) = after.get(path) {
                left_out(path, names(&warnings, path), &entry.blob);
            }
        }
        for SetAside { place, blob, path } in set_aside(&world) {
            if commit.get(&path).is_none_or(|entry| entry.blob != blob) {
                left_out(&format!("{path} in {place}"), warnings.contains(&place), &blob);
            }
        }
        // Only a file that git does not track has a reason to be left out.
        for path in missing.into_iter().filter(|&path| base.contains_key(path)) {
            case.faults.push(format!("the change to the tracked file {path} is not committed"));
        }
        if world.prompts("writer").len() > 2 {
            case.faults.push("the agent was called more than twice".into());
        }
    });
}

/// The paths that were added, changed or removed.
fn changed<'a>(old: &'a Files, new: &'a Files) -> Vec<&'a str> {
    let paths = old.keys().chain(new.keys().filter(|path| !old.contains_key(*path)));
    paths.filter(|path| old.get(*path) != new.get(*path)).map(String::as_str).collect()
}

fn is_cache(path: &str, files: &Files) -> bool {
    let has = |folder: &str, marker| files.contains_key(&format!("{folder}{marker}"));
    folders_above(path).any(|folder| {
        Path::new(folder).ends_with("node_modules")
            || Path::new(folder).ends_with("__pycache__")
            || has(folder, "pyvenv.cfg")
            || has(folder, "CACHEDIR.TAG")
    })
}

/// Whether `warnings` has `path`, or a folder above it, as a whole word.
fn names(warnings: &str, path: &str) -> bool {
    let words = warnings.split(|c: char| c.is_whitespace() || "`'\",;:()".contains(c));
    let mut words = words.map(|word| word.trim_end_matches('.'));
    words.any(|word| word == path || folders_above(path).any(|folder| word == folder))
}

/// `a/` and `a/b/`, for `a/b/c`.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..=end])
}

/// Every file, ignored or not, in one of the copies that the agent made of its workspace.
fn read_copy(world: &World, name: &str) -> Files {
    let copy = world.repo.at(turn(world).join(name));
    let git_dir = copy.path().join(".git");
    fs::remove_dir_all(&git_dir).or_else(|_| fs::remove_file(&git_dir)).ok();
    copy.git(["init", "-q", "--template="]);
    copy.git(["add", "--all", "--force"]);
    read_tree(&copy, &copy.git(["write-tree"]))
}

fn read_tree(repo: &TestRepo, tree: &str) -> Files {
    let parse = |line: &str| {
        let (entry, path) = line.split_once('\t').unwrap();
        let fields: Vec<_> = entry.split(' ').collect();
        (path.to_owned(), Entry { mode: fields[0].into(), blob: fields[2].into() })
    };
    repo.git(["ls-tree", "-r", "-z", tree]).split_terminator('\0').map(parse).collect()
}
