//! Masking known values in text and in streams.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt;
use std::sync::{Arc, OnceLock};

use aho_corasick::{AhoCorasick, MatchKind};

/// What stands in for a secret.
pub const MASK: &str = "[masked]";

/// Shorter values, such as `true` or `none`, would mask ordinary words.
const MIN_LENGTH: usize = 8;

const SECRET_ENDINGS: &[&str] = &["KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PAT"];

/// Values that must not reach a log or a page. Those under eight bytes are not masked.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Values>);

#[derive(Default)]
struct Values {
    all: BTreeSet<String>,
    finder: OnceLock<AhoCorasick>,
}

impl Secrets {
    /// Masks each of `values`, as it is and as it appears inside a JSON string.
    pub fn new(values: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut all = BTreeSet::new();
        for value in values {
            let value = value.as_ref().trim();
            if value.len() >= MIN_LENGTH {
                let json = serde_json::Value::from(value).to_string();
                all.extend([value.to_owned(), json[1..json.len() - 1].to_owned()]);
            }
        }
        Self::of(all)
    }

    /// Masks the values of variables that are named like secrets: `..._KEY`, `..._TOKEN` and so on.
    pub fn from_vars(
        vars: impl IntoIterator<Item = (impl AsRef<OsStr>, impl AsRef<OsStr>)>,
    ) -> Self {
        Self::new(vars.into_iter().filter_map(|(name, value)| {
            let ending = name.as_ref().to_str()?.rsplit('_').next()?;
            let secret = SECRET_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known));
            secret.then_some(value.as_ref().to_str()?.to_owned())
        }))
    }

    /// Masks both these and `others`.
    pub fn and(&self, others: &Self) -> Self {
        Self::of(self.0.all.union(&others.0.all).cloned().collect())
    }

    /// Replaces each secret in `text` with [`MASK`].
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.0.all.is_empty() || !self.finder().is_match(text) {
            return text.into();
        }
        self.finder().replace_all(text, &vec![MASK; self.0.all.len()]).into()
    }

    fn of(all: BTreeSet<String>) -> Self {
        Self(Arc::new(Values { all, finder: OnceLock::new() }))
    }

    fn finder(&self) -> &AhoCorasick {
        self.0.finder.get_or_init(|| {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(&self.0.all)
                .expect("secrets are far smaller than the automaton's limit of 2 GiB")
        })
    }

    /// The length of the longest end of `bytes` that more input could turn into a secret.
    fn undecided(&self, bytes: &[u8]) -> usize {
        let longest_start = |secret: &String| {
            let secret = secret.as_bytes();
            (1..secret.len()).rev().find(|&length| bytes.ends_with(&secret[..length]))
        };
        self.0.all.iter().filter_map(longest_start).max().unwrap_or(0)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

/// Masks a stream, in which a secret may be split between chunks.
pub(crate) struct Masker {
    secrets: Secrets,
    held: Vec<u8>,
    masked: Vec<u8>,
}

impl Masker {
    pub(crate) fn new(secrets: Secrets) -> Self {
        Self { secrets, held: Vec::new(), masked: Vec::new() }
    }

    /// Returns what is now safe to show, and holds back what may be the start of a secret.
    pub(crate) fn push<'a>(&'a mut self, chunk: &'a [u8]) -> &'a [u8] {
        if self.secrets.0.all.is_empty() {
            return chunk;
        }
        self.held.extend_from_slice(chunk);
        self.release(self.held.len() - self.secrets.undecided(&self.held))
    }

    /// Returns the rest, once the stream has ended.
    pub(crate) fn finish(&mut self) -> &[u8] {
        if self.held.is_empty() { &[] } else { self.release(self.held.len()) }
    }

    fn release(&mut self, decided: usize) -> &[u8] {
        self.masked.clear();
        let mut done = 0;
        let found = self.secrets.finder().find_iter(&self.held);
        for secret in found.take_while(|secret| secret.start() < decided) {
            self.masked.extend_from_slice(&self.held[done..secret.start()]);
            self.masked.extend_from_slice(MASK.as_bytes());
            done = secret.end();
        }
        let end = decided.max(done);
        self.masked.extend_from_slice(&self.held[done..end]);
        self.held.drain(..end);
        &self.masked
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn where_a_stream_is_cut_makes_no_difference(
            values in prop::collection::vec("[ab]{8,10}", 1..40),
            chunks in prop::collection::vec("[ab]{0,12}", 0..20),
        ) {
            let secrets = Secrets::new(values);
            let mut masker = Masker::new(secrets.clone());
            let mut streamed = Vec::new();
            for chunk in &chunks {
                streamed.extend_from_slice(masker.push(chunk.as_bytes()));
            }
            streamed.extend_from_slice(masker.finish());
            prop_assert_eq!(String::from_utf8(streamed)?, secrets.mask(&chunks.concat()).into_owned());
        }
    }

    #[test]
    fn only_long_values_with_secret_names_are_masked() {
        let secrets = Secrets::from_vars([
            ("MODEL_API_KEY", "sk-\"quoted\"\n"),
            ("SHORT_TOKEN", "none"),
            ("KEYBOARD", "dvorak-classic"),
        ]);
        assert_eq!(
            secrets.mask(r#"sk-"quoted" {"k":"sk-\"quoted\""} none dvorak-classic"#),
            r#"[masked] {"k":"[masked]"} none dvorak-classic"#
        );
        assert!(!format!("{secrets:?}").contains("quoted"));
    }
}
