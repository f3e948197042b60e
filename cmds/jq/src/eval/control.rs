//! The forms that steer other filters: errors, labels, destructuring and folds.

use super::item::Item;
use super::scope::{Binding, Scope};
use super::{Evaluator, Last, Sink, deliver};
use crate::filter::{Binder, Filter, Fold};
use crate::signal::{Outcome, Signal};
use crate::stack;
use crate::value::Value;

type Body<'b, 'p> = &'b mut dyn FnMut(&Scope<'p>) -> Outcome<()>;

impl<'p> Evaluator<'p> {
    pub(super) fn alternative<I: Item>(
        &self,
        first: &'p Filter,
        second: &'p Filter,
        scope: &Scope<'p>,
        input: I,
        out: Sink<I>,
    ) -> Last<I> {
        let mut is_found = false;
        let mut accept =
            |item: I| Some(item).filter(|item| item.value().is_true()).inspect(|_| is_found = true);
        let last =
            self.eval(first, scope, input.clone(), &mut |item| deliver(Ok(accept(item)), out))?;
        let last = last.and_then(accept);
        if is_found { Ok(last) } else { self.eval(second, scope, input, out) }
    }

    pub(super) fn attempt<I: Item>(
        &self,
        body: &'p Filter,
        handler: &'p Filter,
        scope: &Scope<'p>,
        mut input: I,
        out: Sink<I>,
    ) -> Last<I> {
        let mut sink_failed = false;
        let mut watched = |item| deliver(Ok(Some(item)), out).inspect_err(|_| sink_failed = true);
        let error = match self.eval(body, scope, input.take(), &mut watched) {
            Err(Signal::Error(error)) if !sink_failed => error,
            Err(Signal::Break(label)) if !sink_failed => {
                Value::object([("__jq", (label as f64).into())])
            }
            last => return last,
        };
        self.eval(handler, scope, input.open().1(error), out)
    }

    /// Runs `body` with a new label, until it ends or breaks to that.
    pub(super) fn labelled<I>(&self, body: impl FnOnce(u64) -> Last<I>) -> Last<I> {
        let label = self.labels.replace(self.labels.get() + 1);
        match body(label) {
            Err(Signal::Break(own)) if own == label => Ok(None),
            last => last,
        }
    }

    /// A negative count is no limit.
    pub(super) fn limit<I: Item>(
        &self,
        count: &Value,
        body: &'p Filter,
        scope: &Scope<'p>,
        input: I,
        out: Sink<I>,
    ) -> Last<I> {
        let mut left = if count.is_null() { -1.0 } else { count.number()? };
        if left <= 0.0 {
            return if left == 0.0 { Ok(None) } else { self.eval(body, scope, input, out) };
        }
        let mut reached = None;
        let last = self.labelled(|label| {
            self.eval(body, scope, input, &mut |item| {
                left -= 1.0;
                if left > 0.0 {
                    return deliver(Ok(Some(item)), out);
                }
                reached = Some(item);
                Err(Signal::Break(label))
            })
        })?;
        Ok(last.or(reached))
    }

    /// Runs `body` for each way in which `binder` takes `value` apart.
    pub(super) fn bind(
        &self,
        binder: &'p Binder,
        scope: &Scope<'p>,
        value: Value,
        body: Body<'_, 'p>,
    ) -> Outcome<()> {
        let whole = scope.clone().with(Binding::Value(value));
        let Binder::Patterns(patterns) = binder else { return body(&whole) };
        let mut outcome = Ok(());
        for pattern in patterns {
            outcome = self.destructure(&pattern.steps, &whole, &mut |parts| {
                let values = pattern
                    .exports
                    .iter()
                    .map(|export| export.map_or(Value::Null, |at| parts.variable(at)));
                body(&values.map(Binding::Value).fold(scope.clone(), Scope::with))
            });
            if !matches!(outcome, Err(Signal::Error(_))) {
                break;
            }
        }
        outcome
    }

    fn destructure(
        &self,
        steps: &'p [Filter],
        scope: &Scope<'p>,
        body: Body<'_, 'p>,
    ) -> Outcome<()> {
        let [step, rest @ ..] = steps else { return body(scope) };
        self.all(step, scope, Value::Null, &mut |part| {
            stack::guard(|| self.destructure(rest, &scope.clone().with(Binding::Value(part)), body))
        })
    }

    pub(super) fn fold<I: Item>(
        &self,
        fold: &'p Fold,
        scope: &Scope<'p>,
        input: I,
        out: Sink<I>,
    ) -> Last<I> {
        let subject = input.value().clone();
        let run = |mut state: I, out: Sink<I>| {
            self.all(&fold.source, scope, subject.clone(), &mut |value| {
                self.bind(&fold.binder, scope, value, &mut |scope| {
                    self.all(&fold.update, scope, state.take(), &mut |next| {
                        state = next;
                        fold.extract
                            .as_ref()
                            .map_or(Ok(()), |extract| self.all(extract, scope, state.clone(), out))
                    })
                })
            })?;
            Ok(fold.extract.is_none().then_some(state))
        };
        let last =
            self.eval(&fold.initial, scope, input, &mut |state| deliver(run(state, out), out))?;
        last.map_or(Ok(None), |state| run(state, out))
    }
}
