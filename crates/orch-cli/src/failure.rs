//! The one place where an error gets its message, its next step and its exit code.

use std::{error::Error, fmt::Display, io::ErrorKind, iter};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use orch_core::{agent::Identity, forge::ForgeError, session::Refusal, text::terminal};
use orch_engine::{
    forge, review,
    roster::{HOW_TO_ADD_AN_AGENT, RosterError},
    session::SessionError,
    settings::{Place, SettingsError},
    store::{Kind, StoreError},
};

use crate::{exit::Exit, ui};

/// What a command gives back: a result of any kind is an [`Exit`].
pub(crate) type Result<T = Exit> = std::result::Result<T, Failure>;

/// Why a command has no answer.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) exit: Exit,
    message: String,
    help: Option<String>,
    place: Option<Box<Place>>,
}

impl Failure {
    pub(crate) fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, message: message.into(), help: None, place: None }
    }

    /// `error`, followed by its causes.
    pub(crate) fn of(exit: Exit, error: &dyn Error) -> Self {
        let chain = iter::successors(Some(error), |&error| error.source());
        Self::new(exit, chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }

    /// The user asked for something that cannot be done.
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(Exit::Usage, message)
    }

    /// Something that orch relies on failed.
    pub(crate) fn unknown(error: &dyn Error) -> Self {
        Self::of(Exit::Unknown, error)
    }

    /// Adds the next step.
    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Adds a line to the next step.
    pub(crate) fn also(self, more: &str) -> Self {
        let help =
            self.help.iter().map(String::as_str).chain([more]).collect::<Vec<_>>().join("\n");
        self.help(help)
    }

    /// Says which of several things it is about.
    pub(crate) fn about(self, subject: impl Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    /// What stands in for an answer in JSON.
    pub(crate) fn to_json(&self) -> serde_json::Value {
        let error = serde_json::json!({ "message": self.message, "help": self.help });
        serde_json::json!({ "schema": 1, "status": "failed", "error": error })
    }

    /// Prints it on stderr, whether or not `--quiet` is given.
    pub(crate) fn report(&self) -> Exit {
        let title = Level::ERROR.secondary_title(terminal(&self.message));
        let mut group = Group::with_title(title);
        if let Some(Place { origin, text, span: Some(span) }) = self.place.as_deref() {
            let source = Snippet::source(&**text).path(&**origin);
            group = group.element(source.annotation(AnnotationKind::Primary.span(span.clone())));
        }
        let help = self.help.iter().map(|help| Level::HELP.secondary_title(terminal(help)));
        for group in iter::once(group).chain(help.map(Group::with_title)) {
            ui::tell(Renderer::styled().render(&[group]));
        }
        self.exit
    }
}

impl From<orch_engine::Error> for Failure {
    fn from(error: orch_engine::Error) -> Self {
        use orch_engine::Error::*;
        match error {
            Settings(error) => error.into(),
            Roster(error) => error.into(),
            Store(error) => error.into(),
            Git(error) => error.into(),
            Gates(error) => error.into(),
            Diff(_) | Workers(_) => Self::unknown(&error),
            HomeInCheckout(_) => {
                Self::of(Exit::Usage, &error).help("set ORCH_HOME to a folder outside the checkout")
            }
            Sandbox(_) => Self::unknown(&error)
                .help("install bubblewrap, or set `mode = \"auto\"` under [sandbox]"),
        }
    }
}

impl From<SettingsError> for Failure {
    fn from(error: SettingsError) -> Self {
        match error {
            SettingsError::Invalid { place, problem, help } if place.span.is_some() => {
                Self { help, place: Some(Box::new(place)), ..Self::usage(problem) }
            }
            SettingsError::Invalid { ref help, .. } => {
                Self { help: help.clone(), ..Self::of(Exit::Usage, &error) }
            }
            SettingsError::Read { ref source, .. } if source.kind() == ErrorKind::FileTooLarge => {
                Self::of(Exit::Usage, &error).help("check that it is the file that you meant")
            }
            _ => Self::of(Exit::Usage, &error).help("check the path, and save the file as UTF-8"),
        }
    }
}

