//! Throwaway git repositories.
//!
//! ```
//! use orch_testkit::repo::TestRepo;
//!
//! let repo = TestRepo::new();
//! let base = repo.write("a.txt", "one\n").commit("Start");
//! let head = repo.branch("feature").write("a.txt", "two\n").commit("Change");
//! assert_eq!(repo.git(["merge-base", &base, &head]), base);
//! ```
//!
//! Every helper panics on failure, with git's own message.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

/// Variables that hide the machine's git settings. Give them to any code under test that runs git.
pub const GIT_ENV: [(&str, &str); 4] = [
    ("GIT_CONFIG_GLOBAL", "/dev/null"),
    ("GIT_CONFIG_NOSYSTEM", "1"),
    ("GIT_ATTR_NOSYSTEM", "1"),
    // The default ignore and attributes files live here, whatever `GIT_CONFIG_GLOBAL` says.
    ("XDG_CONFIG_HOME", "/dev/null"),
];

/// A repository in a temporary folder, which goes when the last repository in it is dropped.
#[derive(Debug, Clone)]
pub struct TestRepo {
    path: PathBuf,
    temp: Arc<TempDir>,
}

impl Default for TestRepo {
    fn default() -> Self {
        Self::new()
    }
}

impl TestRepo {
    /// A repository on `main`, with an identity and no commits.
    pub fn new() -> Self {
        Self::init(&[])
    }

    /// Like [`TestRepo::new`], with more arguments for `git init`.
    pub fn init(args: &[&str]) -> Self {
        let temp = Arc::new(TempDir::new().expect("a temporary folder"));
        let path = temp.path().canonicalize().expect("a real path").join("repo");
        fs::create_dir(&path).expect("a folder for the repository");
        let repo = Self { path, temp };
        repo.git(["init", "-q", "--template=", "-b", "main"].iter().chain(args));
        repo.with_identity()
    }

