//! Expands `${...}`: finds the value, applies fallbacks and slices, and hands on the result.

use super::sink::Sink;
use super::slice::SliceSource;
use super::{Context, Purpose};
use crate::options::Switch;
use crate::shell::{Flow, Origin, Shell, Unwind};
use crate::syntax::{Fallback, Fragment, Join, Name, Operator, Parameter, Parser, Part, Subscript};
use crate::text::{Bytes, decimal};
use crate::vars::{Attributes, Id, Key, SHORT, Selector};

pub(super) enum Found {
    Unset,
    One(Bytes),
    Many(Vec<Bytes>, Join),
}

impl Found {
    pub(super) fn map(self, mut change: impl FnMut(Bytes) -> Flow<Bytes>) -> Flow<Self> {
        Ok(match self {
            Self::Unset => Self::Unset,
            Self::One(text) => Self::One(change(text)?),
            Self::Many(items, join) => {
                Self::Many(items.into_iter().map(change).collect::<Flow<_>>()?, join)
            }
        })
    }
}

impl From<Option<&[u8]>> for Found {
    fn from(text: Option<&[u8]>) -> Self {
        text.map_or(Self::Unset, |text| Self::One(text.into()))
    }
}

impl Parameter {
    /// How messages name it.
    pub(super) fn label(&self) -> Bytes {
        let mark = |join| if join == Join::Apart { "@" } else { "*" };
        match (&self.name, &self.subscript) {
            (Name::Variable(name), None) => name.clone(),
            (Name::Variable(name), Some(Subscript::All(join))) => {
                bytes![name, "[", mark(*join), "]"]
            }
            (Name::Variable(name), Some(Subscript::Element(word))) => {
                bytes![name, "[", word.raw, "]"]
            }
            (Name::Positional(number), _) => decimal(*number),
            (Name::All(join), _) => mark(*join).into(),
            (Name::Special(byte), _) => vec![*byte],
        }
    }

    fn selector(&self) -> Option<Selector<'_>> {
        match &self.subscript {
            Some(Subscript::Element(word)) => Some(Selector::Word(word)),
            _ => None,
        }
    }
}

impl Shell {
    pub(super) fn expand_parameter(
        &mut self,
        parameter: &Parameter,
        context: Context,
        sink: &mut Sink,
    ) -> Flow {
        let found = match parameter {
            Parameter {
                name: Name::Variable(name),
                subscript: None,
                indirect: false,
                operator: Operator::None,
            } if let Some(variable) = self.vars.find(name).map(|id| &self.vars[id])
                && variable.is_plain()
                && let Some(text) = variable.text() =>
            {
                self.emit(text, context, sink);
                return Ok(());
            }
            Parameter { name: Name::Variable(prefix), operator: Operator::Names(join), .. } => {
                let ids = self
                    .vars
                    .visible()
                    .into_iter()
                    .filter(|&id| !self.vars[id].has(Attributes::UNSET));
                let names =
                    ids.map(|id| self.vars.name(id)).filter(|name| name.starts_with(prefix));
                match join {
                    Join::Apart => Found::Many(names.map(Bytes::from).collect(), *join),
                    Join::Together => Found::One(bstr::join(self.separators().first(), names)),
                }
            }
            Parameter {
                subscript: Some(Subscript::All(join)), operator: Operator::Keys, ..
            } => Found::Many(
                self.variable_of(parameter).map(|id| self.vars[id].keys()).unwrap_or_default(),
                *join,
            ),
            Parameter { name: Name::Variable(name), subscript: None, indirect: true, operator }
                if self.vars.is_reference(name) =>
            {
                let target = self.resolve(name);
                let subscript =
                    target.subscript.map(|text| bytes!["[", text, "]"]).unwrap_or_default();
                self.operate_on(
                    Found::One(bytes![target.name, subscript]),
                    parameter,
                    operator,
                    context,
                    sink,
                )?
            }
            Parameter { indirect: true, operator, .. } => match self.indirect(parameter)? {
                Some(target) => self.operate(&target, operator, context, sink)?,
                None if matches!(operator, Operator::Transform(_)) => Found::Unset,
                None => self.operate_on(Found::Unset, parameter, operator, context, sink)?,
            },
            Parameter { operator, .. } => self.operate(parameter, operator, context, sink)?,
        };
        self.emit_found(found, context, sink);
        Ok(())
    }

