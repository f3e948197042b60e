//! Turns the syntax tree into bytecode: the program's layout, and its statements.

mod call;
mod expression;

use foldhash::HashMap;

use crate::ast::{Action, Comparison, Expr, Program, Statement};
use crate::bytecode::{Address, Code, Function, List, Op, Register, Special};
use crate::resolver::{Symbols, Variable};
use crate::runtime::chars::Reading;
use crate::runtime::value::Value;
use crate::source::{Mistake, Position};

#[derive(Clone, Copy, Default)]
struct Exits {
    on_break: Address,
    on_continue: Address,
}

struct Compiler<'p, 'a> {
    program: &'p Program<'a>,
    symbols: Symbols<'a>,
    reading: Reading,
    code: Code,
    variables: HashMap<Variable<'a>, Register>,
    function: Option<usize>,
    labels: Vec<Address>,
    exits: Exits,
    at: Position,
    mistake: Option<Mistake>,
}

pub fn compile<'a>(
    program: &Program<'a>,
    symbols: Symbols<'a>,
    reading: Reading,
) -> Result<Code, Mistake> {
    let mut compiler = Compiler {
        program,
        symbols,
        reading,
        code: Code::default(),
        variables: HashMap::default(),
        function: None,
        labels: Vec::new(),
        exits: Exits::default(),
        at: 0,
        mistake: None,
    };
    compiler.declare_globals();
    for (section, statements) in program.sections().into_iter().enumerate() {
        compiler.code.sections[section] = (!statements.is_empty()).then(|| compiler.here());
        statements.iter().for_each(|statement| compiler.statement(statement));
        compiler.emit(Op::Halt);
    }
    (0..program.functions.len()).for_each(|number| compiler.function(number));
    // Where a function that a sort calls returns to, and where it leaves its result.
    compiler.emit(Op::Halt);
    compiler.register();
    let Compiler { mut code, labels, mistake, .. } = compiler;
    for target in code.ops.iter_mut().filter_map(Op::target_mut) {
        *target = labels[*target as usize];
    }
    mistake.map_or(Ok(code), Err)
}

