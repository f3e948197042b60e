//! `declare`, `local`, `export` and `readonly`.

use crate::options::Switch;
use crate::quote;
use crate::shell::{Flow, Shell, Status, Unwind};
use crate::syntax::{Parser, print};
use crate::text::{Bytes, Reference};
use crate::vars::{Attributes, Id, Item, Location, Selector, Value};

/// The value of an operand `name=(...)`, whose own text ends at the `=`.
pub struct DeclaredArray {
    /// Which operand it is: the last is 1.
    pub from_end: usize,
    pub items: Vec<Item>,
}

/// Which variable a name means.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Local,
    Global,
    /// Whichever can be seen, as for `export`.
    Visible,
}

struct Request {
    /// The letters after `-`.
    on: Bytes,
    /// The letters after `+`.
    off: Bytes,
    reach: Reach,
}

fn attributes(letters: &[u8]) -> Attributes {
    letters.iter().fold(Attributes::NONE, |all, &letter| all | Attributes::lettered(letter))
}

impl Request {
    fn has(&self, letter: u8) -> bool {
        self.on.contains(&letter)
    }

    fn parse<'a>(shell: &mut Shell, mut args: &'a [Bytes]) -> Flow<(Self, &'a [Bytes])> {
        let mut request = Self { on: Bytes::new(), off: Bytes::new(), reach: Reach::Global };
        while let Some(word @ [sign @ (b'-' | b'+'), _, ..]) = args.first().map(Vec::as_slice) {
            args = &args[1..];
            if word == b"--" {
                break;
            }
            if let Some(&letter) =
                word[1..].iter().find(|letter| !b"aAcfFgiIlnprtux".contains(letter))
            {
                return Err(shell.misuse(bytes![[*sign, letter], ": invalid option"]));
            }
            if *sign == b'-' { &mut request.on } else { &mut request.off }.extend(&word[1..]);
        }
        if !request.has(b'g') {
            request.reach =
                if shell.vars.function_scope() > 0 { Reach::Local } else { Reach::Visible };
        }
        Ok((request, args))
    }

    fn run(&self, shell: &mut Shell, operands: &[Bytes]) -> Flow<Status> {
        match (self.has(b'f') || self.has(b'F'), operands) {
            (true, []) => list_functions(shell, self),
            (true, _) => {
                return shell.for_each(operands, |shell, name| self.declare_function(shell, name));
            }
            (false, []) => self.list(shell, |_, _| true),
            (false, _) if self.has(b'p') => {
                return shell.for_each(operands, |shell, name| show(shell, name));
            }
            (false, _) => {
                let mut arrays = std::mem::take(&mut shell.declared_arrays);
                return shell.for_each(operands.iter().enumerate(), |shell, (index, operand)| {
                    let at =
                        arrays.iter().position(|array| array.from_end == operands.len() - index);
                    self.declare(shell, operand, at.map(|at| arrays.swap_remove(at).items))
                });
            }
        }
        Ok(0)
    }

    fn list(&self, shell: &mut Shell, is_wanted: impl Fn(&Shell, Id) -> bool) {
        let wanted = attributes(&self.on);
        for id in shell.vars.visible() {
            shell.refresh(id);
            let variable = &shell.vars[id];
            let has_shape =
                b"aA".iter().all(|&shape| !self.has(shape) || variable.letters().contains(&shape));
            if has_shape
                && (wanted == Attributes::NONE || variable.has(wanted))
                && is_wanted(shell, id)
            {
                let line = shell.vars.declaration(id);
                match (shell.builtin, line.splitn(3, |&byte| byte == b' ').last()) {
                    (Some(name @ ("export" | "readonly")), Some(rest))
                        if shell.has(Switch::Posix) =>
                    {
                        shell.print_line(bytes![name, " ", rest])
                    }
                    _ => shell.print_line(line),
                }
            }
        }
    }

    fn declare_function(&self, shell: &mut Shell, name: &[u8]) -> Flow {
        let changes =
            attributes(&self.on) | attributes(&self.off) != Attributes::NONE && !self.has(b'p');
        let is_debugging = shell.has(Switch::ExtDebug);
        let Some(function) = shell.functions.get_mut(name) else {
            return Err(match shell.builtin {
                Some("export" | "readonly") => shell.reject(bytes![name, ": not a function"]),
                _ if self.has(b'p') => shell.reject(bytes![name, ": not found"]),
                _ => Unwind::Failed(1),
            });
        };
        if changes {
            let off = attributes(&self.off).without(Attributes::READ_ONLY);
            function.attributes = function.attributes.without(off) | attributes(&self.on);
            return Ok(());
        }
        let text = match self.has(b'F') {
            true if self.has(b'p') => function_heading(name, function.attributes),
            true if is_debugging => {
                bytes![name, format!(" {} ", function.body.line), function.source]
            }
            true => name.into(),
            false => print::function(name, &function.body),
        };
        shell.print_line(text);
        Ok(())
    }

    /// Finds or makes the variable. It comes with any subscript that a reference to it held.
    fn variable(&self, shell: &mut Shell, name: &[u8]) -> Flow<(Id, Option<Bytes>)> {
        let id = match self.reach {
            Reach::Local => make_local(shell, name, self.has(b'I'))?,
            Reach::Global => shell.vars.declare(name, 0),
            Reach::Visible => {
                if self.has(b'x') || self.has(b'r') {
                    shell.keep_temporary(name);
                }
                shell.vars.find_or_declare(name)
            }
        };
        if !shell.vars[id].has(Attributes::REFERENCE) || self.has(b'n') || self.off.contains(&b'n')
        {
            return Ok((id, None));
        }
        let target = shell.resolve(name);
        if target.name.is_empty() {
            return Err(Unwind::Failed(1));
        }
        if self.reach == Reach::Local && *target.name != *name {
            return Ok((make_local(shell, &target.name, self.has(b'I'))?, target.subscript));
        }
        Ok((
            target.id.unwrap_or_else(|| shell.vars.find_or_declare(&target.name)),
            target.subscript,
        ))
    }

    fn declare(&self, shell: &mut Shell, operand: &[u8], items: Option<Vec<Item>>) -> Flow {
        let is_marking = matches!(shell.builtin, Some("export" | "readonly"));
        let (reference, value, append) = match Reference::split(operand) {
            Some((Reference { subscript: Some(_), .. }, _)) if is_marking => {
                return Err(shell.not_an_identifier(operand));
            }
            Some((reference, [])) => (reference, None, false),
            Some((reference, [b'=', value @ ..])) => (reference, Some(value), false),
            Some((reference, [b'+', b'=', value @ ..])) => (reference, Some(value), true),
            _ => return Err(shell.not_an_identifier(operand)),
        };
        if self.has(b'n') {
            self.check_reference(shell, reference, value)?;
        }
        let (id, referenced) = self.variable(shell, reference.name)?;
        if self.off.contains(&b'n') && value.is_some() && shell.vars[id].has(Attributes::REFERENCE)
        {
            // The value goes through the reference before that is undone.
            let off = self.off.iter().copied().filter(|&letter| letter != b'n').collect();
            Self { on: self.on.clone(), off, reach: self.reach }.declare(shell, operand, items)?;
            return self.declare_plain(shell, reference.name);
        }
        let name = shell.vars.name(id).to_vec();
        let changes_value = value.is_some() || self.off.contains(&b'r') || self.has(b'n');
        if shell.vars[id].has(Attributes::READ_ONLY) && changes_value {
            let message = bytes![name, ": readonly variable"];
            return Err(if is_marking { shell.fail(message) } else { shell.reject(message) });
        }
        if value.is_some() || !is_marking {
            self.shape(shell, id, reference.subscript.is_some())?;
        }
        let (on, mut off) = (attributes(&self.on), attributes(&self.off));
        let cases = Attributes::LOWER | Attributes::UPPER | Attributes::CAPITAL;
        // Each of these turns the others off.
        for case in [Attributes::LOWER, Attributes::UPPER, Attributes::CAPITAL] {
            if on.has(case) {
                off = off | cases.without(case);
            }
        }
        shell.vars[id].attributes =
            (shell.vars[id].attributes | on.without(Attributes::READ_ONLY)).without(off);
        let subscript = reference.subscript.or(referenced.as_deref());
        let takes_list = subscript.is_none()
            && shell.vars[id].is_array()
            && (!is_marking || self.has(b'a') || self.has(b'A'));
        match (items, value) {
            (Some(items), _) => shell.store_array(&name, Some(id), items, append)?,
            (_, Some(text @ [b'(', .., b')'])) if takes_list => {
                let elements = Parser::array_text(text, shell.dialect())
                    .map_err(|error| shell.fail(&error.messages[0]))?;
                let items = shell.expand_elements(&elements, shell.vars[id].is_associative())?;
                shell.store_array(&name, Some(id), items, append)?;
            }
            (_, Some(text)) => {
                if is_marking {
                    let shown = if text.is_empty() {
                        Bytes::new()
                    } else {
                        quote::if_needed(text, shell.vars.encoding())
                    };
                    shell.trace(|_| bytes![operand[..operand.len() - text.len()], shown])?;
                }
                let key =
                    subscript.map(|text| shell.key(Some(id), Selector::Text(text))).transpose()?;
                shell.store(
                    &Location { name: name.into(), id: Some(id), key },
                    text.into(),
                    append,
                )?;
            }
            (None, None) => {}
        }
        if self.has(b'r') {
            shell.vars[id].mark(Attributes::READ_ONLY, true);
        }
        Ok(())
    }

    /// Makes a reference an ordinary variable.
    fn declare_plain(&self, shell: &mut Shell, name: &[u8]) -> Flow {
        Self { on: Bytes::new(), off: b"n".into(), reach: self.reach }.declare(shell, name, None)
    }

    fn check_reference(
        &self,
        shell: &mut Shell,
        reference: Reference,
        value: Option<&[u8]>,
    ) -> Flow {
        let name = reference.name;
        let scope = if self.reach == Reach::Local { shell.vars.function_scope() } else { 0 };
        let old = shell.vars.find_in(name, scope).map(|id| &shell.vars[id]);
        if reference.subscript.is_some() || old.is_some_and(|old| old.is_array()) {
            return Err(shell.reject(bytes![name, ": reference variable cannot be an array"]));
        }
        let Some(text) = value.or(old.and_then(|old| old.text())).map(Bytes::from) else {
            return Ok(());
        };
        match Reference::parse(&text) {
            None => {
                Err(shell.reject(bytes!["`", text, "': invalid variable name for name reference"]))
            }
            Some(target) if target.name == name && scope == 0 => {
                Err(shell.reject(bytes![name, ": nameref variable self references not allowed"]))
            }
            Some(target) if target.name == name => {
                shell.reject(bytes!["warning: ", name, ": circular name reference"]);
                Ok(())
            }
            Some(_) => Ok(()),
        }
    }

    /// Makes the variable the kind of array that was asked for.
    fn shape(&self, shell: &mut Shell, id: Id, has_subscript: bool) -> Flow {
        let variable = &mut shell.vars[id];
        let fault = match variable.value {
            Value::Indexed(_) if self.has(b'A') => "cannot convert indexed to associative array",
            Value::Associative(_) if self.has(b'a') => {
                "cannot convert associative to indexed array"
            }
            _ if variable
                .letters()
                .iter()
                .any(|shape| b"aA".contains(shape) && self.off.contains(shape)) =>
            {
                "cannot destroy array variables in this way"
            }
            _ => {
                if self.has(b'a') || self.has(b'A') || has_subscript {
                    variable.widen(self.has(b'A'));
                }
                return Ok(());
            }
        };
        Err(shell.reject(bytes![shell.vars.name(id), ": ", fault]))
    }
}

