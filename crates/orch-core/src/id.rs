//! Names for things, each a type of its own so that they cannot be mixed up.

use std::{fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

/// Text that is not a well-formed id.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct InvalidId {
    text: String,
    expected: &'static str,
}

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $is_valid:expr, $expected:literal) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(Arc<str>);

        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                if $is_valid(text) {
                    Ok(Self(text.into()))
                } else {
                    Err(InvalidId { text: text.to_owned(), expected: $expected })
                }
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidId;

            fn try_from(text: String) -> Result<Self, InvalidId> {
                text.parse()
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id! {
    /// The full id of a git commit, SHA-1 or SHA-256.
    CommitId, is_object_id, "a full commit id"
}

id! {
    /// The full id of a git tree, SHA-1 or SHA-256.
    TreeId, is_object_id, "a full tree id"
}

id! {
    /// The id of a stored review or session. It is safe in a file name and in a branch name.
    RecordId, is_name, "the id of a review or session"
}

id! {
    /// The id of a task in a plan. It is safe in a file name and in a branch name.
    TaskId, is_name, "a task id: use up to 64 letters, digits, `-` and `_`, starting with a letter or digit"
}

id! {
    /// The id of a finding: `f-` and eight hex digits, derived from the finding's content.
    FindingId, is_finding_id, "a finding id, which is `f-` and 8 hex digits"
}

impl CommitId {
    /// The first digits, for showing to people.
    pub fn short(&self) -> &str {
        &self.0[..10]
    }
}

/// A commit together with its tree. Gate results belong to the tree, approvals to the commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revision {
    /// The commit.
    pub commit: CommitId,
    /// The commit's tree.
    pub tree: TreeId,
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_object_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && is_hex(text)
}

fn is_finding_id(text: &str) -> bool {
    text.strip_prefix("f-").is_some_and(|digits| digits.len() == 8 && is_hex(digits))
}

fn is_name(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
}
