//! A plan as a file that a person writes: TOML, or JSON with the same keys.

use std::{ops::Range, path::Path};

use orch_core::plan::Plan;
use serde_json::Value;

use super::{Place, SettingsError, file::read_text, keys};

/// Reads a plan file, and checks that the plan can be run.
pub fn read_plan(path: &Path) -> Result<Plan, SettingsError> {
    parse_plan(&path.to_string_lossy(), &read_text(path)?)
}

/// Like [`read_plan`], for text that `origin` names in messages.
pub fn parse_plan(origin: &str, text: &str) -> Result<Plan, SettingsError> {
    let file = Place::whole(origin, text);
    // No TOML document starts with a brace.
    let plan =
        if file.text.trim_start().starts_with('{') { from_json(&file) } else { from_toml(&file) }?;
    plan.validate().map_err(|error| file.invalid(error.to_string()))?;
    Ok(plan)
}

/// The plan as a file for a person to edit.
pub fn plan_to_toml(plan: &Plan) -> String {
    toml::to_string(plan).expect("a plan holds only strings, lists and tables")
}

/// The JSON Schema of a plan file.
pub fn plan_schema() -> Value {
    keys::schema_of::<Plan>()
}

fn from_toml(file: &Place) -> Result<Plan, SettingsError> {
    let invalid = |error: toml::de::Error| file.at(error.span()).invalid(error.message());
    let untyped = toml::from_str(&file.text).map_err(invalid)?;
    keys::check(&untyped, &plan_schema(), |key| file.at(keys::span_of(&file.text, key)))?;
    toml::from_str(&file.text).map_err(invalid)
}

fn from_json(file: &Place) -> Result<Plan, SettingsError> {
    let invalid = |error: serde_json::Error| {
        let position = format!(" at line {} column {}", error.line(), error.column());
        file.at(json_error_span(&file.text, &error))
            .invalid(error.to_string().replace(&position, ""))
    };
    let mut untyped: Value = serde_json::from_str(&file.text).map_err(invalid)?;
    // It tells an editor where the schema is.
    untyped.as_object_mut().map(|root| root.remove("$schema"));
    keys::check(&untyped, &plan_schema(), |key| {
        let quoted = Value::from(key.last().copied()).to_string();
        let is_key = |at: &usize| file.text[at + quoted.len()..].trim_start().starts_with(':');
        let start = file.text.match_indices(&quoted).map(|(at, _)| at).find(is_key);
        file.at(start.map(|start| start..start + quoted.len()))
    })?;
    serde_json::from_str(&file.text).map_err(invalid)
}

fn json_error_span(text: &str, error: &serde_json::Error) -> Range<usize> {
    let earlier_lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let offset = earlier_lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    let start = text.floor_char_boundary(offset);
    start..start
}
