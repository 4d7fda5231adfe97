//! Making a workspace ready: installing what its lock files pin, and only when they change.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use orch_core::gate::{GateKind, GateOutcome, GateResult};
use orch_core::policy::WorkspacePolicy;

use crate::error::{at, remove};
use crate::files::{join, lineage, on_disk, split};
use crate::{Files, Gate, Result, Runner};

/// A package manager, known by its lock file.
struct Installer {
    lock: &'static str,
    command: &'static str,
    ecosystem: &'static Ecosystem,
}

#[derive(PartialEq)]
struct Ecosystem {
    /// The files, in the project's folder or below, that can change what is installed.
    inputs: &'static [&'static str],
    /// Where packages go, if that is inside the project.
    output: Option<&'static str>,
}

const NODE: &Ecosystem = &Ecosystem {
    inputs: &["package.json", ".npmrc", ".yarnrc.yml", "pnpm-workspace.yaml", "*.patch"],
    output: Some("node_modules"),
};
const PYTHON: &Ecosystem =
    &Ecosystem { inputs: &["pyproject.toml", "Pipfile"], output: Some(".venv") };
const RUBY: &Ecosystem = &Ecosystem { inputs: &["Gemfile", "*.gemspec"], output: None };
const PHP: &Ecosystem = &Ecosystem { inputs: &["composer.json"], output: Some("vendor") };
const GO: &Ecosystem = &Ecosystem { inputs: &["go.mod"], output: None };
const RUST: &Ecosystem = &Ecosystem { inputs: &["Cargo.toml"], output: None };

/// In a folder with several lock files of one ecosystem, the first row wins.
const INSTALLERS: &[Installer] = {
    const fn row(lock: &'static str, of: &'static Ecosystem, command: &'static str) -> Installer {
        Installer { lock, command, ecosystem: of }
    }
    &[
        row("pnpm-lock.yaml", NODE, "CI=true pnpm install --frozen-lockfile"),
        row("bun.lock", NODE, "bun install --frozen-lockfile"),
        row("bun.lockb", NODE, "bun install --frozen-lockfile"),
        row(".yarnrc.yml", NODE, "yarn install --immutable"),
        row("yarn.lock", NODE, "yarn install --frozen-lockfile"),
        row("npm-shrinkwrap.json", NODE, "npm ci --no-audit --no-fund"),
        row("package-lock.json", NODE, "npm ci --no-audit --no-fund"),
        row("package.json", NODE, "npm install --no-package-lock --no-audit --no-fund"),
        row("uv.lock", PYTHON, "uv sync --frozen"),
        row("poetry.lock", PYTHON, "poetry install --no-interaction"),
        row("pdm.lock", PYTHON, "pdm sync"),
        row("Pipfile.lock", PYTHON, "pipenv sync --dev"),
        row("Gemfile.lock", RUBY, "BUNDLE_FROZEN=true bundle install"),
        row("composer.lock", PHP, "composer install --no-interaction"),
        row("go.sum", GO, "go mod download"),
        row("Cargo.lock", RUST, "cargo fetch"),
    ]
};

impl Installer {
    fn is_needed(&self, files: &Files, dir: &str) -> bool {
        match self.lock {
            // A library often has no lock file. A member of a workspace is installed from its top.
            "package.json" => {
                let package = files.text(&join(dir, self.lock));
                let wants = ["ependencies\"", "\"workspaces\""].iter().any(|k| package.contains(k));
                let is_top = |outer: String| {
                    files.text(&outer).contains("\"workspaces\"")
                        || files.has(&join(split(&outer).0, "pnpm-workspace.yaml"))
                };
                wants && !files.above(dir, self.lock).any(is_top)
            }
            // Cargo fetches as it builds, but by then git cannot log in.
            "Cargo.lock" => files.under(dir).any(|path| {
                path.ends_with("Cargo.toml") && files.text(path).replace(' ', "").contains("git=\"")
            }),
            _ => true,
        }
    }
}

/// What makes a workspace ready for gates and agents, and what tidies up after them.
#[derive(Debug, Clone)]
pub struct Setup {
    steps: Vec<Step>,
    teardown: Option<Gate>,
}

