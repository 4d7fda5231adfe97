//! The file of labelled changes.

use std::ops::RangeInclusive;

use indexmap::IndexMap;
use orch_core::text::normalize;
use serde::Serialize;

const COLUMNS: [&str; 8] = ["case", "repo", "base", "head", "path", "line", "end_line", "defect"];

/// One change, and what is known to be wrong with it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Case {
    /// Its name.
    pub name: String,
    /// Its repository's folder.
    pub repo: String,
    /// The revision before the change.
    pub base: String,
    /// The revision after it.
    pub head: String,
    /// Its defects. With none, the change is clean.
    pub defects: Vec<Defect>,
}

/// A known fault.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Defect {
    /// The file, after the change.
    pub path: String,
    /// Its lines, after the change.
    pub lines: RangeInclusive<u32>,
    /// What is wrong.
    pub description: String,
}

/// What is wrong with a file of cases.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct CasesError {
    /// The line, counted from one.
    pub line: usize,
    /// The fault in it.
    pub problem: String,
}

/// Reads tab-separated text with a header, and a row for each defect.
pub fn parse_cases(text: &str) -> Result<Vec<Case>, CasesError> {
    let text = normalize(text);
    let rows = (1..).zip(text.lines()).filter(|(_, row)| !row.trim().is_empty());
    let mut rows = rows.map(|(line, row)| (line, row.split('\t').map(cell).collect::<Vec<_>>()));
    let (line, header) = rows.next().unwrap_or((1, Vec::new()));
    let mut places = [0; COLUMNS.len()];
    for (place, name) in places.iter_mut().zip(COLUMNS) {
        *place = header.iter().position(|it| it.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let all = COLUMNS.join(", ");
            let problem = format!("the header has no `{name}`; it needs {all}, with tabs between");
            CasesError { line, problem }
        })?;
    }

    let mut cases = IndexMap::new();
    for (line, row) in rows {
        let cells = places.map(|place| row.get(place).map_or("", String::as_str));
        add(&mut cases, cells).map_err(|problem| CasesError { line, problem })?;
    }
    if cases.is_empty() {
        return Err(CasesError { line, problem: "no case follows the header".to_owned() });
    }
    Ok(cases.into_values().collect())
}

fn add(cases: &mut IndexMap<String, Case>, cells: [&str; COLUMNS.len()]) -> Result<(), String> {
    if let Some((column, _)) = COLUMNS.iter().zip(&cells[..4]).find(|(_, cell)| cell.is_empty()) {
        return Err(format!("`{column}` is empty"));
    }
    let [name, repo, base, head, path, line, end_line, description] = cells.map(str::to_owned);
    let defect = match (path.trim_start_matches("./"), line.is_empty()) {
        ("", true) => None,
        ("", false) => return Err("there is a `line`, but no `path`".to_owned()),
        (path, _) => {
            Some(Defect { path: path.to_owned(), lines: lines(&line, &end_line)?, description })
        }
    };
    let Some(case) = cases.get_mut(&name) else {
        cases
            .insert(name.clone(), Case { name, repo, base, head, defects: Vec::from_iter(defect) });
        return Ok(());
    };
    if (&case.repo, &case.base, &case.head) != (&repo, &base, &head) {
        return Err(format!("an earlier row of `{name}` has another repo, base or head"));
    }
    if case.defects.is_empty() != defect.is_none() {
        return Err(format!("`{name}` has a defect in one row, and is clean in another"));
    }
    case.defects.extend(defect);
    Ok(())
}

fn lines(first: &str, last: &str) -> Result<RangeInclusive<u32>, String> {
    let number = |text: &str| text.parse().map_err(|_| format!("`{text}` is not a line number"));
    let lines = number(first)?..=number(if last.is_empty() { first } else { last })?;
    if lines.is_empty() { Err("`end_line` is before `line`".to_owned()) } else { Ok(lines) }
}

/// Spreadsheets put some cells in quotes, and double the quotes inside.
fn cell(text: &str) -> String {
    let text = text.trim();
    let quoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.map_or_else(|| text.to_owned(), |inner| inner.replace("\"\"", "\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "case\trepo\tbase\thead\tpath\tline\tend_line\tdefect\n";

    #[test]
    fn a_file_as_a_spreadsheet_saves_it_gives_the_same_cases() {
        let clean = format!("{HEADER}a\tr\tb\th\tx.rs\t3\t3\tSays \"no\"\nb\tr\tb\th\t\t\t\t\n");
        let saved = "\u{FEFF}Note\tCASE\tRepo\tBase\tHead\tPath\tLine\tEnd_Line\tDefect\r\n\r\n\
                     n\ta\tr\tb\th\t./x.rs\t 3 \t\t\"Says \"\"no\"\"\"\r\n\t\t\t\r\nn\tb\tr\tb\th";
        let cases = parse_cases(&clean).unwrap();
        assert_eq!(cases.iter().map(|case| case.defects.len()).collect::<Vec<_>>(), [1, 0]);
        assert_eq!(parse_cases(saved), Ok(cases));
    }

    #[test]
    fn a_mistake_names_its_line() {
        let check = |rows: &str, expected: &str| {
            let error = parse_cases(&format!("{HEADER}{rows}")).unwrap_err().to_string();
            assert!(error.starts_with(expected), "{error}");
        };
        check("", "line 1: no case");
        check("a\tr\t\th", "line 2: `base` is empty");
        check("\na\tr\tb\th\tx.rs\tten", "line 3: `ten` is not a line number");
        check("a\tr\tb\th\tx.rs\t9\t8", "line 2: `end_line` is before");
        check("a\tr\tb\th\t\t9", "line 2: there is a `line`");
        check("a\tr\tb\th\tx.rs\t1\na\tr\tb\tother\tx.rs\t2", "line 3: an earlier row");
        check("a\tr\tb\th\tx.rs\t1\na\tr\tb\th", "line 3: `a` has a defect");
        assert!(parse_cases(&HEADER.replace('\t', ",")).unwrap_err().problem.contains("tabs"));
    }
}