fn make_local(shell: &mut Shell, name: &[u8], inherits: bool) -> Flow<Id> {
    let scope = shell.vars.function_scope();
    // An assignment before an `eval` in this function serves as the local.
    let inner = (scope..shell.vars.depth()).rev().find_map(|scope| shell.vars.find_in(name, scope));
    if let Some(id) = inner {
        shell.vars[id].mark(Attributes::TEMPORARY, false);
        return Ok(id);
    }
    let outer = shell.vars.find(name).map(|id| &shell.vars[id]);
    if outer.is_some_and(|outer| outer.has(Attributes::READ_ONLY) && outer.scope == 0) {
        return Err(shell.reject(bytes![name, ": readonly variable"]));
    }
    let is_exported = outer.is_some_and(|outer| outer.has(Attributes::EXPORTED));
    let inherits = inherits || shell.has(Switch::LocalVarInherit);
    let inherited = outer.filter(|outer| inherits || outer.has(Attributes::TEMPORARY)).cloned();
    let id = shell.vars.declare(name, scope);
    let variable = &mut shell.vars[id];
    if let Some(outer) = inherited {
        variable.value = outer.value;
        variable.attributes =
            outer.attributes.without(Attributes::TEMPORARY | Attributes::REFERENCE);
    }
    variable.mark(Attributes::EXPORTED, is_exported);
    if name == b"OPTIND" {
        let outer = std::mem::take(&mut shell.builtin_state.option_offset);
        shell.builtin_state.outer_option_offsets.push((scope, outer));
    }
    Ok(id)
}

