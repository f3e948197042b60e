//! Built-in functions on strings, and conversions to and from them.

use super::Table;
use crate::json;
use crate::signal::{Outcome, fail, unfit, unfit_pair};
use crate::value::{Value, arithmetic, number};

pub const TABLE: Table = &[
    ("tostring", 0, |input, _| Ok(Value::String(input.to_text()))),
    ("tojson", 0, |input, _| Ok(json::compact(&input).into())),
    ("fromjson", 0, |input, _| match input.as_str() {
        Some(text) => Ok(json::parse(text.as_bytes())?),
        None => unfit(&input, "only strings can be parsed"),
    }),
    ("tonumber", 0, |input, _| to_number(input)),
    ("toboolean", 0, |input, _| match (&input, input.as_str()) {
        (Value::Bool(_), _) => Ok(input),
        (_, Some(word @ ("true" | "false"))) => Ok((word == "true").into()),
        _ => unfit(&input, "cannot be parsed as a boolean"),
    }),
    ("utf8bytelength", 0, |input, _| match input.as_str() {
        Some(text) => Ok(text.len().into()),
        None => unfit(&input, "only strings have UTF-8 byte length"),
    }),
    ("ascii_downcase", 0, |input, _| Ok(text(&input, "explode")?.to_ascii_lowercase().into())),
    ("ascii_upcase", 0, |input, _| Ok(text(&input, "explode")?.to_ascii_uppercase().into())),
    ("explode", 0, |input, _| Ok(text(&input, "explode")?.chars().map(|c| c as usize).collect())),
    ("implode", 0, |input, _| implode(&input)),
    ("trim", 0, |input, _| Ok(text(&input, "trim")?.trim().into())),
    ("ltrim", 0, |input, _| Ok(text(&input, "trim")?.trim_start().into())),
    ("rtrim", 0, |input, _| Ok(text(&input, "trim")?.trim_end().into())),
    ("ltrimstr", 1, |input, arguments| {
        Ok(pair(&input, arguments)
            .and_then(|(text, end)| text.strip_prefix(end))
            .map(Value::from)
            .unwrap_or(input))
    }),
    ("rtrimstr", 1, |input, arguments| {
        Ok(pair(&input, arguments)
            .and_then(|(text, end)| text.strip_suffix(end))
            .map(Value::from)
            .unwrap_or(input))
    }),
    ("startswith", 1, |input, arguments| match pair(&input, arguments) {
        Some((text, end)) => Ok(text.starts_with(end).into()),
        None => fail("startswith() requires string inputs"),
    }),
    ("endswith", 1, |input, arguments| match pair(&input, arguments) {
        Some((text, end)) => Ok(text.ends_with(end).into()),
        None => fail("endswith() requires string inputs"),
    }),
    ("split", 1, |input, arguments| match pair(&input, arguments) {
        Some((text, separator)) => Ok(arithmetic::split(text, separator)),
        None => fail("split input and separator must be strings"),
    }),
    ("join", 1, |input, arguments| join(&input, &arguments[0])),
    ("_string_indices", 1, |input, arguments| {
        let (text, part) = pair(&input, arguments).unwrap_or_default();
        let starts = text.char_indices().enumerate();
        Ok(starts
            .filter(|(_, (at, _))| !part.is_empty() && text[*at..].starts_with(part))
            .map(|(index, _)| index)
            .collect())
    }),
];

fn text<'v>(input: &'v Value, function: &str) -> Outcome<&'v str> {
    input.as_str().map_or_else(|| fail(format!("{function} input must be a string")), Ok)
}

fn pair<'v>(input: &'v Value, arguments: &'v [Value]) -> Option<(&'v str, &'v str)> {
    input.as_str().zip(arguments[0].as_str())
}

fn to_number(input: Value) -> Outcome {
    let parsed = match input.as_str().map(str::as_bytes) {
        Some(text) => number::parse(text).map_or_else(|| json::parse(text), Ok)?,
        None => input.clone(),
    };
    if parsed.as_number().is_some() {
        Ok(parsed)
    } else {
        unfit(&input, "cannot be parsed as a number")
    }
}

fn implode(input: &Value) -> Outcome {
    let Some(codes) = input.as_array() else { return fail("implode input must be an array") };
    let character = |code: &Value| match code.as_number().filter(|code| !code.is_nan()) {
        Some(code) => Ok(u32::try_from(code as i64)
            .ok()
            .and_then(char::from_u32)
            .unwrap_or(char::REPLACEMENT_CHARACTER)),
        None => unfit(code, "can't be imploded, unicode codepoint needs to be numeric"),
    };
    codes.iter().map(character).collect::<Outcome<String>>().map(Value::from)
}

fn join(input: &Value, separator: &Value) -> Outcome {
    let mut joined = String::new();
    for (index, (_, item)) in input.children()?.enumerate() {
        match separator {
            Value::String(separator) if index > 0 => joined.push_str(separator),
            _ if index == 0 || separator.is_null() => {}
            _ => return unfit_pair(&joined.into(), separator, "cannot be added"),
        }
        match item {
            Value::Null => {}
            Value::Array(_) | Value::Object(_) => {
                return unfit_pair(&joined.into(), item, "cannot be added");
            }
            _ => joined.push_str(&item.to_text()),
        }
    }
    Ok(joined.into())
}
