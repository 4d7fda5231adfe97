//! Forgives the slips in a value that its schema makes unambiguous.

use serde_json::{Map, Value};

/// `value`, spelled as `schema` spells it.
///
/// Keys and enum words get the schema's letter case, numbers leave their strings, a list of lines
/// becomes one text, and unknown keys go. So does an optional word or number that makes no sense.
/// Free text is never touched.
pub(crate) fn coerce(value: Value, schema: &Value) -> Value {
    let fitted = match value {
        Value::Object(object) => return coerce_object(object, schema).into(),
        Value::Array(lines) if has_type(schema, "string") && lines.iter().all(Value::is_string) => {
            return lines.iter().filter_map(Value::as_str).collect::<Vec<_>>().join("\n").into();
        }
        Value::Array(items) => {
            let item = variants(schema).find_map(|s| s.get("items")).unwrap_or(&Value::Null);
            return items.into_iter().map(|value| coerce(value, item)).collect();
        }
        Value::Null => return value,
        ref scalar => variants(schema).find_map(|variant| fit(scalar, variant)),
    };
    let is_optional = || variants(schema).any(|variant| has_type(variant, "null"));
    fitted.unwrap_or_else(|| if is_optional() { Value::Null } else { value })
}

fn coerce_object(object: Map<String, Value>, schema: &Value) -> Map<String, Value> {
    let Some(properties) = variants(schema).find_map(|s| s["properties"].as_object()) else {
        return object;
    };
    let known = object.into_iter().filter_map(|(key, value)| {
        let (name, schema) = properties.iter().find(|(name, _)| same_word(name, &key))?;
        Some((name.clone(), coerce(value, schema)))
    });
    // Without its key, a field takes its default, or is reported as missing.
    known.filter(|(_, value)| !value.is_null()).collect()
}

fn fit(scalar: &Value, schema: &Value) -> Option<Value> {
    let text = scalar.as_str().map_or_else(|| scalar.to_string(), str::to_owned);
    let mut words = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
    if schema.get("enum").or(schema.get("const")).is_some() {
        words.find(|word| word.as_str().is_some_and(|word| same_word(word, &text))).cloned()
    } else if has_type(schema, "string") {
        Some(text.into())
    } else if has_type(schema, "integer") {
        let minimum = schema["minimum"].as_f64().unwrap_or(f64::MIN);
        let maximum = if schema["format"] == "uint32" { u32::MAX.into() } else { f64::MAX };
        let number = text.trim().parse().ok().filter(|n: &f64| (minimum..=maximum).contains(n))?;
        Some((number.floor() as i64).into())
    } else if has_type(schema, "number") {
        text.trim().parse::<serde_json::Number>().ok().map(Value::from)
    } else if has_type(schema, "boolean") {
        text.trim().to_lowercase().parse::<bool>().ok().map(Value::from)
    } else if has_type(schema, "array") && has_type(&schema["items"], "string") {
        Some(Some(text).filter(|text| !text.is_empty()).into_iter().collect())
    } else {
        None
    }
}

/// The schema, and each alternative in it.
fn variants(schema: &Value) -> Box<dyn Iterator<Item = &Value> + '_> {
    let alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array());
    Box::new(std::iter::once(schema).chain(alternatives.flatten().flat_map(variants)))
}

fn has_type(schema: &Value, name: &str) -> bool {
    let types = &schema["type"];
    types == name || types.as_array().is_some_and(|types| types.iter().any(|each| each == name))
}

fn same_word(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

/// What is left of a word when its spelling is set aside.
pub(super) fn letters(word: &str) -> impl Iterator<Item = char> {
    word.chars().filter(|c| !matches!(c, '_' | '-' | ' ')).map(|c| c.to_ascii_lowercase())
}
