//! Running a command from the settings so that a failure anywhere in it fails it.

use orch_process::{Command, Launcher, quote};

use crate::toolchain::Need;

/// Where bash is looked for. A gate's `PATH` may lack it, or lead into the code under test.
const BASH: &[&str] = &["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "bash"];

/// Like `sh`, bash then reads no start-up file, and its `echo` knows escapes.
const BASH_OPTIONS: [&str; 4] = ["--norc", "-p", "-O", "xpg_echo"];

/// Keeps errexit on inside `$(...)`, as `sh` does. bash before 4.4 lacks the option.
const INHERIT_ERREXIT: &str = "shopt -s inherit_errexit 2>/dev/null || :; ";

/// Makes errexit act on the status of the statement before it, and leaves that status as it is.
const CHECK: &str = "; (exit $?)";

/// Commands that ask a question. Before a single `&&`, they stand for an `if`.
const CONDITIONS: &[&str] = &["[", "[[", "command", "hash", "test", "type", "which"];
/// Commands that do no work, so that a condition before them must be meant as a check.
const REPORTS: &[&str] = &[":", "echo", "printf", "true"];

/// `script` in a shell with errexit and pipefail. Check [`need`] first.
pub(crate) fn strict(launcher: &Launcher, script: &str) -> Command {
    let (shell, prelude) = match bash(launcher) {
        Some(bash) => (launcher.command(bash).args(BASH_OPTIONS), INHERIT_ERREXIT),
        None => (launcher.command("/bin/sh"), ""),
    };
    shell.args(["-e", "-o", "pipefail", "-c"]).arg(format!("{prelude}{}", with_checks(script)))
}

/// The words with which `sh` runs its next argument in the shell that [`strict`] would use.
pub(crate) fn strict_eval(launcher: &Launcher) -> String {
    bash(launcher).map_or("eval".into(), |bash| {
        format!("{} {} -c", quote(&bash.to_string_lossy()), BASH_OPTIONS.join(" "))
    })
}

/// What [`strict`] needs of a machine without bash: an `sh` that has pipefail.
pub(crate) fn need(launcher: &Launcher) -> Option<Need> {
    let reason = "`bash` is not installed, and `sh` cannot see a failure inside a pipeline";
    bash(launcher).is_none().then(|| Need::probed("bash", "set -o pipefail", reason))
}

fn bash(launcher: &Launcher) -> Option<std::path::PathBuf> {
    BASH.iter().find_map(|name| launcher.find(name))
}

/// The words of each simple command in `script`, as they are written.
pub(crate) fn commands(script: &str) -> Vec<Vec<&str>> {
    let tokens: Vec<_> = tokens(script).into_iter().map(|(_, token)| token).collect();
    let commands = tokens.split(|token| OPERATORS.contains(token));
    commands.filter(|words| !words.is_empty()).map(<[_]>::to_vec).collect()
}

/// One statement that is being read, and the word that closes the compound command around it.
#[derive(Default)]
struct Statement<'a> {
    closer: &'a str,
    /// The first word of each of its commands.
    programs: Vec<&'a str>,
    ands: usize,
}

impl Statement<'_> {
    /// errexit overlooks a failure before `&&`, and one that `!` made.
    fn can_hide_a_failure(&self) -> bool {
        let (Some(first), Some(last)) = (self.programs.first(), self.programs.last()) else {
            return false;
        };
        let does_work = !CONDITIONS.contains(last) && !REPORTS.contains(last);
        let is_an_if = self.ands == 1 && CONDITIONS.contains(first) && does_work;
        (self.ands > 0 && !is_an_if) || self.programs.contains(&"!")
    }
}

