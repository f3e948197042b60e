//! The forms that make new values, which have no paths.

use super::item::Located;
use super::scope::Scope;
use super::{Evaluator, Last, Sink, deliver};
use crate::builtins::Native;
use crate::filter::Filter;
use crate::signal::{Outcome, Signal, fail};
use crate::value::arithmetic::Operator;
use crate::value::{Object, Value, path};

/// What is done with one combination of the outputs of some filters.
type Finish<'f> = &'f dyn Fn(Value, Vec<Value>, Sink) -> Last;

impl<'p> Evaluator<'p> {
    pub(super) fn compute(
        &self,
        filter: &'p Filter,
        scope: &Scope<'p>,
        input: Value,
        out: Sink,
    ) -> Last {
        match filter {
            Filter::Constant(value) => Ok(Some(value.clone())),
            Filter::Variable(inside) => Ok(Some(scope.variable(*inside))),
            Filter::Binary(operator, left, right) => {
                self.with_each(right, scope, input, out, |input, right, out| {
                    let last = self.eval(left, scope, input, &mut |left| {
                        deliver(operator.apply(left, right.clone()).map(Some), out)
                    })?;
                    last.map(|left| operator.apply(left, right)).transpose()
                })
            }
            Filter::Collect(body) => {
                let mut items = Vec::new();
                self.all(body, scope, input, &mut |item| {
                    items.push(item);
                    Ok(())
                })?;
                Ok(Some(items.into()))
            }
            Filter::Object(fields) => {
                let parts = fields.iter().flat_map(|(key, value)| [key, value]);
                self.combine(
                    parts,
                    scope,
                    input,
                    Vec::with_capacity(2 * fields.len()),
                    out,
                    &|_, parts, _| object(parts).map(Some),
                )
            }
            Filter::Text(parts) => {
                self.combine(parts.iter().rev(), scope, input, Vec::new(), out, &|_, parts, _| {
                    Ok(Some(
                        parts.iter().rev().filter_map(Value::as_str).collect::<String>().into(),
                    ))
                })
            }
            Filter::Native(native, arguments) if arguments.is_empty() => {
                self.native(*native, input, &[], out)
            }
            Filter::Native(native, arguments) => self.combine(
                arguments.iter().rev(),
                scope,
                input,
                Vec::new(),
                out,
                &|input, mut arguments, out| {
                    arguments.reverse();
                    self.native(*native, input, &arguments, out)
                },
            ),
            Filter::Path(body) => {
                let last = self.eval(body, scope, Located::root(input), &mut |found| {
                    out(found.path()?.into())
                })?;
                last.map(|found| found.path().map(Value::from)).transpose()
            }
            Filter::Assign(operator, target, source) => {
                self.with_each(source, scope, input, out, |input, value, _| {
                    self.assign(*operator, target, &value, scope, input).map(Some)
                })
            }
            Filter::Update(target, update) => self.update(target, update, scope, input).map(Some),
            _ => self.eval(filter, scope, input, out),
        }
    }

    fn native(&self, native: Native, input: Value, arguments: &[Value], out: Sink) -> Last {
        match native {
            Native::Pure(function) => function(input, arguments).map(Some),
            Native::Hosted(function) => function(self.host, input, arguments, out),
        }
    }

    /// Finishes each combination of the outputs of `parts`. The first part varies slowest.
    fn combine(
        &self,
        mut parts: impl Iterator<Item = &'p Filter> + Clone,
        scope: &Scope<'p>,
        input: Value,
        mut chosen: Vec<Value>,
        out: Sink,
        finish: Finish,
    ) -> Last {
        while let Some(part) = parts.next() {
            let last = self.but_last(part, scope, &input, out, |input, value, out| {
                let chosen = chosen.iter().cloned().chain([value]).collect();
                self.combine(parts.clone(), scope, input, chosen, out, finish)
            })?;
            let Some(last) = last else { return Ok(None) };
            chosen.push(last);
        }
        finish(input, chosen, out)
    }

    /// All are found before any is written to, so that `input` can then be changed in place.
    fn paths(
        &self,
        target: &'p Filter,
        scope: &Scope<'p>,
        input: &Value,
    ) -> Outcome<Vec<Vec<Value>>> {
        let mut paths = Vec::new();
        self.all(target, scope, Located::root(input.clone()), &mut |found| {
            found.path().map(|path| paths.push(path))
        })?;
        Ok(paths)
    }

    fn assign(
        &self,
        operator: Option<Operator>,
        target: &'p Filter,
        value: &Value,
        scope: &Scope<'p>,
        mut input: Value,
    ) -> Outcome {
        for keys in self.paths(target, scope, &input)? {
            let value = match operator {
                Some(operator) => operator.apply(path::take(&mut input, &keys)?, value.clone())?,
                None => value.clone(),
            };
            path::set(&mut input, &keys, value)?;
        }
        Ok(input)
    }

    /// The first output of `update` replaces each value, and with none the value is deleted.
    fn update(
        &self,
        target: &'p Filter,
        update: &'p Filter,
        scope: &Scope<'p>,
        mut input: Value,
    ) -> Outcome {
        let paths = self.paths(target, scope, &input)?;
        let mut doomed = Vec::new();
        for keys in &paths {
            // A later path may lead through a value that is to be deleted, which must stay until then.
            let old = if paths.len() == 1 {
                path::take(&mut input, keys)?
            } else {
                path::get(&input, keys)?
            };
            match self
                .limit(&Value::Number(1.0), update, scope, old, &mut |_| Ok::<_, Signal>(()))?
            {
                Some(new) => path::set(&mut input, keys, new)?,
                None => doomed.push(&keys[..]),
            }
        }
        path::delete(input, doomed)
    }
}

/// An object from keys and values in turn.
fn object(parts: Vec<Value>) -> Outcome {
    let mut object = Object::with_capacity(parts.len() / 2);
    let mut parts = parts.into_iter();
    while let (Some(key), Some(value)) = (parts.next(), parts.next()) {
        let Value::String(key) = key else {
            return fail(format!("Cannot use {} as object key", key.describe()));
        };
        *object.slot(key) = value;
    }
    Ok(object.into())
}
