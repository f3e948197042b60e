//! Turns a syntax tree back into text, laid out as bash's `type` lays it out.

use std::rc::Rc;

use super::{
    Action, AfterArm, Argument, Arm, Assigned, Assignment, Command, Condition, Connector,
    Descriptor, Element, HereDocument, Iteration, Kind, List, Pipeline, Redirect, Simple,
    Statement, Timing, Word,
};
use crate::text::{Bytes, decimal, digits};
use crate::{limits, quote};

/// The definition of a function.
pub fn function(name: &[u8], body: &Command) -> Bytes {
    Printer::run(|printer| printer.function(name, body))
}

/// A function's body as the value of an environment variable.
pub fn exported_function(body: &Command) -> Bytes {
    Printer::run(|printer| {
        printer.is_flat = true;
        printer.put("() ");
        printer.function_body(body);
    })
}

pub fn statement(statement: &Statement) -> Bytes {
    Printer::run(|printer| printer.statement(statement))
}

/// A simple command, or the first line of a loop or `case`.
pub fn heading(command: &Command) -> Bytes {
    match &command.kind {
        Kind::For(iteration) => iteration_heading("for", iteration),
        Kind::Select(iteration) => iteration_heading("select", iteration),
        Kind::Case { subject, .. } => bytes!["case ", subject.raw, " in"],
        _ => Printer::run(|printer| printer.command(command)),
    }
}

fn words(words: &[Word], separator: &str) -> Bytes {
    bstr::join(separator, words.iter().map(|word| &word.raw))
}

fn iteration_heading(keyword: &str, iteration: &Iteration) -> Bytes {
    let list = iteration.words.as_ref().map_or_else(|| b"\"$@\"".into(), |list| words(list, " "));
    bytes![keyword, " ", iteration.name, " in ", list]
}

/// `[subscript]+=`, or the parts of it that are there.
pub fn subscript_and_sign(subscript: Option<&Word>, append: bool) -> Bytes {
    let subscript = subscript.map(|word| bytes!["[", word.raw, "]"]).unwrap_or_default();
    bytes![subscript, if append { "+=" } else { "=" }]
}

pub fn assignment(assignment: &Assignment) -> Bytes {
    let value = match &assignment.value {
        Assigned::Scalar(word) => word.raw.clone(),
        Assigned::Array(list) => elements(list),
    };
    bytes![
        assignment.name,
        subscript_and_sign(assignment.subscript.as_ref(), assignment.append),
        value
    ]
}

pub(super) fn elements(elements: &[Element]) -> Bytes {
    let texts = elements.iter().map(|element| match &element.key {
        Some(key) => bytes![subscript_and_sign(Some(key), element.append), element.value.raw],
        None => element.value.raw.clone(),
    });
    bytes!["(", bstr::join(" ", texts), ")"]
}

fn condition(tree: &Condition) -> Bytes {
    match tree {
        Condition::Any(terms) => bstr::join(" || ", terms.iter().map(condition)),
        Condition::All(terms) => bstr::join(" && ", terms.iter().map(condition)),
        Condition::Not(inner) => bytes!["! ", condition(inner)],
        Condition::Group(inner) => bytes!["( ", condition(inner), " )"],
        Condition::Unary(letter, operand) => bytes![[b'-', *letter, b' '], operand.raw],
        Condition::Binary(test) => bytes![test.0.raw, " ", test.1, " ", test.2.raw],
    }
}

#[derive(Default)]
struct Printer {
    text: Bytes,
    depth: usize,
    /// Every level is indented by one space.
    is_flat: bool,
    /// Here-documents whose bodies follow the present line.
    documents: Vec<Rc<HereDocument>>,
}

impl Printer {
    fn run(print: impl FnOnce(&mut Self)) -> Bytes {
        let mut printer = Self::default();
        print(&mut printer);
        printer.flush_documents();
        printer.text
    }

    fn put(&mut self, text: impl AsRef<[u8]>) {
        self.text.extend(text.as_ref());
    }

    fn flush_documents(&mut self) -> bool {
        let documents = std::mem::take(&mut self.documents);
        if !documents.is_empty() {
            self.put("\n");
        }
        for document in &documents {
            self.put(bytes![
                document.body.get().map_or(&[][..], |body| body),
                document.delimiter,
                "\n"
            ]);
        }
        !documents.is_empty()
    }

