//! One gate, ready to run.

use orch_core::gate::GateKind;
use orch_process::quote;

use crate::detect::Parser;
use crate::toolchain::Need;

/// A check that has been chosen for a tree. Run it with a [`Runner`](crate::Runner).
#[derive(Debug, Clone)]
pub struct Gate {
    /// Its kind of check, such as `cargo`, with the folder of a subproject: `cargo:tools/gen`.
    pub name: String,
    /// The shell command, or for a syntax check a description.
    pub command: String,
    /// How much a pass proves.
    pub kind: GateKind,
    pub(crate) needs: Vec<Need>,
    pub(crate) action: Action,
}

#[derive(Debug, Clone)]
pub(crate) enum Action {
    /// Run [`Gate::command`].
    Shell,
    /// Run [`Gate::command`], which the user wrote, so that a failure anywhere in it counts.
    Strict,
    /// Run a script of our own, which [`Gate::command`] describes.
    Script { script: String, stdin: String },
    /// Parse these files.
    Parse(Parser, Vec<String>),
    /// Only look for the programs that it needs. Finding them proves nothing, so it never passes.
    Probe,
    /// Fail, for this reason, without running anything.
    Fail(String),
    /// Do nothing, for this reason.
    Skip(String),
}

impl Gate {
    /// Why the gate will not run, if it is left out on purpose.
    pub fn skipped(&self) -> Option<&str> {
        match &self.action {
            Action::Skip(why) => Some(why),
            _ => None,
        }
    }

    /// A gate for a command from the settings.
    pub(crate) fn written(name: &str, kind: GateKind, command: &str) -> Self {
        let command = command.replace("\r\n", "\n");
        let needs = Need::of_command(&command).into_iter().collect();
        Self { name: name.into(), command, kind, needs, action: Action::Strict }
    }

    /// A gate for a detected command, which runs in `dir` and needs `program`.
    pub(crate) fn detected(
        family: &str,
        kind: GateKind,
        dir: &str,
        program: &str,
        command: &str,
    ) -> Self {
        let name = name_in(family, dir);
        let command = match dir {
            "" => command.to_owned(),
            _ => format!("cd {} && {command}", quote(&format!("./{dir}"))),
        };
        Self { name, command, kind, needs: vec![Need::program(program)], action: Action::Shell }
    }

    /// Whether it can say anything without the packages that set-up installs.
    pub fn runs_without_setup(&self) -> bool {
        self.kind != GateKind::Test && family(&self.name) != "typescript"
    }
}

/// The name of `family`'s gate for the project in `dir`.
pub(crate) fn name_in(family: &str, dir: &str) -> String {
    if dir.is_empty() { family.to_owned() } else { format!("{family}:{dir}") }
}

/// A gate's name without its folder.
pub(crate) fn family(name: &str) -> &str {
    name.split_once(':').map_or(name, |(family, _)| family)
}
