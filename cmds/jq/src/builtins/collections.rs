//! Built-in functions on arrays and objects, and on values of any type.

use std::cmp::Ordering;
use std::rc::Rc;

use super::Table;
use crate::signal::{Outcome, Signal, fail, unfit, unfit_pair};
use crate::stack;
use crate::value::arithmetic::Operator;
use crate::value::{Object, Value, path};

pub const TABLE: Table = &[
    ("type", 0, |input, _| Ok(input.kind().into())),
    ("not", 0, |input, _| Ok((!input.is_true()).into())),
    ("error", 0, |input, _| Err(Signal::Error(input))),
    ("length", 0, |input, _| length(&input)),
    ("keys", 0, |input, _| sort(keys(&input)?)),
    ("keys_unsorted", 0, |input, _| keys(&input)),
    ("has", 1, |input, arguments| has(&input, &arguments[0]).map(Value::from)),
    ("contains", 1, |input, arguments| match &arguments[0] {
        part if part.rank() == input.rank() => Ok(contains(&input, part).into()),
        part => unfit_pair(&input, part, "cannot have their containment checked"),
    }),
    ("add", 0, |input, _| add(&input)),
    ("reverse", 0, |input, _| reverse(&input)),
    ("flatten", 1, flatten),
    ("sort", 0, |input, _| sort(input)),
    ("_sort_by", 1, |input, keys| {
        Ok(sorted_by(&input, &keys[0])?.into_iter().map(|(_, item)| item.clone()).collect())
    }),
    ("_group_by", 1, |input, keys| {
        let group = |pairs: &[(&Value, &Value)]| {
            pairs.iter().map(|&(_, item)| item.clone()).collect::<Value>()
        };
        Ok(sorted_by(&input, &keys[0])?.chunk_by(|a, b| a.0 == b.0).map(group).collect())
    }),
    ("_min_by", 1, |input, keys| extreme(&input, &keys[0], Ordering::is_lt)),
    ("_max_by", 1, |input, keys| extreme(&input, &keys[0], Ordering::is_ge)),
    ("bsearch", 1, |input, arguments| search(&input, &arguments[0])),
    ("to_entries", 0, |input, _| to_entries(&input)),
    ("from_entries", 0, |input, _| {
        input
            .children()?
            .map(|(_, entry)| from_entry(entry))
            .collect::<Outcome<Object>>()
            .map(Value::from)
    }),
    ("setpath", 2, |mut input, arguments| {
        path::set(&mut input, path::keys(&arguments[0])?, arguments[1].clone()).map(|()| input)
    }),
    ("delpaths", 1, delete_paths),
];

fn length(input: &Value) -> Outcome {
    Ok(match input {
        Value::Null => 0.into(),
        Value::Bool(_) => return unfit(input, "has no length"),
        Value::Number(_) | Value::Literal(_) => input.number()?.abs().into(),
        Value::String(text) => text.chars().count().into(),
        Value::Array(items) => items.len().into(),
        Value::Object(object) => object.entries().len().into(),
    })
}

fn keys(input: &Value) -> Outcome {
    input.children().map_or_else(
        |_| unfit(input, "has no keys"),
        |children| Ok(children.map(|(key, _)| key).collect()),
    )
}

fn has(input: &Value, key: &Value) -> Outcome<bool> {
    match (input, key, key.as_number()) {
        (Value::Null, ..) => Ok(false),
        (Value::Object(object), Value::String(key), _) => Ok(object.get(key).is_some()),
        (Value::Array(items), _, Some(index)) => {
            Ok((0.0..items.len() as f64).contains(&index.trunc()))
        }
        _ => fail(format!("Cannot check whether {} has a {} key", input.kind(), key.kind())),
    }
}

fn contains(whole: &Value, part: &Value) -> bool {
    stack::guard(|| match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(&**part),
        (Value::Array(whole), Value::Array(parts)) => {
            parts.iter().all(|part| whole.iter().any(|item| contains(item, part)))
        }
        (Value::Object(whole), Value::Object(parts)) => parts
            .entries()
            .iter()
            .all(|(key, part)| whole.get(key).is_some_and(|item| contains(item, part))),
        _ => whole == part,
    })
}

fn add(input: &Value) -> Outcome {
    let items = || {
        input
            .children()
            .map(|children| children.map(|(_, item)| item).filter(|item| !item.is_null()))
    };
    // Strings are joined at once, since each sum of two would copy both.
    if items()?.next().is_some()
        && let Some(text) = items()?.map(Value::as_str).collect::<Option<String>>()
    {
        return Ok(text.into());
    }
    items()?.try_fold(Value::Null, |sum, item| Operator::Add.apply(sum, item.clone()))
}