    fn new_line(&mut self, start: &str) {
        self.flush_documents();
        self.put("\n");
        self.put(" ".repeat(if self.is_flat { self.depth.min(1) } else { 4 * self.depth }));
        self.put(start);
    }

    fn semicolon(&mut self) {
        if !self.flush_documents() && !self.text.ends_with(b" &") {
            self.put(";");
        }
    }

    fn list(&mut self, list: &List) {
        for (index, statement) in list.iter().enumerate() {
            match index.checked_sub(1) {
                Some(before) if list[before].background && self.documents.is_empty() => {
                    self.put(" ")
                }
                Some(_) => {
                    self.semicolon();
                    self.new_line("");
                }
                None => {}
            }
            self.statement(statement);
            self.put(if statement.background { " &" } else { "" });
        }
    }

    fn indented(&mut self, list: &List) {
        self.depth += 1;
        self.new_line("");
        self.list(list);
        self.depth -= 1;
    }

    fn block(&mut self, list: &List, closer: &str) {
        self.indented(list);
        self.semicolon();
        self.new_line(closer);
    }

    fn statement(&mut self, statement: &Statement) {
        self.pipeline(&statement.first);
        for (connector, pipeline) in &statement.rest {
            self.operator(if *connector == Connector::And { " &&" } else { " ||" });
            self.pipeline(pipeline);
        }
    }

    fn operator(&mut self, operator: &str) {
        self.put(operator);
        let blanks = if self.flush_documents() { "  " } else { " " };
        self.put(blanks);
    }

    fn pipeline(&mut self, pipeline: &Pipeline) {
        self.put(match pipeline.timing {
            Some(Timing::Default) => "time ",
            Some(Timing::Portable) => "time -p ",
            None => "",
        });
        self.put(match (pipeline.negated, pipeline.commands.len(), pipeline.timing) {
            (true, ..) => "! ",
            (false, 0, None) => "! ! ",
            _ => "",
        });
        for (index, command) in pipeline.commands.iter().enumerate() {
            if index > 0 {
                self.operator(" |");
            }
            self.command(command);
        }
    }

    fn command(&mut self, command: &Command) {
        let start = self.text.len();
        limits::with_stack(|| self.kind(command));
        for redirect in &command.redirects {
            self.put(if self.text.len() > start { " " } else { "" });
            self.redirect(redirect);
        }
    }

    fn kind(&mut self, command: &Command) {
        match &command.kind {
            Kind::Simple(simple) => self.simple(simple),
            Kind::Group(list) => self.braces(|printer| printer.list(list)),
            Kind::Subshell(list) => {
                self.put("( ");
                self.list(list);
                self.flush_documents();
                self.put(" )");
            }
            Kind::If { branches, otherwise } => self.branches(branches, otherwise.as_ref()),
            Kind::While { until, condition, body } => {
                self.put(if *until { "until " } else { "while " });
                self.list(condition);
                self.semicolon();
                self.put(" do");
                self.block(body, "done");
            }
            Kind::For(iteration) | Kind::Select(iteration) => {
                self.put(bytes![heading(command), ";"]);
                self.new_line("do");
                self.block(&iteration.body, "done");
            }
            Kind::Count { clauses, body } => {
                let texts = clauses
                    .iter()
                    .map(|word| if word.raw.is_empty() { b"1" } else { &word.raw[..] });
                self.put(bytes!["for ((", bstr::join("; ", texts), "))"]);
                self.new_line("do");
                self.block(body, "done");
            }
            Kind::Case { arms, .. } => {
                self.put(bytes![heading(command), " "]);
                self.arms(arms);
            }
            Kind::Arithmetic(expression) => self.put(bytes!["((", expression.raw, "))"]),
            Kind::Condition(tree) => self.put(bytes!["[[ ", condition(tree), " ]]"]),
            Kind::Function { name, body } => {
                self.put("function ");
                self.function(name, body);
            }
            Kind::Coprocess { name, body } => {
                let is_simple = matches!(body.kind, Kind::Simple(_));
                self.put(if is_simple { b"coproc ".into() } else { bytes!["coproc ", name, " "] });
                self.command(body);
            }
        }
    }