    /// A repository whose one commit holds `files`.
    pub fn with_files<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let repo = Self::new();
        for (path, content) in files {
            repo.write(path, content);
        }
        repo.commit("Start");
        repo
    }

    /// The top of the checkout, with symlinks resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A new or existing folder beside the repository, for a home folder or a pool, say.
    pub fn scratch(&self, name: &str) -> PathBuf {
        let path = self.path.with_file_name(name);
        fs::create_dir_all(&path).expect("a scratch folder");
        path
    }

    /// The same helpers for another checkout, such as a worktree of this repository.
    pub fn at(&self, path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), temp: Arc::clone(&self.temp) }
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().expect("a parent")).expect("the file's folder");
        fs::write(&path, content).unwrap_or_else(|e| panic!("writing {}: {e}", path.display()));
        self
    }

    /// Writes an executable `sh` script.
    pub fn write_script(&self, path: impl AsRef<Path>, body: &str) -> &Self {
        // A child writes it. Were it open here, another test's fork would hold it open for a
        // moment too, and running it would fail with "text file busy".
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().expect("a parent")).expect("the script's folder");
        let write = r#"printf '#!/bin/sh\n%s\n' "$2" >"$1" && chmod 755 "$1""#;
        let status = Command::new("sh").args(["-c", write, "sh"]).arg(&path).arg(body).status();
        assert!(status.expect("sh runs").success(), "writing {}", path.display());
        self
    }

    /// Reads a file of the checkout.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path.join(path);
        fs::read_to_string(&path).unwrap_or_else(|e| panic!("reading {}: {e}", path.display()))
    }

    /// Deletes a file or folder of the checkout.
    pub fn remove(&self, path: impl AsRef<Path>) -> &Self {
        let path = self.path.join(path);
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).expect("something to remove");
        self
    }

    /// Commits everything, and returns the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git(["add", "-A"]);
        self.git(["commit", "-q", "--allow-empty", "-m", message]);
        self.head()
    }

    /// The id of the commit that is checked out.
    pub fn head(&self) -> String {
        self.git(["rev-parse", "HEAD"])
    }

    /// Creates a branch here, and switches to it.
    pub fn branch(&self, name: &str) -> &Self {
        self.git(["switch", "-q", "-c", name]);
        self
    }

    /// Switches to a branch or a commit.
    pub fn switch(&self, revision: &str) -> &Self {
        self.git(["checkout", "-q", revision]);
        self
    }

    /// Sets a key in the repository's own config.
    pub fn config(&self, key: &str, value: &str) -> &Self {
        self.git(["config", key, value]);
        self
    }

    /// Adds an empty bare repository as the remote `name`, and returns it.
    pub fn bare_remote(&self, name: &str) -> Self {
        let remote = self.at(self.scratch(&format!("{name}.git")));
        remote.git(["init", "-q", "--template=", "--bare", "-b", "main"]);
        self.git([OsStr::new("remote"), "add".as_ref(), name.as_ref(), remote.path.as_ref()]);
        remote
    }

    /// Clones this repository into the folder `name` beside it, with more arguments for `git clone`.
    pub fn clone_as(&self, name: &str, args: &[&str]) -> Self {
        let clone = self.at(self.scratch(name));
        clone.git(["clone", "-q", "--template="].iter().chain(args).chain(&[&*self.url(), "."]));
        clone.with_identity()
    }

    /// A `file://` URL, with which git uses its real transport.
    pub fn url(&self) -> String {
        format!("file://{}", self.path.display())
    }

    /// Runs git here, and returns its output less the final newline.
    pub fn git(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
        self.try_git(args).unwrap_or_else(|message| panic!("{message}"))
    }

    /// Like [`TestRepo::git`], for a command that may fail.
    pub fn try_git(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<String, String> {
        let mut git = Command::new("git");
        git.args(args).current_dir(&self.path).env_clear().envs(GIT_ENV);
        git.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.env("HOME", self.temp.path()).env("GIT_EDITOR", "true");
        let output = git.output().expect("git is installed");
        let stdout = String::from_utf8_lossy(&output.stdout);
        if output.status.success() {
            return Ok(stdout.trim_end_matches('\n').to_owned());
        }
        let args: Vec<_> = git.get_args().collect();
        Err(format!("git {args:?} failed: {stdout}{}", String::from_utf8_lossy(&output.stderr)))
    }

    /// Everything about this checkout that orch promises to leave alone.
    pub fn fingerprint(&self) -> Fingerprint {
        let mut parts = BTreeMap::new();
        add_files(&self.path, &self.path, &mut parts);
        let admin = ["index", "HEAD", "config", "logs/refs/stash", "FETCH_HEAD"];
        let query = admin.iter().flat_map(|name| ["--git-path", name]);
        let paths = self.git(["rev-parse"].into_iter().chain(query));
        for (name, path) in admin.iter().zip(paths.lines()) {
            let content = fs::read(self.path.join(path)).unwrap_or_default();
            parts.insert(format!("<{name}>"), content.escape_ascii().to_string());
        }
        parts.insert("<commit>".into(), self.try_git(["rev-parse", "HEAD"]).unwrap_or_default());
        Fingerprint(parts)
    }

    fn with_identity(self) -> Self {
        self.config("user.name", "Test").config("user.email", "test@example.com");
        self
    }
}

/// A checkout's files, index, HEAD, stash and config at one moment. Compare two with `assert_eq!`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fingerprint(BTreeMap<String, String>);

fn add_files(root: &Path, folder: &Path, parts: &mut BTreeMap<String, String>) {
    for entry in fs::read_dir(folder).expect("a readable folder") {
        let path = entry.expect("a readable entry").path();
        if path.ends_with(".git") {
            continue;
        }
        let metadata = path.symlink_metadata().expect("a file's metadata");
        let content = if metadata.is_dir() {
            add_files(root, &path, parts);
            String::new()
        } else if metadata.is_symlink() {
            path.read_link().expect("a link's target").display().to_string()
        } else {
            fs::read(&path).expect("a readable file").escape_ascii().to_string()
        };
        let name = path.strip_prefix(root).expect("a path inside the checkout");
        let mode = metadata.permissions().mode();
        parts.insert(name.display().to_string(), format!("{mode:o} {content}"));
    }
}