#[derive(Debug, Clone)]
struct Step {
    gate: Gate,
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
    pub fn new(policy: &WorkspacePolicy, files: &Files) -> Self {
        let steps = match policy.setup.as_deref().map(str::trim) {
            None => detect(files),
            Some("") => Vec::new(),
            Some(command) => {
                let locks =
                    INSTALLERS.iter().flat_map(|i| i.ecosystem.inputs.iter().chain([&i.lock]));
                let patterns: Vec<_> = locks.copied().chain(["requirements*.txt"]).collect();
                let scripts = command.split_whitespace().map(|word| word.trim_start_matches("./"));
                let inputs =
                    files.matching(&patterns).chain(scripts.filter(|path| files.has(path)));
                vec![Step {
                    gate: Gate::written(WRITTEN, GateKind::Setup, command),
                    inputs: inputs.map(str::to_owned).collect(),
                    output: None,
                    variables: policy.env.keys().cloned().chain(["ORCH_PORT".into()]).collect(),
                }]
            }
        };
        let teardown = policy.teardown.as_deref();
        Self { steps, teardown: teardown.map(|t| Gate::written("teardown", GateKind::Setup, t)) }
    }

    /// Its steps, to list them or to [check their toolchains](crate::preflight).
    pub fn steps(&self) -> impl Iterator<Item = &Gate> {
        self.steps.iter().map(|step| &step.gate)
    }

    /// Runs the steps whose inputs have changed since they last passed in this workspace, and returns
    /// their results. It stops at the first that does not pass.
    ///
    /// `state` is the folder in which that is noted. Empty it whenever the workspace's ignored files go.
    pub async fn run(&self, runner: &Runner, state: &Path) -> Result<Vec<GateResult>> {
        let mut results = Vec::new();
        for step in &self.steps {
            let stamp = state.join(stamp_name(&step.gate.name));
            if fs::read_to_string(&stamp).is_ok_and(|last| last == step.fingerprint(runner)) {
                continue;
            }
            remove(&stamp)?;
            let result = runner.run(&step.gate).await?;
            let passed = result.outcome == GateOutcome::Passed;
            results.push(result);
            step.keep_output_out_of_git(&runner.dir)?;
            if !passed {
                break;
            }
            fs::create_dir_all(state).map_err(at(state))?;
            fs::write(&stamp, step.fingerprint(runner)).map_err(at(&stamp))?;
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

    /// Has `workspace.setup` run again at the next use, for when what it made will not last.
    pub fn forget(state: &Path) -> Result<()> {
        remove(&state.join(stamp_name(WRITTEN)))
    }
}

fn stamp_name(step: &str) -> String {
    format!("{}.done", step.replace('/', "%2F"))
}

fn detect(files: &Files) -> Vec<Step> {
    let mut chosen: Vec<(&str, &Installer)> = Vec::new();
    for installer in INSTALLERS {
        for lock in files.projects(&[installer.lock]) {
            let dir = split(lock).0;
            let taken = chosen.iter().any(|(d, i)| *d == dir && i.ecosystem == installer.ecosystem);
            if !taken && installer.is_needed(files, dir) {
                chosen.push((dir, installer));
            }
        }
    }
    chosen.sort_by_key(|(dir, _)| *dir);

    let step = |(dir, installer): (&str, &Installer)| {
        let Installer { lock, command, ecosystem } = installer;
        let program = command.split(' ').find(|word| !word.contains('=')).unwrap_or(command);
        let patterns = [ecosystem.inputs, &[lock, "yarn.lock"]].concat();
        let inside = |path: &&str| lineage(path).any(|above| above == dir);
        Step {
            gate: Gate::detected(
                &format!("setup-{program}"),
                GateKind::Setup,
                dir,
                program,
                command,
            ),
            inputs: files.matching(&patterns).filter(inside).map(str::to_owned).collect(),
            output: ecosystem.output.map(|o| join(dir, o)).filter(|o| files.under(o).count() == 0),
            variables: Vec::new(),
        }
    };
    chosen.into_iter().map(step).collect()
}

impl Step {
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
