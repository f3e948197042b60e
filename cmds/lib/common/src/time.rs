//! Calendar times as the C library has them, by which several tools' answers are defined.

mod date;
mod words;

use std::ffi::{CStr, OsString};
use std::path::Path;
use std::sync::Mutex;

use agentbox_sys::time::{Tm, intern, read_zone};
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

pub use date::{Moment, now, parse_date};

/// The zone in which a time is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    /// The one that `TZ` names, or else the system's.
    Local,
    /// Universal time.
    Utc,
}

impl Zone {
    /// The calendar time of so many seconds since the epoch, if its year can be held.
    #[expect(clippy::disallowed_methods, reason = "`built_in` has just read the zone")]
    pub fn split(self, seconds: i64) -> Option<Tm> {
        if let Some(zone) = self.built_in() {
            let rules = zone.to_offset_info(Timestamp::from_second(seconds).ok()?);
            let offset = rules.offset().seconds().into();
            let mut time = Self::Utc.split(seconds + offset)?;
            (time.tm_gmtoff, time.tm_isdst) = (offset, rules.dst().is_dst().into());
            time.tm_zone = Some(intern(rules.abbreviation().as_bytes()));
            return Some(time);
        }
        if self == Self::Utc { Tm::utc(seconds) } else { Tm::local(seconds) }
    }

    /// So many seconds since the epoch, as [`format()`] writes them.
    pub fn format(self, seconds: i64, pattern: &[u8]) -> Option<Vec<u8>> {
        Some(format(pattern, &self.split(seconds)?))
    }

    /// The seconds since the epoch, or -1. It also fills in the fields that follow from the others.
    pub fn join(self, time: &mut Tm) -> i64 {
        if let Some(zone) = self.built_in() {
            let on_the_wall = Timestamp::from_second(Self::Utc.join(time)).ok();
            let instant =
                on_the_wall.and_then(|it| zone.to_timestamp(Offset::UTC.to_datetime(it)).ok());
            let Some(seconds) = instant.map(Timestamp::as_second) else { return -1 };
            *time = self.split(seconds).unwrap_or(*time);
            return seconds;
        }
        if self == Self::Utc { time.timegm() } else { time.mktime() }
    }

    fn built_in(self) -> Option<TimeZone> {
        local_zone().filter(|_| self == Self::Local)
    }
}

/// Has the C library take in the environment's zone, and gives our own copy of a named one where
/// the library has none and would take it for UTC. Both look at files, so only after a change.
fn local_zone() -> Option<TimeZone> {
    type Settings = [Option<OsString>; 2];
    static KNOWN: Mutex<Option<(Settings, Option<TimeZone>)>> = Mutex::new(None);
    let settings = ["TZ", "TZDIR"].map(std::env::var_os);
    let mut known = KNOWN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    if let Some((_, zone)) = known.as_ref().filter(|(old, _)| *old == settings) {
        return zone.clone();
    }
    read_zone();
    let [name, folder] = &settings;
    let folder = Path::new(folder.as_deref().unwrap_or("/usr/share/zoneinfo".as_ref()));
    let name = name.as_ref().and_then(|name| name.to_str()).filter(|_| !folder.exists());
    let zone =
        name.and_then(|name| TimeZoneDatabase::bundled().get(name.trim_start_matches(':')).ok());
    *known = Some((settings, zone.clone()));
    zone
}

/// What `strftime` makes of `pattern`. One with a NUL gives nothing.
pub fn format(pattern: &[u8], time: &Tm) -> Vec<u8> {
    match Zone::Local.built_in() {
        Some(_) => time.strftime(&with_epoch_seconds(pattern, *time)),
        None => time.strftime(pattern),
    }
}

/// Sets the fields that `strptime` finds in `text`, and returns the rest of it.
pub fn parse<'t>(text: &'t CStr, pattern: &CStr, time: &mut Tm) -> Option<&'t [u8]> {
    local_zone();
    time.strptime(text, pattern)
}

/// Fills in `%s`, for which the C library would look at its own idea of the zone.
fn with_epoch_seconds(mut pattern: &[u8], mut time: Tm) -> Vec<u8> {
    let offset = time.tm_gmtoff;
    let seconds = Zone::Utc.join(&mut time) - offset;
    let mut filled = Vec::new();
    while let [first, rest @ ..] = pattern {
        let (taken, rest) = pattern.split_at(1 + usize::from(*first == b'%' && !rest.is_empty()));
        match taken {
            b"%s" => filled.extend(seconds.to_string().bytes()),
            _ => filled.extend(taken),
        }
        pattern = rest;
    }
    filled
}
