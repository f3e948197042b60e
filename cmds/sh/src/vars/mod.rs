//! Variables: what they hold, and the scopes that they live in.

mod access;
mod characters;
mod display;
mod environment;
mod special;
mod table;

use std::collections::BTreeMap;
use std::ops::{BitOr, Index, IndexMut};
use std::rc::Rc;

pub use access::{Item, Key, Location, Selector};
pub use characters::{Characters, LandmarkCache, SHORT};
pub use environment::VERSION;
pub use special::{Dynamic, Special};
pub use table::Table;

use crate::text::{Bytes, Encoding, decimal};

#[derive(Clone)]
pub enum Value {
    Scalar(Bytes),
    Indexed(BTreeMap<i64, Bytes>),
    Associative(Box<Table>),
}

impl Value {
    pub fn list(items: impl IntoIterator<Item = Bytes>) -> Self {
        Self::Indexed((0..).zip(items).collect())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Attributes(u16);

impl Attributes {
    pub const NONE: Self = Self(0);
    pub const INTEGER: Self = Self(1);
    pub const REFERENCE: Self = Self(1 << 1);
    pub const READ_ONLY: Self = Self(1 << 2);
    pub const TRACED: Self = Self(1 << 3);
    pub const EXPORTED: Self = Self(1 << 4);
    pub const CAPITAL: Self = Self(1 << 5);
    pub const LOWER: Self = Self(1 << 6);
    pub const UPPER: Self = Self(1 << 7);
    /// Declared, but given no value.
    pub const UNSET: Self = Self(1 << 8);
    /// Assigned before a command's name, for that command alone.
    pub const TEMPORARY: Self = Self(1 << 9);
    /// The shell works out its value each time it is read.
    const DYNAMIC: Self = Self(1 << 10);

    /// The letters of `declare`, in the order of the bits above.
    const LETTERS: &[u8] = b"inrtxclu";

    pub fn lettered(letter: u8) -> Self {
        Self::LETTERS
            .iter()
            .position(|&known| known == letter)
            .map_or(Self::NONE, |at| Self(1 << at))
    }

    /// Whether it has any of `others`.
    #[inline]
    pub fn has(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }

    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }
}

impl BitOr for Attributes {
    type Output = Self;

    fn bitor(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }
}

#[derive(Clone)]
pub struct Variable {
    pub value: Value,
    pub attributes: Attributes,
    /// 0 for a global, otherwise the depth of its scope.
    pub scope: usize,
}

impl Variable {
    #[inline]
    pub fn has(&self, attributes: Attributes) -> bool {
        self.attributes.has(attributes)
    }

    pub fn mark(&mut self, attributes: Attributes, on: bool) {
        self.attributes =
            if on { self.attributes | attributes } else { self.attributes.without(attributes) };
    }

    pub fn set(&mut self, value: Value) {
        self.value = value;
        self.mark(Attributes::UNSET, false);
    }

    /// What `$name` gives: of an array, element 0.
    #[inline]
    pub fn text(&self) -> Option<&[u8]> {
        match &self.value {
            Value::Scalar(text) => (!self.has(Attributes::UNSET)).then_some(text),
            Value::Indexed(items) => items.get(&0).map(Vec::as_slice),
            Value::Associative(table) => table.get(b"0"),
        }
    }

    /// The text under `key`, or with none, its own.
    #[inline]
    fn element(&self, key: Option<&Key>) -> Option<&[u8]> {
        match (key, &self.value) {
            (None | Some(Key::Index(0)), _) => self.text(),
            (Some(Key::Index(index)), Value::Indexed(items)) => items.get(index).map(Vec::as_slice),
            (Some(Key::Name(key)), Value::Associative(table)) => table.get(key),
            _ => None,
        }
    }

    /// Whether what it holds is its value, with no reference to follow and nothing to work out.
    #[inline]
    pub fn is_plain(&self) -> bool {
        !self.has(Attributes::REFERENCE | Attributes::DYNAMIC)
    }

    pub fn is_array(&self) -> bool {
        !matches!(self.value, Value::Scalar(_))
    }