fn show(shell: &mut Shell, name: &[u8]) -> Flow {
    let id = match shell.builtin {
        Some("local") => shell.vars.find_in(name, shell.vars.function_scope()),
        _ => shell.vars.find(name),
    };
    let id = id.ok_or_else(|| shell.reject(bytes![name, ": not found"]))?;
    shell.refresh(id);
    shell.print_line(shell.vars.declaration(id));
    Ok(())
}

fn function_heading(name: &[u8], attributes: Attributes) -> Bytes {
    let letters: Bytes = b"rtx"
        .iter()
        .copied()
        .filter(|&letter| attributes.has(Attributes::lettered(letter)))
        .collect();
    bytes!["declare -f", letters, " ", name]
}

fn list_functions(shell: &mut Shell, request: &Request) {
    let wanted = attributes(&request.on);
    let mut functions: Vec<_> = shell.functions.clone().into_iter().collect();
    functions.retain(|(_, function)| wanted == Attributes::NONE || function.attributes.has(wanted));
    functions.sort_by(|one, other| one.0.cmp(&other.0));
    for (name, function) in functions {
        if !request.has(b'F') {
            shell.print_line(print::function(&name, &function.body));
        }
        if request.has(b'F') || (function.attributes != Attributes::NONE && request.has(b'f')) {
            shell.print_line(function_heading(&name, function.attributes));
        }
    }
}

