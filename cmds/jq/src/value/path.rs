//! Reading, writing and deleting the parts of a value that keys and paths name.

use std::ops::Range;
use std::rc::Rc;

use super::{Object, Value, compare_lists};
use crate::signal::{Outcome, fail};
use crate::stack;

const MAX_INDEX: usize = 1 << 26;

#[cold]
fn cannot_index<T>(target: &Value, key: &Value) -> Outcome<T> {
    match key {
        Value::String(name) => {
            fail(format!("Cannot index {} with string \"{name}\"", target.kind()))
        }
        _ => fail(format!("Cannot index {} with {}", target.kind(), key.kind())),
    }
}

/// The position that `index` names, counting from the end if it is negative.
fn position(index: f64, length: usize) -> Option<usize> {
    let index = if index.trunc() < 0.0 { index.trunc() + length as f64 } else { index.trunc() };
    (index >= 0.0).then_some(index as usize)
}

fn span(slice: &Object, length: usize) -> Outcome<Range<usize>> {
    let bound = |name, default: f64| match slice.get(name).map(|bound| (bound, bound.as_number())) {
        Some((Value::Null, _)) => Ok(default),
        Some((_, Some(bound))) if bound.is_nan() => Ok(default),
        Some((_, Some(bound))) => Ok(if bound < 0.0 { bound + length as f64 } else { bound }),
        _ => fail("Array/string slice indices must be integers"),
    };
    let start = (bound("start", 0.0)? as usize).min(length);
    Ok(start..(bound("end", length as f64)?.ceil() as usize).clamp(start, length))
}

#[inline]
pub fn index(target: &Value, key: &Value) -> Outcome {
    match (target, key) {
        (Value::Object(object), Value::String(key)) => {
            Ok(object.get(key).cloned().unwrap_or_default())
        }
        _ => index_other(target, key),
    }
}

fn index_other(target: &Value, key: &Value) -> Outcome {
    Ok(match (target, key, key.as_number()) {
        (Value::Array(items), _, Some(index)) => {
            position(index, items.len()).and_then(|at| items.get(at)).cloned().unwrap_or_default()
        }
        (Value::Null, Value::String(_) | Value::Object(_), _) | (Value::Null, _, Some(_)) => {
            Value::Null
        }
        (Value::Array(items), Value::Object(slice), _) => {
            items[span(slice, items.len())?].to_vec().into()
        }
        (Value::String(text), Value::Object(slice), _) if text.is_ascii() => {
            text[span(slice, text.len())?].into()
        }
        (Value::String(text), Value::Object(slice), _) => {
            let span = span(slice, text.chars().count())?;
            text.chars().skip(span.start).take(span.len()).collect::<String>().into()
        }
        (Value::Array(_), Value::Array(part), _) if part.is_empty() => Vec::new().into(),
        (Value::Array(items), Value::Array(part), _) => items
            .windows(part.len())
            .enumerate()
            .filter(|(_, window)| **window == part[..])
            .map(|(at, _)| at)
            .collect(),
        _ => return cannot_index(target, key),
    })
}

pub fn keys(path: &Value) -> Outcome<&[Value]> {
    path.as_array().map_or_else(|| fail("Path must be specified as an array"), Ok)
}

pub fn get(target: &Value, path: &[Value]) -> Outcome {
    path.iter().try_fold(target.clone(), |value, key| index(&value, key))
}

/// As [`get`], but it may leave null in the place, so that the value has one owner.
pub fn take(mut target: &mut Value, mut path: &[Value]) -> Outcome {
    while let [key, rest @ ..] = path {
        let at = target
            .as_array()
            .zip(key.as_number())
            .and_then(|(items, index)| position(index, items.len()).filter(|at| *at < items.len()));
        target = match (target, key, at) {
            (Value::Array(items), _, Some(at)) => &mut Rc::make_mut(items)[at],
            (Value::Object(object), Value::String(key), _) => {
                match Rc::make_mut(object).get_mut(key) {
                    Some(child) => child,
                    None => return get(&Value::Null, rest),
                }
            }
            (target, ..) => return get(target, path),
        };
        path = rest;
    }
    Ok(std::mem::take(target))
}