impl From<RosterError> for Failure {
    fn from(error: RosterError) -> Self {
        let help = match error {
            RosterError::Empty => HOW_TO_ADD_AN_AGENT,
            _ => "`orch doctor` lists the agents, and the files that name them",
        };
        Self::of(Exit::Usage, &error).help(help)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        use StoreError::*;
        let (exit, help) = match error {
            NotFound { prefix: Some(_), .. } => (Exit::Usage, "`orch list --all` shows the ids"),
            NotFound { kind: Some(Kind::Session), .. } => {
                (Exit::Usage, "start one with `orch run \"a goal\"`")
            }
            NotFound { .. } => (Exit::Usage, "make one with `orch review`"),
            Ambiguous { .. } => (Exit::Usage, "type more of the id"),
            Raced(_) => (Exit::Unknown, "run the command again"),
            Full { .. } => (Exit::Unknown, "free some space; `orch clean` removes idle workspaces"),
            Newer { .. } | Unreadable { .. } => (Exit::Unknown, "upgrade orch"),
            Damaged { .. } => (
                Exit::Unknown,
                "move that file away to start with an empty store; your branches are not in it",
            ),
            _ => (Exit::Unknown, "set ORCH_HOME to a folder of your own on a local disk"),
        };
        Self::of(exit, &error).help(help)
    }
}

impl From<orch_gates::Error> for Failure {
    fn from(error: orch_gates::Error) -> Self {
        match error {
            orch_gates::Error::Cancelled => Self::of(Exit::Cancelled, &error),
            _ if error.is_refusal() => Self::of(Exit::Usage, &error),
            _ => Self::unknown(&error),
        }
    }
}

impl From<orch_git::Error> for Failure {
    /// Their messages name the next step already.
    fn from(error: orch_git::Error) -> Self {
        use orch_git::Error::*;
        match error {
            NotARepository(_)
            | NoCommits
            | Bare(_)
            | UnknownRevision(_)
            | NoMergeBase { .. }
            | Unmerged(_)
            | NestedRepository(_)
            | Gone(_) => Self::of(Exit::Usage, &error),
            _ => Self::unknown(&error),
        }
    }
}

impl From<review::Error> for Failure {
    fn from(error: review::Error) -> Self {
        use review::Error::*;
        let refusal = Self::of(Exit::Usage, &error);
        match error {
            Engine(error) => error.into(),
            Review(review::ReviewError::Git(error)) => error.into(),
            Review(error) if !error.is_refusal() => Self::unknown(&error),
            Review(_) => refusal,
            Linked(_) => refusal.help("run this in a checkout of that pull request"),
            NotRunning { id, .. } => refusal.help(format!("`orch show {id}` shows how it ended")),
            Cancelled => Self::of(Exit::Cancelled, &error),
            NoDefaultBranch => refusal.help("name it with --base, as in `--base develop`"),
            NotARange(text) => refusal.help(format!(
                "for a branch, write `main..{text}`; for one commit, `{text}^..{text}`; to review \
                 this branch against it, `--base {text}`"
            )),
            UnknownFinding(_) => refusal.help("`orch show` lists the findings with their ids"),
            NoResult { id, .. } => refusal.help(format!("`orch show {id}` says what to do next")),
            Elsewhere(_) => refusal.help("run this in the checkout that was reviewed"),
        }
    }
}

