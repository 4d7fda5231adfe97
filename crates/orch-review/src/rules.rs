//! What the base commit says about how its changes are reviewed.

use std::collections::{BTreeMap, BTreeSet};

use orch_core::{
    diff::FileStatus,
    review::{Warning, WarningKind},
    text::{clip, normalize},
};

use crate::{Change, ReviewError};

/// The most of one skill or convention file that is sent. A longer one gets a warning.
pub const MAX_RULE_BYTES: usize = 24_000;

/// The built-in review skill, in Markdown.
pub const SKILL: &str = include_str!("prompts/skill.md");

/// The file with which a project replaces the built-in [`SKILL`].
pub const OWN_SKILL: &str = ".orch/skills/review.md";
const CONVENTIONS: [&str; 4] = ["AGENTS.md", "CLAUDE.md", "GEMINI.md", "CONTRIBUTING.md"];

#[derive(Default)]
pub(crate) struct Rules {
    /// What the project has in place of the built-in skill.
    pub own_skill: Option<String>,
    pub skills: Vec<String>,
    pub conventions: Vec<Convention>,
    /// The changed paths that the base calls generated, and how it does.
    pub generated: BTreeMap<String, &'static str>,
    pub warnings: Vec<Warning>,
}

pub(crate) struct Convention {
    pub path: String,
    pub text: String,
}

impl Convention {
    /// With its final slash; empty at the root.
    pub(crate) fn folder(&self) -> &str {
        &self.path[..self.path.rfind('/').map_or(0, |slash| slash + 1)]
    }
}

impl Rules {
    pub(crate) async fn load(change: &Change, skills: &[String]) -> Result<Self, ReviewError> {
        let mut rules = Self::default();
        let files = &change.diff.files;
        if files.is_empty() {
            return Ok(rules);
        }
        let paths = files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
        let paths: Vec<&str> = paths.map(String::as_str).filter(|path| is_plain(path)).collect();
        let folders: BTreeSet<&str> =
            paths.iter().flat_map(|path| folders(path)).chain([""]).collect();
        let conventions =
            folders.iter().flat_map(|at| CONVENTIONS.map(|name| format!("{at}{name}")));
        let conventions: Vec<String> = conventions.collect();
        let skills: Vec<&str> = skills.iter().map(|path| path.trim_start_matches("./")).collect();
        let edited = files.iter().filter(|f| f.status == FileStatus::Modified && !f.binary);
        let edited: Vec<&str> = edited.map(|file| file.path.as_str()).collect();

        let (contents, attributes) = match &change.rules {
            None => Default::default(),
            Some((repo, commit)) => {
                let wanted = conventions.iter().map(String::as_str).chain([OWN_SKILL]);
                let wanted = wanted.chain(skills.iter().chain(&edited).copied());
                let wanted: Vec<&str> = wanted.filter(|path| is_plain(path)).collect();
                tokio::try_join!(repo.read_files(commit, &wanted), repo.attributes(commit, &paths))?
            }
        };

        rules.own_skill = rules.text(&contents, OWN_SKILL);
        for path in skills {
            let text = rules.text(&contents, path);
            rules.skills.extend(text);
            if !contents.contains_key(path) {
                rules.warn(format!(
                    "the skill {path} is not in the base commit, so it was not used"
                ));
            }
        }
        for path in conventions {
            let Some(text) = rules.text(&contents, &path) else { continue };
            let new = Convention { path, text };
            // One of these files is often a link to another, or a copy of it.
            let repeats = |old: &Convention| old.text == new.text && old.folder() == new.folder();
            if !rules.conventions.iter().any(repeats) {
                rules.conventions.push(new);
            }
        }
        for path in edited {
            if contents.get(path).is_some_and(|content| says_it_is_generated(content)) {
                rules.generated.insert(path.to_owned(), "generated, by its header in the base");
            }
        }
        for (path, attributes) in attributes {
            if attributes.generated {
                rules.generated.insert(path, "generated, by the base's .gitattributes");
            } else if attributes.no_diff {
                rules.generated.insert(path, "marked `-diff` in the base's .gitattributes");
            }
        }
        Ok(rules)
    }

    fn text(&mut self, contents: &BTreeMap<String, Vec<u8>>, path: &str) -> Option<String> {
        let text = String::from_utf8_lossy(contents.get(path)?);
        let text = normalize(&text);
        let text = text.trim();
        if text.len() > MAX_RULE_BYTES {
            self.warn(format!("only the first {MAX_RULE_BYTES} bytes of {path} were sent"));
        }
        (!text.is_empty()).then(|| clip(text, MAX_RULE_BYTES).to_owned())
    }

    fn warn(&mut self, message: String) {
        self.warnings.push(Warning { kind: WarningKind::Rules, message });
    }
}

/// Whether git could hold such a path. A patch from elsewhere may name anything.
fn is_plain(path: &str) -> bool {
    !path.contains('\0') && path.split('/').all(|name| !matches!(name, "" | "." | ".."))
}

/// Each folder above `path`, with its final slash.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    // A name in git's quotes has no folder that could be spelled on its own.
    let slashes = path.match_indices('/').filter(|_| !path.starts_with('"'));
    slashes.map(|(slash, _)| &path[..=slash])
}

fn says_it_is_generated(content: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&content[..content.len().min(1000)]).to_lowercase();
    let is_comment = |line: &&str| line.trim_start().starts_with(['/', '#', '*', '<', '-', ';']);
    let mut comments = start.trim_start_matches('\u{FEFF}').lines().take(5).filter(is_comment);
    comments.any(|line| {
        line.contains("@generated") || line.contains("generated") && line.contains("do not edit")
    })
}
