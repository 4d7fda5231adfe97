//! The runner that a test command needs, and the set-up to suggest when it is missing.

use orch_process::quote;

use super::{FOLDER, PROGRAMS, Python, RUNNERS};
use crate::shell;
use crate::toolchain::Need;

impl Python {
    /// The test runner that `command` names, as something to look for once set-up has run.
    pub(crate) fn runner_of(&self, command: &str) -> Option<Need> {
        let commands = shell::commands(command);
        // An earlier command may install it, or activate an environment that has it.
        let words = commands.iter().find(|words| words[0] != "cd")?;
        let (runner, probe) = match words[..] {
            [python, "-m", runner, ..] if PROGRAMS.contains(&python) => {
                (runner, format!("{python} -c 'import {runner}'"))
            }
            ["uv" | "poetry" | "pdm" | "pipenv", "run", runner, ..]
                if self.main_managed().is_some() =>
            {
                (runner, format!("python -c 'import {runner}'"))
            }
            [runner, ..] => (runner, format!("command -v {runner}")),
            [] => return None,
        };
        let need = Need::installed(runner, &probe).with_setup(self.setup_with(runner));
        RUNNERS.contains(&runner).then_some(need)
    }

    /// A `workspace.setup` that installs the project and `package`.
    fn setup_with(&self, package: &str) -> String {
        let within = |dir: &str, command: String| match dir {
            "" => command,
            _ => format!("cd {} && {command}", quote(dir)),
        };
        if let Some((dir, command)) = self.main_managed() {
            let pip = match command.starts_with("uv ") {
                true => "uv pip".to_owned(),
                false => format!("\"$ORCH_WORKSPACE\"/{FOLDER}/venv/bin/pip --python .venv"),
            };
            return within(dir, format!("{command} && {pip} install {package}"));
        }
        let project = self.tested().next();
        let files = project.iter().flat_map(|it| &it.requirements).flat_map(|it| &it.files);
        let mut arguments: String = files.map(|file| format!("-r {} ", quote(file))).collect();
        if project.is_some_and(|it| !it.build_requires.is_empty()) {
            arguments += "-e . ";
        }
        let dir = project.map_or("", |it| &it.dir);
        within(dir, format!("python3 -m pip install {arguments}{package}"))
    }
}
