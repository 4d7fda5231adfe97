//! Making a workspace ready: installing what its lock files pin.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use orch_core::gate::{GateKind, GateOutcome, GateResult};
use orch_core::policy::{GatePolicy, Policy, WorkspacePolicy};
use orch_process::Launcher;

use crate::detect::detect;
use crate::files::{lineage, on_disk};
use crate::gate::{family, name_in};
use crate::installers::{self, Installer};
use crate::select::left_out;
use crate::toolchain::Need;
use crate::{Files, Gate, Port, Result, Runner, environment};

/// What makes a workspace ready for gates and agents, and what tidies up after them.
#[derive(Debug, Clone)]
pub struct Setup {
    steps: Vec<Step>,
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

impl Setup {
    /// `workspace.setup`, or else a step for each project of `files` that has packages to install.
    /// An empty `setup` turns detection off.
    pub fn new(policy: &Policy, files: &Files) -> Self {
        let detected = |(dir, installer)| Step::detected(&policy.gates, files, dir, installer);
        let steps = match policy.workspace.setup.as_deref().map(str::trim) {
            None => installers::of(files).into_iter().map(detected).collect(),
            Some("") => Vec::new(),
            Some(command) => vec![Step::written(&policy.workspace, files, command)],
        };
        let teardown = policy.workspace.teardown.as_deref();
        let teardown = teardown.map(|it| Gate::written("teardown", GateKind::Setup, it));
        Self { steps, teardown, env: policy.workspace.env.clone() }
    }

    /// Its steps, to list them or to [check their toolchains](crate::preflight).
    pub fn steps(&self) -> impl Iterator<Item = &Gate> {
        self.steps.iter().map(|step| &step.gate)
    }

    /// `launcher`, as set-up, agents and gates get it in `workspace`. Isolate it first.
    pub fn environment(&self, launcher: Launcher, workspace: &Path, port: &Port) -> Launcher {
        environment(launcher, &self.env, workspace, port)
    }

    /// Names what the steps would install: their commands, their variables, and the manifests that are
    /// checked out. It is `None` if there is no step to run.
    ///
    /// A new build of orch may hash differently, which costs one more run.
    pub fn fingerprint(&self, runner: &Runner) -> Option<String> {
        self.to_run().next()?;
        let mut hasher = DefaultHasher::new();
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

    /// Runs the steps, and returns the results of those that did not pass. It stops at the first that
    /// fails.
    pub async fn run(&self, runner: &Runner) -> Result<Vec<GateResult>> {
        let mut unready = Vec::new();
        for step in self.to_run() {
            let mut gate = step.gate.clone();
            gate.needs.extend(step.optional.iter().cloned());
            let result = runner.run(&gate).await?;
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

/// The names of the steps that are detected in `files`.
pub(crate) fn step_names(files: &Files) -> impl Iterator<Item = String> {
    installers::of(files).into_iter().map(|(dir, installer)| installer.gate(dir).name)
}

impl Step {
    fn detected(policy: &GatePolicy, files: &Files, dir: &str, installer: &Installer) -> Self {
        let Installer { lock, ecosystem, .. } = installer;
        let mut gate = installer.gate(dir);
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
            inputs: files.matching(&patterns).filter(inside).map(str::to_owned).collect(),
            variables: Vec::new(),
        }
    }

    fn written(policy: &WorkspacePolicy, files: &Files, command: &str) -> Self {
        let patterns = installers::all_inputs();
        let scripts = command.split_whitespace().map(|word| word.trim_start_matches("./"));
        let inputs = files.matching(&patterns).chain(scripts.filter(|path| files.has(path)));
        Self {
            gate: Gate::written(WRITTEN, GateKind::Setup, command),
            optional: Vec::new(),
            inputs: inputs.map(str::to_owned).collect(),
            variables: policy.env.keys().cloned().chain(["ORCH_PORT".into()]).collect(),
        }
    }
}
