//! Prints agentbox's own `tracing` events on stderr. A library's could show a bridged server's secrets.

use std::fmt::{Debug, Write};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

struct Stderr(LevelFilter);

/// An embedder that has set a subscriber keeps it.
pub(super) fn to_stderr() {
    let level = std::env::var("AGENTBOX_LOG").ok().and_then(|level| level.parse().ok());
    let _ = tracing::subscriber::set_global_default(Stderr(level.unwrap_or(LevelFilter::INFO)));
}

impl Subscriber for Stderr {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
            && *metadata.level() <= self.0
            && metadata.target().starts_with("agentbox")
    }

    fn event(&self, event: &Event<'_>) {
        let mut line = String::from(match *event.metadata().level() {
            Level::ERROR => "agentbox: error:",
            Level::WARN => "agentbox: warning:",
            _ => "agentbox:",
        });
        event.record(&mut |_: &Field, value: &dyn Debug| _ = write!(line, " {value:?}"));
        agentbox_tool::output::write_stderr((line + "\n").as_bytes());
    }

    // No span is ever enabled.

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