    fn simple(&mut self, simple: &Simple) {
        let arguments = simple.arguments.iter().map(|argument| match argument {
            Argument::Word(word) => word.raw.clone(),
            Argument::Assignment(operand) => assignment(operand),
        });
        self.put(bstr::join(" ", simple.assignments.iter().map(assignment).chain(arguments)));
    }

    /// Each `elif` becomes an `if` inside an `else`.
    fn branches(&mut self, branches: &[(List, List)], otherwise: Option<&List>) {
        for (index, (condition, body)) in branches.iter().enumerate() {
            if index > 0 {
                self.depth += 1;
                self.new_line("");
            }
            self.put("if ");
            self.list(condition);
            self.semicolon();
            self.put(" then");
            self.block(
                body,
                if index + 1 < branches.len() || otherwise.is_some() { "else" } else { "fi" },
            );
        }
        if let Some(body) = otherwise {
            self.block(body, "fi");
        }
        for _ in 1..branches.len() {
            self.depth -= 1;
            self.semicolon();
            self.new_line("fi");
        }
    }

    fn arms(&mut self, arms: &[Arm]) {
        self.depth += 1;
        for arm in arms {
            self.new_line("");
            let opener = if arm.patterns[0].raw == b"esac" { "(" } else { "" };
            self.put(bytes![opener, words(&arm.patterns, " | "), ")"]);
            if arm.body.is_empty() {
                self.put("\n")
            } else {
                self.indented(&arm.body)
            }
            self.new_line(match arm.then {
                AfterArm::Stop => ";;",
                AfterArm::FallThrough => ";&",
                AfterArm::TestNext => ";;&",
            });
        }
        self.depth -= 1;
        self.new_line("esac");
    }

    fn braces(&mut self, inside: impl FnOnce(&mut Self)) {
        self.put("{ ");
        self.depth += 1;
        if self.is_flat {
            self.put(" ")
        } else {
            self.new_line("")
        }
        inside(self);
        self.depth -= 1;
        self.new_line("}");
    }

    fn function(&mut self, name: &[u8], body: &Command) {
        self.put(bytes![name, " () "]);
        self.new_line("");
        self.function_body(body);
    }

    fn function_body(&mut self, body: &Command) {
        match body.kind {
            Kind::Group(_) => self.command(body),
            _ => self.braces(|printer| printer.command(body)),
        }
    }

    fn redirect(&mut self, redirect: &Redirect) {
        let word = &redirect.word.raw;
        let copies_number =
            word == b"-" || digits::<i32>(word.strip_suffix(b"-").unwrap_or(word)).is_some();
        let usual = redirect.action.default_descriptor();
        match (&redirect.descriptor, &redirect.action) {
            (Descriptor::Variable(name), _) => self.put(bytes!["{", name, "}"]),
            (Descriptor::Number(number), _) if *number != usual => self.put(decimal(*number)),
            (_, Action::CopyInput | Action::CopyOutput) if copies_number => {
                self.put(decimal(usual))
            }
            _ => {}
        }
        self.put(match &redirect.action {
            Action::Read => "< ",
            Action::Write => "> ",
            Action::Clobber => ">| ",
            Action::Append => ">> ",
            Action::ReadWrite => "<> ",
            Action::WriteBoth => "&> ",
            Action::AppendBoth => "&>> ",
            Action::CopyInput if word != b"-" => "<&",
            Action::CopyInput | Action::CopyOutput => ">&",
            Action::HereString => "<<< ",
            Action::HereDocument(document) => {
                self.documents.push(Rc::clone(document));
                self.put(if document.strips_tabs { "<<-" } else { "<<" });
                let delimiter = &document.delimiter;
                return self.put(if document.is_literal {
                    quote::single(delimiter)
                } else {
                    delimiter.clone()
                });
            }
        });
        self.put(word);
    }
}

impl Action {
    /// The descriptor that it acts on where none is written.
    pub fn default_descriptor(&self) -> i32 {
        use Action::{CopyInput, HereDocument, HereString, Read, ReadWrite};
        i32::from(!matches!(self, Read | ReadWrite | CopyInput | HereString | HereDocument(_)))
    }
}
