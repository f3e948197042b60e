//! The built-in functions: native ones, and those that `prelude.jq` defines.

mod collections;
mod formats;
mod math;
mod regex;
mod strings;
mod system;
mod time;

pub use regex::Patterns;
pub use system::environment;

use crate::eval::{Last, Sink};
use crate::host::Host;
use crate::signal::Outcome;
use crate::value::Value;

type Pure = fn(Value, &[Value]) -> Outcome;
type Hosted = fn(&Host, Value, &[Value], Sink) -> Last;

/// A function of its input and the values of its arguments.
#[derive(Clone, Copy)]
pub enum Native {
    Pure(Pure),
    /// It may reach outside the program, and give any number of outputs.
    Hosted(Hosted),
}

/// Names and arities, with their functions. A name that starts with `_` is for the prelude.
type Table<F = Pure> = &'static [(&'static str, usize, F)];

const PURE: [Table; 6] =
    [collections::TABLE, strings::TABLE, formats::TABLE, math::TABLE, math::LIBM, time::TABLE];
const HOSTED: [Table<Hosted>; 2] = [system::TABLE, regex::TABLE];

/// Each definition starts a line, and only those that a program calls are parsed.
const PRELUDE: &str = include_str!("prelude.jq");

fn natives() -> impl Iterator<Item = (&'static str, usize, Native)> {
    let pure = PURE
        .into_iter()
        .flatten()
        .map(|&(name, arity, function)| (name, arity, Native::Pure(function)));
    pure.chain(
        HOSTED
            .into_iter()
            .flatten()
            .map(|&(name, arity, function)| (name, arity, Native::Hosted(function))),
    )
}

pub fn native(name: &str, arity: usize) -> Option<Native> {
    natives().find(|own| own.1 == arity && own.0 == name).map(|(.., native)| native)
}

/// The name and the arity of the definition that `text` starts with.
fn signature(text: &str) -> (&str, usize) {
    let head = text.split_once(':').map_or(text, |(head, _)| head);
    head.split_once('(')
        .map_or((head, 0), |(name, parameters)| (name, parameters.split(';').count()))
}

fn definitions() -> impl Iterator<Item = &'static str> {
    memchr::memmem::find_iter(PRELUDE.as_bytes(), "\ndef ").map(|at| &PRELUDE[at + 5..])
}

/// The prelude from just after the `def` of this function.
pub fn definition(name: &str, arity: usize) -> Option<&'static str> {
    definitions().find(|text| text.starts_with(name) && signature(text) == (name, arity))
}

pub fn signatures() -> impl Iterator<Item = (&'static str, usize)> {
    let forms = [("empty", 0), ("select", 1), ("path", 1), ("getpath", 1), ("limit", 2)];
    natives().map(|(name, arity, _)| (name, arity)).chain(definitions().map(signature)).chain(forms)
}
