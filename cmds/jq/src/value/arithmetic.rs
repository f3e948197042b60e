//! The binary operators.

use std::rc::Rc;

use super::{Object, Value};
use crate::signal::{Outcome, fail, unfit_pair};
use crate::stack;

const MAX_REPEATED: f64 = i32::MAX as f64;

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    /// The operation of `//=`.
    OrElse,
}

impl Operator {
    #[inline]
    pub fn apply(self, left: Value, right: Value) -> Outcome {
        // NaN is less than itself, which sorting cannot allow.
        let order = || {
            if left.as_number().is_some_and(f64::is_nan) && right.as_number().is_some() {
                std::cmp::Ordering::Less
            } else {
                left.compare(&right)
            }
        };
        Ok(match (self, left.as_number().zip(right.as_number())) {
            (Self::Add, Some((a, b))) => (a + b).into(),
            (Self::Subtract, Some((a, b))) => (a - b).into(),
            (Self::Multiply, Some((a, b))) => (a * b).into(),
            (Self::Divide, Some((_, 0.0))) => {
                return unfit_pair(&left, &right, "cannot be divided because the divisor is zero");
            }
            (Self::Divide, Some((a, b))) => (a / b).into(),
            (Self::Modulo, Some((a, b))) if a.is_nan() || b.is_nan() => f64::NAN.into(),
            (Self::Modulo, Some((_, b))) if b as i64 == 0 => {
                return unfit_pair(
                    &left,
                    &right,
                    "cannot be divided (remainder) because the divisor is zero",
                );
            }
            (Self::Modulo, Some((a, b))) => ((a as i64).wrapping_rem(b as i64) as f64).into(),
            (Self::Modulo, None) => {
                return unfit_pair(&left, &right, "cannot be divided (remainder)");
            }
            (Self::Add, None) => return add(left, right),
            (Self::Subtract, None) => return subtract(&left, &right),
            (Self::Multiply, None) => return multiply(left, right),
            (Self::Divide, None) => match (left.as_str(), right.as_str()) {
                (Some(text), Some(separator)) => split(text, separator),
                _ => return unfit_pair(&left, &right, "cannot be divided"),
            },
            (Self::Equal, _) => (left == right).into(),
            (Self::Unequal, _) => (left != right).into(),
            (Self::Less, _) => order().is_lt().into(),
            (Self::AtMost, _) => order().is_le().into(),
            (Self::Greater, _) => order().is_gt().into(),
            (Self::AtLeast, _) => order().is_ge().into(),
            (Self::OrElse, _) => {
                if left.is_true() {
                    left
                } else {
                    right
                }
            }
        })
    }
}

fn add(mut left: Value, right: Value) -> Outcome {
    match (&mut left, &right) {
        (_, Value::Null) => {}
        (Value::Null, _) => return Ok(right),
        (Value::String(a), Value::String(b)) => *a = [&**a, &**b].concat().into(),
        (Value::Array(a), Value::Array(b)) => Rc::make_mut(a).extend_from_slice(b),
        (Value::Object(a), Value::Object(b)) => Rc::make_mut(a).extend(b.entries().iter().cloned()),
        _ => return unfit_pair(&left, &right, "cannot be added"),
    }
    Ok(left)
}

fn subtract(left: &Value, right: &Value) -> Outcome {
    match (left.as_array(), right.as_array()) {
        (Some(items), Some(removed)) => {
            Ok(items.iter().filter(|item| !removed.contains(item)).cloned().collect())
        }
        _ => unfit_pair(left, right, "cannot be subtracted"),
    }
}

fn multiply(mut left: Value, right: Value) -> Outcome {
    if let (Value::Object(a), Value::Object(b)) = (&mut left, &right) {
        merge(Rc::make_mut(a), b);
        return Ok(left);
    }
    match left.as_str().zip(right.as_number()).or(right.as_str().zip(left.as_number())) {
        Some((text, count)) if count * text.len() as f64 > MAX_REPEATED => {
            fail("Repeat string result too long")
        }
        Some((text, count)) if count >= 0.0 => Ok(text.repeat(count as usize).into()),
        Some(_) => Ok(Value::Null),
        None => unfit_pair(&left, &right, "cannot be multiplied"),
    }
}

fn merge(target: &mut Object, source: &Object) {
    for (key, value) in source.entries() {
        match (target.slot(key.clone()), value) {
            (Value::Object(target), Value::Object(source)) => {
                stack::guard(|| merge(Rc::make_mut(target), source))
            }
            (slot, _) => *slot = value.clone(),
        }
    }
}

pub fn split(text: &str, separator: &str) -> Value {
    match (text, separator) {
        ("", _) => Vec::new().into(),
        (_, "") => text.split_inclusive(|_| true).collect(),
        _ => text.split(separator).collect(),
    }
}