/// What `set` and `declare` print with no arguments.
pub(super) fn list_everything(shell: &mut Shell) {
    for id in shell.vars.visible() {
        shell.refresh(id);
        shell.vars.assignment(id).into_iter().for_each(|line| shell.print_line(line));
    }
    if !(shell.has(Switch::Posix) && shell.builtin == Some("set")) {
        list_functions(
            shell,
            &Request { on: Bytes::new(), off: Bytes::new(), reach: Reach::Visible },
        );
    }
}

pub fn declare(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let (request, operands) = Request::parse(shell, args)?;
    if operands.is_empty() && request.on.is_empty() {
        list_everything(shell);
        return Ok(0);
    }
    request.run(shell, operands)
}

pub fn local(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    let scope = shell.vars.function_scope();
    if scope == 0 {
        return Err(shell.reject("can only be used in a function"));
    }
    let (request, operands) = Request::parse(shell, args)?;
    if operands.is_empty() {
        let all = Request { on: Bytes::new(), ..request };
        all.list(shell, |shell, id| {
            shell.vars[id].scope == scope && !shell.vars[id].has(Attributes::TEMPORARY)
        });
        return Ok(0);
    }
    // `local -` has the options put back when the function returns.
    if operands.iter().any(|operand| operand == b"-") {
        let options = shell.options;
        shell
            .frames
            .last_mut()
            .into_iter()
            .for_each(|frame| _ = frame.options.get_or_insert(options));
        let rest: Vec<_> = operands.iter().filter(|operand| *operand != b"-").cloned().collect();
        return if rest.is_empty() { Ok(0) } else { request.run(shell, &rest) };
    }
    request.run(shell, operands)
}

/// `export` and `readonly`, which give the attribute `letter`.
fn mark(shell: &mut Shell, args: &[Bytes], letter: u8) -> Flow<Status> {
    let flags = shell.flags(args, "aAfnp")?;
    let mut on: Bytes = b"aAf".iter().copied().filter(|&shape| flags.has(shape)).collect();
    let mut off = Bytes::new();
    match (flags.has(b'n') && !flags.operands.is_empty(), letter) {
        (true, b'x') => off.push(letter),
        (true, _) => {}
        (false, _) => on.push(letter),
    }
    Request { on, off, reach: Reach::Visible }.run(shell, flags.operands)
}

pub fn export(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    mark(shell, args, b'x')
}

pub fn readonly(shell: &mut Shell, args: &[Bytes]) -> Flow<Status> {
    mark(shell, args, b'r')
}
