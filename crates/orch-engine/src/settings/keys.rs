//! Finds a key that orch does not know, and the one that was probably meant.

use std::ops::Range;

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{Place, SettingsError};

/// How alike two keys must be, from 0 to 1, for one to be offered in place of the other.
const LIKENESS: f64 = 0.75;

/// The schema of `T`, in which no table takes an unknown key.
pub(super) fn schema_of<T: JsonSchema>() -> Value {
    let close = |schema: &mut Schema| {
        if schema.get("properties").is_some() {
            schema.insert("additionalProperties".to_owned(), false.into());
            schema.remove("default");
        }
        // TOML has no null.
        if schema.get("default").is_some_and(Value::is_null) {
            schema.remove("default");
        }
    };
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(close)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>().to_value();
    // Otherwise the order would depend on the features that other crates ask of serde_json.
    schema.sort_all_objects();
    schema
}

/// Refuses the first key of `document` that `schema` lacks. `locate` finds a key by its path.
pub(super) fn check(
    document: &Value,
    schema: &Value,
    locate: impl FnOnce(&[&str]) -> Place,
) -> Result<(), SettingsError> {
    let mut path = Vec::new();
    let Some(table) = find_unknown(document, schema, &mut path) else { return Ok(()) };
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    let (key, tables) = path.split_last().expect("the path ends in the key");
    let problem = match tables {
        [] => format!("unknown key `{key}`"),
        [list, index] if document[list].is_array() => {
            match document[list][index.parse().unwrap_or(0)]["id"].as_str() {
                Some(id) => format!("unknown key `{key}` in task `{id}`"),
                None => format!("unknown key `{key}` in a task"),
            }
        }
        tables => format!("unknown key `{key}` in [{}]", tables.join(".")),
    };
    Err(locate(&path).invalid(problem).help(advice(key, table, schema)))
}

/// Leaves the key's path in `path`, and gives the schema of the table that it is in.
fn find_unknown<'a>(value: &Value, schema: &'a Value, path: &mut Vec<String>) -> Option<&'a Value> {
    let keys = value.as_object().into_iter().flatten().map(|(key, value)| {
        (
            key.clone(),
            value,
            schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]),
        )
    });
    let items = value.as_array().into_iter().flatten().enumerate();
    for (step, value, expected) in
        keys.chain(items.map(|(at, item)| (at.to_string(), item, &schema["items"])))
    {
        path.push(step);
        let table =
            if expected == false { Some(schema) } else { find_unknown(value, expected, path) };
        if table.is_some() {
            return table;
        }
        path.pop();
    }
    None
}

/// Where the key at the end of `path` is written in a TOML document.
pub(super) fn span_of(text: &str, path: &[&str]) -> Option<Range<usize>> {
    let (key, steps) = path.split_last()?;
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let table = steps.iter().try_fold(&root, |value, step| {
        let inner = value.get(*step).or_else(|| value.get(step.parse::<usize>().ok()?));
        inner.map(Spanned::get_ref)
    })?;
    Some(table.as_table()?.get_key_value(*key)?.0.span())
}

fn advice(typed: &str, table: &Value, root: &Value) -> String {
    let typed = typed.to_lowercase().replace('-', "_");
    let keys = || properties(table).map(|(key, _)| key);
    let home = properties(root).find(|(_, table)| table["properties"].get(&typed).is_some());
    if let (Some((home, _)), false) = (home, keys().any(|key| key == typed)) {
        return format!("`{typed}` belongs in [{home}]");
    }
    match nearest(&typed, keys()) {
        Some(key) => format!("did you mean `{key}`?"),
        None => format!("the keys here are {}", keys().collect::<Vec<_>>().join(", ")),
    }
}

fn nearest<'a>(typed: &str, keys: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |key: &str| {
        let is_part = typed.len() > 3 && key.contains(typed);
        strsim::jaro_winkler(typed, key).max(if is_part { 0.9 } else { 0.0 })
    };
    let scored = keys.map(|key| (likeness(key), key)).filter(|(score, _)| *score >= LIKENESS);
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, key)| key)
}

fn properties(schema: &Value) -> impl Iterator<Item = (&str, &Value)> {
    schema["properties"].as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}
