//! Reads a program, and resolves its names as it goes.

mod cursor;
mod expression;
mod module;
mod pattern;
mod term;

use std::path::PathBuf;

use crate::builtins;
use crate::filter::{Binder, Filter, Program};
use crate::stack;
use crate::value::Object;
use cursor::Cursor;

/// The greatest height of a filter, which bounds the recursion of dropping it.
const MAX_DEPTH: usize = 5000;

/// A mistake, with the line that it is on.
type Parsed<T = Filter> = Result<T, String>;

/// What a program is read in the light of.
pub struct Setting<'a> {
    pub arguments: &'a Object,
    pub library_path: &'a [PathBuf],
}

#[derive(Clone)]
enum Meaning {
    Variable,
    Label,
    Parameter,
    Function {
        arity: usize,
        number: usize,
    },
    /// The variable that a module's data is imported as.
    Data(crate::value::Value),
}

impl Meaning {
    /// Whether it has a binding when the program runs.
    fn is_bound(&self) -> bool {
        matches!(self, Self::Variable | Self::Label | Self::Parameter)
    }
}

/// What outlasts one text.
#[derive(Default)]
struct Library {
    functions: Vec<Filter>,
    /// The built-in definitions that have been needed, by name and arity.
    loaded: Vec<(String, usize, usize)>,
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    setting: &'a Setting<'a>,
    library: &'a mut Library,
    scope: Vec<(String, Meaning)>,
    depth: usize,
}

pub fn parse(text: &str, setting: &Setting) -> Parsed<Program> {
    let mut library = Library::default();
    let cursor = Cursor::new(text, "<top-level>");
    let mut parser = Parser { cursor, setting, library: &mut library, scope: Vec::new(), depth: 0 };
    parser.header()?;
    let main = if parser.cursor.is_at_end() { Filter::Identity } else { parser.pipe()? };
    parser.cursor.expect_end()?;
    Ok(Program { main, functions: library.functions })
}

