//! The names of signals, as bash has them, beside the calls that act on signals.

pub use agentbox_common::signal::{name, send};
pub use agentbox_sys::signal::*;

pub type Signal = i32;

/// The signal that a number or a name, in any case and with or without `SIG`, stands for.
pub fn parse(word: &[u8]) -> Option<Signal> {
    if let Some(number) = crate::text::integer(word) {
        return (0..=LAST).find(|&signal| i64::from(signal) == number);
    }
    agentbox_common::signal::named(word)
}
