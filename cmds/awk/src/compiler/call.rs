//! Compiles calls of the program's functions, and of the built-in ones that assign.

use super::Compiler;
use super::expression::Place;
use crate::ast::{Builtin, Comparison, Expr, Redirect, Role};
use crate::bytecode::{Op, Register};
use crate::runtime::value::Value;

impl<'a> Compiler<'_, 'a> {
    pub(super) fn call(&mut self, name: &str, arguments: &[Expr<'a>], to: Register) {
        let Some(&number) = self.symbols.functions.get(name) else {
            // It is a mistake only if the call is reached.
            let name = self.constant(Value::string(name.as_bytes()));
            let arguments = self.list(&[name]);
            return self.emit(Op::CallNamed { to, arguments });
        };
        let mut roles = vec![Role::Either; arguments.len()];
        let parameters = &self.program.functions[number].parameters;
        for ((argument, parameter), role) in arguments.iter().zip(parameters).zip(&mut roles) {
            match argument {
                // An indirect call further in may fill it.
                Expr::Variable(name)
                    if self.symbols.has_indirect_calls
                        && self.symbols.arrays.contains(&self.variable(name).0) =>
                {
                    self.emit(Op::MakeArray(self.variable(name).1))
                }
                _ if !self.symbols.arrays.contains(&(Some(number), *parameter)) => {}
                Expr::Variable(name) => self.emit(Op::MakeArray(self.variable(name).1)),
                _ => *role = Role::Shared,
            }
        }
        let registers = self.operands(&arguments.iter().collect::<Vec<_>>(), |index| roles[index]);
        let arguments = self.list(&registers);
        self.emit(Op::Call { to, function: number as u32, arguments });
    }

    pub(super) fn indirect_call(&mut self, operands: &[Expr<'a>], to: Register) {
        let registers = self.operands(&operands.iter().collect::<Vec<_>>(), |_| Role::Either);
        let arguments = self.list(&registers);
        self.emit(Op::CallNamed { to, arguments });
    }

    pub(super) fn substitute(&mut self, builtin: Builtin, arguments: &[Expr<'a>], to: Register) {
        let mut registers =
            self.operands(&[&arguments[0], &arguments[1]], |index| builtin.role(index));
        let place = self.place(&arguments[2]);
        let (text, count) = (self.load(place), self.register());
        let is_record =
            matches!(&arguments[2], Expr::Field(index) if matches!(**index, Expr::Number(0.0)));
        if let Place::Field(left) = place
            && !is_record
        {
            // A field past the last is made even if nothing matches.
            let ([target], right) = (self.labels(), self.register());
            self.emit(Op::FieldCount { to: right });
            self.emit(Op::JumpCompare {
                when: false,
                test: Comparison::Greater,
                left,
                right,
                target,
            });
            self.store(place, text);
            self.place_label(target);
        }
        registers.push(text);
        let arguments = self.list(&registers);
        self.emit(Op::Builtin { builtin, to: count, arguments });
        self.store_if_positive(count, place, text);
        self.copy(count, to);
    }

    pub(super) fn getline(
        &mut self,
        from: Option<(Redirect, &Expr<'a>)>,
        into: Option<&Expr<'a>>,
        to: Register,
    ) {
        let name = from.map_or(0, |(_, name)| self.value(name));
        let place = into.map(|into| self.place(into));
        if let Some(element @ Place::Element { .. }) = place {
            // It is made even if nothing is read.
            self.load(element);
        }
        let (into, status) = (place.map(|place| self.home(place)), self.register());
        self.emit(Op::Getline { status, into, redirect: from.map(|(how, _)| how), name });
        if let Some((place, line)) = place.zip(into) {
            self.store_if_positive(status, place, line);
        }
        self.copy(status, to);
    }

    fn store_if_positive(&mut self, left: Register, place: Place, from: Register) {
        let ([target], right) = (self.labels(), self.number(0.0));
        self.emit(Op::JumpCompare { when: false, test: Comparison::Greater, left, right, target });
        self.store(place, from);
        self.place_label(target);
    }
}
