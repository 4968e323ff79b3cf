//! Derives each tool's input schema from its request type. The schemas are kept small, since each
//! byte takes room in an agent's context.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

/// Returns the input schema for the request type `T`, with the `workspace` parameter that every
/// tool has.
pub fn input_schema<T: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
    for property in properties.values_mut() {
        *property = simplify(property);
    }
    properties.insert(
        "workspace".into(),
        json!({ "type": "string", "description": "Another worktree's path" }),
    );
    let mut object = Map::from_iter([
        ("type".into(), "object".into()),
        ("properties".into(), properties.into()),
    ]);
    object.extend(schema.get("required").map(|required| ("required".into(), required.clone())));
    object
}

/// Reduces a parameter's schema to its type, its choices and its description. It drops `null`,
/// since an optional parameter is simply left out.
fn simplify(property: &Value) -> Value {
    let inner = property["anyOf"].get(0).unwrap_or(property);
    let choices = inner["enum"]
        .as_array()
        .map(|choices| choices.iter().filter(|choice| !choice.is_null()).collect::<Vec<_>>());
    let kind = inner["type"].get(0).or(inner.get("type")).cloned().unwrap_or("string".into());
    let mut simplified = json!({ "type": kind });
    if let Some(choices) = choices {
        simplified["enum"] = json!(choices);
    }
    if let Some(items) = inner.get("items") {
        simplified["items"] = simplify(items);
        simplified["items"].as_object_mut().map(|item| item.remove("description"));
    }
    if let Some(description) = property["description"].as_str() {
        simplified["description"] = description.replace('\n', " ").into();
    }
    simplified
}
