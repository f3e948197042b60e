//! Rewrites JSON schemas into the plain subset that every model API and MCP client accepts.
//!
//! The result has no `$ref`, boolean schema, list of types, `const` or unusual `format`, and no
//! choice at its root. It may accept more than the original: the tool has the last word.

use schemars::JsonSchema;
use serde_json::{Map, Value, json};

type Object = Map<String, Value>;

/// References are followed this deep, and this many times in all. A recursive type ends in a bare object.
const DEEPEST: usize = 16;
const MOST_NODES: usize = 2000;

const KEPT: [&str; 13] = [
    "type",
    "description",
    "enum",
    "required",
    "default",
    "minimum",
    "maximum",
    "minLength",
    "maxLength",
    "pattern",
    "minItems",
    "maxItems",
    "exclusiveMinimum",
];

pub(crate) fn of<T: JsonSchema>() -> Object {
    let mut schema = normalise(schemars::schema_for!(T).as_value());
    schema.shift_remove("description");
    schema
}

/// A tool's input or output schema, which always describes an object.
pub(crate) fn normalise(schema: &Value) -> Object {
    let mut root = Normaliser { root: schema, nodes: 0 }.node(schema, 0);
    if let Some(Value::Array(choices)) = root.shift_remove("anyOf") {
        for mut choice in choices.into_iter().filter_map(into_object) {
            choice.retain(|key, _| key == "properties");
            merge(&mut root, choice);
        }
    }
    root.retain(|key, _| {
        ["description", "properties", "required", "additionalProperties"].contains(&key.as_str())
    });
    root.shift_insert(0, "type".into(), "object".into());
    root.entry("properties").or_insert(json!({}));
    root
}

fn into_object(value: Value) -> Option<Object> {
    if let Value::Object(object) = value { Some(object) } else { None }
}

struct Normaliser<'a> {
    root: &'a Value,
    nodes: usize,
}

impl Normaliser<'_> {
    fn node(&mut self, schema: &Value, depth: usize) -> Object {
        self.nodes += 1;
        let mut out = Object::new();
        let Some(schema) =
            schema.as_object().filter(|_| depth < DEEPEST && self.nodes < MOST_NODES)
        else {
            return out;
        };
        for (key, value) in schema {
            let kept = match (key.as_str(), value) {
                ("properties", Value::Object(properties)) => {
                    let allowed = properties.iter().filter(|(_, property)| **property != false);
                    allowed
                        .map(|(name, property)| (name.clone(), self.typed(property, depth)))
                        .collect()
                }
                ("items" | "additionalProperties", Value::Object(_)) => self.typed(value, depth),
                ("additionalProperties", Value::Bool(false)) => value.clone(),
                ("format", _) if value == "date-time" => value.clone(),
                ("const", _) => {
                    out.insert("enum".into(), json!([value]));
                    continue;
                }
                (_, Value::Null) => continue,
                _ if KEPT.contains(&key.as_str()) => value.clone(),
                _ => continue,
            };
            out.insert(key.clone(), kept);
        }
        let target =
            schema.get("$ref").and_then(|it| self.root.pointer(it.as_str()?.strip_prefix('#')?));
        for part in target.into_iter().chain(list(schema, "allOf")) {
            merge(&mut out, self.node(part, depth + 1));
        }
        self.choices(schema, &mut out, depth);
        out
    }

    /// Turns alternatives and lists of types into one `anyOf`, less the `null` that stands for absence.
    fn choices(&mut self, schema: &Object, out: &mut Object, depth: usize) {
        let mut choices: Vec<Value> =
            list(schema, "anyOf").chain(list(schema, "oneOf")).cloned().collect();
        if let Some(Value::Array(types)) = out.get("type") {
            choices.extend(types.iter().map(|kind| json!({ "type": kind })));
            out.shift_remove("type");
        }
        choices.retain(|choice| choice["type"] != "null");
        match choices.as_slice() {
            [] => {}
            [only] => merge(out, self.node(only, depth + 1)),
            _ => drop(out.insert(
                "anyOf".into(),
                choices.iter().map(|choice| self.typed(choice, depth)).collect(),
            )),
        }
    }

    /// A nested schema, which must say what kind of value it takes.
    fn typed(&mut self, schema: &Value, depth: usize) -> Value {
        let mut out = self.node(schema, depth + 1);
        if let Some(Value::Array(values)) = out.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        if !out.contains_key("type") && !out.contains_key("anyOf") {
            let (key, value) = match out.get("enum").and_then(|values| values.get(0)) {
                Some(Value::String(_)) => ("type", json!("string")),
                Some(Value::Number(_)) => ("type", json!("number")),
                Some(Value::Bool(_)) => ("type", json!("boolean")),
                _ if out.contains_key("items") => ("type", json!("array")),
                _ if out.contains_key("properties") || schema.get("$ref").is_some() => {
                    ("type", json!("object"))
                }
                _ => ("anyOf", any_value()),
            };
            out.insert(key.into(), value);
        }
        match out.get("type").and_then(Value::as_str) {
            Some("object") => _ = out.entry("properties").or_insert(json!({})),
            Some("array") => _ = out.entry("items").or_insert(json!({ "anyOf": any_value() })),
            _ => {}
        }
        Value::Object(out)
    }
}

