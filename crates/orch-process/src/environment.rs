//! A child's environment, as edits to our own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::{env, fmt};

#[derive(Clone, Default)]
pub(crate) struct Environment {
    cleared: bool,
    /// `None` removes the variable.
    edits: BTreeMap<OsString, Option<OsString>>,
}

impl Environment {
    pub(crate) fn cleared() -> Self {
        Self { cleared: true, edits: BTreeMap::new() }
    }

    pub(crate) fn set(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) {
        self.edits.insert(name.as_ref().into(), Some(value.as_ref().into()));
    }

    pub(crate) fn remove(&mut self, name: impl AsRef<OsStr>) {
        self.edits.insert(name.as_ref().into(), None);
    }

    pub(crate) fn get(&self, name: impl AsRef<OsStr>) -> Option<OsString> {
        match self.edits.get(name.as_ref()) {
            Some(edited) => edited.clone(),
            None if self.cleared => None,
            None => env::var_os(name),
        }
    }

    pub(crate) fn vars(&self) -> Vec<(OsString, OsString)> {
        let inherited =
            env::vars_os().filter(|(name, _)| !self.cleared && !self.edits.contains_key(name));
        let set =
            self.edits.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
        inherited.chain(set).collect()
    }

    pub(crate) fn apply(&self, command: &mut tokio::process::Command) {
        if self.cleared {
            command.env_clear();
        }
        for (name, value) in &self.edits {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}

/// Shows names only, because values may be keys.
impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment")
            .field("cleared", &self.cleared)
            .field("edited", &self.edits.keys())
            .finish()
    }
}
