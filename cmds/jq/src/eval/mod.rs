//! Runs filters.
//!
//! A filter hands its outputs to a sink, except that it may return the last one. That output then
//! reaches the next filter with the stack unwound and no copy of the input left behind, which is
//! what makes tail calls loops, and lets a value with one owner be changed in place.

mod compute;
mod control;
mod item;
mod scope;

use std::cell::Cell;

use crate::filter::{Binder, Filter, Program};
use crate::host::Host;
use crate::signal::{Outcome, Signal, fail};
use crate::stack;
use crate::value::{Value, path};
use item::Item;
use scope::{Binding, Scope};

pub type Sink<'s, I = Value> = &'s mut dyn FnMut(I) -> Outcome<()>;

/// The output that was not given to the sink, if any.
pub type Last<I = Value> = Outcome<Option<I>>;

pub struct Evaluator<'p> {
    program: &'p Program,
    host: &'p Host,
    labels: Cell<u64>,
}

/// Hands a last output to the sink after all.
#[inline]
fn deliver<I>(last: Last<I>, out: Sink<I>) -> Outcome<()> {
    last?.map_or(Ok(()), |item| stack::guard(|| out(item)))
}

impl<'p> Evaluator<'p> {
    pub fn new(program: &'p Program, host: &'p Host) -> Self {
        Self { program, host, labels: Cell::new(0) }
    }

    pub fn run(&self, input: Value, out: Sink) -> Outcome<()> {
        self.all(&self.program.main, &Scope::EMPTY, input, out)
    }

    /// Gives every output to the sink.
    fn all<I: Item>(
        &self,
        filter: &'p Filter,
        scope: &Scope<'p>,
        input: I,
        out: Sink<I>,
    ) -> Outcome<()> {
        deliver(self.eval(filter, scope, input, out), out)
    }

    /// Calls `next` with the input and each value that `argument` gives for it.
    #[inline]
    fn with_each<I: Item, J>(
        &self,
        argument: &'p Filter,
        scope: &Scope<'p>,
        input: I,
        out: Sink<J>,
        next: impl Fn(I, Value, Sink<J>) -> Last<J>,
    ) -> Last<J> {
        let last = self.but_last(argument, scope, &input, out, &next)?;
        last.map_or(Ok(None), |value| next(input, value, out))
    }

    /// As [`Self::with_each`], but the last value is returned for the caller to go on with.
    #[inline]
    fn but_last<I: Item, J>(
        &self,
        argument: &'p Filter,
        scope: &Scope<'p>,
        input: &I,
        out: Sink<J>,
        next: impl Fn(I, Value, Sink<J>) -> Last<J>,
    ) -> Last {
        match argument {
            Filter::Constant(value) => Ok(Some(value.clone())),
            _ => self.eval(argument, scope, input.value().clone(), &mut |value| {
                deliver(next(input.clone(), value, out), out)
            }),
        }
    }

    #[inline]
    fn eval<I: Item>(
        &self,
        filter: &'p Filter,
        scope: &Scope<'p>,
        input: I,
        out: Sink<I>,
    ) -> Last<I> {
        match filter {
            Filter::Identity => Ok(Some(input)),
            _ if !stack::is_low() => self.follow(filter, scope, input, out),
            _ if stack::is_at_limit() => {
                fail(format!("recursion is too deep for {} MiB of stack", stack::LIMIT >> 20))
            }
            _ => stack::extend(|| self.follow(filter, scope, input, out)),
        }
    }

