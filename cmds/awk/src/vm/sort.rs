//! Ordered arrays: `asort`, `asorti` and `PROCINFO["sorted_in"]`.

use std::cmp::Ordering;
use std::rc::Rc;

use super::{Machine, Outcome, fatal, lossy};
use crate::ast::Builtin;
use crate::bytecode::Register;
use crate::runtime::array::Key;
use crate::runtime::value::{SharedArray, Value};

struct Pair {
    key: Value,
    value: Value,
}

type Compare = fn(&Machine, &Pair, &Pair) -> Ordering;

/// A stable merge sort that survives a comparison which fails or contradicts itself.
fn merge_sort<T>(
    mut items: Vec<T>,
    is_after: &mut impl FnMut(&T, &T) -> Outcome<bool>,
) -> Outcome<Vec<T>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut merged = Vec::with_capacity(items.len());
    let second = items.split_off(items.len() / 2);
    let mut first = merge_sort(items, is_after)?.into_iter().peekable();
    let mut second = merge_sort(second, is_after)?.into_iter().peekable();
    while let (Some(a), Some(b)) = (first.peek(), second.peek()) {
        merged.extend(if is_after(a, b)? { second.next() } else { first.next() });
    }
    merged.extend(first.chain(second));
    Ok(merged)
}

/// Replaces an array by a copy of it and of the arrays in it.
fn unshare(value: &mut Value) {
    let mut pending = Vec::new();
    let fresh = |value: &mut Value, pending: &mut Vec<_>| {
        if let Value::Array(array) = value {
            pending.push((std::mem::take(array), array.clone()));
        }
    };
    fresh(value, &mut pending);
    while let Some((old, new)) = pending.pop() {
        let (old, mut new) = (old.borrow(), new.borrow_mut());
        for key in old.keys() {
            let key = key.text(b"");
            let element = new.slot(Key::from_text(&key));
            *element = old.get(Key::from_text(&key)).cloned().unwrap_or_default();
            fresh(element, &mut pending);
        }
    }
}

fn by_number(a: &Value, b: &Value) -> Ordering {
    let (a, b) = (a.number(), b.number());
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

impl Machine<'_> {
    fn by_text(&self, a: &Value, b: &Value) -> Ordering {
        let (format, reading) = (&self.settings.convfmt, self.settings.reading);
        reading.fold(&a.bytes(format)).cmp(&reading.fold(&b.bytes(format)))
    }

    /// Numbers, then strings, then arrays.
    fn by_type(&self, a: &Value, b: &Value) -> Ordering {
        a.settle();
        b.settle();
        let rank = |value: &Value| (matches!(value, Value::Array(_)), value.numeric().is_none());
        let within = || if a.numeric().is_some() { by_number(a, b) } else { self.by_text(a, b) };
        rank(a).cmp(&rank(b)).then_with(within)
    }

    /// The elements in the order that `how` names: a predefined one, or a function's.
    fn sorted(&mut self, array: &SharedArray, how: &[u8]) -> Outcome<Vec<Pair>> {
        let pair = |key: Value| {
            let value = array
                .borrow()
                .get(Key::new(&key, b"", &mut Vec::new()))
                .cloned()
                .unwrap_or_default();
            Pair { key: Value::String(key.text(b"")), value }
        };
        let pairs: Vec<Pair> = array.borrow().keys().into_iter().map(pair).collect();
        let (name, after) = match how.strip_suffix(b"_desc") {
            Some(name) => (name, Ordering::Less),
            None => (how.strip_suffix(b"_asc").unwrap_or(how), Ordering::Greater),
        };
        let compare: Compare = match name {
            b"@unsorted" => return Ok(pairs),
            b"@ind_str" => |_, _, _| Ordering::Equal,
            b"@ind_num" => |_, a, b| by_number(&a.key, &b.key),
            b"@val_type" => |machine, a, b| machine.by_type(&a.value, &b.value),
            b"@val_str" => |machine, a, b| machine.by_text(&a.value, &b.value),
            b"@val_num" => |machine, a, b| {
                by_number(&a.value, &b.value).then_with(|| machine.by_text(&a.value, &b.value))
            },
            _ => return self.sorted_by_function(pairs, how),
        };
        merge_sort(pairs, &mut |a, b| {
            Ok(compare(self, a, b).then_with(|| self.by_text(&a.key, &b.key)) == after)
        })
    }

    fn sorted_by_function(&mut self, pairs: Vec<Pair>, name: &[u8]) -> Outcome<Vec<Pair>> {
        let Some(function) = self.code.functions.iter().position(|own| own.name.as_bytes() == name)
        else {
            return fatal(format!("sort comparison function `{}' is not defined", lossy(name)));
        };
        merge_sort(pairs, &mut |a, b| {
            self.calls.arguments.extend([&a.key, &a.value, &b.key, &b.value].map(Value::clone));
            Ok(self.call_function(function)? > 0.0)
        })
    }

    #[inline(never)]
    pub(super) fn start_keys(&mut self, array: Register) -> Outcome {
        let array = self.array(array)?;
        let how = self.process_setting(b"sorted_in").map(|how| how.text(b""));
        let keys = match how.filter(|how| !how.is_empty()) {
            Some(how) => self.sorted(&array, &how)?.into_iter().map(|pair| pair.key).collect(),
            None => array.borrow().keys(),
        };
        self.loops.push(keys.into_iter());
        Ok(())
    }

    pub(super) fn sort_array(
        &mut self,
        builtin: Builtin,
        arguments: &[Register],
    ) -> Outcome<usize> {
        let (source, target) =
            (self.array(arguments[0])?, self.array(*arguments.get(1).unwrap_or(&arguments[0]))?);
        let of_keys = builtin == Builtin::Asorti;
        let how = arguments.get(2).map(|&how| self.text(how)).filter(|how| !how.is_empty());
        let usual: &[u8] = if of_keys { b"@ind_str_asc" } else { b"@val_type_asc" };
        let mut pairs = self.sorted(&source, how.as_deref().unwrap_or(usual))?;
        if !of_keys && !Rc::ptr_eq(&source, &target) {
            pairs.iter_mut().for_each(|pair| unshare(&mut pair.value));
        }
        let count = pairs.len();
        for (element, pair) in target.borrow_mut().refill(count).zip(pairs) {
            *element = if of_keys { pair.key } else { pair.value };
        }
        Ok(count)
    }
}
