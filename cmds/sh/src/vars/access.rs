//! Reads, assigns and unsets variables, through name references, subscripts and attributes.

use std::borrow::Cow;

use super::{Attributes, Id, Value};
use crate::limits;
use crate::options::Switch;
use crate::shell::{Flow, Shell, Unwind};
use crate::syntax::{Fragment, Word};
use crate::text::{Bytes, Case, Reference, decimal};

/// A subscript before it is expanded.
#[derive(Clone, Copy)]
pub enum Selector<'a> {
    Word(&'a Word),
    Text(&'a [u8]),
}

pub enum Key {
    /// It is negative only if it lies before the array's start.
    Index(i64),
    Name(Bytes),
}

/// Where a name leads, and any subscript that a reference on the way held.
pub struct Target<'a> {
    pub name: Cow<'a, [u8]>,
    pub id: Option<Id>,
    pub subscript: Option<Bytes>,
}

/// A variable or an element, which need not exist yet.
pub struct Location<'a> {
    pub name: Cow<'a, [u8]>,
    pub id: Option<Id>,
    pub key: Option<Key>,
}

/// An element of an array assignment, expanded.
pub struct Item {
    pub key: Option<Bytes>,
    pub append: bool,
    pub value: Bytes,
}

impl Item {
    pub fn plain(value: Bytes) -> Self {
        Self { key: None, append: false, value }
    }
}

