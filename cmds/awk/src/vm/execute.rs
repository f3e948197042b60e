//! The instruction loop.

use std::cmp::Ordering;

use agentbox_tool::Exit;

use super::{Machine, Outcome, Stop, fatal};
use crate::ast::{Arithmetic, Comparison};
use crate::bytecode::{List, Op, Register, Special};
use crate::runtime::array::{Array, Key};
use crate::runtime::value::{Origin, SharedArray, Value};

const MAX_FIELD: f64 = 1e8;

#[inline(always)]
fn calculate(operation: Arithmetic, left: f64, right: f64) -> Outcome<f64> {
    Ok(match operation {
        Arithmetic::Add => left + right,
        Arithmetic::Subtract => left - right,
        Arithmetic::Multiply => left * right,
        Arithmetic::Divide if right == 0.0 => return fatal("division by zero attempted"),
        Arithmetic::Divide => left / right,
        Arithmetic::Modulo if right == 0.0 => return fatal("division by zero attempted in `%'"),
        Arithmetic::Modulo => match (left as i64, right as i64) {
            // Integer division is several times faster than `fmod`.
            (a @ 0.., b @ 1..) if a < i64::MAX && a as f64 == left && b as f64 == right => {
                (a % b) as f64
            }
            _ => left % right,
        },
        Arithmetic::Power => power(left, right),
    })
}

/// A whole exponent is applied by repeated squaring, whose rounding is gawk's.
fn power(base: f64, exponent: f64) -> f64 {
    let whole = exponent as i32;
    if f64::from(whole) == exponent { base.powi(whole) } else { base.powf(exponent) }
}

#[inline(always)]
fn holds(test: Comparison, order: Option<Ordering>) -> bool {
    let accepted: u8 = match test {
        Comparison::Less => 0b0001,
        Comparison::AtMost => 0b0011,
        Comparison::Equal => 0b0010,
        Comparison::Unequal => 0b1101,
        Comparison::AtLeast => 0b0110,
        Comparison::Greater => 0b0100,
    };
    accepted >> order.map_or(3, |order| order as i8 + 1) & 1 == 1
}

#[inline]
pub fn field_number(number: f64) -> Outcome<usize> {
    if number > -1.0 && number <= MAX_FIELD {
        return Ok(number as usize);
    }
    fatal(format!("attempt to access field {}", number.trunc()))
}

#[cold]
fn array_as_scalar<T>(name: &str) -> Outcome<T> {
    fatal(format!("attempt to use array {name} in a scalar context"))
}

#[inline(always)]
fn scalar(element: &mut Value) -> Outcome<&mut Value> {
    if let Value::Array(_) = element { array_as_scalar("element") } else { Ok(element) }
}

pub fn make_array(value: &mut Value) {
    if let Value::Unset = value {
        *value = Value::Array(SharedArray::default());
    }
}