    /// Evaluates the forms that end in another filter by going on with it.
    fn follow<I: Item>(
        &self,
        mut filter: &'p Filter,
        scope: &Scope<'p>,
        mut input: I,
        out: Sink<I>,
    ) -> Last<I> {
        let (mut scope, mut inner) = (scope, None);
        loop {
            let entered = match filter {
                Filter::Identity => return Ok(Some(input)),
                Filter::Empty => return Ok(None),
                Filter::Pipe(first, second) => {
                    let last = self.eval(first, scope, input, &mut |item| {
                        self.all(second, scope, item, out)
                    })?;
                    let Some(last) = last else { return Ok(None) };
                    (filter, input) = (second, last);
                    continue;
                }
                Filter::Comma(parts) => {
                    let Some((last, others)) = parts.split_last() else { return Ok(None) };
                    others.iter().try_for_each(|part| self.all(part, scope, input.clone(), out))?;
                    filter = last;
                    continue;
                }
                Filter::If(condition, then, otherwise) => {
                    let branch =
                        |truth: Value| if truth.is_true() { &**then } else { &**otherwise };
                    let next =
                        |input, truth, out: Sink<I>| self.eval(branch(truth), scope, input, out);
                    let Some(last) = self.but_last(condition, scope, &input, out, next)? else {
                        return Ok(None);
                    };
                    filter = branch(last);
                    continue;
                }
                Filter::Bind(source, Binder::Variable, body) => {
                    let bind = |value| scope.clone().with(Binding::Value(value));
                    let next =
                        |input, value, out: Sink<I>| self.eval(body, &bind(value), input, out);
                    let Some(last) = self.but_last(source, scope, &input, out, next)? else {
                        return Ok(None);
                    };
                    filter = body;
                    bind(last)
                }
                Filter::Call { function, outer, arguments } => {
                    filter = &self.program.functions[*function];
                    let pass = |inner: Scope<'p>, argument| {
                        let (filter, scope) = resolve(argument, scope);
                        inner.with(Binding::Closure(filter, scope.clone()))
                    };
                    arguments.iter().fold(scope.without_newest(*outer), pass)
                }
                Filter::Parameter(_) => {
                    let (closure, captured) = resolve(filter, scope);
                    filter = closure;
                    captured.clone()
                }
                Filter::Index { target, key, optional } => {
                    return self.index(target, key, *optional, scope, input, out);
                }
                _ => return self.conclude(filter, scope, input, out),
            };
            scope = inner.insert(entered);
        }
    }

    /// The forms that keep track of paths, and do not end in a tail call.
    #[inline(never)]
    fn conclude<I: Item>(
        &self,
        filter: &'p Filter,
        scope: &Scope<'p>,
        input: I,
        out: Sink<I>,
    ) -> Last<I> {
        match filter {
            Filter::Iterate { optional } => iterate(&input, *optional, out),
            Filter::GetPath(keys) => self.with_each(keys, scope, input, out, |input, keys, _| {
                path::keys(&keys)?.iter().try_fold(Some(input), |item, key| {
                    item.map_or(Ok(None), |item| child(&item, key, false))
                })
            }),
            Filter::Alternative(first, second) => {
                self.alternative(first, second, scope, input, out)
            }
            Filter::Try(body, handler) => self.attempt(body, handler, scope, input, out),
            Filter::Label(body) => self.labelled(|label| {
                self.eval(body, &scope.clone().with(Binding::Label(label)), input, out)
            }),
            Filter::Break(inside) => match scope.iter().nth(*inside) {
                Some(Binding::Label(label)) => Err(Signal::Break(*label)),
                _ => Ok(None),
            },
            Filter::Limit(count, body) => {
                self.with_each(count, scope, input, out, |input, count, out| {
                    self.limit(&count, body, scope, input, out)
                })
            }
            Filter::Bind(source, binder, body) => {
                self.with_each(source, scope, input, out, |input, value, out| {
                    self.bind(binder, scope, value, &mut |scope| {
                        self.all(body, scope, input.clone(), out)
                    })
                    .map(|()| None)
                })
            }
            Filter::Fold(fold) => self.fold(fold, scope, input, out),
            _ => {
                let (value, close) = input.open();
                let last = self.compute(filter, scope, value, &mut |value| out(close(value)))?;
                Ok(last.map(close))
            }
        }
    }

    #[inline]
    fn index<I: Item>(
        &self,
        target: &'p Filter,
        key: &'p Filter,
        optional: bool,
        scope: &Scope<'p>,
        input: I,
        out: Sink<I>,
    ) -> Last<I> {
        let look_up = |input, key: &Value, out: Sink<I>| {
            let last = self.eval(target, scope, input, &mut |item| {
                deliver(child(&item, key, optional), out)
            })?;
            last.map_or(Ok(None), |item| child(&item, key, optional))
        };
        match key {
            Filter::Constant(key) => look_up(input, key, out),
            _ => {
                self.with_each(key, scope, input, out, |input, key, out| look_up(input, &key, out))
            }
        }
    }
}

/// The closure that `filter` stands for. A parameter that is passed on is not wrapped again.
fn resolve<'p, 's>(filter: &'p Filter, scope: &'s Scope<'p>) -> (&'p Filter, &'s Scope<'p>) {
    if let Filter::Parameter(inside) = filter
        && let Some(Binding::Closure(closure, captured)) = scope.iter().nth(*inside)
    {
        return (closure, captured);
    }
    (filter, scope)
}

#[inline]
fn child<I: Item>(item: &I, key: &Value, optional: bool) -> Last<I> {
    item.check_path(Some(key))?;
    match path::index(item.value(), key) {
        Err(_) if optional => Ok(None),
        found => Ok(Some(item.child(key, found?))),
    }
}

fn iterate<I: Item>(item: &I, optional: bool, out: Sink<I>) -> Last<I> {
    item.check_path(None)?;
    if optional && !matches!(item.value(), Value::Array(_) | Value::Object(_)) {
        return Ok(None);
    }
    item.value().children()?.try_fold(None, |previous, (key, value)| {
        deliver(Ok(previous), out).map(|()| Some(item.child(&key, value.clone())))
    })
}