    /// The variable that the parameter's name leads to.
    pub(super) fn variable_of(&mut self, parameter: &Parameter) -> Option<Id> {
        let Name::Variable(name) = &parameter.name else { return None };
        self.resolve(name).id
    }

    /// The parameter that this one's value names.
    fn indirect(&mut self, parameter: &Parameter) -> Flow<Option<Parameter>> {
        let text = match self.fetch(parameter)? {
            Found::One(text) => text,
            Found::Many(items, _) if !items.is_empty() => items.join(&b' '),
            _ if matches!(parameter.name, Name::Variable(_))
                && self.variable_of(parameter).is_none() =>
            {
                return Err(self.fail(bytes![parameter.label(), ": invalid indirect expansion"]));
            }
            _ => return Ok(None),
        };
        let mut parts = Parser::fragment(&bytes!["${", text, "}"], Fragment::Word, self.dialect())
            .unwrap_or_default();
        match parts.pop() {
            Some(Part::Parameter(target))
                if parts.is_empty()
                    && matches!(
                        *target,
                        Parameter { indirect: false, operator: Operator::None, .. }
                    ) =>
            {
                Ok(Some(*target))
            }
            _ => Err(self.fail(bytes![text, ": invalid variable name"])),
        }
    }

    fn fetch(&mut self, parameter: &Parameter) -> Flow<Found> {
        Ok(match (&parameter.name, &parameter.subscript) {
            (Name::Variable(_), Some(Subscript::All(join))) => Found::Many(
                self.variable_of(parameter).map(|id| self.vars[id].values()).unwrap_or_default(),
                *join,
            ),
            (Name::Variable(name), None) if let Some((id, join)) = self.referenced_list(name) => {
                Found::Many(id.map(|id| self.vars[id].values()).unwrap_or_default(), join)
            }
            // A reference to an element has no elements of its own.
            (Name::Variable(name), Some(_))
                if self.vars.is_reference(name) && self.resolve(name).subscript.is_some() =>
            {
                Found::Unset
            }
            (Name::Variable(name), _) => {
                let location = self.locate(name, parameter.selector())?;
                self.check_key(&location);
                self.load(&location).into()
            }
            (Name::Positional(0), _) => Found::One(self.name.clone()),
            (Name::Positional(number), _) => {
                self.positional.get(number - 1).map(Vec::as_slice).into()
            }
            (Name::All(join), _) => Found::Many(self.positional.to_vec(), *join),
            (Name::Special(b'#'), _) => Found::One(decimal(self.positional.len())),
            (Name::Special(b'?'), _) => Found::One(decimal(self.status)),
            (Name::Special(b'$'), _) => Found::One(decimal(self.pid)),
            (Name::Special(b'!'), _) => self.jobs.latest.map(decimal).as_deref().into(),
            (Name::Special(_), _) => Found::One(match self.origin {
                Origin::Argument => bytes![self.options.letters(), "c"],
                Origin::Stdin => bytes![self.options.letters(), "s"],
                Origin::File => self.options.letters(),
            }),
        })
    }

    /// The array, if `name` is a reference to `array[@]` or `array[*]`.
    fn referenced_list(&mut self, name: &[u8]) -> Option<(Option<Id>, Join)> {
        let variable = &self.vars[self.vars.find(name)?];
        let join = match variable.text().filter(|_| variable.has(Attributes::REFERENCE))? {
            [.., b'[', b'@', b']'] => Join::Apart,
            [.., b'[', b'*', b']'] => Join::Together,
            _ => return None,
        };
        Some((self.resolve(name).id, join))
    }

