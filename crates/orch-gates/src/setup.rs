//! Making a workspace ready: installing what its lock files pin, and only when they change.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use orch_core::gate::{GateKind, GateOutcome, GateResult};
use orch_core::policy::{GatePolicy, Policy, WorkspacePolicy};

use crate::detect::detect;
use crate::error::{at, remove};
use crate::files::{join, lineage, on_disk};
use crate::gate::{family, name_in};
use crate::installers::{self, Installer};
use crate::select::left_out;
use crate::toolchain::Need;
use crate::{Files, Gate, Result, Runner};

/// What makes a workspace ready for gates and agents, and what tidies up after them.
#[derive(Debug, Clone)]
pub struct Setup {
    steps: Vec<Step>,
    teardown: Option<Gate>,
}

#[derive(Debug, Clone)]
struct Step {
    gate: Gate,
    /// Its program, if no gate needs its packages. Without that program the step is passed over.
    optional: Vec<Need>,
    inputs: Vec<String>,
    output: Option<String>,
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
        Self { steps, teardown: teardown.map(|t| Gate::written("teardown", GateKind::Setup, t)) }
    }

    /// Its steps, to list them or to [check their toolchains](crate::preflight).
    pub fn steps(&self) -> impl Iterator<Item = &Gate> {
        self.steps.iter().map(|step| &step.gate)
    }

    /// Runs the steps whose inputs have changed since they last passed in this workspace, and returns
    /// their results. It stops at the first that fails.
    ///
    /// `state` is the folder in which that is noted. Empty it whenever the workspace's ignored files go.
    pub async fn run(&self, runner: &Runner, state: &Path) -> Result<Vec<GateResult>> {
        let mut results = Vec::new();
        for step in &self.steps {
            let stamp = state.join(stamp_name(&step.gate.name));
            if step.gate.skipped().is_some() || step.is_done(runner, &stamp) {
                continue;
            }
            remove(&stamp)?;
            let mut gate = step.gate.clone();
            gate.needs.extend(step.optional.iter().cloned());
            let result = runner.run(&gate).await?;
            let outcome = result.outcome;
            if outcome == GateOutcome::Unverified && !step.optional.is_empty() {
                continue;
            }
            results.push(result);
            step.keep_output_out_of_git(&runner.dir)?;
            match outcome {
                GateOutcome::Passed => {
                    fs::create_dir_all(state).map_err(at(state))?;
                    fs::write(&stamp, step.fingerprint(runner)).map_err(at(&stamp))?;
                }
                GateOutcome::Failed => break,
                GateOutcome::Unverified | GateOutcome::Skipped => {}
            }
        }
        Ok(results)
    }

    /// Runs `workspace.teardown`, if there is one. Since it undoes `workspace.setup`, that runs again
    /// at the next use.
    pub async fn tear_down(&self, runner: &Runner, state: &Path) -> Result<Option<GateResult>> {
        let Some(teardown) = &self.teardown else { return Ok(None) };
        Self::forget(state)?;
        runner.run(teardown).await.map(Some)
    }

    /// Call it after an agent's turn. An agent that changed a lock file has likely installed from it
    /// too, so the step must run again even at the next commit that has the old one.
    pub fn forget_outdated(&self, runner: &Runner, state: &Path) -> Result<()> {
        self.steps.iter().try_for_each(|step| {
            let stamp = state.join(stamp_name(&step.gate.name));
            if step.is_done(runner, &stamp) { Ok(()) } else { remove(&stamp) }
        })
    }

    /// Has `workspace.setup` run again at the next use, for when what it made will not last.
    pub fn forget(state: &Path) -> Result<()> {
        remove(&state.join(stamp_name(WRITTEN)))
    }
}

fn stamp_name(step: &str) -> String {
    format!("{}.done", step.replace('/', "%2F"))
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
        let output = ecosystem.output.map(|name| join(dir, name));
        Self {
            gate,
            optional,
            inputs: files.matching(&patterns).filter(inside).map(str::to_owned).collect(),
            output: output.filter(|folder| files.under(folder).next().is_none()),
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
            output: None,
            variables: policy.env.keys().cloned().chain(["ORCH_PORT".into()]).collect(),
        }
    }

    fn is_done(&self, runner: &Runner, stamp: &Path) -> bool {
        fs::read_to_string(stamp).is_ok_and(|last| last == self.fingerprint(runner))
    }

    /// Differs whenever running the step again could give something else. A new build of orch may
    /// hash differently, which costs one more run.
    fn fingerprint(&self, runner: &Runner) -> String {
        let mut hasher = DefaultHasher::new();
        self.gate.command.hash(&mut hasher);
        for input in &self.inputs {
            let path = on_disk(&runner.dir, input);
            (input, path.is_file().then(|| fs::read(path).ok())).hash(&mut hasher);
        }
        self.variables.iter().for_each(|name| runner.launcher.var(name).hash(&mut hasher));
        self.output.as_ref().map(|output| runner.dir.join(output).is_dir()).hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    /// Installed packages must neither be committed nor swept away, even if nothing ignores them.
    fn keep_output_out_of_git(&self, root: &Path) -> Result<()> {
        let Some(output) = self.output.as_ref().map(|output| root.join(output)) else {
            return Ok(());
        };
        let ignore = output.join(".gitignore");
        let is_folder = output.symlink_metadata().is_ok_and(|meta| meta.is_dir());
        if is_folder && ignore.symlink_metadata().is_err() {
            fs::write(&ignore, "*\n").map_err(at(&ignore))?;
        }
        Ok(())
    }
}