fn reverse(input: &Value) -> Outcome {
    match input {
        Value::Array(items) => Ok(items.iter().rev().cloned().collect()),
        _ if length(input)? == 0.into() => Ok(Vec::new().into()),
        _ => path::index(input, &0.into()),
    }
}

fn flatten(input: Value, arguments: &[Value]) -> Outcome {
    fn append(item: &Value, depth: f64, flat: &mut Vec<Value>) {
        match item.as_array().filter(|_| depth != 0.0) {
            Some(items) => {
                stack::guard(|| items.iter().for_each(|item| append(item, depth - 1.0, flat)))
            }
            None => flat.push(item.clone()),
        }
    }
    let depth = arguments[0].number()?;
    if depth < 0.0 {
        return fail("flatten depth must not be negative");
    }
    let mut flat = Vec::new();
    input.children()?.for_each(|(_, item)| append(item, depth, &mut flat));
    Ok(flat.into())
}

fn sort(mut input: Value) -> Outcome {
    let Value::Array(items) = &mut input else {
        return unfit(&input, "cannot be sorted, as it is not an array");
    };
    Rc::make_mut(items).sort_by(Value::compare);
    Ok(input)
}

/// Each item after its key, in the order of the keys.
fn sorted_by<'v>(input: &'v Value, keys: &'v Value) -> Outcome<Vec<(&'v Value, &'v Value)>> {
    let (Some(items), Some(listed)) = (input.as_array(), keys.as_array()) else {
        return unfit_pair(input, keys, "cannot be sorted, as they are not both arrays");
    };
    let mut pairs: Vec<_> = listed.iter().zip(items).collect();
    pairs.sort_by(|a, b| a.0.compare(b.0));
    Ok(pairs)
}

fn extreme(input: &Value, keys: &Value, beats: fn(Ordering) -> bool) -> Outcome {
    let (Some(items), Some(listed)) = (input.as_array(), keys.as_array()) else {
        return unfit_pair(input, keys, "cannot be iterated over");
    };
    let best = listed
        .iter()
        .zip(items)
        .reduce(|best, next| if beats(next.0.compare(best.0)) { next } else { best });
    Ok(best.map_or(Value::Null, |(_, item)| item.clone()))
}

/// Among equal items, it finds the one that jq finds.
fn search(input: &Value, wanted: &Value) -> Outcome {
    let Some(items) = input.as_array() else { return unfit(input, "cannot be searched from") };
    let (mut start, mut end) = (0, items.len());
    while start < end {
        let middle = (start + end - 1) / 2;
        match items[middle].compare(wanted) {
            Ordering::Less => start = middle + 1,
            Ordering::Equal => return Ok(middle.into()),
            Ordering::Greater => end = middle,
        }
    }
    Ok((-1.0 - start as f64).into())
}

fn to_entries(input: &Value) -> Outcome {
    let names: [Rc<str>; 2] = ["key".into(), "value".into()];
    let entry = |(key, value): (Value, &Value)| {
        names.iter().cloned().zip([key, value.clone()]).collect::<Object>()
    };
    input
        .children()
        .map_or_else(|_| unfit(input, "has no keys"), |children| Ok(children.map(entry).collect()))
}

fn from_entry(entry: &Value) -> Outcome<(Rc<str>, Value)> {
    let Value::Object(fields) = entry else {
        return path::index(entry, &"key".into())
            .and_then(|_| fail("Cannot use null (null) as object key"));
    };
    let key = ["key", "Key", "name", "Name"]
        .iter()
        .find_map(|name| fields.get(name).filter(|key| key.is_true()));
    match key.unwrap_or(&Value::Null) {
        Value::String(key) => Ok((
            key.clone(),
            fields.get("value").or(fields.get("Value")).cloned().unwrap_or_default(),
        )),
        key => fail(format!("Cannot use {} as object key", key.describe())),
    }
}

fn delete_paths(input: Value, arguments: &[Value]) -> Outcome {
    let Some(paths) = arguments[0].as_array() else {
        return fail("Paths must be specified as an array");
    };
    if let Some(other) = paths.iter().find(|path| path.as_array().is_none()) {
        return fail(format!("Path must be specified as array, not {}", other.kind()));
    }
    path::delete(input, paths.iter().filter_map(Value::as_array).collect())
}
