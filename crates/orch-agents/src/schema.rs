//! A JSON Schema, in the dialects that agents accept.

use serde_json::{Map, Value};

/// The schema without `$schema`, since Claude Code refuses the current draft by name.
pub(crate) fn plain(schema: &Value) -> Value {
    let mut schema = schema.clone();
    if let Some(root) = schema.as_object_mut() {
        root.remove("$schema");
    }
    schema
}

/// The schema under OpenAI's strict rules. Whatever fits the result fits `schema` too.
pub(crate) fn strict(schema: &Value) -> Value {
    let mut schema = plain(schema);
    tighten(&mut schema);
    schema
}

fn tighten(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if keywords.contains_key("$ref") {
        keywords.retain(|keyword, _| keyword == "$ref" || keyword == "$defs");
    }
    keywords.remove("default");
    keywords.remove("format");
    if let Some(variants) = keywords.remove("oneOf") {
        keywords.insert("anyOf".into(), variants);
    }
    if let Some(properties) = keywords.get("properties").and_then(Value::as_object) {
        let names = properties.keys().cloned().collect();
        keywords.insert("required".into(), names);
        keywords.insert("additionalProperties".into(), false.into());
    }
    subschemas(keywords).into_iter().for_each(tighten);
}

/// Found by keyword, so that a property that is named `format` is not taken for one.
fn subschemas(keywords: &mut Map<String, Value>) -> Vec<&mut Value> {
    let mut found = Vec::new();
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                found.extend(named.values_mut());
            }
            ("anyOf", Value::Array(variants)) => found.extend(variants),
            ("items", item) => found.push(item),
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn strict_requires_every_property_at_every_depth() {
        let schema = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "properties": {
                "format": {"type": ["integer", "null"], "format": "uint32", "default": null},
                "rows": {"type": "array", "items": {"$ref": "#/$defs/Row", "description": "A row"}},
            },
            "$defs": {"Row": {"properties": {"kind": {"oneOf": [{"const": "a"}, {"const": "b"}]}}}},
        });
        let expected = json!({
            "type": "object",
            "properties": {
                "format": {"type": ["integer", "null"]},
                "rows": {"type": "array", "items": {"$ref": "#/$defs/Row"}},
            },
            "required": ["format", "rows"],
            "additionalProperties": false,
            "$defs": {"Row": {
                "properties": {"kind": {"anyOf": [{"const": "a"}, {"const": "b"}]}},
                "required": ["kind"],
                "additionalProperties": false,
            }},
        });
        assert_eq!(super::strict(&schema), expected);
    }
}
