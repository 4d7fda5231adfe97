//! What GitHub remembers and the rules that it enforces, apart from how it is asked.

mod ci;
mod compare;
mod merge;
mod pulls;
mod reviews;

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;

pub use self::ci::{Build, Check};
pub(super) use self::ci::{Ci, Progress, Reported, Run, Source};
pub(super) use self::compare::ChangedFile;
pub use self::merge::{Merge, MergeMethod, Rules};
pub(super) use self::pulls::{Fork, NewPull, PullRequest};
pub(super) use self::reviews::{NewComment, NewReview, Verdict};
pub use self::reviews::{Review, ReviewComment, Side};
use super::call::Refusal;
use super::{User, transport};
use crate::bare::Bare;

pub(super) const DEFAULT_BRANCH: &str = "main";

pub(super) struct Repository {
    pub(super) id: u64,
    pub(super) full_name: String,
    pub(super) former_names: Vec<String>,
    pub(super) bare: Bare,
    pub(super) settings: Settings,
    pub(super) collaborators: BTreeMap<String, Access>,
    pub(super) branches: BTreeMap<String, String>,
    pub(super) protection: BTreeMap<String, Rules>,
    pub(super) rulesets: BTreeMap<String, Rules>,
    pub(super) forks: Vec<Fork>,
    /// Pull requests are issues too, and share their numbers.
    pub(super) issues: BTreeMap<u64, Issue>,
    pub(super) pulls: BTreeMap<u64, PullRequest>,
    pub(super) ci: Ci,
    ids: Ids,
}

/// What a collaborator may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// See a private repository, and comment.
    Read,
    /// Also push, merge and re-run.
    Write,
    /// Also merge and push past classic branch protection.
    Admin,
}

/// A repository's switches. The defaults make a public repository that answers at once.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// To anyone but collaborators, the repository does not exist.
    pub private: bool,
    /// Asking for rulesets gets the 403 of a private repository on the free plan.
    pub free_plan: bool,
    /// The ways to merge that are turned off.
    pub forbidden_methods: Vec<MergeMethod>,
    /// For how many reads of a pull request `mergeable` is null, after either branch moves.
    pub mergeable_delay: u32,
    /// For how many looks (see [`Check::hidden_for`]) the old attempt shows after a re-run.
    pub rerun_delay: u32,
    /// Asking for a job's log gets 410.
    pub logs_expired: bool,
}

/// An issue, or the conversation of a pull request.
#[derive(Debug, Clone)]
pub struct Issue {
    /// Its number.
    pub number: u64,
    /// Who opened it.
    pub author: String,
    /// Its title.
    pub title: String,
    /// Its description.
    pub body: String,
    /// False once it is closed or merged.
    pub open: bool,
    /// Its comments, oldest first.
    pub comments: Vec<Comment>,
    pub(super) id: u64,
    pub(super) created_at: Timestamp,
    pub(super) updated_at: Timestamp,
}

/// A comment in the conversation of an issue or a pull request.
#[derive(Debug, Clone)]
pub struct Comment {
    /// Its id in the REST API.
    pub id: u64,
    /// Who wrote it.
    pub author: String,
    /// Its text.
    pub body: String,
    pub(super) created_at: Timestamp,
}

/// Hands out ids that do not fit in 32 bits, as many of GitHub's no longer do.
struct Ids(u64);

impl Ids {
    fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

impl Repository {
    pub(super) fn new(id: u64, full_name: &str, dir: PathBuf) -> Self {
        let bare = Bare::init(dir);
        transport::prepare(&bare).expect("the new repository is writable");
        let mut repo = Self {
            id,
            full_name: full_name.to_owned(),
            former_names: Vec::new(),
            bare,
            settings: Settings::default(),
            collaborators: BTreeMap::new(),
            branches: BTreeMap::new(),
            protection: BTreeMap::new(),
            rulesets: BTreeMap::new(),
            forks: Vec::new(),
            issues: BTreeMap::new(),
            pulls: BTreeMap::new(),
            ci: Ci::default(),
            ids: Ids(id * 5_000_000_000),
        };
        repo.collaborators.insert(repo.owner().to_owned(), Access::Admin);
        repo
    }

    pub(super) fn owner(&self) -> &str {
        owner_of(&self.full_name)
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        let mut names = self.former_names.iter().chain([&self.full_name]);
        names.any(|known| known.eq_ignore_ascii_case(name))
    }

    pub(super) fn access(&self, login: &str) -> Option<Access> {
        self.collaborators.get(login).copied()
    }

    pub(super) fn is_visible_to(&self, user: Option<&User>) -> bool {
        !self.settings.private || user.is_some_and(|user| self.access(user.login()).is_some())
    }

    /// Reads the branches again, and does what GitHub does after a push.
    pub(super) fn sync(&mut self) {
        let refs = self.bare.git(&["branch", "--format=%(refname:lstrip=2) %(objectname)"]);
        let refs = refs.lines().filter_map(|line| line.split_once(' '));
        self.branches = refs.map(|(name, sha)| (name.to_owned(), sha.to_owned())).collect();
        let open = self.pulls.keys().filter(|number| self.issues[number].open);
        for number in open.copied().collect::<Vec<_>>() {
            self.sync_pull(number);
        }
    }

    pub(super) fn open_issue(
        &mut self,
        author: &str,
        title: &str,
        body: &str,
    ) -> Result<&mut Issue, Refusal> {
        check_title(title)?;
        check_length("Issue", body)?;
        let number = self.issues.len() as u64 + 1;
        let issue = Issue {
            number,
            author: author.to_owned(),
            title: title.to_owned(),
            body: body.to_owned(),
            open: true,
            comments: Vec::new(),
            id: self.ids.next(),
            created_at: now(),
            updated_at: now(),
        };
        Ok(self.issues.entry(number).or_insert(issue))
    }

    /// The issue, marked as updated.
    pub(super) fn touch(&mut self, number: u64) -> &mut Issue {
        let issue = self.issues.get_mut(&number).expect("the issue exists");
        issue.updated_at = now();
        issue
    }

    pub(super) fn comment(
        &mut self,
        number: u64,
        author: &str,
        body: &str,
    ) -> Result<Comment, Refusal> {
        check_comment("IssueComment", body)?;
        let (author, body) = (author.to_owned(), body.to_owned());
        let comment = Comment { id: self.ids.next(), author, body, created_at: now() };
        self.touch(number).comments.push(comment.clone());
        Ok(comment)
    }
}

pub(super) fn owner_of(full_name: &str) -> &str {
    full_name.split_once('/').expect("a repository is named owner/name").0
}

pub(super) fn check_title(title: &str) -> Result<(), Refusal> {
    match title.trim().chars().count() {
        0 => Err(Refusal::invalid("Issue", "title cannot be blank")),
        1..=256 => Ok(()),
        _ => Err(Refusal::invalid("Issue", "title is too long (maximum is 256 characters)")),
    }
}

pub(super) fn check_length(resource: &str, body: &str) -> Result<(), Refusal> {
    if body.chars().count() > 65_536 {
        return Err(Refusal::invalid(resource, "Body is too long (maximum is 65536 characters)"));
    }
    Ok(())
}

pub(super) fn check_comment(resource: &str, body: &str) -> Result<(), Refusal> {
    if body.trim().is_empty() {
        return Err(Refusal::invalid(resource, "Body cannot be blank"));
    }
    check_length(resource, body)
}

/// GitHub's times are whole seconds, so they cannot order what happens within one.
fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).expect("the clock is in range")
}
