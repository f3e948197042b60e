//! Dispatches the built-in functions, and has those on numbers and times.

use std::time::SystemTime;

use agentbox_common::time::{self, Zone};
use agentbox_sys::time::Tm;

use super::{Machine, Outcome, fatal};
use crate::ast::Builtin;
use crate::bytecode::Register;
use crate::runtime::chars::Case;
use crate::runtime::number;
use crate::runtime::value::{Origin, Value};

pub const TIME_FORMAT: &[u8] = b"%a %b %e %H:%M:%S %Z %Y";

pub struct Random {
    seed: f64,
    generator: fastrand::Rng,
}

impl Random {
    pub fn new(seed: f64) -> Self {
        Self { seed, generator: fastrand::Rng::with_seed(seed as i64 as u64) }
    }
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0.0, |elapsed| elapsed.as_secs() as f64)
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn builtin(
        &mut self,
        builtin: Builtin,
        to: Register,
        arguments: &[Register],
    ) -> Outcome {
        let first = arguments.first().copied().unwrap_or_default();
        let number = match builtin {
            Builtin::Length => self.length(first) as f64,
            Builtin::Index => self.index(first, arguments[1]) as f64,
            Builtin::Match => self.find_match(arguments)? as f64,
            Builtin::Split | Builtin::Patsplit => self.split(builtin, arguments)? as f64,
            Builtin::Sub | Builtin::Gsub => self.substitute(builtin, arguments)? as f64,
            Builtin::Asort | Builtin::Asorti => self.sort_array(builtin, arguments)? as f64,
            Builtin::Int => self.number(first).trunc(),
            Builtin::Sin => self.number(first).sin(),
            Builtin::Cos => self.number(first).cos(),
            Builtin::Exp => self.number(first).exp(),
            Builtin::Log => self.not_negative(builtin, first).ln(),
            Builtin::Sqrt => self.not_negative(builtin, first).sqrt(),
            Builtin::Atan2 => self.number(first).atan2(self.number(arguments[1])),
            Builtin::Rand => self.random.generator.f64(),
            Builtin::Srand => {
                let seed = if arguments.is_empty() { now() } else { self.number(first).trunc() };
                std::mem::replace(&mut self.random, Random::new(seed)).seed
            }
            Builtin::And
            | Builtin::Or
            | Builtin::Xor
            | Builtin::Compl
            | Builtin::Lshift
            | Builtin::Rshift => self.bitwise(builtin, arguments)?,
            Builtin::Strtonum => match self.get(first) {
                value @ (Value::String(text) | Value::Input(text)) if value.numeric().is_none() => {
                    number::literal(text.trim_ascii()).0
                }
                other => other.number(),
            },
            Builtin::Isarray => matches!(self.get(first), Value::Array(_)).into(),
            Builtin::Systime => now(),
            Builtin::Mktime => self.make_time(arguments).unwrap_or(-1) as f64,
            Builtin::System => self.system(&self.text(first))?,
            Builtin::Close => {
                self.close(&self.text(first), arguments.get(1).map(|&end| self.text(end)))?
            }
            Builtin::Fflush if arguments.is_empty() => self.flush(b"")?,
            Builtin::Fflush => self.flush(&self.text(first))?,
            Builtin::Gensub => return self.general_substitute(to, arguments),
            Builtin::Substr => {
                self.substring(to, arguments);
                return Ok(());
            }
            Builtin::Sprintf
            | Builtin::Tolower
            | Builtin::Toupper
            | Builtin::Strftime
            | Builtin::Typeof => {
                self.compose_result(builtin, arguments)?;
                self.registers[to as usize].set_text(Origin::Program, &self.buffer);
                return Ok(());
            }
        };
        self.slot(to).set_number(number);
        Ok(())
    }

    /// Puts the result of a function that makes a string in the buffer.
    fn compose_result(&mut self, builtin: Builtin, arguments: &[Register]) -> Outcome {
        self.buffer.clear();
        match builtin {
            Builtin::Sprintf => self.format(arguments)?,
            Builtin::Strftime => self.buffer = self.format_time(arguments).unwrap_or_default(),
            Builtin::Typeof => self.buffer.extend(self.get(arguments[0]).type_name().bytes()),
            _ => {
                let case = if builtin == Builtin::Tolower { Case::Lower } else { Case::Upper };
                let text = self.text(arguments[0]);
                self.encoding().of(&text).recase(&text, case, &mut self.buffer);
            }
        }
        Ok(())
    }

    fn not_negative(&mut self, builtin: Builtin, argument: Register) -> f64 {
        let number = self.number(argument);
        if number < 0.0 {
            self.warn(&format!("{}: received negative argument {number}", builtin.name()));
        }
        number
    }

    fn bitwise(&self, builtin: Builtin, arguments: &[Register]) -> Outcome<f64> {
        if arguments.iter().any(|&argument| self.number(argument) < 0.0) {
            return fatal(format!("{}: negative values are not allowed", builtin.name()));
        }
        let operands = arguments.iter().map(|&argument| self.number(argument) as u64);
        let distance = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
        let bits = operands.reduce(|left, right| match builtin {
            Builtin::And => left & right,
            Builtin::Or => left | right,
            Builtin::Lshift => left.unbounded_shl(distance(right)),
            Builtin::Rshift => left.unbounded_shr(distance(right)),
            _ => left ^ right,
        });
        let bits = bits.unwrap_or(0) ^ if builtin == Builtin::Compl { u64::MAX } else { 0 };
        // High bits that a float has no room for are dropped, rather than low ones rounded.
        let kept = !u64::MAX.unbounded_shl(f64::MANTISSA_DIGITS + bits.trailing_zeros());
        Ok((bits & kept) as f64)
    }

    fn zone(&self, flag: Option<&Register>) -> Zone {
        self.export_zone();
        if flag.is_some_and(|&flag| self.get(flag).is_true()) { Zone::Utc } else { Zone::Local }
    }

    fn format_time(&self, arguments: &[Register]) -> Option<Vec<u8>> {
        let format = arguments.first().map(|&format| self.text(format));
        let format = format.or_else(|| self.process_setting(b"strftime").map(|it| it.text(b"")));
        let seconds = arguments.get(1).map_or_else(now, |&seconds| self.number(seconds));
        let format = format.as_deref().unwrap_or(TIME_FORMAT);
        Some(time::format(format, &self.zone(arguments.get(2)).split(seconds as i64)?))
    }

    fn make_time(&self, arguments: &[Register]) -> Option<i64> {
        let text = self.text(arguments[0]);
        let words = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let numbers = words.map(number::prefix).take_while(|(_, length)| *length > 0);
        let fields: Vec<i32> = numbers.map(|(number, _)| number as i32).chain([-1]).collect();
        let [year, month, day, hour, minute, second, dst] = *fields.first_chunk()?;
        let mut time = Tm::default();
        (time.tm_year, time.tm_mon) = (year.saturating_sub(1900), month.saturating_sub(1));
        (time.tm_mday, time.tm_hour, time.tm_min) = (day, hour, minute);
        (time.tm_sec, time.tm_isdst) = (second, dst);
        Some(self.zone(arguments.get(1)).join(&mut time))
    }
}