    pub fn is_associative(&self) -> bool {
        matches!(self.value, Value::Associative(_))
    }

    pub fn count(&self) -> usize {
        match &self.value {
            Value::Scalar(_) => self.text().is_some().into(),
            Value::Indexed(items) => items.len(),
            Value::Associative(table) => table.count(),
        }
    }

    /// One more than the highest index.
    pub fn end(&self) -> i64 {
        match &self.value {
            Value::Indexed(items) => {
                items.last_key_value().map_or(0, |(index, _)| index.saturating_add(1))
            }
            _ => self.count() as i64,
        }
    }

    pub fn keys(&self) -> Vec<Bytes> {
        match &self.value {
            Value::Scalar(_) => self.text().map(|_| b"0".into()).into_iter().collect(),
            Value::Indexed(items) => items.keys().map(|&index| decimal(index)).collect(),
            Value::Associative(table) => table.entries().map(|(key, _)| key.into()).collect(),
        }
    }

    pub fn values(&self) -> Vec<Bytes> {
        match &self.value {
            Value::Scalar(_) => self.text().map(Bytes::from).into_iter().collect(),
            Value::Indexed(items) => items.values().cloned().collect(),
            Value::Associative(table) => table.entries().map(|(_, value)| value.into()).collect(),
        }
    }

    /// Makes a scalar an array, with its text as element 0.
    pub fn widen(&mut self, associative: bool) {
        if !self.is_array() {
            let text = self.text().map(Bytes::from);
            self.value = match associative {
                true => Value::Associative(Box::new(
                    text.map(|text| (b"0".into(), text)).into_iter().collect(),
                )),
                false => Value::list(text),
            };
        }
    }
}

/// A variable in a [`Store`]. It holds until a variable of that name is made or removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Id {
    slot: usize,
    level: usize,
}

/// A name, and its variables from the outermost scope in.
struct Slot {
    name: Rc<[u8]>,
    variables: Vec<Variable>,
    /// Dropped whenever one of the variables may change.
    landmarks: Option<Box<LandmarkCache>>,
}

impl Slot {
    #[inline]
    fn change(&mut self) -> &mut Vec<Variable> {
        self.landmarks = None;
        &mut self.variables
    }
}

struct Scope {
    is_function: bool,
    slots: Vec<usize>,
}

/// All variables. A look-up costs the same however deep the calls are.
#[derive(Default)]
pub struct Store {
    numbers: foldhash::HashMap<Rc<[u8]>, usize>,
    slots: Vec<Slot>,
    scopes: Vec<Scope>,
    /// Entries of the environment whose names no variable can have. They are passed on.
    foreign: Vec<Bytes>,
}

impl Index<Id> for Store {
    type Output = Variable;

    fn index(&self, id: Id) -> &Variable {
        &self.slots[id.slot].variables[id.level]
    }
}

impl IndexMut<Id> for Store {
    fn index_mut(&mut self, id: Id) -> &mut Variable {
        &mut self.slots[id.slot].change()[id.level]
    }
}

