//! What a call prints: how it is captured, cut to the cap and kept whole.

mod binary;
mod buffer;
mod capture;
mod kept;
mod outcome;
mod relay;

pub use outcome::Outcome;

pub(crate) use binary::Image;
pub(crate) use buffer::SHORTEST_TAIL;
pub(crate) use capture::Capture;
pub(crate) use kept::{Kept, MOST_KEPT_BYTES};
pub(crate) use outcome::{
    BAD_REQUEST, BridgedResult, FAILED, KILLED, REFUSED, TIMED_OUT, UNAVAILABLE,
};
pub(crate) use relay::StderrRelay;
