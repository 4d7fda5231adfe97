//! Telling whether a gate that was red already has gained an error.

use std::collections::HashMap;

use super::{GateKind, GateResult};

/// How compilers start the lines that report progress, a warning, a place or a total.
const ROUTINE: &[&str] = &[
    "-->",
    "Checking ",
    "Compiling ",
    "Download",
    "Errors ",
    "Found ",
    "error: aborting",
    "error: could not compile",
];

impl GateResult {
    /// Whether this failure reports an error that `earlier` does not, or reports one more often.
    /// An error that has only moved to another line is the same error.
    pub(crate) fn adds_errors_to(&self, earlier: &Self) -> bool {
        let known = earlier.errors();
        self.errors().iter().any(|(error, count)| known.get(error).is_none_or(|it| count > it))
    }

    fn errors(&self) -> HashMap<String, usize> {
        let mut errors = HashMap::new();
        for line in self.excerpt.as_deref().unwrap_or_default().lines().map(str::trim) {
            let error = match self.kind {
                // A parser prints only errors, so the number of lines that were cut counts too.
                GateKind::Syntax if line.ends_with("lines left out]") => line.to_owned(),
                GateKind::Syntax => without_numbers(line),
                _ if is_compiler_error(line) => without_numbers(line),
                _ => continue,
            };
            *errors.entry(error).or_default() += 1;
        }
        errors
    }
}

fn is_compiler_error(line: &str) -> bool {
    let has_place = line.split(':').skip(1).any(|it| it.starts_with(|c: char| c.is_ascii_digit()));
    let lower = line.to_lowercase();
    let is_error = lower.contains("error") || has_place && !lower.contains("warning");
    is_error && !ROUTINE.iter().any(|start| line.starts_with(start))
}

/// Drops line and column numbers, and keeps the digits in names such as `E0425` and `2.json`.
fn without_numbers(line: &str) -> String {
    let words = line.split(|c: char| !c.is_alphanumeric() && c != '.');
    let is_number = |word: &str| word.chars().all(|c| c.is_ascii_digit() || c == '.');
    words.filter(|word| !is_number(word)).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::GateOutcome;

    fn adds(kind: GateKind, before: &str, after: &str) -> bool {
        let result = |excerpt: &str| GateResult {
            name: String::new(),
            command: String::new(),
            kind,
            tree: "0".repeat(40).parse().unwrap(),
            outcome: GateOutcome::Failed,
            reason: None,
            problem: None,
            flaky: false,
            duration_ms: 0,
            excerpt: Some(excerpt.to_owned()),
            log: None,
        };
        result(after).adds_errors_to(&result(before))
    }

    #[test]
    fn another_file_that_does_not_parse_is_new_and_a_moved_error_is_not() {
        let adds = |before, after| adds(GateKind::Syntax, before, after);
        assert!(!adds("1.py:3: error: bad\n2.py:1: error: bad", "1.py:14: error: bad"));
        assert!(adds("1.py:3: error: bad", "2.py:3: error: bad"));
        assert!(adds("[70 lines left out]", "[71 lines left out]"));
    }

    #[test]
    fn a_compilers_progress_and_totals_are_not_errors() {
        let adds = |before: &str, after: &str| adds(GateKind::Compile, before, after);
        let error = "error[E0425]: cannot find value `x`\n --> src/a.rs:3:5\n";
        let twice = format!("{error}{error}error: could not compile `a` due to 2 previous errors");
        let once =
            format!("Checking thiserror\n{error}error: could not compile `a` due to 1 error");
        assert!(!adds(&twice, &once));
        assert!(adds(&once, &twice));
        assert!(adds("./a.go:3:2: undefined: x", "./a.go:3:2: undefined: y"));
    }
}