impl From<SessionError> for Failure {
    fn from(error: SessionError) -> Self {
        use SessionError::*;
        let failure =
            Self::of(if error.is_refusal() { Exit::Usage } else { Exit::Unknown }, &error);
        match error {
            Engine(error) => error.into(),
            Forge(error) => error.into(),
            Refused(Refusal::NotIndependent { author, .. }) => failure.help(second_model(&author)),
            Refused(Refusal::NotNow { .. }) => failure.help("`orch show` says what it can do next"),
            Toolchain(missing) => match missing.iter().find_map(|it| it.setup.as_deref()) {
                Some(setup) => failure.help(format!(
                    "activate an environment that has it, declare it in the project, or add these \
                     lines to orch.toml:{}",
                    setup_lines(setup)
                )),
                None => failure.help(
                    "install what is missing, or pass `--gate-policy advisory` to have the work \
                     delivered marked as unverified",
                ),
            },
            // The workspace's virtualenv is made whatever the settings say.
            Setup(step) if step.name == "setup-python" => failure
                .help("mend the Python that the log names, and try it with `orch gates --fresh`"),
            Setup(_) => failure.help(format!(
                "mend what the log shows, and try it with `orch gates --fresh`; or, to install \
                 nothing and use the packages of your active environment, add these lines to \
                 orch.toml:{}",
                setup_lines("")
            )),
            // The others name the next step themselves.
            _ => failure,
        }
    }
}

/// The settings that make `command` a workspace's set-up.
fn setup_lines(command: &str) -> String {
    // A JSON string is also a TOML string.
    format!("\n    [workspace]\n    setup = {}", serde_json::Value::from(command))
}

/// The settings that make two agents of the one CLI that the user has.
fn second_model(author: &Identity) -> String {
    let adapter = match author.vendor.as_str() {
        "anthropic" => "claude",
        "openai" => "codex",
        "google" => "gemini",
        _ => return "add an agent with another `vendor` or `model` to your settings".to_owned(),
    };
    let table = |name, model| {
        format!("\n    [agents.{name}]\n    adapter = \"{adapter}\"\n    model = \"{model}\"")
    };
    format!(
        "install another agent CLI, or name two models in ~/.config/orch/config.toml:{}{}",
        table("writer", "ONE MODEL"),
        table("reviewer", "ANOTHER MODEL")
    )
}

impl From<forge::Error> for Failure {
    fn from(error: forge::Error) -> Self {
        use forge::Error::*;
        let failure =
            Self::of(if error.is_refusal() { Exit::Usage } else { Exit::Unknown }, &error);
        match error {
            Engine(error) => error.into(),
            Host(ForgeError::NoRepository { .. }) => {
                failure.help("check the name, and that there is a token that may read it")
            }
            Host(ForgeError::Unauthenticated { .. } | ForgeError::NoAccess { .. }) => {
                failure.help("check that the token has not expired, and what it is allowed to do")
            }
            Host(error) if error.is_transient() => {
                failure.help("run the command again later; nothing will be sent twice")
            }
            NoRemote => failure.help("name a pull request by its URL, or add a remote"),
            UnknownHost(host) => failure.help(format!(
                "nothing was sent to it; to use it, add this to ~/.config/orch/config.toml:\n    \
                 [forges.\"{host}\"]\n    kind = \"github\"   # or \"gitea\"\n    \
                 token_env = \"THE_VARIABLE_WITH_ITS_TOKEN\""
            )),
            Post(forge::PostError::HeadMoved { .. }) => Self { exit: Exit::No, ..failure }
                .help("review it again with --post; only what has changed is read"),
            UnknownFinding(_) => failure.help("`orch show` lists the findings with their ids"),
            NoPullRequest(_) => {
                failure.help("`orch review PR` reviews one, and `orch run --pr` opens one")
            }
            SeveralPullRequests(_) => failure.help("merge them one by one, by their URLs"),
            Method { allowed } => failure.help(format!(
                "it allows {}",
                ui::words::list(allowed.iter().map(ToString::to_string))
            )),
            NotAPerson => Self { exit: Exit::No, ..failure },
            Cancelled => Self { exit: Exit::Cancelled, ..failure },
            _ => failure,
        }
    }
}
