//! Making a workspace ready: installing what its lock files pin.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs};

use orch_core::gate::{GateKind, GateOutcome, GateResult};
use orch_core::policy::{GatePolicy, Policy, WorkspacePolicy};
use orch_process::Launcher;

use crate::detect::detect;
use crate::files::{lineage, matches, on_disk};
use crate::gate::{Action, family, name_in};
use crate::installers::{self, Installer};
use crate::python::{Python, is_requirements};
use crate::select::left_out;
use crate::toolchain::Need;
use crate::{Files, Gate, Port, Result, Runner, environment, shell, stores};

/// What makes a workspace ready for gates and agents, and what tidies up after them.
#[derive(Debug, Clone)]
pub struct Setup {
    steps: Vec<Step>,
    python: Python,
    uses_pnpm: bool,
    has_install_scripts: bool,
    teardown: Option<Gate>,
    env: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
struct Step {
    gate: Gate,
    /// Its program, if no gate needs its packages. Without that program the step is passed over.
    optional: Vec<Need>,
    inputs: Vec<String>,
    /// The variables that its result may depend on.
    variables: Vec<String>,
}

/// The step that `workspace.setup` gives.
const WRITTEN: &str = "setup";

/// The scripts of a `package.json` that an install runs.
const INSTALL_SCRIPTS: &[&str] = &["install", "postinstall", "preinstall", "prepare"];

impl Setup {
    /// `workspace.setup`, or else a step for each project of `files` that has packages to install.
    /// An empty `setup` turns detection off.
    pub fn new(policy: &Policy, files: &Files) -> Self {
        let detected = |(dir, installer)| Step::detected(&policy.gates, files, dir, installer);
        let python = Python::new(policy, files);
        let pip = |(dir, gate)| Step::pip(&policy.gates, files, dir, gate);
        let steps = match policy.workspace.setup.as_deref().map(str::trim) {
            None => installers::of(files)
                .into_iter()
                .map(detected)
                .chain(python.installs().map(pip))
                .collect(),
            Some("") => Vec::new(),
            Some(command) => vec![Step::written(&policy.workspace, files, command)],
        };
        let teardown = policy.workspace.teardown.as_deref();
        // A teardown goes on after a failure, to tidy up all that it can.
        let teardown = teardown.map(|command| Gate {
            action: Action::Shell,
            ..Gate::written("teardown", GateKind::Setup, command)
        });
        let uses_pnpm = files.matching(&["pnpm-*.yaml"]).next().is_some()
            || policy.workspace.setup.as_ref().is_some_and(|it| it.contains("pnpm"));
        let has_install_scripts = files.projects(&["package.json"]).any(|manifest| {
            INSTALL_SCRIPTS.iter().any(|name| files.text(manifest).contains(&format!("\"{name}\"")))
        });
        Self {
            steps,
            python,
            uses_pnpm,
            has_install_scripts,
            teardown,
            env: policy.workspace.env.clone(),
        }
    }

    /// Its steps, to list them or to [check their toolchains](crate::preflight).
    pub fn steps(&self) -> impl Iterator<Item = &Gate> {
        self.steps.iter().map(|step| &step.gate)
    }

    /// `launcher`, as set-up, agents and gates get it in `workspace`. Isolate it first.
    pub fn environment(&self, launcher: Launcher, workspace: &Path, port: &Port) -> Launcher {
        let launcher = stores::unshared(launcher.relocated(workspace), workspace, self.uses_pnpm);
        environment(self.python.environment(launcher, workspace), &self.env, workspace, port)
    }

    /// Whether only a prepared workspace can show what `launcher` will have there, because set-up or
    /// the workspace's variables decide it.
    pub fn provides_programs(&self, launcher: &Launcher) -> bool {
        self.env.contains_key("PATH")
            || self.python.applies(launcher)
            || self.steps().any(|step| step.name == WRITTEN)
    }

    /// Whether a package manager runs scripts of the project's own, which may look for any file.
    pub fn has_install_scripts(&self) -> bool {
        self.has_install_scripts
    }

    /// Whether the tests may run Python, whose packages only a prepared workspace can show.
    pub fn tests_python(&self) -> bool {
        self.python.is_tested()
    }

    /// `gate`, to [check](crate::preflight) in a prepared workspace: it also needs the Python test
    /// runner that it names.
    pub fn with_test_runner(&self, mut gate: Gate) -> Gate {
        let runner = self.python.runner_of(&gate.command).filter(|_| gate.kind == GateKind::Test);
        if let Some(runner) = runner {
            gate.needs.retain(|need| need.name != runner.name);
            gate.needs.push(runner);
        }
        gate
    }

    /// Names what the steps would install: their commands, their variables, the manifests and local
    /// packages that are checked out, and the Python environment that is borrowed.
    /// It is `None` if there is no step to run.
    ///
    /// A new build of orch may hash differently, which costs one more run.
    pub fn fingerprint(&self, runner: &Runner) -> Option<String> {
        let borrow = self.python.borrow(runner);
        if borrow.is_none() {
            self.to_run().next()?;
        }
        let mut hasher = DefaultHasher::new();
        if let Some(Gate { action: Action::Script { script, stdin }, .. }) = borrow {
            (script, stdin).hash(&mut hasher);
            self.python.hash_borrowed(runner, &mut hasher);
        }
        for step in self.to_run() {
            step.gate.command.hash(&mut hasher);
            for input in &step.inputs {
                let path = on_disk(&runner.dir, input);
                (input, path.is_file().then(|| fs::read(path).ok())).hash(&mut hasher);
            }
            step.variables.iter().for_each(|name| runner.launcher.var(name).hash(&mut hasher));
        }
        Some(format!("{:016x}", hasher.finish()))
    }

