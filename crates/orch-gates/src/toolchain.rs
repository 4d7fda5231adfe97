//! Whether the programs that gates need are installed. The shell is asked; no exit code is guessed at.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use orch_process::{Launcher, quote};

use crate::gate::Action;
use crate::shell::{self, word_length};
use crate::{Gate, Result};

const PROBE_DEADLINE: Duration = Duration::from_secs(60);

/// A program that a gate needs and this machine lacks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Missing {
    /// The gate.
    pub gate: String,
    /// The program.
    pub program: String,
    /// A value for `workspace.setup` that would install it, if one is known.
    pub setup: Option<String>,
    reason: String,
}

impl Missing {
    /// Why the gate is unverified.
    pub fn reason(&self) -> String {
        self.reason.clone()
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, and the gate `{}` needs it", self.reason(), self.gate)
    }
}

/// What `gates` would lack if `launcher` ran them in `dir`. Each is asked of the shell that runs it.
pub async fn preflight(gates: &[Gate], launcher: &Launcher, dir: &Path) -> Result<Vec<Missing>> {
    let to_run = gates.iter().filter(|gate| gate.skipped().is_none());
    let shell = shell::need(launcher);
    let needs = to_run.flat_map(|gate| {
        let shell = shell.iter().filter(|_| matches!(gate.action, Action::Strict));
        shell.chain(&gate.needs).map(move |need| (gate, need))
    });
    let needs: Vec<_> = needs.collect();
    if needs.is_empty() {
        return Ok(Vec::new());
    }
    let strict_eval = shell::strict_eval(launcher);
    let probes = needs.iter().enumerate().map(|(index, (gate, need))| {
        let eval = if matches!(gate.action, Action::Strict) { &strict_eval } else { "eval" };
        format!("({eval} {}) >/dev/null 2>&1 && echo {index}\n", quote(&need.probe))
    });
    let shell = launcher.shell(probes.collect::<String>());
    let output = shell.current_dir(dir).deadline(PROBE_DEADLINE).output().await?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    let found: Vec<usize> = stdout.lines().filter_map(|line| line.parse().ok()).collect();

    let absent = needs.iter().enumerate().filter(|(index, _)| !found.contains(index));
    let missing = absent.map(|(_, (gate, need))| {
        let Need { name, reason, setup, .. } = Need::clone(need);
        Missing { gate: gate.name.clone(), program: name, setup, reason }
    });
    Ok(missing.collect())
}

/// A program, and the shell command that succeeds if it is there.
#[derive(Debug, Clone)]
pub(crate) struct Need {
    pub(crate) name: String,
    probe: String,
    /// What it means if the probe fails.
    reason: String,
    setup: Option<String>,
}

impl Need {
    pub(crate) fn program(name: &str) -> Self {
        Self::installed(name, &format!("command -v {}", quote(name)))
    }

    pub(crate) fn installed(name: &str, probe: &str) -> Self {
        Self::probed(name, probe, &format!("`{name}` is not installed"))
    }

    pub(crate) fn probed(name: &str, probe: &str, reason: &str) -> Self {
        Self { name: name.into(), probe: probe.into(), reason: reason.into(), setup: None }
    }

    pub(crate) fn with_setup(self, setup: String) -> Self {
        Self { setup: Some(setup), ..self }
    }

    /// The first word after any assignments, unless it is a script of the repository's own or takes
    /// running something to know.
    pub(crate) fn of_command(mut command: &str) -> Option<Self> {
        let (mut assignments, mut computed) = (String::new(), false);
        loop {
            if command.trim_start().starts_with("((") {
                return None;
            }
            command = command.trim_start_matches(|c: char| c.is_whitespace() || "(;&".contains(c));
            if let Some(rest) = command.strip_prefix("\\\n") {
                command = rest;
                continue;
            }
            if command.starts_with('#') {
                command = command.split_once('\n')?.1;
                continue;
            }
            let (word, rest) = command.split_at(word_length(command));
            command = rest;
            let runs_code = word.contains("$(") || word.contains('`');
            match word.split_once('=').filter(|(name, _)| is_variable(name)) {
                // An array.
                Some(_) if rest.starts_with('(') => return None,
                Some(("PATH", _)) if runs_code => return None,
                Some(_) if runs_code => computed = true,
                Some(_) => assignments += &format!("{word}; "),
                None => {
                    let name = word.replace(['"', '\''], "");
                    let outside = name.starts_with(['/', '~']) || name.starts_with("$HOME/");
                    let own_script = name.contains('/') && !outside;
                    let unknown = runs_code || (computed && word.contains('$'));
                    // An empty word or a number starts a redirection.
                    let syntax = word.bytes().all(|byte| byte.is_ascii_digit())
                        || rest.trim_start().starts_with("()");
                    let probe = format!("{assignments}command -v {word}");
                    return (!own_script && !unknown && !syntax)
                        .then(|| Self::installed(&name, &probe));
                }
            }
        }
    }
}

fn is_variable(name: &str) -> bool {
    let name = name.strip_suffix('+').unwrap_or(name);
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