pub fn set(target: &mut Value, path: &[Value], value: Value) -> Outcome<()> {
    let [key, rest @ ..] = path else {
        *target = value;
        return Ok(());
    };
    match (&target, key) {
        (Value::Null, Value::String(_)) => *target = Object::default().into(),
        (Value::Null, Value::Number(_) | Value::Literal(_) | Value::Object(_)) => {
            *target = Vec::new().into()
        }
        _ => {}
    }
    stack::guard(|| match (&mut *target, key, key.as_number()) {
        (Value::Object(object), Value::String(key), _) => {
            set(Rc::make_mut(object).slot(key.clone()), rest, value)
        }
        (Value::Array(items), _, Some(index)) => match position(index, items.len()) {
            None if index.is_nan() => fail("Cannot set array element at NaN index"),
            None => fail("Out of bounds negative array index"),
            Some(MAX_INDEX..) => fail("Array index too large"),
            Some(at) => {
                let (length, items) = (items.len(), Rc::make_mut(items));
                items.resize(length.max(at + 1), Value::Null);
                set(&mut items[at], rest, value)
            }
        },
        (Value::Array(items), Value::Object(slice), _) => {
            let span = span(slice, items.len())?;
            let mut part = items[span.clone()].to_vec().into();
            set(&mut part, rest, value)?;
            let Some(part) = part.as_array() else {
                return fail("A slice of an array can only be assigned another array");
            };
            Rc::make_mut(items).splice(span, part.iter().cloned());
            Ok(())
        }
        (Value::String(_), Value::Object(_), _) => fail("Cannot update string slices"),
        (Value::Array(_), Value::Array(_), _) => {
            fail("Cannot update field at array index of array")
        }
        _ => cannot_index(target, key),
    })
}

/// Deletes all at once, so that no deletion moves what another path names.
pub fn delete(mut target: Value, mut paths: Vec<&[Value]>) -> Outcome {
    paths.sort_by(|a, b| compare_lists(a.iter(), b.iter()));
    let mut doomed = Vec::new();
    for group in paths.chunk_by(|a, b| a.first() == b.first()) {
        match group[0] {
            [] => return Ok(Value::Null),
            [key] => doomed.push(key),
            [_, ..] => {
                let child = take(&mut target, &group[0][..1])?;
                if !child.is_null() {
                    let child = stack::guard(|| {
                        delete(child, group.iter().map(|path| &path[1..]).collect())
                    })?;
                    set(&mut target, &group[0][..1], child)?;
                }
            }
        }
    }
    remove(&mut target, &doomed).map(|()| target)
}

/// `keys` are in order.
fn remove(target: &mut Value, keys: &[&Value]) -> Outcome<()> {
    match target {
        _ if keys.is_empty() => {}
        Value::Null => {}
        Value::Object(object) => {
            if let Some(key) = keys.iter().find(|key| key.as_str().is_none()) {
                return fail(format!("Cannot delete {} field of object", key.kind()));
            }
            Rc::make_mut(object)
                .retain(|name| keys.binary_search_by_key(&Some(name), |key| key.as_str()).is_err());
        }
        Value::Array(items) => {
            let mut kept = vec![true; items.len()];
            for key in keys {
                let span = match (key, key.as_number()) {
                    (_, Some(index)) => {
                        position(index, kept.len()).map_or(0..0, |at| at..at.saturating_add(1))
                    }
                    (Value::Object(slice), _) => span(slice, kept.len())?,
                    _ => return fail(format!("Cannot delete {} element of array", key.kind())),
                };
                kept.get_mut(span).unwrap_or_default().fill(false);
            }
            let mut kept = kept.into_iter();
            Rc::make_mut(items).retain(|_| kept.next() == Some(true));
        }
        _ => return fail(format!("Cannot delete fields from {}", target.kind())),
    }
    Ok(())
}