    /// The same set-up, for a workspace in which a run with the same fingerprint has left its packages.
    #[must_use]
    pub fn as_update(&self) -> Self {
        let mut update = self.clone();
        update.steps.iter_mut().for_each(|step| installers::make_update(&mut step.gate));
        update
    }

    /// Runs the steps, and returns the results of those that did not pass. It stops at the first that
    /// fails.
    pub async fn run(&self, runner: &Runner) -> Result<Vec<GateResult>> {
        if let Some(borrow) = self.python.borrow(runner) {
            let result = runner.run(&borrow).await?;
            // A broken Python is no reason to stop a project that does not test with it.
            if result.outcome != GateOutcome::Passed && self.tests_python() {
                return Ok(vec![result]);
            }
        }
        let (installer, mut unready) = (without_own_virtualenvs(runner), Vec::new());
        for step in self.to_run() {
            let mut gate = step.gate.clone();
            gate.needs.extend(step.optional.iter().cloned());
            let result = if gate.name == WRITTEN { runner } else { &installer }.run(&gate).await?;
            match result.outcome {
                GateOutcome::Passed | GateOutcome::Skipped => {}
                GateOutcome::Unverified if !step.optional.is_empty() => {}
                GateOutcome::Unverified => unready.push(result),
                GateOutcome::Failed => {
                    unready.push(result);
                    break;
                }
            }
        }
        Ok(unready)
    }

    /// Runs `workspace.teardown`, if there is one.
    pub async fn tear_down(&self, runner: &Runner) -> Result<Option<GateResult>> {
        let Some(teardown) = &self.teardown else { return Ok(None) };
        runner.run(teardown).await.map(Some)
    }

    fn to_run(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.gate.skipped().is_none())
    }
}

/// A project may have its own copy of a package manager, which its first install cannot use either.
fn without_own_virtualenvs(runner: &Runner) -> Runner {
    let path = runner.launcher.var("PATH").unwrap_or_default();
    let is_own = |folder: &Path| folder.starts_with(&runner.dir) && folder.ends_with(".venv/bin");
    let others = env::join_paths(env::split_paths(&path).filter(|folder| !is_own(folder)));
    let launcher = runner.launcher.clone().env("PATH", others.unwrap_or(path.clone()));
    Runner { launcher, ..runner.clone() }
}

/// The names of the steps that are detected in `files`.
pub(crate) fn step_names(files: &Files) -> impl Iterator<Item = String> {
    let managed = installers::of(files).into_iter().map(|(dir, it)| it.gate(files, dir).name);
    managed.chain(Python::install_names(files))
}

/// The `manifests`, and the files of the local packages that they name.
fn inputs<'a>(files: &'a Files, manifests: impl Iterator<Item = &'a str>) -> Vec<String> {
    let with_copied = |manifest| [vec![manifest], installers::copied_by(files, manifest)];
    manifests.flat_map(with_copied).flatten().map(str::to_owned).collect()
}

impl Step {
    fn detected(policy: &GatePolicy, files: &Files, dir: &str, installer: &Installer) -> Self {
        let Installer { lock, ecosystem, .. } = installer;
        let mut gate = installer.gate(files, dir);
        // Leaving out a gate leaves out its set-up, unless a test command may need that.
        let served = name_in(ecosystem.gates, dir);
        let tested =
            policy.integration_test_command.is_some() || policy.task_test_command.is_some();
        let skip = if tested {
            left_out(&GatePolicy { allow: Vec::new(), ..policy.clone() }, &[&gate.name])
        } else {
            left_out(policy, &[&gate.name, &served])
        };
        gate.action = skip.unwrap_or(gate.action);
        let compiles =
            |it: &Gate| it.kind != GateKind::Syntax && family(&it.name) == ecosystem.gates;
        let is_needed = tested || detect(files, files).iter().any(compiles);
        let optional = if is_needed { Vec::new() } else { std::mem::take(&mut gate.needs) };

        let patterns = [ecosystem.inputs, &[lock]].concat();
        let inside = |path: &&str| lineage(path).any(|above| above == dir);
        Self {
            gate,
            optional,
            inputs: inputs(files, files.matching(&patterns).filter(inside)),
            variables: Vec::new(),
        }
    }

    fn pip(policy: &GatePolicy, files: &Files, dir: &str, mut gate: Gate) -> Self {
        let skip = left_out(&GatePolicy { allow: Vec::new(), ..policy.clone() }, &[&gate.name]);
        gate.action = skip.unwrap_or(gate.action);
        let patterns = ["constraints*.txt", "pyproject.toml", "setup.cfg", "setup.py"];
        let manifests = files.under(dir).filter(|it| matches(&patterns, it) || is_requirements(it));
        Self { gate, optional: Vec::new(), inputs: inputs(files, manifests), variables: Vec::new() }
    }

    fn written(policy: &WorkspacePolicy, files: &Files, command: &str) -> Self {
        let patterns = installers::all_inputs();
        let words = shell::commands(command).concat().into_iter();
        let scripts = words.map(|word| word.trim_matches(['"', '\'']).trim_start_matches("./"));
        let manifests =
            files.matching(&patterns).chain(files.under("").filter(|it| is_requirements(it)));
        Self {
            gate: Gate::written(WRITTEN, GateKind::Setup, command),
            optional: Vec::new(),
            inputs: inputs(files, manifests.chain(scripts.filter(|path| files.has(path)))),
            variables: policy.env.keys().cloned().chain(["ORCH_PORT".into()]).collect(),
        }
    }
}