/// `script` with a [`CHECK`] after each statement whose failure errexit would overlook.
fn with_checks(script: &str) -> String {
    let (mut checked, mut copied) = (String::new(), 0);
    let (mut statement, mut outer) = (Statement::default(), Vec::new());
    let (mut starts_command, mut previous, mut previous_end) = (true, "\n", 0);
    for (start, token) in tokens(script) {
        let closer = match token {
            "(" if statement.closer != "esac" => Some(")"),
            "{" if starts_command => Some("}"),
            "if" if starts_command => Some("fi"),
            "case" if starts_command => Some("esac"),
            "for" | "select" | "until" | "while" if starts_command => Some("done"),
            _ => None,
        };
        match token {
            "\n" if matches!(previous, "&&" | "||" | "|") => continue,
            "\n" | ";" | ";;" | "&" => {
                if token != "&" && statement.can_hide_a_failure() {
                    checked.extend([&script[copied..previous_end], CHECK]);
                    copied = previous_end;
                }
                statement = Statement { closer: statement.closer, ..Statement::default() };
            }
            "&&" => statement.ands += 1,
            _ if token == statement.closer && (starts_command || token == ")") => {
                statement = outer.pop().unwrap_or_default();
            }
            _ if starts_command && !KEYWORDS.contains(&token) => statement.programs.push(token),
            _ => {}
        }
        if let Some(closer) = closer {
            outer.push(statement);
            statement = Statement { closer, ..Statement::default() };
        }
        starts_command = OPERATORS.contains(&token)
            || (starts_command && (token == "!" || KEYWORDS.contains(&token)));
        (previous, previous_end) = (token, start + token.len());
    }
    checked + &script[copied..]
}

/// Longer ones come first.
const OPERATORS: &[&str] = &["&&", "||", ";;", "\n", ";", "&", "|", "(", ")"];
const REDIRECTIONS: &[&str] = &["<<<", "<<-", "<<", ">&", "<&", "&>", ">|", "<", ">"];
/// Words after which a command starts.
const KEYWORDS: &[&str] = &["do", "elif", "else", "if", "then", "until", "while", "{"];

/// The words and operators of `script` and where each starts, without comments and here-documents.
fn tokens(script: &str) -> Vec<(usize, &str)> {
    let (mut tokens, mut delimiters) = (Vec::<(usize, &str)>::new(), Vec::new());
    let mut rest = script;
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix([' ', '\t']).or(rest.strip_prefix("\\\n")) {
            rest = after;
            continue;
        }
        if rest.starts_with('#') {
            rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
            continue;
        }
        let symbol = REDIRECTIONS.iter().chain(OPERATORS).find(|it| rest.starts_with(**it));
        let length = match (rest.starts_with("((").then(|| rest.find("))")).flatten(), symbol) {
            (Some(end_of_arithmetic), _) => end_of_arithmetic + 2,
            (None, Some(symbol)) => symbol.len(),
            (None, None) => word_length(rest),
        };
        let token = &rest[..length];
        if matches!(tokens.last(), Some((_, "<<" | "<<-"))) {
            delimiters.push(token.replace(['"', '\'', '\\'], ""));
        }
        tokens.push((script.len() - rest.len(), token));
        rest = &rest[length..];
        if token == "\n" {
            rest = delimiters.drain(..).fold(rest, |text, end| after_line(text, &end));
        }
    }
    tokens
}

/// What follows the first line of `text` that is `wanted`.
fn after_line<'a>(mut text: &'a str, wanted: &str) -> &'a str {
    while let Some((line, rest)) = text.split_once('\n') {
        text = rest;
        if line.trim_start_matches('\t') == wanted {
            return text;
        }
    }
    ""
}

/// How many bytes the first shell word of `text` has, quotes and substitutions included.
pub(crate) fn word_length(text: &str) -> usize {
    let mut closers = Vec::new();
    let mut chars = text.char_indices().peekable();
    while let Some((index, c)) = chars.next() {
        match (closers.last().copied(), c) {
            (Some(closer), _) if closer == c => drop(closers.pop()),
            (Some('\''), _) => {}
            (_, '\\') => drop(chars.next()),
            (_, '$') => {
                let opener = chars.next_if(|&(_, next)| matches!(next, '(' | '{'));
                closers.extend(opener.map(|(_, next)| if next == '(' { ')' } else { '}' }));
            }
            (Some('"'), _) => {}
            (_, '"' | '\'' | '`') => closers.push(c),
            (Some(')'), '(') => closers.push(')'),
            (None, _) if " \t\n;&|<>()".contains(c) => return index,
            _ => {}
        }
    }
    text.len()
}
