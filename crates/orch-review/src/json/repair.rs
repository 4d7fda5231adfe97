//! Turns nearly-JSON into JSON. It changes only what lies between strings.

/// Every outermost object in `text`, repaired, or `None` if one of them never ends.
pub(super) fn objects(mut text: &str) -> Option<Vec<String>> {
    let mut found = Vec::new();
    while let Some(start) = text.find('{') {
        let inside = skip_trivia(&text[start + 1..]);
        text = match inside.chars().next()? {
            '"' | '“' | '”' | '}' => {
                let (object, rest) = object(inside)?;
                found.push(object);
                rest
            }
            // A brace of prose or code.
            _ => inside,
        };
    }
    Some(found)
}

/// The object whose opening brace was just before `text`, and what follows it.
fn object(mut text: &str) -> Option<(String, &str)> {
    let mut json = String::from("{");
    let mut depth = 1_usize;
    while depth > 0 {
        let rest = skip_trivia(text);
        if rest.len() < text.len() {
            json.push(' ');
        }
        let c = rest.chars().next()?;
        text = &rest[c.len_utf8()..];
        match c {
            '"' | '“' | '”' => text = string(text, c != '"', &mut json)?,
            ',' if skip_trivia(text).starts_with(['}', ']']) => {}
            _ => {
                depth += usize::from(matches!(c, '{' | '['));
                depth -= usize::from(matches!(c, '}' | ']'));
                json.push(c);
            }
        }
    }
    Some((json, text))
}

/// Copies the string that was just opened, with the same value, and returns what follows it.
fn string<'a>(text: &'a str, is_curly: bool, json: &mut String) -> Option<&'a str> {
    let ends_value = |rest: &str| rest.trim_start().starts_with([',', ':', '}', ']', '/']);
    let mut chars = text.chars();
    let mut quotations = 0_usize;
    json.push('"');
    loop {
        match chars.next()? {
            '\\' => json.extend(['\\', chars.next()?]),
            '"' if !is_curly => break,
            '"' => json.push_str("\\\""),
            '”' if is_curly && quotations == 0 && ends_value(chars.as_str()) => break,
            c @ ..' ' => json.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => {
                quotations = (quotations + usize::from(c == '“')).saturating_sub((c == '”').into());
                json.push(c);
            }
        }
    }
    json.push('"');
    Some(chars.as_str())
}

/// `text` without the white space and comments at its start.
fn skip_trivia(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = match text.as_bytes() {
            [b'/', b'/', ..] => "\n",
            [b'/', b'*', ..] => "*/",
            _ => return text,
        };
        text = text[2..].split_once(end).map_or("", |(_, rest)| rest);
    }
}
