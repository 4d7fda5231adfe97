//! Reads JSON as models write it, without ever guessing at what they meant.

mod coerce;
mod distinct;
mod repair;

use schemars::{
    JsonSchema, Schema,
    generate::SchemaSettings,
    transform::{RecursiveTransform, Transform},
};
use serde_json::Value;

pub(crate) use self::coerce::coerce;

/// The longest answer that is read: 8 MiB.
pub const MAX_ANSWER_BYTES: usize = 8 << 20;

/// Why an answer holds no usable object. The model is shown this, so that it can do better.
#[derive(Debug, thiserror::Error)]
pub(crate) enum JsonError {
    #[error("it holds no JSON object")]
    Missing,
    #[error("its JSON is cut short")]
    Truncated,
    #[error("it holds more than one answer")]
    Ambiguous,
    #[error("it is longer than {} MiB", MAX_ANSWER_BYTES >> 20)]
    TooLong,
    #[error("its JSON is not valid: {0}")]
    Syntax(#[from] serde_json::Error),
}

pub(crate) fn schema_for<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>()
}

/// `schema` without what tells a model nothing, since it is paid for in every call.
pub(crate) fn slim(mut schema: Schema) -> Schema {
    let idle = ["$schema", "default", "format", "minimum", "title"];
    let strip = |schema: &mut Schema| idle.iter().for_each(|keyword| _ = schema.remove(*keyword));
    RecursiveTransform(strip).transform(&mut schema);
    schema
}

/// The one object in `text` that tries to fit `schema`.
///
/// Two different attempts are refused, not chosen between: one may be an answer that the model
/// only quoted from the change.
pub(crate) fn extract(text: &str, schema: &Value) -> Result<Value, JsonError> {
    if text.len() > MAX_ANSWER_BYTES {
        return Err(JsonError::TooLong);
    }
    let objects = repair::objects(text).ok_or(JsonError::Truncated)?;
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let mut attempts = objects.iter().filter(|object| {
        let object = object.to_lowercase();
        2 * required.iter().filter(|key| object.contains(&key.to_string())).count() > required.len()
    });
    let chosen = attempts.next().or_else(|| objects.iter().max_by_key(|object| object.len()));
    let value = distinct::parse(chosen.ok_or(JsonError::Missing)?)?;
    if attempts.any(|other| !distinct::parse(other).is_ok_and(|other| other == value)) {
        return Err(JsonError::Ambiguous);
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<Value, String> {
        extract(text, &json!({"required": ["a", "b"]})).map_err(|error| error.to_string())
    }

    #[test]
    fn what_surrounds_or_decorates_the_object_is_dropped() {
        for text in [
            "Here is `fn f() {` and {x}:\n```json\n{\"a\": 1, \"b\": [\"c\"]}\n```\nDone }",
            "{\"a\": 1, \"b\": [\"c\",],}",
            "{ // it's \"fine\"\n\"a\": 1, /* } */ \"b\": [\"c\", /* */ ]}",
            "{“a”: 1, “b”: [“c”]}",
            "The config {\"a\": 2} is fine. {\"a\": 1, \"b\": [\"c\"]}",
            "{\"a\": 1, \"b\": [\"c\"]} Again: {\"b\": [\"c\"], \"a\": 1}",
        ] {
            assert_eq!(read(text), Ok(json!({"a": 1, "b": ["c"]})), "{text}");
        }
    }

    #[test]
    fn quotes_inside_a_curly_string_stay() {
        let expected = json!({"a": "say \"hi\"", "b": "use “x”, then\n“y”"});
        assert_eq!(read("{“a”: “say \"hi\"”, “b”: “use “x”, then\n“y””}"), Ok(expected));
    }

    #[test]
    fn nothing_is_guessed() {
        let whole = r#"{"a": 1, "b": 2}"#;
        for (text, error) in [
            (String::new(), "it holds no JSON object"),
            ("Looks good to me!".into(), "it holds no JSON object"),
            (format!("{{\"a\": 5, \"b\": {whole}"), "its JSON is cut short"),
            (format!("It says {whole}, but: {{\"a\": 5, \"b"), "its JSON is cut short"),
            (format!("It says {whole}, but: {{\"a\": 5, \"b\": 6}}"), "it holds more than one"),
            (r#"{"a": 1/**/2, "b": 3}"#.into(), "its JSON is not valid"),
            (format!("{{\"a\": {}{}}}", "[".repeat(9999), "]".repeat(9999)), "its JSON is not"),
            (" ".repeat(MAX_ANSWER_BYTES) + whole, "it is longer than 8 MiB"),
        ] {
            assert!(read(&text).unwrap_err().starts_with(error), "{text:.80}");
        }
    }

    fn awkward_text() -> impl Strategy<Value = String> {
        let pieces =
            ["\"", "\\", "“", "”", "//", "/*", "*/", ",]", ",}", "{", "```", "\n", " ", "é"];
        let piece = prop::sample::select(pieces.to_vec());
        prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn repair_never_changes_a_string(a in awkward_text(), b in awkward_text(), raw: bool) {
            let literal = |text: &str| {
                let lines: Vec<_> = text.split('\n').map(|line| json!(line).to_string()).collect();
                let inner: Vec<_> = lines.iter().map(|line| &line[1..line.len() - 1]).collect();
                format!("\"{}\"", inner.join(if raw { "\n" } else { "\\n" }))
            };
            let (x, y) = (literal(&a), literal(&b));
            let text = format!("So:\n```\n{{“a”: {x}, // note\n\"b\": [{y},], {y}: 0,}}\n```");
            prop_assert_eq!(read(&text), Ok(json!({"a": a, "b": [b], (b): 0})));
        }

        #[test]
        fn no_prefix_of_an_answer_is_an_answer(a in awkward_text(), cut: prop::sample::Index) {
            let text = json!({"a": a, "b": [{"a": 1, "b": 2}]}).to_string();
            let prefix = orch_core::text::clip(&text, cut.index(text.len()));
            prop_assert!(read(prefix).is_err());
        }
    }
}