impl<'a> Compiler<'_, 'a> {
    fn declare_globals(&mut self) {
        self.code.registers.resize(Special::ALL.len(), Value::Unset);
        for name in std::mem::take(&mut self.symbols.globals) {
            let special = Special::named(name.as_bytes(), self.reading.dialect);
            let register = special.map_or_else(|| self.register(), |own| own as Register);
            self.variables.insert((None, name), register);
            self.code.globals.push((name.to_owned(), register));
        }
    }

    fn function(&mut self, number: usize) {
        let function = &self.program.functions[number];
        let (entry, first) = (self.here(), self.code.registers.len());
        self.function = Some(number);
        for name in &function.parameters {
            let register = self.register();
            self.variables.insert((self.function, name), register);
            self.code.parameters.push(((*name).to_owned(), register));
        }
        self.statement(&function.body);
        self.leave_function(None);
        let registers = first..self.code.registers.len();
        let variable =
            registers.filter(|&register| matches!(self.code.registers[register], Value::Unset));
        self.code.functions.push(Function {
            name: function.name.to_owned(),
            entry,
            parameters: first..first + function.parameters.len(),
            takes_array: (function.parameters.iter())
                .map(|name| self.symbols.arrays.contains(&(self.function, *name)))
                .collect(),
            registers: variable.collect(),
        });
    }

    fn leave_function(&mut self, value: Option<&Expr<'a>>) {
        let value = match value {
            Some(value) => self.value(value),
            None => self.register(),
        };
        self.emit(Op::Return(value));
    }

    fn constant(&mut self, value: Value) -> Register {
        self.code.registers.push(value);
        self.code.registers.len() as Register - 1
    }

    fn register(&mut self) -> Register {
        self.constant(Value::Unset)
    }

    fn list(&mut self, registers: &[Register]) -> List {
        let start = self.code.lists.len() as u32;
        self.code.lists.extend(registers);
        List { start, end: self.code.lists.len() as u32 }
    }

    fn emit(&mut self, op: Op) {
        self.code.ops.push(op);
        self.code.positions.push(self.at);
    }

    fn here(&self) -> Address {
        self.code.ops.len() as Address
    }

    /// New labels, which stand for the next instruction until they are placed.
    fn labels<const N: usize>(&mut self) -> [Address; N] {
        std::array::from_fn(|_| {
            self.labels.push(self.here());
            self.labels.len() as Address - 1
        })
    }

    fn place_label(&mut self, label: Address) {
        self.labels[label as usize] = self.here();
    }

    fn statement(&mut self, statement: &Statement<'a>) {
        let outer = std::mem::replace(&mut self.at, statement.at);
        match &statement.action {
            Action::Evaluate(expression) => self.effect(expression),
            Action::Print(style, items, target) => {
                let operands: Vec<_> = target.iter().map(|(_, name)| name).chain(items).collect();
                let mut registers = self.values(&operands);
                let redirect = target.as_ref().map(|(redirect, _)| *redirect);
                let name = if redirect.is_some() { registers.remove(0) } else { 0 };
                let items = self.list(&registers);
                self.emit(Op::Print { style: *style, items, redirect, name });
            }
            Action::Block(statements) => statements.iter().for_each(|inner| self.statement(inner)),
            Action::If(condition, then, otherwise) => {
                self.conditional(condition, then, otherwise.as_deref())
            }
            Action::Range(first, last, body) => self.range(first, last, body),
            Action::Loop { condition, step, body } => {
                let [test] = self.labels();
                self.emit(Op::Jump { target: test });
                self.repeat(body, step.as_deref(), test, condition.as_ref());
            }
            Action::Do(body, condition) => {
                let [test] = self.labels();
                self.repeat(body, None, test, Some(condition));
            }
            Action::ForIn { variable, array, body } => self.for_in(variable, array, body),
            Action::Switch(subject, cases) => self.switch(subject, cases),
            Action::Delete(array, subscripts) => {
                let array = self.array(array);
                let op = match &subscripts[..] {
                    [] => Op::Clear { array },
                    _ => Op::Delete { array, key: self.key(subscripts) },
                };
                self.emit(op);
            }
            Action::Break => self.emit(Op::Jump { target: self.exits.on_break }),
            Action::Continue => self.emit(Op::Jump { target: self.exits.on_continue }),
            Action::Next => self.emit(Op::Next),
            Action::NextFile => self.emit(Op::NextFile),
            Action::Exit(status) => {
                let status = status.as_ref().map(|status| self.value(status));
                self.emit(Op::Exit(status));
            }
            Action::Return(value) => self.leave_function(value.as_ref()),
        }
        self.at = outer;
    }

    fn conditional(
        &mut self,
        test: &Expr<'a>,
        then: &Statement<'a>,
        otherwise: Option<&Statement<'a>>,
    ) {
        let [skip, end] = self.labels();
        self.branch(test, false, skip);
        self.statement(then);
        if otherwise.is_some() {
            self.emit(Op::Jump { target: end });
        }
        self.place_label(skip);
        otherwise.into_iter().for_each(|otherwise| self.statement(otherwise));
        self.place_label(end);
    }

    fn range(&mut self, first: &Expr<'a>, last: &Expr<'a>, body: &Statement<'a>) {
        let [inside, end] = self.labels();
        let ended = self.constant(Value::Number(1.0));
        self.emit(Op::JumpIf { when: false, value: ended, target: inside });
        self.branch(first, false, end);
        self.place_label(inside);
        self.truth(last, ended);
        self.statement(body);
        self.place_label(end);
    }

    fn body(&mut self, body: &Statement<'a>, exits: Exits) {
        let outer = std::mem::replace(&mut self.exits, exits);
        self.statement(body);
        self.exits = outer;
    }

    /// A loop with its test at the bottom, where the label `test` is placed.
    fn repeat(
        &mut self,
        body: &Statement<'a>,
        step: Option<&Statement<'a>>,
        test: Address,
        condition: Option<&Expr<'a>>,
    ) {
        let [top, on_continue, on_break] = self.labels();
        self.body(body, Exits { on_break, on_continue });
        self.place_label(on_continue);
        step.into_iter().for_each(|step| self.statement(step));
        self.place_label(test);
        match condition {
            Some(condition) => self.branch(condition, true, top),
            None => self.emit(Op::Jump { target: top }),
        }
        self.place_label(on_break);
    }

    fn for_in(&mut self, variable: &Expr<'a>, array: &Expr<'a>, body: &Statement<'a>) {
        let array = self.array(array);
        self.emit(Op::StartKeys { array });
        let [on_continue, on_break] = self.labels();
        let place = self.place(variable);
        let to = self.home(place);
        self.emit(Op::NextKey { to, target: on_break });
        self.store(place, to);
        self.body(body, Exits { on_break, on_continue });
        self.emit(Op::Jump { target: on_continue });
        self.place_label(on_break);
        self.emit(Op::EndKeys);
    }

    fn switch(&mut self, subject: &Expr<'a>, cases: &[(Option<Expr<'a>>, Statement<'a>)]) {
        let left = self.value(subject);
        let [on_break] = self.labels();
        let mut default = on_break;
        let mut entries = Vec::new();
        for (label, _) in cases {
            let [target] = self.labels();
            entries.push(target);
            match label {
                None => default = target,
                Some(regex @ (Expr::Regex(..) | Expr::TypedRegex(..))) => {
                    let pattern = self.pattern(regex);
                    self.emit(Op::JumpMatch { when: true, text: left, pattern, target });
                }
                Some(constant) => {
                    let (test, right) = (Comparison::Equal, self.value(constant));
                    self.emit(Op::JumpCompare { when: true, test, left, right, target });
                }
            }
        }
        self.emit(Op::Jump { target: default });
        for ((_, body), entry) in cases.iter().zip(entries) {
            self.place_label(entry);
            self.body(body, Exits { on_break, ..self.exits });
        }
        self.place_label(on_break);
    }
}
