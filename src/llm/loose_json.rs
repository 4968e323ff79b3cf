//! Converts loosely typed JSON from a language model to what its schema asks for, wherever that is
//! unambiguous.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::model::record::split_commas;
use crate::model::text::shorten;

/// The keys in a model's JSON that the schema does not have.
#[derive(Default)]
pub struct UnknownKeys {
    pub keys: Vec<String>,
    /// A message about an unknown key that appears while a key of the schema is missing, and so is
    /// probably a misspelling of it.
    pub misnamed: Option<String>,
}

/// Converts a value to the type that its schema asks for. For example, `"60"` becomes 60, a list
/// that came as text becomes a list, and a blank optional key is left out. A value that cannot be
/// converted stays as it is, for `parse` to refuse.
pub fn coerce(value: Value, schema: &Value, unknown: &mut UnknownKeys) -> Value {
    let kind = schema["type"].get(0).unwrap_or(&schema["type"]).as_str().unwrap_or_default();
    match (kind, value) {
        ("object", Value::Object(entries)) if schema["properties"].is_object() => {
            coerce_object(entries, schema, unknown).into()
        }
        ("array", Value::Array(items)) => {
            let given = items.into_iter().filter(|item| !is_blank(item));
            given.map(|item| coerce(item, &schema["items"], unknown)).collect()
        }
        ("array", Value::String(text)) => {
            let items = serde_json::from_str(&text)
                .unwrap_or_else(|_| split_commas(&text).into_iter().map(Value::from).collect());
            coerce(Value::Array(items), schema, unknown)
        }
        ("array", Value::Null) => Value::Array(Vec::new()),
        ("array", single) => coerce(Value::Array(vec![single]), schema, unknown),
        ("string" | "integer" | "number" | "boolean", Value::Array(mut items))
            if items.len() == 1 =>
        {
            coerce(items.remove(0), schema, unknown)
        }
        ("string", value @ (Value::Number(_) | Value::Bool(_))) => value.to_string().into(),
        ("object", Value::String(text)) if schema["properties"].is_object() => {
            match serde_json::from_str(&text) {
                Ok(object @ Value::Object(_)) => coerce(object, schema, unknown),
                _ => text.into(),
            }
        }
        ("integer" | "number" | "boolean", Value::String(text)) => {
            match serde_json::from_str(&text.to_lowercase()) {
                Ok(plain @ (Value::Number(_) | Value::Bool(_))) => coerce(plain, schema, unknown),
                _ => text.into(),
            }
        }
        ("integer", Value::Number(number)) => match number.as_f64() {
            Some(whole) if number.is_f64() && whole.fract() == 0.0 => (whole as i64).into(),
            _ => number.into(),
        },
        ("boolean", value) if value == 0 || value == 1 => (value == 1).into(),
        (_, value) => value,
    }
}

/// Converts each value of an object, and corrects keys that differ from the schema's only in case
/// or punctuation. Unknown keys are kept, and noted in `unknown`.
fn coerce_object(
    entries: Map<String, Value>,
    schema: &Value,
    unknown: &mut UnknownKeys,
) -> Map<String, Value> {
    let known = schema["properties"].as_object().cloned().unwrap_or_default();
    let is_required =
        |key: &str| schema["required"].as_array().is_some_and(|keys| keys.contains(&key.into()));
    let letters = |key: &str| key.replace(['_', '-', ' '], "").to_lowercase();
    let given: Vec<String> = entries.keys().cloned().collect();
    let missing =
        known.keys().find(|key| !given.iter().any(|other| letters(other) == letters(key)));
    let mut coerced = Map::new();
    for (key, value) in entries {
        let alike =
            known.keys().find(|name| !given.contains(name) && letters(name) == letters(&key));
        let key = alike.cloned().unwrap_or(key);
        if is_blank(&value) && !is_required(&key) {
            continue;
        }
        let Some(property) = known.get(&key) else {
            if let Some(missing) = missing {
                unknown.misnamed =
                    Some(format!("it has `{key}`, which the schema lacks, and no `{missing}`"));
            }
            unknown.keys.push(key.clone());
            coerced.insert(key, value);
            continue;
        };
        coerced.insert(key, coerce(value, property, unknown));
    }
    coerced
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.iter().all(is_blank),
        other => other.is_null(),
    }
}

/// Deserializes an object, with an error that names the key at fault. serde does not name it, so
/// this removes one key after another until the error changes.
pub fn parse<T: DeserializeOwned>(object: &Value) -> Result<T, String> {
    let fault = match T::deserialize(object) {
        Ok(parsed) => return Ok(parsed),
        Err(error) => error.to_string(),
    };
    let mut rest = object.as_object().cloned().unwrap_or_default();
    let keys: Vec<String> = rest.keys().cloned().collect();
    let mut culprit = None;
    for key in keys.into_iter().filter(|_| !fault.starts_with("missing field")) {
        let value = rest.shift_remove(&key);
        let other =
            T::deserialize(Value::Object(rest.clone())).err().map(|error| error.to_string());
        match other {
            Some(other) if other == fault => continue,
            // A missing field may only hide the real error, so this key is the culprit only if no
            // later key is.
            Some(other) if other.starts_with("missing field") => {
                rest.extend(value.map(|value| (key.clone(), value)));
                let is_quoted = fault.contains(object[&key].to_string().trim_matches('"'));
                culprit = culprit.filter(|_| !is_quoted).or(Some(key));
            }
            _ => {
                culprit = Some(key);
                break;
            }
        }
    }
    let fault = shorten(&fault, 400);
    Err(culprit.map_or(fault.clone(), |key| format!("`{key}`: {fault}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_read_as_its_schema_means_it() {
        let texts = json!({ "type": "array", "items": { "type": "string" } });
        let cases = [
            (json!({ "type": "integer" }), json!(" 60"), json!({ "the_key": 60 })),
            (json!({ "type": "integer" }), json!(60.0), json!({ "the_key": 60 })),
            (json!({ "type": "integer" }), json!(1.5), json!({ "the_key": 1.5 })),
            (json!({ "type": "boolean" }), json!("True"), json!({ "the_key": true })),
            (json!({ "type": "string" }), json!(2048), json!({ "the_key": "2048" })),
            (json!({ "type": "string" }), json!(" "), json!({})),
            (texts.clone(), json!("[\"a\", 2]"), json!({ "the_key": ["a", "2"] })),
            (texts, json!("a, *.{b,c}"), json!({ "the_key": ["a", "*.{b,c}"] })),
        ];
        for (property, value, expected) in cases {
            let schema = json!({ "type": "object", "properties": { "the_key": property } });
            assert_eq!(
                coerce(json!({ "theKey": value }), &schema, &mut UnknownKeys::default()),
                expected
            );
        }
    }
}
