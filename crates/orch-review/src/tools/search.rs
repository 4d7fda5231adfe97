//! Finding the passages of the knowledge files that best match a few words.

use std::{collections::BTreeSet, fmt};

use orch_core::text;

use super::Knowledge;

/// A passage ends at the first blank line after this many bytes, and at any line after twice as many.
const PASSAGE_BYTES: usize = 1200;

/// Five passages cost a reviewer about 2,000 tokens.
const MAX_HITS: usize = 5;

/// The usual constants of BM25: how soon repeats stop counting, and how much length counts against.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;

/// The knowledge files, cut into passages.
#[derive(Debug)]
pub(super) struct Index(Vec<Passage>);

/// Some lines of one file.
#[derive(Debug)]
pub(super) struct Passage {
    path: String,
    line: usize,
    text: String,
    /// What is searched: the path, the section's heading and the text, in lower case.
    haystack: String,
}

impl Index {
    pub(super) fn new(knowledge: &Knowledge) -> Self {
        Self(knowledge.iter().flat_map(|(path, text)| passages(path, text)).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The best passages for `query` by BM25, best first. A word also matches longer ones that it starts.
    pub(super) fn search(&self, query: &str) -> Vec<&Passage> {
        let query = query.to_lowercase();
        let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let total = self.0.len() as f64;
        let mean_length = self.0.iter().map(|it| it.haystack.len()).sum::<usize>() as f64 / total;

        let mut hits: Vec<_> = self.0.iter().map(|passage| (0.0, passage)).collect();
        for word in words.collect::<BTreeSet<_>>() {
            let counts: Vec<_> = self.0.iter().map(|passage| passage.count(word)).collect();
            let holders = counts.iter().filter(|&&count| count > 0.0).count() as f64;
            let rarity = ((total - holders + 0.5) / (holders + 0.5)).ln_1p();
            for ((score, passage), count) in hits.iter_mut().zip(counts) {
                let length = passage.haystack.len() as f64 / mean_length;
                let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * length);
                *score += rarity * count / (count + damping);
            }
        }
        hits.retain(|&(score, _)| score > 0.0);
        hits.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        hits.into_iter().take(MAX_HITS).map(|(_, passage)| passage).collect()
    }
}

impl Passage {
    /// Scripts that put no spaces between words have no word starts, so only ASCII is held to them.
    fn count(&self, word: &str) -> f64 {
        let starts_a_word =
            |at| !self.haystack[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
        self.haystack.match_indices(word).filter(|&(at, _)| starts_a_word(at)).count() as f64
    }
}

impl fmt::Display for Passage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let excerpt = text::clip(self.text.trim_end(), 3 * PASSAGE_BYTES);
        write!(f, "{}:{}\n{}", self.path, self.line, text::fenced("", excerpt))
    }
}

fn passages(path: &str, text: &str) -> Vec<Passage> {
    let mut passages: Vec<Passage> = Vec::new();
    let (mut heading, mut in_code, mut after_blank) = ("", false, false);
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        in_code ^= line.starts_with("```");
        let is_heading = !in_code && line.starts_with('#');
        if is_heading {
            heading = line;
        }
        let room = if after_blank { PASSAGE_BYTES } else { 2 * PASSAGE_BYTES };
        after_blank = line.trim().is_empty();
        match passages.last_mut().filter(|last| !is_heading && last.text.len() < room) {
            Some(last) => {
                last.text += line;
                last.haystack += &line.to_lowercase();
            }
            None if after_blank => {}
            None => passages.push(Passage {
                path: path.to_owned(),
                line: number,
                text: line.to_owned(),
                haystack: format!("{path} {heading} {line}").to_lowercase(),
            }),
        }
    }
    passages
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(files: &[(&str, &str)], query: &str, expected: &[&str]) {
        let knowledge = files.iter().map(|&(path, text)| (path.into(), text.into())).collect();
        let index = Index::new(&knowledge);
        let hits = index.search(query);
        let places: Vec<_> = hits.iter().map(|hit| format!("{}:{}", hit.path, hit.line)).collect();
        assert_eq!(places, expected, "{query}");
    }

    #[test]
    fn the_rare_word_decides() {
        let files = [
            ("a.md", "# The queue\nThe queue holds the jobs of the day.\n"),
            ("b.md", "# Intro\nThe shop.\n\n# Money\nAmounts are in Cents, never floats.\n"),
        ];
        check(&files, "the cents", &["b.md:4", "a.md:1", "b.md:1"]);
        check(&files, "AMOUNT?", &["b.md:4"]);
        check(&files, "mount", &[]);
        check(&files, " ?! ", &[]);
        check(&[], "cents", &[]);
    }

    #[test]
    fn a_path_a_heading_and_any_script_are_searched() {
        check(&[("docs/billing.md", "Use integers.\n")], "billing", &["docs/billing.md:1"]);
        check(&[("a.md", "金額は整数で持つ。\n")], "整数", &["a.md:1"]);
        let long = format!("# Retries\n{}\n\nWait longer each time.\n", "x".repeat(PASSAGE_BYTES));
        check(&[("a.md", &long)], "retries wait", &["a.md:4", "a.md:1"]);
    }

    #[test]
    fn a_comment_in_a_code_block_is_no_heading() {
        check(&[("a.md", "# Build\n```sh\n# compile it\nmake\n```\n")], "make", &["a.md:1"]);
    }

    #[test]
    fn an_answer_is_bounded() {
        let text = format!("{}\n", "word ".repeat(10_000)).repeat(20);
        let index = Index::new(&[("a.md".to_owned(), text)].into());
        let sizes: Vec<_> = index.search("word").iter().map(|hit| hit.to_string().len()).collect();
        assert_eq!(sizes.len(), MAX_HITS);
        assert!(sizes.iter().all(|&size| size < 4 * PASSAGE_BYTES), "{sizes:?}");
    }
}
