//! Compiles expressions, for their value, their effect or their truth.

use std::rc::Rc;

use super::Compiler;
use crate::ast::{Arithmetic, Builtin, Expr, Role};
use crate::bytecode::{Address, Op, Register, Special};
use crate::resolver::{Symbols, Variable};
use crate::runtime::pattern::Pattern;
use crate::runtime::value::Value;
use crate::source::Mistake;

/// Something that can be assigned to, with its subscripts already evaluated.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Variable(Register),
    Field(Register),
    Element { array: Register, key: Register },
}

/// Whether evaluating `expression` could change a variable.
fn may_assign(expression: &Expr) -> bool {
    let mut found = matches!(
        expression,
        Expr::Assign(..)
            | Expr::Update(..)
            | Expr::PostStep(..)
            | Expr::Call(..)
            | Expr::IndirectCall(_)
            | Expr::Getline { .. }
            | Expr::Builtin(Builtin::Sub | Builtin::Gsub | Builtin::Match, _)
    );
    expression.for_each_operand(|operand| found = found || may_assign(operand));
    found
}

impl<'a> Compiler<'_, 'a> {
    pub(super) fn variable(&self, name: &'a str) -> (Variable<'a>, Register) {
        let local = (self.function, name);
        let variable = if self.variables.contains_key(&local) { local } else { (None, name) };
        (variable, self.variables[&variable])
    }

    pub(super) fn number(&mut self, number: f64) -> Register {
        self.constant(Value::Number(number))
    }

    pub(super) fn place(&mut self, expression: &Expr<'a>) -> Place {
        match expression {
            Expr::Variable(name) => {
                let (variable, register) = self.variable(name);
                let Symbols { possible_arrays, asks_types, has_indirect_calls, .. } = &self.symbols;
                if *asks_types || *has_indirect_calls || possible_arrays.contains(&variable) {
                    self.emit(Op::RequireScalar(register));
                }
                Place::Variable(register)
            }
            Expr::Field(index) => Place::Field(self.value(index)),
            Expr::Element(array, subscripts) => {
                Place::Element { array: self.array(array), key: self.key(subscripts) }
            }
            other => {
                let to = self.register();
                self.value_into(other, to);
                Place::Variable(to)
            }
        }
    }

    /// The register in which to compute a new value for `place`.
    pub(super) fn home(&mut self, place: Place) -> Register {
        if let Place::Variable(register) = place { register } else { self.register() }
    }

    fn load_into(&mut self, place: Place, to: Register) {
        match place {
            Place::Variable(from) if from == Special::Nf as Register => {
                self.emit(Op::FieldCount { to })
            }
            Place::Variable(from) => self.copy(from, to),
            Place::Field(index) => self.emit(Op::Field { to, index }),
            Place::Element { array, key } => self.emit(Op::Element { to, array, key }),
        }
    }

    pub(super) fn load(&mut self, place: Place) -> Register {
        let to = self.home(place);
        self.load_into(place, to);
        to
    }

    pub(super) fn copy(&mut self, from: Register, to: Register) {
        if from != to {
            self.emit(Op::Move { to, from });
        }
    }

    pub(super) fn store(&mut self, place: Place, from: Register) {
        match place {
            Place::Variable(to) => {
                self.copy(from, to);
                Special::watched(to)
                    .into_iter()
                    .for_each(|special| self.emit(Op::Changed(special)));
            }
            Place::Field(index) => self.emit(Op::SetField { index, from }),
            Place::Element { array, key } => self.emit(Op::SetElement { array, key, from }),
        }
    }

    pub(super) fn array(&mut self, expression: &Expr<'a>) -> Register {
        match expression {
            Expr::Variable(name) => self.variable(name).1,
            Expr::Element(array, subscripts) => {
                let (array, key, to) = (self.array(array), self.key(subscripts), self.register());
                self.emit(Op::Subarray { to, array, key });
                to
            }
            other => self.value(other),
        }
    }

    pub(super) fn key(&mut self, subscripts: &[Expr<'a>]) -> Register {
        let registers = self.values(&subscripts.iter().collect::<Vec<_>>());
        if let [only] = registers[..] {
            return only;
        }
        let (to, parts) = (self.register(), self.list(&registers));
        self.emit(Op::Join { to, parts });
        to
    }

    /// An operand where `/re/` stands for itself.
    pub(super) fn pattern(&mut self, expression: &Expr<'a>) -> Register {
        let (Expr::Regex(source, at) | Expr::TypedRegex(source, at)) = expression else {
            return self.value(expression);
        };
        match Pattern::new(source, self.reading) {
            Ok(pattern) => self.constant(Value::Regex(Rc::new(pattern))),
            Err(message) => {
                self.mistake.get_or_insert(Mistake::new(*at, message));
                self.register()
            }
        }
    }

    fn operand(&mut self, expression: &Expr<'a>, role: Role) -> Register {
        match (role, expression) {
            (Role::Pattern, _) => self.pattern(expression),
            (Role::Array, _) => self.array(expression),
            (Role::Either, Expr::Variable(name)) if *name != "NF" => self.variable(name).1,
            (Role::Either | Role::Shared, Expr::Element(array, subscripts)) => {
                let (array, key, to) = (self.array(array), self.key(subscripts), self.register());
                self.emit(Op::AnyElement { to, array, key, make_array: role == Role::Shared });
                to
            }
            _ => self.value(expression),
        }
    }

    /// Evaluates from left to right. A variable is copied if a later operand could change it.
    pub(super) fn operands(
        &mut self,
        operands: &[&Expr<'a>],
        role: impl Fn(usize) -> Role,
    ) -> Vec<Register> {
        let exposed = operands.iter().skip(1).rposition(|operand| may_assign(operand));
        let evaluate = |(index, operand): (usize, &&Expr<'a>)| {
            let register = self.operand(operand, role(index));
            let is_shared =
                matches!(operand, Expr::Variable(_) | Expr::Assign(..) | Expr::Update(..));
            if is_shared && exposed >= Some(index) && role(index) != Role::Array {
                self.snapshot(register)
            } else {
                register
            }
        };
        operands.iter().enumerate().map(evaluate).collect()
    }

    fn snapshot(&mut self, from: Register) -> Register {
        let to = self.register();
        self.copy(from, to);
        to
    }

    pub(super) fn values(&mut self, operands: &[&Expr<'a>]) -> Vec<Register> {
        self.operands(operands, |_| Role::Scalar)
    }

    /// Evaluates `expression`, and returns the register that then holds it.
    pub(super) fn value(&mut self, expression: &Expr<'a>) -> Register {
        match expression {
            Expr::Number(number) => self.number(*number),
            Expr::String(text) => self.constant(Value::string(text)),
            Expr::TypedRegex(..) => self.pattern(expression),
            Expr::Assign(target, value) => self.assign(target, value),
            Expr::Update(operation, target, by) => self.update(*operation, target, by),
            _ => {
                let place = self.place(expression);
                if expression.is_place() { self.load(place) } else { self.home(place) }
            }
        }
    }

    /// Evaluates `expression`, writing `to` only once its operands have been read.
    fn value_into(&mut self, expression: &Expr<'a>, to: Register) {
        match expression {
            Expr::Variable(_) | Expr::Field(_) | Expr::Element(..) => {
                let place = self.place(expression);
                self.load_into(place, to);
            }
            Expr::Number(_)
            | Expr::String(_)
            | Expr::TypedRegex(..)
            | Expr::Assign(..)
            | Expr::Update(..) => {
                let from = self.value(expression);
                self.copy(from, to);
            }
            Expr::PostStep(operation, target) => {
                let place = self.place(target);
                let (current, old) = (self.load(place), self.register());
                let (zero, one) = (self.number(0.0), self.number(1.0));
                self.calculate(Arithmetic::Add, old, current, zero);
                self.calculate(*operation, current, old, one);
                self.store(place, current);
                self.copy(old, to);
            }
            Expr::Arithmetic(operation, left, right) => {
                let operands = self.values(&[left, right]);
                self.calculate(*operation, to, operands[0], operands[1]);
            }
            Expr::Regex(..)
            | Expr::In(..)
            | Expr::Compare(..)
            | Expr::Match(..)
            | Expr::And(..)
            | Expr::Or(..)
            | Expr::Not(_) => {
                self.truth(expression, to);
            }
            Expr::Choose(condition, then, otherwise) => self.choose(condition, then, otherwise, to),
            Expr::Concat(parts) => {
                let registers = self.values(&parts.iter().collect::<Vec<_>>());
                let appends = registers[0] == to;
                let parts = self.list(&registers[usize::from(appends)..]);
                self.emit(if appends {
                    Op::Append { to, parts }
                } else {
                    Op::Concat { to, parts }
                });
            }
            Expr::Call(name, arguments) => self.call(name, arguments, to),
            Expr::IndirectCall(operands) => self.indirect_call(operands, to),
            Expr::Builtin(builtin @ (Builtin::Sub | Builtin::Gsub), arguments) => {
                self.substitute(*builtin, arguments, to);
            }
            Expr::Builtin(builtin, arguments) => {
                let registers = self
                    .operands(&arguments.iter().collect::<Vec<_>>(), |index| builtin.role(index));
                let arguments = self.list(&registers);
                self.emit(Op::Builtin { builtin: *builtin, to, arguments });
            }
            Expr::Getline { from, into } => {
                self.getline(from.as_ref().map(|(how, name)| (*how, &**name)), into.as_deref(), to);
            }
        }
    }

    pub(super) fn effect(&mut self, expression: &Expr<'a>) {
        match expression {
            Expr::PostStep(operation, target) => {
                self.update(*operation, target, &Expr::Number(1.0))
            }
            _ => self.value(expression),
        };
    }

    fn calculate(&mut self, operation: Arithmetic, to: Register, left: Register, right: Register) {
        self.emit(match operation {
            Arithmetic::Add => Op::Add { to, left, right },
            _ => Op::Calculate { operation, to, left, right },
        });
    }

    /// The value to assign, which is evaluated before the subscripts of its target.
    fn assigned(&mut self, target: &Expr<'a>, value: &Expr<'a>) -> Register {
        let register = self.value(value);
        if may_assign(target) { self.snapshot(register) } else { register }
    }

    fn assign(&mut self, target: &Expr<'a>, value: &Expr<'a>) -> Register {
        if let Expr::Variable(_) = target {
            let place = self.place(target);
            let to = self.home(place);
            self.value_into(value, to);
            self.store(place, to);
            return to;
        }
        let (from, place) = (self.assigned(target, value), self.place(target));
        self.store(place, from);
        from
    }

    fn update(&mut self, operation: Arithmetic, target: &Expr<'a>, by: &Expr<'a>) -> Register {
        let (by, place) = (self.assigned(target, by), self.place(target));
        let to = self.home(place);
        if let Place::Element { array, key } = place {
            self.emit(Op::UpdateElement { operation, to, array, key, by });
        } else {
            self.load_into(place, to);
            self.calculate(operation, to, to, by);
            self.store(place, to);
        }
        to
    }

    fn choose(
        &mut self,
        condition: &Expr<'a>,
        then: &Expr<'a>,
        otherwise: &Expr<'a>,
        to: Register,
    ) {
        let [skip, end] = self.labels();
        self.branch(condition, false, skip);
        self.value_into(then, to);
        self.emit(Op::Jump { target: end });
        self.place_label(skip);
        self.value_into(otherwise, to);
        self.place_label(end);
    }

    pub(super) fn truth(&mut self, condition: &Expr<'a>, to: Register) {
        self.choose(condition, &Expr::Number(1.0), &Expr::Number(0.0), to);
    }

    /// Jumps to `target` if the truth of `condition` is `when`.
    pub(super) fn branch(&mut self, condition: &Expr<'a>, when: bool, target: Address) {
        let op = match condition {
            Expr::Not(operand) => return self.branch(operand, !when, target),
            Expr::And(left, right) | Expr::Or(left, right) => {
                let decisive = matches!(condition, Expr::Or(..));
                let [end] = self.labels();
                self.branch(left, decisive, if decisive == when { target } else { end });
                self.branch(right, when, target);
                return self.place_label(end);
            }
            Expr::Compare(test, left, right) => {
                let operands = self.values(&[left, right]);
                Op::JumpCompare { when, test: *test, left: operands[0], right: operands[1], target }
            }
            Expr::Regex(..) => {
                Op::JumpMatchRecord { when, pattern: self.pattern(condition), target }
            }
            Expr::Match(text, pattern) => {
                let operands =
                    self.operands(&[text, pattern], |index| [Role::Scalar, Role::Pattern][index]);
                Op::JumpMatch { when, text: operands[0], pattern: operands[1], target }
            }
            Expr::In(array, subscripts) => {
                Op::JumpIn { when, key: self.key(subscripts), array: self.array(array), target }
            }
            _ => Op::JumpIf { when, value: self.value(condition), target },
        };
        self.emit(op);
    }
}
