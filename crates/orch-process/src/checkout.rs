//! Keeping a child's variables from leading to the user's checkout.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::Launcher;

/// Variables that name logins, certificates or the user's own settings, which no workspace has.
const NOT_CODE: &[&str] = &[
    "CARGO_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "CURL_CA_BUNDLE",
    "GEMINI_CLI_HOME",
    "GIT_CONFIG_GLOBAL",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "NODE_EXTRA_CA_CERTS",
    "ORCH_HOME",
    "REQUESTS_CA_BUNDLE",
    "RUSTUP_HOME",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TMPDIR",
];

/// What comes before or after a path in a longer value, such as a list or a command line.
const SEPARATORS: &[char] = &[':', ' ', '=', ',', ';', '"', '\''];

impl Launcher {
    /// Names the user's checkout, for [`Self::relocated`]. It must not hold the user's home folder.
    pub fn checkout(mut self, root: &Path) -> Self {
        self.checkout = Some(root.canonicalize().unwrap_or_else(|_| root.to_owned()));
        self
    }

    /// The real path of the folder that was given to [`Self::checkout`].
    pub fn user_checkout(&self) -> Option<&Path> {
        self.checkout.as_deref()
    }

    /// Makes each path into the user's checkout, in any variable, lead to the same place in
    /// `workspace`.
    pub fn relocated(mut self, workspace: &Path) -> Self {
        let Some(checkout) = self.checkout.clone() else { return self };
        for (name, value) in self.environment.vars() {
            let Some(value) = value.to_str().filter(|_| !NOT_CODE.iter().any(|it| name == *it))
            else {
                continue;
            };
            let entries = value.split(':').map(|entry| relocate(entry, &checkout, workspace));
            let moved = entries.collect::<Vec<_>>().join(":");
            if moved != value {
                self.environment.set(name, moved);
            }
        }
        self
    }

    /// Puts `folder` first in a list such as `PATH`.
    pub fn prepend(self, name: &str, folder: impl AsRef<OsStr>) -> Self {
        let mut list = folder.as_ref().to_owned();
        if let Some(rest) = self.var(name).filter(|rest| !rest.is_empty()) {
            list.extend([OsStr::new(":"), &rest]);
        }
        self.env(name, list)
    }
}

fn relocate(entry: &str, checkout: &Path, workspace: &Path) -> String {
    let path = Path::new(entry);
    if path.starts_with(workspace) {
        return entry.to_owned();
    }
    // A shell's `$PWD` may reach the checkout through a symlink.
    let folders: Vec<_> = path.ancestors().filter(|_| path.is_absolute()).collect();
    let real = |folder: &Path| folder.canonicalize().ok().filter(|it| it.starts_with(checkout));
    let alias = folders.into_iter().rev().find_map(|folder| Some((folder, real(folder)?)));
    let (from, to) = match alias.filter(|(folder, _)| *folder != checkout) {
        Some((folder, real)) => {
            let inside = real.strip_prefix(checkout).unwrap_or(&real);
            (folder, workspace.components().chain(inside.components()).collect::<PathBuf>())
        }
        None => (checkout, workspace.to_owned()),
    };
    replace_path(entry, &from.to_string_lossy(), &to.to_string_lossy())
}

/// `text` with `to` wherever `from` starts a path: alone, in a `file://` URL, or after a flag (`-I`).
fn replace_path(text: &str, from: &str, to: &str) -> String {
    let (mut replaced, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(from) {
        let before = text[..at].rsplit(SEPARATORS).next().unwrap_or_default();
        let after = &text[at + from.len()..];
        let starts = matches!(before.as_bytes(), [] | b"//" | b"///" | [b'-', _]);
        if starts && (after.is_empty() || after.starts_with('/') || after.starts_with(SEPARATORS)) {
            replaced.extend([&text[copied..at], to]);
            copied = at + from.len();
        }
    }
    replaced + &text[copied..]
}