impl Machine<'_> {
    pub(super) fn execute(&mut self, mut address: usize) -> Outcome {
        let ops = &self.code.ops[..];
        loop {
            self.address = Some(address);
            let op = &ops[address];
            address += 1;
            let mut jump = |taken: bool, target: u32| {
                if taken {
                    // A real branch, which is predicted, rather than a conditional move.
                    address = std::hint::black_box(target) as usize;
                }
            };
            match *op {
                Op::Move { to, from } => match *self.get(from) {
                    Value::Number(number) => self.slot(to).set_number(number),
                    ref value => *self.slot(to) = value.clone(),
                },
                Op::Add { to, left, right } => {
                    let sum = self.number(left) + self.number(right);
                    self.slot(to).set_number(sum);
                }
                Op::Calculate { operation, to, left, right } => {
                    let result = calculate(operation, self.number(left), self.number(right))?;
                    self.slot(to).set_number(result);
                }
                Op::Concat { to, parts } => self.concatenate(to, parts, b""),
                Op::Join { to, parts } => {
                    self.concatenate(to, parts, &self.text(Special::Subsep as Register))
                }
                Op::Append { to, parts } => self.append(to, parts),
                Op::Jump { target } => address = target as usize,
                Op::JumpIf { when, value, target } => {
                    jump(self.get(value).is_true() == when, target)
                }
                Op::JumpCompare { when, test, left, right, target } => {
                    jump(holds(test, self.compare(left, right)) == when, target);
                }
                Op::JumpMatch { when, text, pattern, target } => {
                    jump(self.regex(pattern)?.is_match(&self.text(text)) == when, target);
                }
                Op::JumpMatchRecord { when, pattern, target } => {
                    jump(self.regex(pattern)?.is_match(self.record.text()) == when, target);
                }
                Op::JumpIn { when, array, key, target } => {
                    jump(
                        self.keyed(array, key, |array, key| array.get(key).is_some())? == when,
                        target,
                    );
                }
                Op::Field { to, index } => {
                    let number = field_number(self.number(index).min(MAX_FIELD))?;
                    self.record.get(number, &mut self.registers[to as usize]);
                }
                Op::SetField { index, from } => {
                    self.record
                        .set(field_number(self.number(index))?, &self.registers[from as usize]);
                }
                Op::FieldCount { to } => {
                    self.registers[to as usize].set_number(self.record.count() as f64)
                }
                Op::Changed(special) => self.changed(special)?,
                Op::Element { to, array, key } => {
                    match self.keyed(array, key, |array, key| array.slot(key).clone())? {
                        Value::Number(number) => self.slot(to).set_number(number),
                        Value::Array(_) => return array_as_scalar("element"),
                        value => *self.slot(to) = value,
                    }
                }
                Op::AnyElement { to, array, key, make_array } => {
                    self.any_element(to, array, key, make_array)?
                }
                Op::Subarray { to, array, key } => self.any_element(to, array, key, true)?,
                Op::SetElement { array, key, from } => {
                    let value = self.get(from).clone();
                    self.keyed(array, key, |array, key| {
                        scalar(array.slot(key)).map(|slot| *slot = value)
                    })??;
                }
                Op::UpdateElement { operation, to, array, key, by } => {
                    let by = self.number(by);
                    let result = self.keyed(array, key, |array, key| {
                        let slot = scalar(array.slot(key))?;
                        calculate(operation, slot.number(), by)
                            .inspect(|result| slot.set_number(*result))
                    })??;
                    self.slot(to).set_number(result);
                }
                Op::Delete { array, key } => self.keyed(array, key, Array::remove)?,
                Op::Clear { array } => self.array(array)?.borrow_mut().clear(),
                Op::MakeArray(register) => make_array(self.slot(register)),
                Op::RequireScalar(register) => match self.get(register) {
                    Value::Array(_) => return array_as_scalar(&self.code.describe(register)),
                    Value::Unset => *self.slot(register) = Value::Unassigned,
                    _ => {}
                },
                Op::StartKeys { array } => self.start_keys(array)?,
                Op::NextKey { to, target } => {
                    match self.loops.last_mut().and_then(Iterator::next) {
                        Some(key) => self.slot(to).set_key(key),
                        None => address = target as usize,
                    }
                }
                Op::EndKeys => drop(self.loops.pop()),
                Op::Call { to, function, arguments } => {
                    let values = self
                        .code
                        .list(arguments)
                        .iter()
                        .map(|&from| self.registers[from as usize].clone());
                    self.calls.arguments.extend(values);
                    address = self.enter(function as usize, address, to)?;
                }
                Op::CallNamed { to, arguments } => {
                    address = self.call_named(to, self.code.list(arguments), address)?
                }
                Op::Return(value) => {
                    let value = self.get(value).clone();
                    let Some(frame) = self.leave() else { return Ok(()) };
                    self.slot(frame.result).replace(value);
                    address = frame.return_address;
                }
                Op::Builtin { builtin, to, arguments } => {
                    self.builtin(builtin, to, self.code.list(arguments))?
                }
                Op::Print { style, items, redirect, name } => {
                    self.print(style, self.code.list(items), redirect.map(|how| (how, name)))?;
                }
                Op::Getline { status, into, redirect, name } => {
                    let result = self.getline(into, redirect.map(|how| (how, name)))?;
                    self.slot(status).set_number(result);
                }
                Op::Next => return Err(Stop::Next),
                Op::NextFile => return Err(Stop::NextFile),
                Op::Exit(status) => {
                    self.status = status
                        .map_or(self.status, |code| Exit::new(self.number(code) as i64 as u8));
                    return Err(Stop::Exit);
                }
                Op::Halt => return Ok(()),
            }
        }
    }

    #[inline(always)]
    fn compare(&self, left: Register, right: Register) -> Option<Ordering> {
        match (self.get(left), self.get(right)) {
            (Value::Number(left), Value::Number(right)) => left.partial_cmp(right),
            (left, right) => self.compare_mixed(left, right),
        }
    }

    #[inline(never)]
    fn compare_mixed(&self, left: &Value, right: &Value) -> Option<Ordering> {
        let reading = self.settings.reading;
        left.compare(right, &self.settings.convfmt, |left, right| {
            reading.fold(left).cmp(&reading.fold(right))
        })
    }

    /// Puts the registers `parts` in the buffer, with `joint` between them.
    #[inline]
    fn gather(&mut self, parts: List, joint: &[u8]) {
        self.buffer.clear();
        for (index, &part) in self.code.list(parts).iter().enumerate() {
            if index > 0 && !joint.is_empty() {
                self.buffer.extend_from_slice(joint);
            }
            self.registers[part as usize].write(&self.settings.convfmt, &mut self.buffer);
        }
    }

    #[inline(never)]
    fn concatenate(&mut self, to: Register, parts: List, joint: &[u8]) {
        self.gather(parts, joint);
        self.registers[to as usize].set_text(Origin::Program, &self.buffer);
    }

    #[inline(never)]
    fn append(&mut self, to: Register, parts: List) {
        self.gather(parts, b"");
        let mut text = std::mem::take(self.slot(to)).text(&self.settings.convfmt);
        text.append(&self.buffer);
        *self.slot(to) = Value::String(text);
    }

    /// The array in `register`, which is made if the register is unset.
    pub(super) fn array(&mut self, register: Register) -> Outcome<SharedArray> {
        make_array(self.slot(register));
        match self.get(register) {
            Value::Array(array) => Ok(array.clone()),
            _ => {
                fatal(format!("attempt to use scalar {} as an array", self.code.describe(register)))
            }
        }
    }

    #[inline(always)]
    fn keyed<T>(
        &mut self,
        array: Register,
        key: Register,
        act: impl FnOnce(&mut Array, Key) -> T,
    ) -> Outcome<T> {
        loop {
            if let Value::Array(array) = &self.registers[array as usize] {
                let (subscript, mut array) = (&self.registers[key as usize], array.borrow_mut());
                let key = Key::new(subscript, &self.settings.convfmt, &mut self.buffer);
                let length = array.len();
                let result = act(&mut array, key);
                if array.len() != length {
                    subscript.settle();
                }
                return Ok(result);
            }
            self.array(array)?;
        }
    }

    #[inline(never)]
    fn any_element(
        &mut self,
        to: Register,
        array: Register,
        key: Register,
        as_array: bool,
    ) -> Outcome {
        *self.slot(to) = self.keyed(array, key, |array, key| {
            let slot = array.slot(key);
            if as_array {
                make_array(slot);
            }
            slot.clone()
        })?;
        Ok(())
    }
}