impl Store {
    fn slot(&mut self, name: &[u8]) -> usize {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            let name = Rc::<[u8]>::from(name);
            self.numbers.insert(Rc::clone(&name), self.slots.len());
            self.slots.push(Slot { name, variables: Vec::new(), landmarks: None });
            self.slots.len() - 1
        })
    }

    #[inline]
    fn innermost(&self, slot: usize) -> Option<Id> {
        Some(Id { slot, level: self.slots.get(slot)?.variables.len().checked_sub(1)? })
    }

    /// The variable that `name` means here.
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<Id> {
        self.innermost(*self.numbers.get(name)?)
    }

    /// Whether `name` is a reference that leads somewhere.
    pub fn is_reference(&self, name: &[u8]) -> bool {
        self.find(name)
            .is_some_and(|id| self[id].has(Attributes::REFERENCE) && self[id].count() > 0)
    }

    pub fn find_in(&self, name: &[u8], scope: usize) -> Option<Id> {
        let slot = *self.numbers.get(name)?;
        let level =
            self.slots[slot].variables.iter().rposition(|variable| variable.scope == scope)?;
        Some(Id { slot, level })
    }

    /// The variable of this name in `scope`, which is made, unset, if it is not there.
    pub fn declare(&mut self, name: &[u8], scope: usize) -> Id {
        let slot = self.slot(name);
        let variables = self.slots[slot].change();
        let level = variables.partition_point(|variable| variable.scope < scope);
        if variables.get(level).is_none_or(|variable| variable.scope != scope) {
            let value = Value::Scalar(Bytes::new());
            variables.insert(level, Variable { value, attributes: Attributes::UNSET, scope });
            if scope > 0 {
                self.scopes[scope - 1].slots.push(slot);
            }
        }
        Id { slot, level }
    }

    /// The variable that `name` means here, or a new global.
    pub fn find_or_declare(&mut self, name: &[u8]) -> Id {
        self.find(name).unwrap_or_else(|| self.declare(name, 0))
    }

    pub fn remove(&mut self, id: Id) -> Variable {
        self.slots[id.slot].change().remove(id.level)
    }

    pub fn name(&self, id: Id) -> &[u8] {
        &self.slots[id.slot].name
    }

    /// The text of one of the variables that the shell itself consults.
    pub fn text(&self, name: &str) -> Option<&[u8]> {
        self[self.find(name.as_bytes())?].text()
    }

    /// Sets one of the variables that the shell itself maintains, whatever its attributes.
    pub fn put(&mut self, name: &str, value: Value) -> &mut Variable {
        let id = self.find_or_declare(name.as_bytes());
        self[id].set(value);
        &mut self[id]
    }

    /// The variables that can be seen from here, by name.
    pub fn visible(&self) -> Vec<Id> {
        let mut ids: Vec<_> =
            (0..self.slots.len()).filter_map(|slot| self.innermost(slot)).collect();
        ids.sort_unstable_by_key(|&id| self.name(id));
        ids
    }

    /// The globals that hold what was assigned to them, with their names.
    pub fn globals(&self) -> impl Iterator<Item = (&[u8], &Variable)> {
        let outermost = self.slots.iter().filter_map(|it| Some((&*it.name, it.variables.first()?)));
        outermost.filter(|(_, it)| it.scope == 0 && !it.has(Attributes::DYNAMIC))
    }

    /// The depth of the innermost scope.
    pub fn depth(&self) -> usize {
        self.scopes.len()
    }

    /// The depth of the innermost function's scope, or 0.
    pub fn function_scope(&self) -> usize {
        self.scopes.iter().rposition(|scope| scope.is_function).map_or(0, |at| at + 1)
    }

    /// Opens a scope for one command.
    pub fn push_scope(&mut self) {
        self.scopes.push(Scope { is_function: false, slots: Vec::new() });
    }

    /// Makes the innermost scope the one that `local` declares in.
    pub fn enter_function(&mut self) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.is_function = true;
        }
    }

    /// Closes the innermost scope, and hands each of its variables to `receive`.
    pub fn pop_scope(&mut self, mut receive: impl FnMut(&[u8], Variable)) {
        let depth = self.depth();
        for slot in self.scopes.pop().into_iter().flat_map(|scope| scope.slots) {
            let slot = &mut self.slots[slot];
            if let Some(variable) = slot.change().pop_if(|variable| variable.scope == depth) {
                receive(&slot.name, variable);
            }
        }
    }

    /// The characters that split fields.
    pub fn separators(&self) -> &[u8] {
        self.special(Special::Separators).unwrap_or(b" \t\n")
    }

    /// With no locale set, text is UTF-8.
    pub fn encoding(&self) -> Encoding {
        let names = [Special::LocaleAll, Special::LocaleCharacters, Special::Language];
        match names.into_iter().filter_map(|name| self.special(name)).find(|name| !name.is_empty())
        {
            Some(name) if !name.ends_with(b"UTF-8") && !agentbox_tool::locale::names_utf8(name) => {
                Encoding::Bytes
            }
            _ => Encoding::Utf8,
        }
    }
}
