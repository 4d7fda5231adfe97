//! The package managers whose set-up is detected.

use orch_core::gate::GateKind;

use crate::files::{join, split};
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
    known.copied().chain(["requirements*.txt"]).collect()
}

impl Installer {
    pub(crate) fn gate(&self, dir: &str) -> Gate {
        let program = self.command.split(' ').find(|word| !word.contains('=')).unwrap_or_default();
        Gate::detected(&format!("setup-{program}"), GateKind::Setup, dir, program, self.command)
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
