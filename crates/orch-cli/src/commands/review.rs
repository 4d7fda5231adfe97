use std::{
    env,
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use orch_core::{diff::MAX_DIFF_BYTES, forge::PullRef, review::ReviewStatus};
use orch_engine::{
    Orch,
    review::{Options, Subject, Target, Threshold, Work},
};

use super::{post, show};
use crate::{
    context::Context,
    detach::Handoff,
    exit::Exit,
    failure::{Failure, Result},
    render, ui,
};

/// Review a change
///
/// With no target, the change is this branch against the default branch, with its uncommitted and
/// untracked files. A second review of a branch sends only what has changed since the first.
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A pull request (a URL, owner/repo#7 or 7), or a range of commits
    #[arg(value_name = "PR|A..B", conflicts_with_all = ["base", "staged", "committed", "diff"])]
    target: Option<String>,
    /// Compare this branch with REV, by their merge base
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Review only what is staged
    #[arg(long, conflicts_with = "committed")]
    staged: bool,
    /// Leave out uncommitted and untracked files
    #[arg(long)]
    committed: bool,
    /// Review a unified diff; `-` reads standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["base", "staged", "committed"])]
    diff: Option<PathBuf>,
    /// Review this pull request too, because they ship together; repeat it for more
    #[arg(long, value_name = "PR")]
    link: Vec<String>,
    /// Post the review on the pull request, if it is completed
    #[arg(long, conflicts_with = "dry_run")]
    post: bool,
    #[command(flatten)]
    depth: Depth,
    /// What makes the exit code 1
    #[arg(long, value_name = "WHEN", value_enum, ignore_case = true, default_value_t)]
    fail_on: FailOn,
    /// Show the files, parts and size, and call no agent
    #[arg(long, conflicts_with = "detach")]
    dry_run: bool,
    /// Print the review's id, and let it run in the background
    #[arg(long)]
    detach: bool,
}

// Who reviews, and how deeply. A doc comment here would become the help of the commands that use it.
#[derive(Debug, clap::Args)]
pub(super) struct Depth {
    /// The agent that reviews; repeat it for a panel
    #[arg(long, value_name = "NAME")]
    reviewer: Vec<String>,
    /// Have another model try to refute each critical or warning finding
    #[arg(long)]
    verify: bool,
    /// Run the scripts that reviewers attach to findings; this runs the change's code
    #[arg(long)]
    reproduce: bool,
    /// Review everything anew, keeping only dismissals from earlier reviews
    #[arg(long)]
    full: bool,
}

#[derive(Debug, Clone, Copy, Default, ValueEnum)]
enum FailOn {
    /// Changes are requested
    #[default]
    Changes,
    /// Changes are requested, or a warning is open
    Warning,
    /// No verdict does; an incomplete review still exits with 4
    Never,
}

impl Args {
    pub(crate) async fn run(self, context: &Context) -> Result {
        if (self.dry_run || self.detach) && context.global.format.is_report() {
            return Err(Failure::usage("--dry-run and --detach answer only in text or json"));
        }
        if (self.post || !self.link.is_empty()) && self.pull_request().is_none() {
            let failure = Failure::usage("--post and --link are for the review of a pull request");
            return Err(failure.help("name one, as in `orch review 7 --post`"));
        }
        let target = self.target(context)?;
        if self.detach && !context.is_detached() {
            let input = if let Target::Patch { bytes, .. } = &target { &bytes[..] } else { &[] };
            return show::detached(context, input).await;
        }
        let orch = context.open().await?;
        let subject = match self.pull_request() {
            Some(pull) => self.fetch(context, &orch, pull).await?,
            None => orch.subject(target).await?,
        };
        let options = self.depth.into();
        if self.dry_run {
            let preview = orch.preview(&subject, &options).await?;
            context.answer(&preview, |page| render::preview(page, &preview))?;
            return Ok(Exit::Done);
        }
        let review = context
            .drive(async |progress, cancel| orch.review(subject, &options, progress, cancel).await)
            .await?;
        if self.post && !context.global.format.is_report() {
            context.answer(&review, |page| {
                page.covers = Some("orch post");
                render::review(page, &review);
            })?;
        } else {
            show::review(context, &orch, &review)?;
        }
        let verdict = Exit::of_review(&review, self.fail_on.into());
        if !self.post {
            return Ok(verdict);
        }
        let (Some(id), ReviewStatus::Completed) = (&review.id, review.status) else {
            ui::tell(format!("Nothing was posted, because the review is {}.", review.status));
            return Ok(verdict);
        };
        let sent = post::send(context, &orch, &orch.store().summary(id)?).await?;
        sent.lines.iter().filter(|_| !context.global.quiet).for_each(ui::tell);
        Ok(sent.failure.unwrap_or(verdict))
    }

    /// The target, if it is meant as a pull request. A mistyped one gets the better message this way.
    fn pull_request(&self) -> Option<&str> {
        let is_pull = |text: &&str| {
            text.parse::<PullRef>().is_ok()
                || text.contains("://")
                || (text.contains('#') && !text.contains(".."))
        };
        self.target.as_deref().filter(is_pull)
    }

    async fn fetch(&self, context: &Context, orch: &Orch, pull: &str) -> Result<Subject> {
        let pull = orch.pull_name(pull).await?;
        let mut links = Vec::new();
        for link in &self.link {
            links.push(orch.pull_name(link).await?);
        }
        // A missing token is better found before the review is paid for.
        for name in links.iter().chain([&pull]).filter(|_| self.post) {
            orch.forge_for_writing(&name.repo).await?;
        }
        let fetching = context.drive(async |progress, cancel| {
            progress.note(format!("fetching {pull}"));
            orch.pull_subject(&pull, &links, progress, cancel).await
        });
        Ok(fetching.await?)
    }

    fn target(&self, context: &Context) -> Result<Target> {
        if let Some(file) = &self.diff {
            return patch(context, file);
        }
        let work = match (self.staged, self.committed) {
            // git names an index of its own to a hook of `git commit -a`.
            (true, _) => Work::Staged(env::var_os("GIT_INDEX_FILE").map(|it| context.path(it))),
            (_, true) => Work::Committed,
            _ => Work::All,
        };
        let branch = Target::Branch { base: self.base.clone(), work };
        Ok(self.target.clone().map_or(branch, Target::Range))
    }
}

fn patch(context: &Context, file: &Path) -> Result<Target> {
    let is_stdin = file == "-";
    let name = if is_stdin { "standard input".to_owned() } else { file.display().to_string() };
    let source: io::Result<Box<dyn Read>> = match &context.global.handoff {
        Some(folder) => File::open(Handoff::input(folder)).map(|file| Box::new(file) as _),
        None if is_stdin && io::stdin().is_terminal() => {
            let failure = Failure::usage("`--diff -` reads a pipe, and there is none");
            return Err(failure.help("try `git diff | orch review --diff -`"));
        }
        None if is_stdin => Ok(Box::new(io::stdin())),
        None => File::open(context.path(file)).map(|file| Box::new(file) as _),
    };
    // One byte past the limit is enough for the engine to refuse it.
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(MAX_DIFF_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Failure::usage(format!("cannot read {name}: {error}")))?;
    Ok(Target::Patch { name: format!("the diff in {name}"), bytes })
}

impl From<FailOn> for Threshold {
    fn from(when: FailOn) -> Self {
        match when {
            FailOn::Changes => Self::Changes,
            FailOn::Warning => Self::Warning,
            FailOn::Never => Self::Never,
        }
    }
}

impl From<Depth> for Options {
    fn from(Depth { reviewer: reviewers, verify, reproduce, full }: Depth) -> Self {
        Self { reviewers, verify, reproduce, full }
    }
}
