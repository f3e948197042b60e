//! A bridged tool's command line: flags made from its schema, or one JSON object.

use std::ffi::OsString;

use agentbox_tool::text::nearest;
use serde_json::{Map, Value};

use crate::base::schema;

type Arguments = Map<String, Value>;

const OUTPUT_FLAG: &str = "--structured-content";

/// Whether the first word asks for the result's `structuredContent`, and the tool's own words.
///
/// Anywhere else it could be a flag's value.
pub(super) fn split_output_flag(args: &[OsString]) -> (bool, &[OsString]) {
    match args {
        [first, rest @ ..] if first == OUTPUT_FLAG => (true, rest),
        _ => (false, args),
    }
}

/// The flags of one tool.
pub(super) struct Flags {
    properties: Arguments,
    required: Vec<String>,
}

impl Flags {
    pub fn new(schema: &Value) -> Self {
        let schema = Value::Object(schema::normalise(schema));
        let required =
            schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        Self {
            properties: schema["properties"].as_object().cloned().unwrap_or_default(),
            required: required.map(String::from).collect(),
        }
    }

    pub fn usage(&self, command: &str) -> String {
        let word = |(name, schema): (&String, &Value)| {
            let (flag, again) =
                (spelling(name, schema), if schema["type"] == "array" { "..." } else { "" });
            if self.required.contains(name) {
                format!(" {flag}{again}")
            } else {
                format!(" [{flag}]{again}")
            }
        };
        command.to_owned() + &self.properties.iter().map(word).collect::<String>()
    }

    pub fn help(&self, command: &str, description: &str) -> String {
        let mut help = format!(
            "Usage: {}\n   or: {command} JSON-OBJECT   (or - to read it from stdin)\n\
             Put {OUTPUT_FLAG} first to print that part of the result, as JSON.\n",
            self.usage(command)
        );
        if !description.is_empty() {
            help += &format!("\n{}\n", description.trim());
        }
        for (name, schema) in &self.properties {
            let default = schema
                .get("default")
                .map(|default| format!(" [default: {default}]"))
                .unwrap_or_default();
            help += &format!("\n  {}{default}\n", spelling(name, schema));
            let shape =
                (placeholder(element(schema)) == "JSON").then(|| element(schema).to_string());
            for line in schema["description"]
                .as_str()
                .into_iter()
                .flat_map(str::lines)
                .chain(shape.as_deref())
            {
                help += &format!("      {line}\n");
            }
        }
        help
    }

    /// The tool's arguments. The error names the mistake.
    pub fn parse(&self, args: &[OsString], stdin: &[u8]) -> Result<Arguments, String> {
        let words: Option<Vec<_>> =
            split_output_flag(args).1.iter().map(|arg| arg.to_str()).collect();
        let words = words.ok_or("an argument is not UTF-8")?;
        let object = |json: &[u8]| {
            serde_json::from_slice(json)
                .map_err(|error| format!("the arguments are not a JSON object: {error}"))
        };
        let arguments = match words[..] {
            ["-"] => object(stdin)?,
            [only] if only.trim_start().starts_with('{') => object(only.as_bytes())?,
            _ => self.parse_flags(&words)?,
        };
        match self.required.iter().find(|name| !arguments.contains_key(*name)) {
            Some(missing) => Err(format!("missing required argument --{missing}")),
            None => Ok(arguments),
        }
    }

    fn parse_flags(&self, words: &[&str]) -> Result<Arguments, String> {
        let mut arguments = Arguments::new();
        let mut words = words.iter().copied().peekable();
        while let Some(word) = words.next() {
            let flag =
                word.strip_prefix("--").ok_or_else(|| format!("unexpected argument '{word}'"))?;
            let (flag, attached) =
                flag.split_once('=').map_or((flag, None), |(flag, value)| (flag, Some(value)));
            let negated = || {
                self.property(flag.strip_prefix("no-")?)
                    .filter(|(_, schema)| schema["type"] == "boolean" && attached.is_none())
            };
            let ((name, schema), text) = match (self.property(flag), attached) {
                (Some(property), Some(text)) => (property, text),
                (Some(property), None) if property.1["type"] == "boolean" => (
                    property,
                    words.next_if(|next| ["true", "false"].contains(next)).unwrap_or("true"),
                ),
                (Some(property), None) => {
                    (property, words.next().ok_or_else(|| format!("--{flag} needs a value"))?)
                }
                (None, _) => (negated().ok_or_else(|| self.unknown(flag))?, "false"),
            };
            let value = convert(text, schema).ok_or_else(|| {
                format!("--{flag} takes {}, not '{text}'", placeholder(element(schema)))
            })?;
            match (arguments.get_mut(name), value) {
                (Some(Value::Array(earlier)), Value::Array(more)) => earlier.extend(more),
                (Some(_), _) => return Err(format!("--{flag} is given twice")),
                (None, value) => drop(arguments.insert(name.clone(), value)),
            }
        }
        Ok(arguments)
    }

