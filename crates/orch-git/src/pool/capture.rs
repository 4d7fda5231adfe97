//! A turn's work: the difference between a workspace after its set-up and the same workspace now.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use orch_core::id::{CommitId, TreeId};

use super::agent_git::{AgentGit, STASH, Staged, published_head};
use super::defects;
use super::folder::Folder;
use super::installed::Installed;
use super::left_out::{self, Earlier, LeftOut, Omission, Work};
use super::new_files::{Before, NewFiles};
use super::slot::Slot;
use super::staging::{self, Edits};
use super::terms::Terms;
use super::untracked::{self, Submodules};
use crate::error::quoted;
use crate::run::{blocking, text_of};
use crate::{Error, OwnRef, Result};

/// The work in `top`. No process may be running there.
pub(super) async fn work(
    slot: &Slot,
    top: &Folder,
    terms: &Terms,
    installed: Option<&Installed>,
) -> Result<Work> {
    for needed in [top.repo.common_dir(), &top.path] {
        if !needed.exists() {
            return Err(Error::Gone(needed.to_owned()));
        }
    }
    let before = Before { top: &top.path, terms, installed };
    let mut capture = Capture { before, left_out: LeftOut::default() };
    let git = AgentGit::of(top).await;
    let tree = capture.tree(top, &git).await?;

    // An attempt that goes on from an unfinished one answers for both.
    let Earlier { origin, unsettled } = left_out::earlier(top).await?;
    let LeftOut { defects, omitted, unsettled: now, .. } = &mut capture.left_out;
    defects.extend(defects::find(slot, top, &origin, &tree).await?);
    let marked = top.repo.with_conflict_markers(&tree, &unsettled.conflicts, &[&origin]).await?;
    defects.extend(
        (!marked.is_empty()).then(|| format!("conflict markers are left in {}", quoted(&marked))),
    );
    now.conflicts.extend(marked);
    omitted.extend(
        unsettled.submodules.iter().map(|it| Omission { text: it.clone(), may_be_work: false }),
    );
    now.submodules.extend(unsettled.submodules);
    for (name, commit) in git.elsewhere.iter().chain(&unsettled.commits) {
        capture.keep_commit(top, &git, name, commit, &tree).await?;
    }
    capture.left_out.keep(top, tree).await
}

struct Capture<'a> {
    before: Before<'a>,
    left_out: LeftOut,
}

