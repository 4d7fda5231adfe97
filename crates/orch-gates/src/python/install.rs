//! The steps in which pip installs what a project declares.

use orch_core::gate::GateKind;
use serde_json::json;

use super::{FOLDER, Python, project_dirs, script, version};
use crate::gate::{Action, name_in};
use crate::{Files, Gate};

const PIP_STEP: &str = "setup-pip";

impl Python {
    /// A step for each tested project that no package manager looks after, and its folder.
    pub(crate) fn installs(&self) -> impl Iterator<Item = (&str, Gate)> {
        self.tested().filter(|project| project.declares_anything()).map(|project| {
            let python = format!("{FOLDER}/venv/bin/python");
            let settings = json!({ "folder": FOLDER, "project": project });
            let gate = Gate {
                name: name_in(PIP_STEP, &project.dir),
                command: "pip install what the project declares and your environment lacks".into(),
                kind: GateKind::Setup,
                needs: vec![version::need(self.minimum)],
                action: Action::Script {
                    script: format!("exec {}", script::command(&python)),
                    stdin: script::input("install", None, &settings),
                },
            };
            (project.dir.as_str(), gate)
        })
    }

    /// The names that those steps could have in `files`.
    pub(crate) fn install_names(files: &Files) -> impl Iterator<Item = String> {
        project_dirs(files).into_iter().map(|dir| name_in(PIP_STEP, dir))
    }
}
