//! JSON values, which are shared until they are changed, and their order.

pub mod arithmetic;
pub mod number;
mod object;
pub mod path;

use std::cmp::Ordering;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use crate::signal::{Outcome, unfit};
use crate::{json, stack};
use number::Literal;
pub use object::Object;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    /// A number that a float would not print as it was written.
    Literal(Rc<Literal>),
    String(Rc<str>),
    Array(Rc<Array>),
    Object(Rc<Object>),
}

#[derive(Clone)]
pub struct Array(Vec<Value>);

impl Deref for Array {
    type Target = Vec<Value>;

    fn deref(&self) -> &Vec<Value> {
        &self.0
    }
}

impl DerefMut for Array {
    fn deref_mut(&mut self) -> &mut Vec<Value> {
        &mut self.0
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        stack::release(&mut self.0);
    }
}

impl Value {
    pub fn object<const N: usize>(fields: [(&str, Self); N]) -> Self {
        fields.into_iter().map(|(key, value)| (key.into(), value)).collect::<Object>().into()
    }

    /// Bytes that are not UTF-8 become replacement characters.
    pub fn lossy(bytes: &[u8]) -> Self {
        str::from_utf8(bytes)
            .map_or_else(|_| Self::String(String::from_utf8_lossy(bytes).into()), Self::from)
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Number(_) | Self::Literal(_) => "number",
            Self::String(_) => "string",
            Self::Array(_) => "array",
            Self::Object(_) => "object",
        }
    }

    #[inline]
    pub fn is_true(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Literal(literal) => Some(literal.value),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Self]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    pub fn number(&self) -> Outcome<f64> {
        self.as_number().map_or_else(|| unfit(self, "number required"), Ok)
    }

    /// The key and the value at a position in an array or an object.
    #[inline]
    pub fn child(&self, position: usize) -> Option<(Self, &Self)> {
        match self {
            Self::Array(items) => Some((position.into(), items.get(position)?)),
            Self::Object(object) => object
                .entries()
                .get(position)
                .map(|(key, value)| (Self::String(key.clone()), value)),
            _ => None,
        }
    }

    /// What `.[]` gives.
    pub fn children(&self) -> Outcome<impl Iterator<Item = (Self, &Self)>> {
        match self {
            Self::Array(_) | Self::Object(_) => {
                Ok((0..).map_while(|position| self.child(position)))
            }
            _ => Err(format!("Cannot iterate over {}", self.describe()).into()),
        }
    }

    /// A string as it is, and anything else as JSON.
    pub fn to_text(&self) -> Rc<str> {
        if let Self::String(text) = self { text.clone() } else { json::compact(self).into() }
    }

    /// As JSON, cut to `most` bytes.
    pub fn excerpt(&self, most: usize) -> String {
        let text = json::compact(self);
        if text.len() <= most {
            text
        } else {
            String::from_utf8_lossy(&text.as_bytes()[..most - 3]).into_owned() + "..."
        }
    }

    pub fn describe(&self) -> String {
        format!("{} ({})", self.kind(), self.excerpt(14))
    }

    /// Whether the two are the very same value, as far as that can be told.
    pub fn is_identical(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::String(a), Self::String(b)) => Rc::ptr_eq(a, b),
            (Self::Array(a), Self::Array(b)) => Rc::ptr_eq(a, b),
            (Self::Object(a), Self::Object(b)) => Rc::ptr_eq(a, b),
            (Self::Number(a), Self::Number(b)) => a.to_bits() == b.to_bits(),
            _ => self == other,
        }
    }

    /// The place of its kind in the order of values.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Null => 0,
            Self::Bool(truth) => 1 + u8::from(*truth),
            Self::Number(_) | Self::Literal(_) => 3,
            Self::String(_) => 4,
            Self::Array(_) => 5,
            Self::Object(_) => 6,
        }
    }

    /// jq's order, in which NaN is below every number.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::String(a), Self::String(b)) => a.cmp(b),
            (Self::Array(a), Self::Array(b)) => compare_lists(a.iter(), b.iter()),
            (Self::Object(a), Self::Object(b)) => {
                let (a, b) = (a.sorted(), b.sorted());
                let keys = a.iter().map(|entry| &entry.0).cmp(b.iter().map(|entry| &entry.0));
                keys.then_with(|| {
                    compare_lists(a.iter().map(|entry| &entry.1), b.iter().map(|entry| &entry.1))
                })
            }
            _ => match (self.as_number(), other.as_number()) {
                (Some(a), Some(b)) => match a.partial_cmp(&b) {
                    Some(Ordering::Equal) => number::break_tie(self, other),
                    order => order.unwrap_or_else(|| b.is_nan().cmp(&a.is_nan())),
                },
                _ => self.rank().cmp(&other.rank()),
            },
        }
    }
}

pub fn compare_lists<'a>(
    a: impl ExactSizeIterator<Item = &'a Value>,
    b: impl ExactSizeIterator<Item = &'a Value>,
) -> Ordering {
    let lengths = a.len().cmp(&b.len());
    stack::guard(|| {
        a.zip(b).map(|(a, b)| a.compare(b)).find(|order| order.is_ne()).unwrap_or(lengths)
    })
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Array(a), Self::Array(b)) => Rc::ptr_eq(a, b) || stack::guard(|| a[..] == b[..]),
            (Self::Object(a), Self::Object(b)) => {
                let is_shared = |(key, value): &(Rc<str>, Self)| b.get(key) == Some(value);
                a.entries().len() == b.entries().len()
                    && stack::guard(|| a.entries().iter().all(is_shared))
            }
            _ => self.as_number() == other.as_number() && self.compare(other).is_eq(),
        }
    }
}

macro_rules! conversions {
    ($($source:ty => $convert:expr,)*) => {
        $(impl From<$source> for Value {
            #[inline]
            fn from(source: $source) -> Self {
                $convert(source)
            }
        })*
    };
}

conversions! {
    bool => Self::Bool,
    f64 => Self::Number,
    usize => |count| Self::Number(count as f64),
    &str => |text| Self::String(Rc::from(text)),
    String => |text| Self::String(Rc::from(text)),
    Vec<Value> => |items| Self::Array(Rc::new(Array(items))),
    Object => |object| Self::Object(Rc::new(object)),
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().map(Into::into).collect::<Vec<_>>().into()
    }
}