fn any_value() -> Value {
    json!([
        {"type": "string"}, {"type": "number"}, {"type": "boolean"}, {"type": "object", "properties": {}},
        {"type": "array", "items": {"type": "string"}},
    ])
}

fn list<'a>(schema: &'a Object, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    schema.get(key).and_then(Value::as_array).into_iter().flatten()
}

/// Adds `other` to `out`, whose own keywords win.
fn merge(out: &mut Object, other: Object) {
    for (key, value) in other {
        match (key.as_str(), out.get_mut(&key), value) {
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                more.into_iter()
                    .for_each(|(name, property)| _ = own.entry(name).or_insert(property));
            }
            ("required", Some(Value::Array(own)), Value::Array(more)) => {
                let more: Vec<_> = more.into_iter().filter(|name| !own.contains(name)).collect();
                own.extend(more);
            }
            (_, None, value) => drop(out.insert(key, value)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_clients_reject_is_rewritten() {
        let schema = json!({
            "$schema": "x", "title": "T", "$defs": {"Id": {"type": "integer", "format": "uint32"}},
            "properties": {
                "id": {"$ref": "#/$defs/Id", "description": "which"},
                "note": {"type": ["string", "null"], "default": null},
                "kind": {"const": "a"},
                "tags": {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]},
                "never": false,
            },
            "anyOf": [{"properties": {"map": {"type": "object"}}, "required": ["map"]}, {"required": ["id"]}],
        });
        let expected = json!({"type": "object", "properties": {
            "id": {"description": "which", "type": "integer"},
            "note": {"type": "string"},
            "kind": {"enum": ["a"], "type": "string"},
            "tags": {"type": "array", "items": {"type": "string"}},
            "map": {"type": "object", "properties": {}},
        }});
        assert_eq!(Value::Object(normalise(&schema)), expected);
    }

    fn random(rng: &mut fastrand::Rng, depth: u32) -> Value {
        if depth == 0 {
            return rng
                .choice([
                    json!(true),
                    json!({}),
                    json!({"$ref": "#"}),
                    json!({"type": "array"}),
                    json!(3),
                ])
                .unwrap();
        }
        let mut inner = || random(rng, depth - 1);
        let shapes = [
            json!({"properties": {"a": inner(), "b": inner()}}),
            json!({"type": ["array", "null"], "items": inner()}),
            json!({"oneOf": [inner(), inner()]}),
            json!({"allOf": [inner(), {"const": 1}]}),
        ];
        rng.choice(shapes).unwrap()
    }

    #[test]
    fn any_schema_comes_out_plain_and_finite() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..100 {
            let out = normalise(&random(&mut rng, 3));
            assert_eq!(out["type"], "object");
            assert!(!out.contains_key("anyOf"));
            let text = Value::Object(out).to_string();
            for rejected in
                ["$ref", "const", ":true", "\"type\":[", "oneOf", "allOf", "{\"type\":\"array\"}"]
            {
                assert!(!text.contains(rejected), "{rejected} in {text}");
            }
        }
    }
}
