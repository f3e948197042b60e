//! What flows through a filter: a value, or under `path(...)` a value with its path.

use super::scope::Chain;
use crate::signal::{Outcome, fail};
use crate::value::Value;

pub trait Item: Clone {
    fn value(&self) -> &Value;

    /// The value, and what turns a value computed from it into an item.
    fn open(self) -> (Value, impl Fn(Value) -> Self);

    /// Fails if the item's parts have no paths. `key` is the one wanted, or none for all.
    fn check_path(&self, key: Option<&Value>) -> Outcome<()>;

    fn child(&self, key: &Value, value: Value) -> Self;

    /// Takes the item, and leaves one that owns nothing.
    fn take(&mut self) -> Self;
}

impl Item for Value {
    fn value(&self) -> &Value {
        self
    }

    #[inline]
    fn open(self) -> (Value, impl Fn(Value) -> Self) {
        (self, |value| value)
    }

    fn check_path(&self, _: Option<&Value>) -> Outcome<()> {
        Ok(())
    }

    fn child(&self, _: &Value, value: Value) -> Self {
        value
    }

    fn take(&mut self) -> Self {
        std::mem::take(self)
    }
}

#[derive(Clone)]
pub struct Located {
    value: Value,
    path: Chain<Value>,
    /// What is at the path. The path is the value's only while the two are identical.
    found: Value,
}

impl Located {
    pub fn root(value: Value) -> Self {
        Self { found: value.clone(), value, path: Chain::EMPTY }
    }

    pub fn path(&self) -> Outcome<Vec<Value>> {
        if !self.value.is_identical(&self.found) {
            return fail(format!("Invalid path expression with result {}", self.value.excerpt(29)));
        }
        let mut keys: Vec<_> = self.path.iter().cloned().collect();
        keys.reverse();
        Ok(keys)
    }
}

impl Item for Located {
    fn value(&self) -> &Value {
        &self.value
    }

    fn open(self) -> (Value, impl Fn(Value) -> Self) {
        let Self { value, path, found } = self;
        (value, move |value| Self { value, path: path.clone(), found: found.clone() })
    }

    fn check_path(&self, key: Option<&Value>) -> Outcome<()> {
        let attempt = match key {
            _ if self.value.is_identical(&self.found) => return Ok(()),
            Some(key) => format!("access element {} of", key.excerpt(14)),
            None => "iterate through".to_owned(),
        };
        fail(format!(
            "Invalid path expression near attempt to {attempt} {}",
            self.value.excerpt(29)
        ))
    }

    fn child(&self, key: &Value, value: Value) -> Self {
        Self { path: self.path.clone().with(key.clone()), ..Self::root(value) }
    }

    fn take(&mut self) -> Self {
        Self { value: self.value.take(), ..self.clone() }
    }
}