impl Capture<'_> {
    /// The commit of `folder`, with the agent's changes.
    async fn tree(&mut self, folder: &Folder, git: &AgentGit) -> Result<TreeId> {
        self.left_out.defects.extend(git.unfinished().map(|why| why.to_string()));
        self.left_out
            .unsettled
            .conflicts
            .extend(git.staged.iter().flat_map(|it| it.unmerged.clone()));
        // A slot that lost its index can still be compared with its commit, by content.
        if !folder.index.exists() {
            folder.git("read-tree").args([folder.revision.commit.as_str()]).run().await?;
        }
        let staged = git.staged.as_ref();
        let mut edits = Edits::of_tracked(folder).await?;
        let mut remaining = folder.clone();
        self.add_submodules(&mut remaining, staged, &mut edits).await?;
        if let Some(staged) = staged.filter(|staged| staged.is_complete) {
            untrack(&mut remaining, staged, &mut edits).await?;
        }

        let (listed, remaining) =
            blocking(move || (untracked::list(&remaining, Submodules::Skip), remaining)).await;
        let mut listed = listed?;
        listed.retain(|it| {
            !edits.linked.iter().any(|(link, _)| folder.relative(&it.path).starts_with(link))
        });
        let new = NewFiles::sort(&remaining, &listed, git, self.before).await?;
        edits.written.extend(new.work);
        self.left_out.omitted.extend(new.omitted);
        self.left_out.files.extend(new.kept);

        let tree = edits.tree(folder).await?;
        match self.before.terms.rewritten_in(&folder.prefix) {
            Some(set_up) => {
                staging::without_set_up(folder, set_up, &tree, |it| git.includes(it)).await
            }
            None => Ok(tree),
        }
    }

    /// Adds the submodules that were removed, moved to another commit or added to `edits`, and takes
    /// the first kind out of `folder`.
    async fn add_submodules(
        &mut self,
        folder: &mut Folder,
        staged: Option<&Staged>,
        edits: &mut Edits,
    ) -> Result<()> {
        for (path, submodule) in std::mem::take(&mut folder.submodules) {
            let on_disk = folder.path.join(&path);
            let is_unstaged =
                staged.is_some_and(|it| it.is_complete && it.paths.get(&path) != Some(&true));
            if is_unstaged
                || !on_disk.canonicalize().is_ok_and(|real| real == on_disk && real.is_dir())
            {
                edits.removed.push(path);
                continue;
            }
            let commit = match &submodule.folder {
                Some(inner) => Some(Box::pin(self.submodule(inner)).await?),
                None => published_head(&on_disk),
            };
            let is_moved =
                |commit: &CommitId| submodule.folder.is_none() || *commit != submodule.commit;
            edits.linked.extend(commit.filter(is_moved).map(|commit| (path.clone(), commit)));
            folder.submodules.insert(path, submodule);
        }

        // Any other repository inside the workspace is taken as a plain folder.
        let links = staged.iter().flat_map(|it| &it.paths).filter(|(_, is_link)| **is_link);
        for (path, _) in links.filter(|(path, _)| !folder.submodules.contains_key(*path)) {
            let declared = std::fs::read(folder.path.join(".gitmodules")).unwrap_or_default();
            if declared.lines().any(|line| line.ends_with_str(format!("= {}", path.display()))) {
                edits
                    .linked
                    .extend(published_head(&folder.path.join(path)).map(|it| (path.clone(), it)));
            }
        }
        Ok(())
    }

    /// The commit that the submodule in `folder` should point at. Its own repository keeps any edits,
    /// since a link to them would lead nowhere for everybody else.
    async fn submodule(&mut self, folder: &Folder) -> Result<CommitId> {
        let (git, repo, start) =
            (AgentGit::of(folder).await, &folder.repo, &folder.revision.commit);
        let tree = self.tree(folder, &git).await?;
        let head = git.head.clone().unwrap_or_else(|| start.clone());
        let mut commits = vec![head.clone()];
        commits.extend(git.elsewhere.iter().map(|(_, commit)| commit.clone()));
        for commit in &commits {
            git.import(folder, commit).await?;
        }
        let is_shared = commits.len() == 1 && (head == *start || git.is_published);
        if is_shared && repo.resolve(head.as_str()).await?.tree == tree {
            return Ok(head);
        }

        let edited = staging::differing(folder, &folder.revision.tree, &tree).await?;
        let kept = repo.internal_commit(&tree, &commits, "Edits inside a submodule").await?.commit;
        let name = OwnRef::hidden(format_args!("kept/{}", kept.short()))?;
        repo.set_ref(&name, &kept).await?;
        let (path, edited, place) =
            (text_of(&folder.prefix), quoted(&edited), repo.git_dir().display());
        let what = format!("edits and commits inside the submodule {path} ({edited})");
        let kept = format!("kept as {name} in {place}");
        self.left_out
            .defects
            .push(format!("{what} cannot be part of a commit of this repository; they are {kept}"));
        self.left_out.unsettled.submodules.push(format!("{what}, {kept}"));
        Ok(start.clone())
    }

    /// Keeps a stash or a branch, unless `tree` has all of its changes.
    async fn keep_commit(
        &mut self,
        top: &Folder,
        git: &AgentGit,
        name: &str,
        commit: &CommitId,
        tree: &TreeId,
    ) -> Result<()> {
        git.import(top, commit).await?;
        let changed = |from, to| async move {
            let changes = top.repo.changes(from, to).await?;
            Ok::<HashSet<PathBuf>, Error>(changes.into_iter().map(|it| it.path).collect())
        };
        let its = top.repo.resolve(commit.as_str()).await?.tree;
        let set_up = self.before.terms.rewritten_in(&top.prefix).unwrap_or(&top.revision);
        let mut missing = &changed(&set_up.tree, &its).await? & &changed(&its, tree).await?;
        // `git stash -u` keeps untracked files in a third parent.
        if let Ok(untracked) = top.repo.resolve(&format!("{commit}^3")).await {
            let files =
                top.repo.list_paths(&untracked.commit).await?.into_iter().map(PathBuf::from);
            missing.extend(&files.collect() & &changed(&untracked.tree, tree).await?);
        }
        if !missing.is_empty() {
            let mut paths: Vec<_> = missing.iter().map(|path| text_of(path)).collect();
            paths.sort();
            let command = if name == STASH { "stash apply" } else { "merge" };
            let (short, paths) = (commit.short(), quoted(&paths));
            let text =
                format!("{name} with changes to {paths} (`git {command} {short}` brings it back)");
            self.left_out.omitted.push(Omission { text, may_be_work: true });
            self.left_out.unsettled.commits.push((name.to_owned(), commit.clone()));
        }
        Ok(())
    }
}

/// Follows `git rm --cached` for the files that are now ignored. One that was also edited becomes a new
/// file of `folder`.
async fn untrack(folder: &mut Folder, staged: &Staged, edits: &mut Edits) -> Result<()> {
    let removed: HashSet<&Path> = edits.removed.iter().map(PathBuf::as_path).collect();
    let is_unstaged = |path: &&Path| !staged.paths.contains_key(*path) && !removed.contains(path);
    let unstaged: Vec<_> = folder.files.iter().map(PathBuf::as_path).filter(is_unstaged).collect();
    let ignored = staging::ignored(folder, &unstaged).await?;
    for edited in edits.written.extract_if(.., |path| ignored.contains(path)) {
        folder.files.remove(&edited);
    }
    edits.removed.extend(ignored);
    Ok(())
}
