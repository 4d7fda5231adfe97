//! The package managers whose set-up is detected.

use orch_core::gate::GateKind;

use crate::files::{join, lineage, resolve, split};
use crate::gate::family;
use crate::python::Manifest;
use crate::{Files, Gate};

/// A package manager, known by its lock file.
pub(crate) struct Installer {
    pub(crate) lock: &'static str,
    command: &'static str,
    pub(crate) ecosystem: &'static Ecosystem,
}

#[derive(PartialEq)]
pub(crate) struct Ecosystem {
    /// The family of gates for its code.
    pub(crate) gates: &'static str,
    /// The files, in the project's folder or below, that can change what is installed.
    pub(crate) inputs: &'static [&'static str],
}

const NODE: &Ecosystem = &Ecosystem {
    gates: "typescript",
    inputs: &["package.json", ".npmrc", "yarn.lock", "pnpm-workspace.yaml", "*.patch"],
};
const PYTHON: &Ecosystem = &Ecosystem { gates: "python", inputs: &["pyproject.toml", "Pipfile"] };
const RUBY: &Ecosystem = &Ecosystem { gates: "ruby", inputs: &["Gemfile", "*.gemspec"] };
const PHP: &Ecosystem = &Ecosystem { gates: "php", inputs: &["composer.json"] };
const GO: &Ecosystem = &Ecosystem { gates: "go", inputs: &["go.mod"] };
const RUST: &Ecosystem = &Ecosystem { gates: "cargo", inputs: &["Cargo.toml"] };

const NPM_CI: &str = "npm ci --no-audit --no-fund";

/// Runs the project's own install scripts, without first deleting the packages as `npm ci` does.
const NPM_UPDATE: &str = "npm install --no-save --no-audit --no-fund";

/// By default it hard-links from its cache.
const BUN: &str = "bun install --frozen-lockfile --backend=copyfile";

/// In a folder with several lock files of one ecosystem, the first row wins.
const INSTALLERS: &[Installer] = {
    const fn row(lock: &'static str, of: &'static Ecosystem, command: &'static str) -> Installer {
        Installer { lock, command, ecosystem: of }
    }
    &[
        row("pnpm-lock.yaml", NODE, "CI=true pnpm install --frozen-lockfile"),
        row("bun.lock", NODE, BUN),
        row("bun.lockb", NODE, BUN),
        row(".yarnrc.yml", NODE, "yarn install --immutable"),
        row("yarn.lock", NODE, "yarn install --frozen-lockfile"),
        row("npm-shrinkwrap.json", NODE, NPM_CI),
        row("package-lock.json", NODE, NPM_CI),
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

/// Each folder of `files` that has packages to install, and what installs them.
pub(crate) fn of(files: &Files) -> Vec<(&str, &'static Installer)> {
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
    chosen
}

/// Patterns for every file that some package manager installs from.
pub(crate) fn all_inputs() -> Vec<&'static str> {
    let known = INSTALLERS.iter().flat_map(|row| row.ecosystem.inputs.iter().chain([&row.lock]));
    known.copied().chain(["setup.cfg", "setup.py"]).collect()
}

/// The files of the local packages that `manifest` depends on. An installer copies them, and does not
/// notice when they change.
pub(crate) fn copied_by<'a>(files: &'a Files, manifest: &str) -> Vec<&'a str> {
    let (dir, name) = split(manifest);
    let paths: Vec<String> = match name {
        "package.json" => {
            let values = files.text(manifest).split("\"file:").skip(1);
            values.filter_map(|rest| resolve(dir, rest.split('"').next()?)).collect()
        }
        "pyproject.toml" => {
            let manifest = Manifest::new(files, dir);
            manifest.copied_folders().filter_map(|(_, path)| resolve(dir, path)).collect()
        }
        _ => return Vec::new(),
    };
    let is_copied = |file: &&str| lineage(file).any(|above| paths.iter().any(|it| it == above));
    if paths.is_empty() { Vec::new() } else { files.under("").filter(is_copied).collect() }
}

/// Fits `step` to a workspace that already has its packages.
pub(crate) fn make_update(step: &mut Gate) {
    if family(&step.name) == "setup-npm" {
        step.command = step.command.replace(NPM_CI, NPM_UPDATE);
    }
}

impl Installer {
    pub(crate) fn gate(&self, files: &Files, dir: &str) -> Gate {
        let (program, command) = (self.program(), self.command(files, dir));
        Gate::detected(&format!("setup-{program}"), GateKind::Setup, dir, program, &command)
    }

    /// What installs the project in `dir`, with what its tests need.
    pub(crate) fn command(&self, files: &Files, dir: &str) -> String {
        self.command.to_owned() + &Manifest::new(files, dir).test_options(self.program())
    }

    pub(crate) fn is_python(&self) -> bool {
        self.ecosystem == PYTHON
    }

    fn program(&self) -> &'static str {
        self.command.split(' ').find(|word| !word.contains('=')).unwrap_or_default()
    }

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