    /// `--max-count` reaches `max_count` too.
    fn property(&self, flag: &str) -> Option<(&String, &Value)> {
        self.properties
            .get_key_value(flag)
            .or_else(|| self.properties.get_key_value(&flag.replace('-', "_")))
    }

    fn unknown(&self, flag: &str) -> String {
        if OUTPUT_FLAG.strip_prefix("--") == Some(flag) {
            return format!("{OUTPUT_FLAG} must be the first argument");
        }
        let advice = nearest(flag, self.properties.keys().map(String::as_str))
            .map(|near| format!("; did you mean --{near}?"));
        format!("unknown flag --{flag}{}", advice.unwrap_or_default())
    }
}

/// The arguments as flags: one spelling, however they were given.
pub(super) fn spell(arguments: &Arguments) -> Vec<String> {
    let flags = |(name, value): (&String, &Value)| {
        let items = value
            .as_array()
            .filter(|items| !items.is_empty())
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let flag = |item: &Value| {
            [format!("--{name}"), item.as_str().map_or_else(|| item.to_string(), String::from)]
        };
        items.iter().flat_map(flag).collect::<Vec<_>>()
    };
    arguments.iter().flat_map(flags).collect()
}

/// What one use of a flag gives: an item, for an array.
fn element(schema: &Value) -> &Value {
    if schema["type"] == "array" { &schema["items"] } else { schema }
}

fn spelling(name: &str, schema: &Value) -> String {
    if schema["type"] == "boolean" {
        format!("--{name}")
    } else {
        format!("--{name} {}", placeholder(element(schema)))
    }
}

fn placeholder(schema: &Value) -> String {
    if let Some(values) = schema["enum"].as_array() {
        let words: Vec<_> = values
            .iter()
            .map(|value| value.as_str().map_or(value.to_string(), String::from))
            .collect();
        return words.join("|");
    }
    let word = match schema["type"].as_str() {
        Some("string") => "TEXT",
        Some("integer") => "INTEGER",
        Some("number") => "NUMBER",
        Some("boolean") => "true|false",
        Some(_) => "JSON",
        None => "VALUE",
    };
    word.to_owned()
}

/// The value that `text` spells, if it is one that `schema` takes.
fn convert(text: &str, schema: &Value) -> Option<Value> {
    let json = || serde_json::from_str::<Value>(text).ok();
    let value = match schema["type"].as_str() {
        Some("string") => text.into(),
        Some("integer") => json().filter(|value| value.is_i64() || value.is_u64())?,
        Some("number") => json().filter(Value::is_number)?,
        Some("boolean") => json().filter(Value::is_boolean)?,
        Some("object") => json().filter(Value::is_object)?,
        Some("array") => json()
            .filter(|all| {
                all.as_array().is_some_and(|all| {
                    schema["items"]["type"] != "string" || all.iter().all(Value::is_string)
                })
            })
            .or_else(|| Some(vec![convert(text, &schema["items"])?].into()))?,
        _ => {
            // Any text is a string, so the other choices go first.
            let mut choices: Vec<_> = schema["anyOf"].as_array().into_iter().flatten().collect();
            choices.sort_by_key(|choice| element(choice)["type"] == "string");
            choices.into_iter().find_map(|choice| convert(text, choice))?
        }
    };
    schema["enum"].as_array().is_none_or(|values| values.contains(&value)).then_some(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn flags() -> Flags {
        Flags::new(&json!({"required": ["query"], "properties": {
            "query": {"type": "string"}, "max_count": {"type": "integer"}, "exact": {"type": "boolean"},
            "tags": {"type": "array", "items": {"type": "string"}}, "order": {"enum": ["new", "old"]},
        }}))
    }

    #[test]
    fn arguments_spelt_as_flags_come_back_the_same() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..500 {
            let mut text = || -> String {
                (0..rng.usize(..5)).map(|_| char::from(*rng.choice(b"-=1 a\"{").unwrap())).collect()
            };
            let (query, first, second) = (text(), text(), text());
            let (count, exact) = (rng.i64(..), rng.bool());
            let exact_flag = if exact { "--exact" } else { "--no-exact" };
            let words = [
                "--query",
                &query,
                "--tags",
                &first,
                exact_flag,
                &format!("--max-count={count}"),
                &format!("--tags={second}"),
            ];
            let expected = json!({"query": query, "tags": [first, second], "exact": exact, "max_count": count});
            assert_eq!(
                flags().parse(&words.map(OsString::from), b"").map(Value::Object),
                Ok(expected)
            );
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (line, expected) in [
            ("--exact", "missing required argument --query"),
            ("--qeury x", "unknown flag --qeury; did you mean --query?"),
            ("--query", "--query needs a value"),
            ("--query x --max_count 1.5", "--max_count takes INTEGER, not '1.5'"),
            ("--query x --order up", "--order takes new|old, not 'up'"),
            ("--query x --query y", "--query is given twice"),
            ("x", "unexpected argument 'x'"),
        ] {
            let words: Vec<_> = line.split(' ').map(OsString::from).collect();
            assert_eq!(flags().parse(&words, b"").unwrap_err(), expected);
        }
    }
}