    fn operate(
        &mut self,
        parameter: &Parameter,
        operator: &Operator,
        context: Context,
        sink: &mut Sink,
    ) -> Flow<Found> {
        // These need not copy a long text, or a whole array.
        let measures = matches!(operator, Operator::Length | Operator::Slice { .. });
        if let (true, Name::Positional(number @ 1..)) = (measures, &parameter.name)
            && self.positional.get(number - 1).is_some_and(|text| text.len() > SHORT)
        {
            return self.measure(SliceSource::Positional(number - 1), operator);
        }
        if let Name::All(join) = parameter.name {
            match operator {
                Operator::Length => return Ok(Found::One(decimal(self.positional.len()))),
                Operator::Slice { offset, length } => {
                    let (start, count) = self.list_bounds(
                        self.positional.len() as i64 + 1,
                        offset,
                        length.as_deref(),
                    )?;
                    let words = std::iter::once(&self.name).chain(&*self.positional);
                    return Ok(Found::Many(
                        words.skip(start as usize).take(count).cloned().collect(),
                        join,
                    ));
                }
                _ => {}
            }
        }
        if let Some(Subscript::All(join)) = parameter.subscript {
            match (operator, self.variable_of(parameter)) {
                (Operator::Length, Some(id)) if !self.vars[id].has(Attributes::UNSET) => {
                    return Ok(Found::One(decimal(self.vars[id].count())));
                }
                (Operator::Slice { offset, length }, Some(id)) if self.vars[id].is_array() => {
                    return Ok(Found::Many(self.slice_array(id, offset, length.as_deref())?, join));
                }
                (Operator::Slice { .. }, Some(id)) => {
                    return self.operate_on(
                        self.vars[id].text().into(),
                        parameter,
                        operator,
                        context,
                        sink,
                    );
                }
                _ => {}
            }
        }
        let counts = matches!(operator, Operator::Length);
        if let (true, Name::Variable(name)) = (measures, &parameter.name)
            && match parameter.subscript {
                None => self.referenced_list(name).is_none(),
                Some(Subscript::Element(_)) => counts || !self.vars.is_reference(name),
                Some(Subscript::All(_)) => false,
            }
        {
            let location = self.locate(name, parameter.selector())?;
            if !counts || parameter.subscript.is_none() {
                self.check_key(&location);
            } else if location.id.is_some() && location.key.as_ref().is_some_and(Key::is_bad) {
                return Err(self.abort(bytes![parameter.label(), ": bad array subscript"]));
            }
            if let Some(id) = location.id
                && self.load(&location).is_some_and(|text| text.len() > SHORT)
            {
                return self.measure(SliceSource::Variable(id, location.key.as_ref()), operator);
            }
            return self.operate_on(
                self.load(&location).into(),
                parameter,
                operator,
                context,
                sink,
            );
        }
        let found = self.fetch(parameter)?;
        self.operate_on(found, parameter, operator, context, sink)
    }

    /// A slice of a text if `operator` is one, or else its length.
    fn measure(&mut self, source: SliceSource, operator: &Operator) -> Flow<Found> {
        Ok(Found::One(match operator {
            Operator::Slice { offset, length } => {
                self.slice_text(source, offset, length.as_deref())?
            }
            _ => decimal(self.characters(source).count()),
        }))
    }

