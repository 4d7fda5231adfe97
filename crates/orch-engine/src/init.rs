//! A first `orch.toml` for a project.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
};

use orch_core::text::terminal_line;
use orch_gates::{TestCommand, guess_test_command};
use orch_git::Uncommitted;

use crate::{Error, Orch, settings::PROJECT_FILE, workspace::files_of};

const HEAD: &str = "\
# orch's settings for this project. Commit this file.
# `orch schema project` describes every key.

[gates]
";

const TAIL: &str = "
[workspace]
# Ignored files that the tests need. They are never committed or shown to a reviewer.
# copy = [\".env\"]

[review]
# Files that are listed, but not reviewed.
# exclude = [\"vendor/**\"]
";

/// Settings that would suit the project, not yet written.
#[derive(Debug, Clone)]
pub struct Proposal {
    /// Where they belong.
    pub path: PathBuf,
    /// The whole file.
    pub text: String,
    /// How the project runs its tests, if that could be told. Nothing was run to confirm it.
    pub test: Option<TestCommand>,
}

impl Proposal {
    /// Writes the file. If anything has its name, this fails with [`io::ErrorKind::AlreadyExists`].
    pub fn write(&self) -> io::Result<()> {
        File::create_new(&self.path)?.write_all(self.text.as_bytes())
    }
}

impl Orch {
    /// Proposes settings from the checkout's CI files, Makefile and package scripts.
    pub async fn propose_settings(&self) -> Result<Proposal, Error> {
        let repo = self.repo()?;
        let root = repo.root().ok_or_else(|| orch_git::Error::Bare(repo.git_dir().into()))?;
        let work = repo.snapshot(Uncommitted::All).await?;
        let test = guess_test_command(&files_of(repo, &work.commit).await?);
        let gates = match &test {
            Some(TestCommand { command, source }) => format!(
                "# Agents' work is delivered only if this passes. It was found in {}.\n\
                 integration_test_command = {}\n",
                terminal_line(source),
                toml::Value::from(command.as_str())
            ),
            None => {
                "# Name the command that runs your tests. Without one, code is only compiled.\n\
                     # integration_test_command = \"make test\"\n"
                    .to_owned()
            }
        };
        Ok(Proposal { path: root.join(PROJECT_FILE), text: [HEAD, &gates, TAIL].concat(), test })
    }
}
