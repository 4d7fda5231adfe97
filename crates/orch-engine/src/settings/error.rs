use std::{fmt, io, ops::Range, path::PathBuf, sync::Arc};

use orch_core::text::normalize;

/// Why the settings, or a plan file, cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SettingsError {
    /// A file cannot be read.
    #[error("cannot read {}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// Something in a layer is wrong.
    #[error("{place}: {problem}")]
    Invalid {
        /// Where it is.
        place: Place,
        /// What is wrong.
        problem: String,
        /// How to put it right.
        help: Option<String>,
    },
}

impl SettingsError {
    pub(crate) fn help(mut self, text: impl Into<String>) -> Self {
        if let Self::Invalid { help, .. } = &mut self {
            *help = Some(text.into());
        }
        self
    }
}

/// A layer, and where known a stretch of its text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    /// The layer's name: a file's path, or a variable.
    pub origin: Arc<str>,
    /// The whole text of the layer.
    pub text: Arc<str>,
    /// The bytes of `text` that are meant.
    pub span: Option<Range<usize>>,
}

impl Place {
    /// The line, counted from one.
    pub fn line(&self) -> Option<usize> {
        let before = self.text.get(..self.span.as_ref()?.start)?;
        Some(before.matches('\n').count() + 1)
    }

    pub(super) fn whole(origin: &str, text: &str) -> Self {
        Self { origin: origin.into(), text: normalize(text).into(), span: None }
    }

    pub(super) fn at(&self, span: impl Into<Option<Range<usize>>>) -> Self {
        Self { span: span.into(), ..self.clone() }
    }

    pub(crate) fn invalid(self, problem: impl Into<String>) -> SettingsError {
        SettingsError::Invalid { place: self, problem: problem.into(), help: None }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line() {
            Some(line) => write!(f, "{}:{line}", self.origin),
            None => f.write_str(&self.origin),
        }
    }
}