    fn operate_on(
        &mut self,
        found: Found,
        parameter: &Parameter,
        operator: &Operator,
        context: Context,
        sink: &mut Sink,
    ) -> Flow<Found> {
        if let Operator::Fallback { kind, colon, word } = operator {
            let is_missing = match &found {
                Found::Unset => true,
                Found::One(text) => *colon && text.is_empty(),
                Found::Many(items, join) => {
                    let is_joined_tightly = *join == Join::Together
                        && context == Context::Quoted
                        && self.vars.separators().is_empty();
                    items.is_empty()
                        || (*colon
                            && items.iter().all(Vec::is_empty)
                            && (items.len() == 1 || is_joined_tightly))
                }
            };
            return match (kind, is_missing) {
                (Fallback::Use, true) | (Fallback::Alternative, false) => {
                    let inner = if context == Context::Quoted { context } else { Context::Operand };
                    let had_empty_list = sink.had_empty_list;
                    self.expand_parts(word, inner, sink)?;
                    sink.had_empty_list = had_empty_list;
                    sink.joins_by_spaces = false;
                    Ok(Found::Unset)
                }
                (Fallback::Assign, true) => self.assign_default(parameter, word, context),
                (Fallback::Fail, true) => Err(self.missing(parameter, word, *colon)?),
                _ => Ok(found),
            };
        }
        let counts_elements = matches!(operator, Operator::Length) && parameter.subscript.is_some();
        if self.has(Switch::NoUnset) {
            if counts_elements
                && self.variable_of(parameter).is_none_or(|id| self.vars[id].has(Attributes::UNSET))
            {
                return Err(self.fail(bytes![parameter.label(), ": unbound variable"]));
            }
            if matches!(found, Found::Unset) && !counts_elements {
                let sign = if matches!(parameter.name, Name::Variable(_)) { "" } else { "$" };
                return Err(self.fatal(bytes![sign, parameter.label(), ": unbound variable"]));
            }
        }
        Ok(match (operator, found) {
            (Operator::Length, Found::Unset) => Found::One(decimal(0)),
            (Operator::Length, Found::Many(items, _)) => Found::One(decimal(items.len())),
            (Operator::Length | Operator::Slice { .. }, Found::One(text)) => {
                self.measure(SliceSource::Text(&text), operator)?
            }
            (Operator::Transform(letter), found) => self.transform(*letter, found, parameter)?,
            (operator, found) => self.edit(operator, found)?,
        })
    }

    fn assign_default(
        &mut self,
        parameter: &Parameter,
        word: &[Part],
        context: Context,
    ) -> Flow<Found> {
        let (Name::Variable(name), None | Some(Subscript::Element(_))) =
            (&parameter.name, &parameter.subscript)
        else {
            return Err(self.fail(bytes!["$", parameter.label(), ": cannot assign in this way"]));
        };
        let value = self.expand_in(context, Purpose::Text, word)?;
        let location = self.locate(name, parameter.selector())?;
        self.store(&location, value, false)?;
        self.fetch(parameter)
    }

    fn missing(&mut self, parameter: &Parameter, word: &[Part], colon: bool) -> Flow<Unwind> {
        let message = match word {
            [] if colon => b"parameter null or not set".into(),
            [] => b"parameter not set".into(),
            _ => self.expand_text(word)?,
        };
        Ok(self.fatal(bytes![parameter.label(), ": ", message]))
    }

    fn emit_found(&self, found: Found, context: Context, sink: &mut Sink) {
        let (items, join) = match found {
            Found::Unset => return,
            Found::One(text) => return self.emit(&text, context, sink),
            Found::Many(items, join) => (items, join),
        };
        let glue = self.separators().first();
        if context == Context::Operand
            && sink.purpose == Purpose::Fields
            && !matches!(glue, b"" | b" ")
        {
            sink.joins_by_spaces |= join == Join::Apart;
            if sink.joins_by_spaces {
                for (index, item) in items.iter().enumerate() {
                    self.emit(if index > 0 { b" " } else { b"" }, context, sink);
                    sink.push_quoted(item);
                }
                return;
            }
        }
        let stays_apart =
            if context == Context::Quoted { join == Join::Apart } else { glue.is_empty() };
        if sink.purpose != Purpose::Fields || !stays_apart {
            let glue = match (sink.purpose, join) {
                (Purpose::Fields, _) => glue,
                (Purpose::Document, _) | (_, Join::Apart) => b" ",
                _ => glue,
            };
            return self.emit(&items.join(glue), context, sink);
        }
        sink.had_empty_list |= items.is_empty();
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                sink.end_field();
            }
            if context == Context::Quoted { sink.push_field(item) } else { sink.push_bare(item) }
        }
    }
}