impl Parser<'_> {
    /// A parser for another text, which sees none of this one's names.
    fn other<'b>(&'b mut self, text: &'b str, origin: &'b str) -> Parser<'b> {
        let Self { setting, library, depth, .. } = self;
        Parser {
            cursor: Cursor::new(text, origin),
            setting,
            library,
            scope: Vec::new(),
            depth: *depth,
        }
    }

    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self
                .cursor
                .mistake(&format!("program is nested more than {MAX_DEPTH} levels deep")));
        }
        Ok(())
    }

    /// Names that `parse` adds go out of scope after it.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let (depth, names) = (self.depth, self.scope.len());
        self.descend()?;
        let parsed = stack::guard(|| parse(self));
        self.depth = depth;
        self.scope.truncate(names);
        parsed
    }

    fn declare(&mut self, name: &str, meaning: Meaning) {
        self.scope.push((name.to_owned(), meaning));
    }

    /// The innermost meaning of `name` that `fits`, and how many bindings lie inside it.
    fn find(&self, name: &str, fits: impl Fn(&Meaning) -> bool) -> Option<(&Meaning, usize)> {
        let at = self.scope.iter().rposition(|(own, meaning)| own == name && fits(meaning))?;
        Some((
            &self.scope[at].1,
            self.scope[at + 1..].iter().filter(|(_, meaning)| meaning.is_bound()).count(),
        ))
    }

    fn variable(&self, name: &str) -> Parsed {
        let found =
            self.find(name, |meaning| matches!(meaning, Meaning::Variable | Meaning::Data(_)));
        Ok(Filter::Constant(match (found, name) {
            (Some((Meaning::Data(value), _)), _) => value.clone(),
            (Some((_, inside)), _) => return Ok(Filter::Variable(inside)),
            (None, "__loc__") => self.cursor.location(),
            (None, _) => match self.setting.arguments.get(name) {
                Some(value) => value.clone(),
                None if name == "ENV" => builtins::environment(),
                None => return Err(self.cursor.mistake(&format!("${name} is not defined"))),
            },
        }))
    }

    fn call(&mut self, name: &str, mut arguments: Vec<Filter>) -> Parsed {
        let count = arguments.len();
        let found = self.find(name, |meaning| match meaning {
            Meaning::Function { arity, .. } => *arity == count,
            Meaning::Parameter => count == 0,
            _ => false,
        });
        let mut argument = || Box::new(arguments.remove(0));
        Ok(match (found, name, count) {
            (Some((Meaning::Function { number, .. }, outer)), ..) => {
                Filter::Call { function: *number, outer, arguments }
            }
            (Some((_, inside)), ..) => Filter::Parameter(inside),
            (_, "empty", 0) => Filter::Empty,
            (_, "select", 1) => argument().choose(Filter::Identity, Filter::Empty),
            (_, "path", 1) => Filter::Path(argument()),
            (_, "getpath", 1) => Filter::GetPath(argument()),
            (_, "limit", 2) => Filter::Limit(argument(), argument()),
            _ => match builtins::native(name, count) {
                Some(native) => Filter::Native(native, arguments),
                None => Filter::Call {
                    function: self.defined_builtin(name, count)?,
                    outer: usize::MAX,
                    arguments,
                },
            },
        })
    }

    /// Reads the definition of a built-in function the first time that it is called.
    fn defined_builtin(&mut self, name: &str, arity: usize) -> Parsed<usize> {
        if let Some((.., number)) =
            self.library.loaded.iter().find(|own| own.0 == name && own.1 == arity)
        {
            return Ok(*number);
        }
        let text = builtins::definition(name, arity);
        let text =
            text.ok_or_else(|| self.cursor.mistake(&format!("{name}/{arity} is not defined")))?;
        let number = self.library.functions.len();
        self.library.loaded.push((name.to_owned(), arity, number));
        self.other(text, "<builtin>").definition().map(|()| number)
    }

    /// Reads what follows `def`, and leaves the function in scope.
    fn definition(&mut self) -> Parsed<()> {
        let name = self.cursor.name()?;
        let mut parameters = Vec::new();
        if self.cursor.eat("(") {
            while parameters.is_empty() || self.cursor.eat(";") {
                parameters.push((self.cursor.eat("$"), self.cursor.name()?));
            }
            self.cursor.expect(")")?;
        }
        self.cursor.expect(":")?;
        let number = self.library.functions.len();
        self.library.functions.push(Filter::Empty);
        self.declare(name, Meaning::Function { arity: parameters.len(), number });
        self.library.functions[number] = self.nested(|parser| {
            parameters.iter().for_each(|(_, name)| parser.declare(name, Meaning::Parameter));
            let mut values = Vec::new();
            for (_, name) in parameters.iter().filter(|(is_value, _)| *is_value) {
                parser.descend()?;
                values.push(Box::new(parser.call(name, Vec::new())?));
                parser.declare(name, Meaning::Variable);
            }
            let bind = |body, value| Filter::Bind(value, Binder::Variable, Box::new(body));
            Ok(values.into_iter().rfold(parser.pipe()?, bind))
        })?;
        self.cursor.expect(";")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str) -> Parsed<()> {
        stack::anchor();
        parse(text, &Setting { arguments: &Object::default(), library_path: &[] }).map(drop)
    }

    #[test]
    fn every_listed_builtin_can_be_called() {
        for (name, arity) in builtins::signatures() {
            let arguments = if arity == 0 {
                String::new()
            } else {
                format!("({})", vec!["."; arity].join(";"))
            };
            assert_eq!(check(&format!("{name}{arguments}")), Ok(()));
        }
    }

    #[test]
    fn any_run_of_tokens_is_read_or_refused() {
        let words: Vec<_> = r#". .a .. [ ] ( ) { } | , : ; ? ?// 1 1e " \( \ é $x as def f if then end reduce - = // @sh #"#
            .split(' ')
            .collect();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut program =
            || (0..rng.usize(1..8)).map(|_| words[rng.usize(..words.len())]).collect::<Vec<_>>();
        let read = (0..30_000)
            .filter(|round| check(&program().join([" ", ""][round % 2])).is_ok())
            .count();
        assert!((500..15_000).contains(&read), "{read}");
    }

    #[test]
    fn nesting_is_refused_past_the_limit() {
        for (open, close) in
            [("(", ")"), ("[", "]"), ("-", ""), ("", "+1"), (".|", ""), ("", ".a"), ("try ", "")]
        {
            let nested = |depth| format!("{}.a{}", open.repeat(depth), close.repeat(depth));
            assert_eq!(check(&nested(MAX_DEPTH / 5)), Ok(()));
            assert!(
                check(&nested(MAX_DEPTH + 1)).unwrap_err().contains("nested more"),
                "{open}{close}"
            );
        }
    }
}
