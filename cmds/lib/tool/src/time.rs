//! Calendar times as the C library has them, by which several tools' answers are defined.

mod date;
mod words;

use std::ffi::{CStr, CString, OsString};
use std::path::Path;
use std::sync::Mutex;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

pub use date::{Moment, now, parse_date};

unsafe extern "C" {
    fn tzset();
}

/// The zone in which a time is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    /// The one that `TZ` names, or else the system's.
    Local,
    /// Universal time.
    Utc,
}

/// A calendar time whose fields are all zero, for the C library to fill in the zone of `TZ`.
pub fn blank() -> libc::tm {
    local_zone();
    // SAFETY: zeros are valid for every field.
    unsafe { std::mem::zeroed() }
}

impl Zone {
    /// The calendar time of so many seconds since the epoch, if its year can be held.
    pub fn split(self, seconds: i64) -> Option<libc::tm> {
        if let Some(zone) = self.built_in() {
            let rules = zone.to_offset_info(Timestamp::from_second(seconds).ok()?);
            let offset = rules.offset().seconds().into();
            let mut time = Self::Utc.split(seconds + offset)?;
            (time.tm_gmtoff, time.tm_isdst) = (offset, rules.dst().is_dst().into());
            time.tm_zone = lasting(rules.abbreviation()).as_ptr();
            return Some(time);
        }
        let mut time = blank();
        let split = if self == Self::Utc { libc::gmtime_r } else { libc::localtime_r };
        // SAFETY: both pointers are to live values.
        let is_valid = !unsafe { split(&seconds, &mut time) }.is_null();
        is_valid.then_some(time)
    }

    /// The seconds since the epoch, or -1. It also fills in the fields that follow from the others.
    pub fn join(self, time: &mut libc::tm) -> i64 {
        if let Some(zone) = self.built_in() {
            let on_the_wall = Timestamp::from_second(Self::Utc.join(time)).ok();
            let instant =
                on_the_wall.and_then(|it| zone.to_timestamp(Offset::UTC.to_datetime(it)).ok());
            let Some(seconds) = instant.map(Timestamp::as_second) else { return -1 };
            *time = self.split(seconds).unwrap_or(*time);
            return seconds;
        }
        let join = if self == Self::Utc { libc::timegm } else { libc::mktime };
        // SAFETY: `time` is live.
        unsafe { join(time) }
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
    // SAFETY: it only reads the environment.
    unsafe { tzset() };
    let [name, folder] = &settings;
    let folder = Path::new(folder.as_deref().unwrap_or("/usr/share/zoneinfo".as_ref()));
    let name = name.as_ref().and_then(|name| name.to_str()).filter(|_| !folder.exists());
    let zone =
        name.and_then(|name| TimeZoneDatabase::bundled().get(name.trim_start_matches(':')).ok());
    *known = Some((settings, zone.clone()));
    zone
}

/// A zone's abbreviation, kept for as long as a `tm` may point to it.
fn lasting(name: &str) -> &'static CStr {
    static KEPT: Mutex<Vec<&'static CStr>> = Mutex::new(Vec::new());
    let mut kept = KEPT.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    if let Some(known) = kept.iter().find(|known| known.to_bytes() == name.as_bytes()) {
        return known;
    }
    let new = Box::leak(CString::new(name).unwrap_or_default().into_boxed_c_str());
    kept.push(new);
    new
}

/// What `strftime` makes of `pattern`, for a time that this module gave. One with a NUL gives nothing.
pub fn format(pattern: &[u8], time: &libc::tm) -> Vec<u8> {
    let pattern = match Zone::Local.built_in() {
        Some(_) => CString::new(with_epoch_seconds(pattern, *time)),
        None => CString::new(pattern),
    };
    let Ok(pattern) = pattern else { return Vec::new() };
    let mut text = vec![0u8; 256 + 64 * pattern.count_bytes()];
    // SAFETY: every pointer is to a live value, and the buffer's size is given. The zone's name is
    // null, or one that the C library or `lasting` keeps.
    let length =
        unsafe { libc::strftime(text.as_mut_ptr().cast(), text.len(), pattern.as_ptr(), time) };
    text.truncate(length);
    text
}

/// Fills in `%s`, for which the C library would look at its own idea of the zone.
fn with_epoch_seconds(mut pattern: &[u8], mut time: libc::tm) -> Vec<u8> {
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