impl Shell {
    /// Follows name references. Where they go in a circle, the name is empty.
    #[inline]
    pub fn resolve<'a>(&mut self, name: &'a [u8]) -> Target<'a> {
        let target = Target { name: name.into(), id: self.vars.find(name), subscript: None };
        match target.id {
            Some(id) if !self.vars[id].is_plain() => self.follow(target),
            _ => target,
        }
    }

    fn follow<'a>(&mut self, mut target: Target<'a>) -> Target<'a> {
        let first = target.name.clone();
        for _ in 0..=limits::REFERENCE_DEPTH {
            let Some(id) = target.id else { return target };
            self.refresh(id);
            let variable = &self.vars[id];
            let text = variable.text().filter(|_| variable.has(Attributes::REFERENCE));
            let Some(Reference { name, subscript }) = text.and_then(Reference::parse) else {
                return target;
            };
            // A function's reference to its own name means the global.
            let is_own = name == &*target.name && variable.scope > 0;
            let id = if is_own { self.vars.find_in(name, 0) } else { self.vars.find(name) };
            target =
                Target { name: name.to_vec().into(), id, subscript: subscript.map(Bytes::from) };
            if is_own {
                self.warn(bytes!["warning: ", first, ": circular name reference"]);
                target.id = Some(self.vars.declare(&target.name, 0));
            }
        }
        self.warn(bytes!["warning: ", first, ": circular name reference"]);
        Target { name: Cow::default(), id: None, subscript: None }
    }

    #[inline]
    pub fn locate<'a>(&mut self, name: &'a [u8], selector: Option<Selector>) -> Flow<Location<'a>> {
        let Target { name, id, subscript } = self.resolve(name);
        let key = match (selector, &subscript) {
            (None, None) => None,
            (Some(selector), None) => Some(self.key(id, selector)?),
            (None, Some(text)) => Some(self.deeper(|shell| shell.key(id, Selector::Text(text)))?),
            (Some(_), Some(text)) => {
                return Err(self.fail(bytes!["`", name, "[", text, "]': not a valid identifier"]));
            }
        };
        Ok(Location { name, id, key })
    }

    pub fn locate_reference<'a>(&mut self, reference: Reference<'a>) -> Flow<Location<'a>> {
        self.locate(reference.name, reference.subscript.map(Selector::Text))
    }

    /// Expands and evaluates a subscript of the variable `id`.
    pub fn key(&mut self, id: Option<Id>, selector: Selector) -> Flow<Key> {
        let is_associative = id.is_some_and(|id| self.vars[id].is_associative());
        let text = match selector {
            Selector::Word(word) if let Some(text) = word.literal() => Cow::from(text),
            Selector::Word(word) if is_associative => self.expand_text(&word.parts)?.into(),
            Selector::Word(word) if !word.raw.contains(&b'\'') => {
                self.expand_expression(&word.parts)?
            }
            Selector::Text(text)
                if is_associative
                    && self.builtin == Some("let")
                    && self.has(Switch::AssocExpandOnce) =>
            {
                text.into()
            }
            Selector::Word(word) => self.expand_fragment(&word.raw, Fragment::Arithmetic)?,
            Selector::Text(text) if is_associative => {
                self.expand_fragment(text, Fragment::Subscript)?
            }
            Selector::Text(text) => self.expand_fragment(text, Fragment::Arithmetic)?,
        };
        if is_associative {
            return Ok(Key::Name(text.into_owned()));
        }
        self.index(id, &text).map(Key::Index)
    }

    fn index(&mut self, id: Option<Id>, expression: &[u8]) -> Flow<i64> {
        let index = self.evaluate_or_abandon(expression)?;
        let array = id.map(|id| &self.vars[id]).filter(|variable| index < 0 && variable.is_array());
        Ok(index + array.map_or(0, |array| array.end()))
    }

    #[inline]
    pub fn load(&self, location: &Location) -> Option<&[u8]> {
        self.vars[location.id?].element(location.key.as_ref())
    }

    /// Warns of a subscript that no element can have.
    pub fn check_key(&mut self, location: &Location) {
        if location.key.as_ref().is_some_and(Key::is_bad) {
            self.warn(bytes![location.name, ": bad array subscript"]);
        }
    }

    /// The variable to assign to, which is made if need be.
    fn writable(&mut self, name: &[u8], id: Option<Id>) -> Flow<Id> {
        if name.is_empty() {
            return Err(Unwind::Failed(1));
        }
        let id = id.unwrap_or_else(|| self.vars.find_or_declare(name));
        if self.vars[id].has(Attributes::READ_ONLY) {
            return Err(self.abort(bytes![name, ": readonly variable"]));
        }
        Ok(id)
    }

    pub fn store(&mut self, location: &Location, mut value: Bytes, mut append: bool) -> Flow {
        if let Some(key) = location.key.as_ref().filter(|key| key.is_bad()) {
            // The message gives the index as it was written, counted from the end.
            let array = location.id.map(|id| &self.vars[id]).filter(|variable| variable.is_array());
            let index = match key {
                Key::Index(index) => decimal(index - array.map_or(0, |array| array.end())),
                Key::Name(_) => Bytes::new(),
            };
            return Err(self.abort(bytes![location.name, "[", index, "]: bad array subscript"]));
        }
        let id = self.writable(&location.name, location.id)?;
        let attributes = self.vars[id].attributes;
        if attributes.has(Attributes::INTEGER) && !attributes.has(Attributes::REFERENCE) {
            let mut number = self.evaluate_or_abandon(&value)?;
            if std::mem::take(&mut append) {
                let old = self.load(location).unwrap_or_default().to_vec();
                number = number.wrapping_add(self.evaluate_or_abandon(&old)?);
            }
            value = decimal(number);
        } else if attributes.has(Attributes::REFERENCE)
            && !append
            && Reference::parse(&value).is_none()
        {
            return Err(self.reject(bytes!["`", value, "': not a valid identifier"]));
        }
        let case = attributes.has(Attributes::UPPER | Attributes::LOWER | Attributes::CAPITAL);
        let encoding = case.then(|| self.vars.encoding());
        let exports = self.has(Switch::AllExport) && location.key.is_none();
        let variable = &mut self.vars[id];
        if location.key.is_some() {
            variable.widen(false);
            variable.mark(Attributes::REFERENCE, false);
        }
        variable.mark(Attributes::UNSET, false);
        variable.mark(Attributes::EXPORTED, exports || attributes.has(Attributes::EXPORTED));
        let text = match (&mut variable.value, &location.key) {
            (Value::Scalar(text), _) => text,
            (Value::Indexed(items), Some(Key::Index(index))) => items.entry(*index).or_default(),
            (Value::Indexed(items), _) => items.entry(0).or_default(),
            (Value::Associative(table), Some(Key::Name(key))) => table.entry(key.clone()),
            (Value::Associative(table), _) => table.entry(b"0".into()),
        };
        if append {
            text.extend(value)
        } else {
            *text = value
        }
        if let Some(encoding) = encoding {
            let upper = match attributes {
                _ if attributes.has(Attributes::UPPER) => text.len(),
                _ => encoding.offset(text, attributes.has(Attributes::CAPITAL).into()),
            };
            *text = [
                Case::Upper.apply(&text[..upper], encoding),
                Case::Lower.apply(&text[upper..], encoding),
            ]
            .concat();
        }
        let size = text.len();
        self.after_change(id);
        self.check_size(size)
    }

    /// `name=value`.
    pub fn assign(&mut self, name: &[u8], value: Bytes) -> Flow {
        let location = self.locate(name, None)?;
        self.store(&location, value, false)
    }

    /// A builtin's operand, with the key of an associative array quoted so that it stands for itself.
    pub fn with_literal_key<'a>(&mut self, operand: &'a [u8]) -> Cow<'a, [u8]> {
        match operand.split_at(crate::text::name_length(operand)) {
            (name, [b'[', key @ .., b']']) if !key.is_empty() && self.is_associative(name) => {
                bytes![name, "[", crate::quote::single(key), "]"].into()
            }
            _ => operand.into(),
        }
    }

    /// A builtin's operand that names a variable or an element, as `assoc_expand_once` has it read.
    pub fn operand<'a>(&mut self, operand: &'a [u8]) -> Cow<'a, [u8]> {
        if self.has(Switch::AssocExpandOnce) {
            self.with_literal_key(operand)
        } else {
            operand.into()
        }
    }

    pub fn is_associative(&mut self, name: &[u8]) -> bool {
        self.resolve(name).id.is_some_and(|id| self.vars[id].is_associative())
    }

    /// Assigns to the variable or element that a builtin's operand names.
    pub fn assign_operand(&mut self, operand: &[u8], value: Bytes) -> Flow {
        let text = self.operand(operand);
        let reference = Reference::parse(&text).ok_or_else(|| self.not_an_identifier(operand))?;
        let location = self.locate_reference(reference)?;
        self.store(&location, value, false)
    }

    pub fn not_an_identifier(&mut self, text: &[u8]) -> Unwind {
        self.reject(bytes!["`", text, "': not a valid identifier"])
    }

    /// `name=(items)`.
    pub fn assign_array(&mut self, name: &[u8], items: Vec<Item>, append: bool) -> Flow {
        let target = self.resolve(name);
        if let Some(subscript) = &target.subscript {
            return Err(self.not_an_identifier(&bytes![target.name, "[", subscript, "]"]));
        }
        self.store_array(&target.name, target.id, items, append)
    }

    pub fn store_array(
        &mut self,
        name: &[u8],
        id: Option<Id>,
        items: Vec<Item>,
        append: bool,
    ) -> Flow {
        let id = self.writable(name, id)?;
        let variable = &mut self.vars[id];
        variable.widen(false);
        variable.mark(Attributes::UNSET | Attributes::REFERENCE, false);
        if variable.is_associative() {
            return self.fill_table(name, id, items, append);
        }
        if !append {
            variable.value = Value::list([]);
        }
        let mut next = variable.end();
        for item in items {
            let index = item.key.as_ref().map_or(Ok(next), |key| self.index(Some(id), key))?;
            if index < 0 {
                self.warn(bytes![
                    "[",
                    item.key.unwrap_or_default(),
                    "]=",
                    item.value,
                    ": bad array subscript"
                ]);
                continue;
            }
            let location =
                Location { name: name.into(), id: Some(id), key: Some(Key::Index(index)) };
            self.store(&location, item.value, item.append)?;
            next = index.saturating_add(1);
        }
        Ok(())
    }

    fn fill_table(&mut self, name: &[u8], id: Id, items: Vec<Item>, append: bool) -> Flow {
        let fresh = Value::Associative(Box::default());
        let old = (!append).then(|| std::mem::replace(&mut self.vars[id].value, fresh));
        let is_pairs = items.first().is_some_and(|item| item.key.is_none());
        let mut items = items.into_iter();
        while let Some(item) = items.next() {
            let (key, mut value) = match item.key {
                _ if is_pairs => {
                    (item.value, items.next().map(|next| next.value).unwrap_or_default())
                }
                Some(key) => (key, item.value),
                None => {
                    self.warn(bytes![
                        name,
                        ": ",
                        item.value,
                        ": must use subscript when assigning associative array"
                    ]);
                    continue;
                }
            };
            // In `name=([key]+=more)`, what is added to is the value from before the assignment.
            if let (Some(Value::Associative(old)), true) = (&old, item.append) {
                value.splice(..0, old.get(&key).unwrap_or_default().iter().copied());
            }
            let location = Location { name: name.into(), id: Some(id), key: Some(Key::Name(key)) };
            self.store(&location, value, item.append && append)?;
        }
        Ok(())
    }

    /// Unsets a variable. A function's own local stays declared, and goes on hiding outer ones.
    pub fn unset(&mut self, id: Id) -> Flow {
        let variable = &self.vars[id];
        if variable.has(Attributes::READ_ONLY) {
            return Err(
                self.reject(bytes![self.vars.name(id), ": cannot unset: readonly variable"])
            );
        }
        let is_local = variable.scope > 0 && !variable.has(Attributes::TEMPORARY);
        if is_local
            && (variable.scope >= self.vars.function_scope() || self.has(Switch::LocalVarUnset))
        {
            let variable = &mut self.vars[id];
            (variable.value, variable.attributes) =
                (Value::Scalar(Bytes::new()), Attributes::UNSET);
        } else {
            self.vars.remove(id);
        }
        self.after_change(id);
        Ok(())
    }
}

impl Key {
    pub fn is_bad(&self) -> bool {
        match self {
            Self::Index(index) => *index < 0,
            Self::Name(name) => name.is_empty(),
        }
    }
}
