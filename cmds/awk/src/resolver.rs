//! Finds the program's variables, and works out which of them are arrays.

use foldhash::{HashMap, HashSet};

use crate::ast::{Action, Builtin, Expr, Program, Role, Statement};
use crate::bytecode::Special;
use crate::cli::Dialect;
use crate::source::Mistake;

/// The number of the function that a parameter belongs to, if any, and the name.
pub type Variable<'a> = (Option<usize>, &'a str);

#[derive(Default)]
pub struct Symbols<'a> {
    pub globals: HashSet<&'a str>,
    pub functions: HashMap<&'a str, usize>,
    /// Variables that are used as arrays, here or in a function that they are passed to.
    pub arrays: HashSet<Variable<'a>>,
    /// Variables whose use as a scalar has to be checked when the program runs.
    pub possible_arrays: HashSet<Variable<'a>>,
    pub has_indirect_calls: bool,
    /// Whether `typeof` can ask if a variable has been used.
    pub asks_types: bool,
    pub warnings: Vec<Mistake>,
}

struct Resolver<'p, 'a> {
    program: &'p Program<'a>,
    symbols: Symbols<'a>,
    function: Option<usize>,
    /// Each variable that is an argument, with its parameter.
    passed: Vec<(Variable<'a>, Variable<'a>)>,
    given_elements: Vec<Variable<'a>>,
    has_subarrays: bool,
    at: usize,
    mistake: Option<Mistake>,
}

pub fn resolve<'a>(program: &Program<'a>) -> Result<Symbols<'a>, Mistake> {
    let functions = program.functions.iter().map(|function| function.name).zip(0..).collect();
    let arrays = ["ARGV", "ENVIRON", "PROCINFO"].into_iter().map(|name| (None, name)).collect();
    let mut resolver = Resolver {
        program,
        symbols: Symbols { functions, arrays, ..Symbols::default() },
        function: None,
        passed: Vec::new(),
        given_elements: Vec::new(),
        has_subarrays: false,
        at: 0,
        mistake: None,
    };
    program.sections().into_iter().flatten().for_each(|statement| resolver.statement(statement));
    for (number, function) in program.functions.iter().enumerate() {
        let is_special = |name: &&&str| Special::named(name.as_bytes(), Dialect::Posix).is_some();
        if let Some(name) = function.parameters.iter().chain([&function.name]).find(is_special) {
            let message =
                format!("special variable `{name}' cannot name a function or a parameter");
            resolver.mistake.get_or_insert(Mistake::new(function.body.at, message));
        }
        resolver.function = Some(number);
        resolver.statement(&function.body);
    }
    let Resolver { mut symbols, passed, given_elements, has_subarrays, mistake, .. } = resolver;
    spread(&mut symbols.arrays, passed.iter().map(|&(argument, parameter)| (parameter, argument)));
    symbols.possible_arrays = symbols.arrays.clone();
    symbols.possible_arrays.extend(given_elements.into_iter().filter(|_| has_subarrays));
    spread(&mut symbols.possible_arrays, passed.iter().copied());
    mistake.map_or(Ok(symbols), Err)
}

/// Adds to `set` whatever the edges lead to from it.
fn spread<'a>(
    set: &mut HashSet<Variable<'a>>,
    edges: impl Iterator<Item = (Variable<'a>, Variable<'a>)> + Clone,
) {
    while edges.clone().filter(|(from, to)| set.contains(from) && set.insert(*to)).count() > 0 {}
}

impl<'a> Resolver<'_, 'a> {
    fn variable(&mut self, name: &'a str) -> Variable<'a> {
        let owner =
            self.function.filter(|&own| self.program.functions[own].parameters.contains(&name));
        if owner.is_none() {
            self.symbols.globals.insert(name);
            if self.symbols.functions.contains_key(name) {
                let message = format!(
                    "function `{name}' called with space between name and `(', or used as a variable"
                );
                self.mistake.get_or_insert(Mistake::new(self.at, message));
            }
        }
        (owner, name)
    }

    fn array(&mut self, array: &Expr<'a>) {
        if let Expr::Variable(name) = array {
            let variable = self.variable(name);
            self.symbols.arrays.insert(variable);
        } else {
            self.has_subarrays = true;
        }
    }

    fn statement(&mut self, statement: &Statement<'a>) {
        self.at = statement.at;
        let (expressions, statements): (Vec<&Expr>, Vec<&Statement>) = match &statement.action {
            Action::Evaluate(value) => (vec![value], vec![]),
            Action::Print(_, items, target) => {
                (items.iter().chain(target.iter().map(|(_, name)| name)).collect(), vec![])
            }
            Action::Block(statements) => (vec![], statements.iter().collect()),
            Action::If(condition, then, otherwise) => {
                (vec![condition], [&**then].into_iter().chain(otherwise.as_deref()).collect())
            }
            Action::Range(first, last, body) => (vec![first, last], vec![body]),
            Action::Loop { condition, step, body } => {
                (condition.iter().collect(), [&**body].into_iter().chain(step.as_deref()).collect())
            }
            Action::Do(body, condition) => (vec![condition], vec![body]),
            Action::ForIn { variable, array, body } => {
                self.array(array);
                (vec![variable, array], vec![body])
            }
            Action::Switch(subject, cases) => (
                cases.iter().flat_map(|(label, _)| label).chain([subject]).collect(),
                cases.iter().map(|(_, body)| body).collect(),
            ),
            Action::Delete(array, subscripts) => {
                self.array(array);
                (subscripts.iter().chain([array]).collect(), vec![])
            }
            Action::Exit(value) | Action::Return(value) => (value.iter().collect(), vec![]),
            Action::Break | Action::Continue | Action::Next | Action::NextFile => return,
        };
        expressions.into_iter().for_each(|expression| self.expression(expression));
        statements.into_iter().for_each(|statement| self.statement(statement));
    }

    fn expression(&mut self, expression: &Expr<'a>) {
        match expression {
            Expr::Variable(name) => drop(self.variable(name)),
            Expr::Element(array, _) | Expr::In(array, _) => self.array(array),
            Expr::IndirectCall(_) => self.symbols.has_indirect_calls = true,
            Expr::Builtin(builtin, arguments) => {
                self.symbols.asks_types |= *builtin == Builtin::Typeof;
                for (index, argument) in arguments.iter().enumerate() {
                    if builtin.role(index) == Role::Array {
                        self.array(argument);
                    }
                }
            }
            Expr::Call(name, arguments) => self.call(name, arguments),
            _ => {}
        }
        expression.for_each_operand(|operand| self.expression(operand));
    }

    fn call(&mut self, name: &str, arguments: &[Expr<'a>]) {
        let Some(&number) = self.symbols.functions.get(name) else { return };
        if arguments.len() > self.program.functions[number].parameters.len() {
            let message = format!("function `{name}' called with more arguments than declared");
            self.symbols.warnings.push(Mistake::new(self.at, message));
        }
        for (argument, parameter) in
            arguments.iter().zip(&self.program.functions[number].parameters)
        {
            let parameter = (Some(number), *parameter);
            match argument {
                Expr::Variable(name) => {
                    let argument = self.variable(name);
                    self.passed.push((argument, parameter));
                }
                Expr::Element(..) => self.given_elements.push(parameter),
                _ => {}
            }
        }
    }
}
