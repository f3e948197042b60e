//! The bindings that a filter runs under.

use std::rc::Rc;

use crate::filter::Filter;
use crate::stack;
use crate::value::Value;

pub enum Binding<'p> {
    Value(Value),
    Closure(&'p Filter, Scope<'p>),
    Label(u64),
}

pub type Scope<'p> = Chain<Binding<'p>>;

/// A list that shares its older part with the lists that it was made from.
pub struct Chain<T>(Option<Rc<Link<T>>>);

struct Link<T>(Option<(T, Chain<T>)>);

impl<T> Drop for Link<T> {
    fn drop(&mut self) {
        stack::release(&mut self.0);
    }
}

impl<T> Clone for Chain<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Chain<T> {
    pub const EMPTY: Self = Self(None);

    #[inline]
    pub fn with(self, newest: T) -> Self {
        Self(Some(Rc::new(Link(Some((newest, self))))))
    }

    #[inline]
    fn split(&self) -> Option<&(T, Self)> {
        self.0.as_ref()?.0.as_ref()
    }

    /// Newest first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.split(), |(_, older)| older.split()).map(|(item, _)| item)
    }

    #[inline]
    pub fn without_newest(&self, count: usize) -> Self {
        let all = || (0..count).try_fold(self, |chain, _| chain.split().map(|(_, older)| older));
        (count < usize::MAX).then(all).flatten().map_or(Self::EMPTY, Self::clone)
    }
}

impl Scope<'_> {
    #[inline]
    pub fn variable(&self, inside: usize) -> Value {
        if let Some(Binding::Value(value)) = self.iter().nth(inside) {
            value.clone()
        } else {
            Value::Null
        }
    }
}
