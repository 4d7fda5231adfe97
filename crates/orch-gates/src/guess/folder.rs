//! Whether a line of a CI file runs at the top of the repository.

/// Whether line `at` follows a change of folder in its step, or has a working directory.
pub(super) fn runs_elsewhere(lines: &[&str], at: usize) -> bool {
    let around = || (0..=at).rev().filter(|&start| at < start + block(lines, start).len());
    // Where a job is a plain list of commands, they share one shell.
    let step = around().find(|&start| starts_step(lines[start])).or(around().next_back());
    let step = step.unwrap_or(at);
    let has_default = (0..lines.len()).filter(|&it| lines[it].trim() == "defaults:").any(|it| {
        let is_beside = around().any(|start| {
            let holds_it = (start..start + block(lines, start).len()).contains(&it);
            holds_it
                && lines[start..it]
                    .iter()
                    .skip(1)
                    .all(|line| is_blank(line) || indent(line) >= indent(lines[it]))
        });
        (is_beside || indent(lines[it]) == 0) && block(lines, it).iter().any(sets_folder)
    });
    has_default
        || block(lines, step).iter().any(sets_folder)
        || lines[step..at].iter().any(changes_folder)
}

/// The line `start`, and those that are nested in it.
fn block<'a>(lines: &'a [&'a str], start: usize) -> &'a [&'a str] {
    let depth = |line: &str| (indent(line), line.trim_start().starts_with("- "));
    let is_nested = |line: &&&str| {
        !is_blank(lines[start]) && (is_blank(line) || depth(line) > depth(lines[start]))
    };
    &lines[start..=start + lines[start + 1..].iter().take_while(is_nested).count()]
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn starts_step(line: &str) -> bool {
    let first = line.trim().strip_prefix("- ").and_then(|it| it.split_whitespace().next());
    first.is_some_and(|word| word.ends_with(':'))
}

fn sets_folder(line: &&str) -> bool {
    let keys = ["working-directory", "working_directory", "workingDirectory"];
    line.trim().trim_start_matches("- ").split_once(':').is_some_and(|(key, value)| {
        keys.contains(&key) && ![".", "./"].contains(&value.trim_matches([' ', '"', '\'']))
    })
}

fn changes_folder(line: &&str) -> bool {
    let code = line.split('#').next().unwrap_or_default();
    code.split([' ', ';', '&', '"', '\'']).any(|word| ["cd", "pushd"].contains(&word))
}
