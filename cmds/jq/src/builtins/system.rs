//! Built-in functions that generate values, or reach the process's streams and environment.

use agentbox_tool::output::write_stderr;

use super::{Hosted, Table};
use crate::eval::{Last, Sink};
use crate::host::Host;
use crate::json;
use crate::signal::{Signal, fail, unfit};
use crate::value::{Object, Value};

pub const TABLE: Table<Hosted> = &[
    ("_range", 3, |_, _, bounds, out| range(bounds, out)),
    // "break" is jq's word for having no more inputs, and programs test for it.
    ("input", 0, |host, _, _, _| {
        next_input(host)?.map_or_else(|| fail("break"), |input| Ok(Some(input)))
    }),
    ("inputs", 0, |host, _, _, out| {
        while let Some(input) = next_input(host)? {
            out(input)?;
        }
        Ok(None)
    }),
    ("input_filename", 0, |host, _, _, _| {
        Ok(Some(host.inputs.borrow().file_name().map_or(Value::Null, Value::from)))
    }),
    ("input_line_number", 0, |host, _, _, _| Ok(Some(host.inputs.borrow().line_number().into()))),
    ("env", 0, |_, _, _, _| Ok(Some(environment()))),
    ("debug", 0, |_, input, _, _| {
        write_stderr(format!("[\"DEBUG:\",{}]\n", json::compact(&input)).as_bytes());
        Ok(Some(input))
    }),
    ("stderr", 0, |_, input, _, _| {
        write_stderr(input.to_text().as_bytes());
        Ok(Some(input))
    }),
    ("halt", 0, |_, _, _, _| Err(Signal::Halt(0))),
    ("halt_error", 1, |_, input, arguments, _| {
        let Some(code) = arguments[0].as_number() else {
            return unfit(&input, "halt_error/1: number required");
        };
        match input {
            Value::Null => {}
            Value::String(text) => write_stderr(text.as_bytes()),
            _ => write_stderr((json::compact(&input) + "\n").as_bytes()),
        }
        Err(Signal::Halt(code as i64 as u8))
    }),
    ("builtins", 0, |_, _, _, _| {
        let public = super::signatures().filter(|(name, _)| !name.starts_with('_'));
        Ok(Some(public.map(|(name, arity)| format!("{name}/{arity}")).collect()))
    }),
];

pub fn environment() -> Value {
    let variables = std::env::vars_os().map(|(name, value)| {
        (name.to_string_lossy().into(), Value::lossy(value.as_encoded_bytes()))
    });
    variables.collect::<Object>().into()
}

fn next_input(host: &Host) -> Last {
    Ok(host.inputs.borrow_mut().next_input()?)
}

fn range(bounds: &[Value], out: Sink) -> Last {
    let [Some(mut next), Some(end), Some(step)] = [0, 1, 2].map(|index| bounds[index].as_number())
    else {
        return fail("Range bounds must be numeric");
    };
    while (step > 0.0 && next < end) || (step < 0.0 && next > end) {
        out(next.into())?;
        next += step;
    }
    Ok(None)
}
