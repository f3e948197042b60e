//! Calendar times as the C library has them.

use std::ffi::{CStr, CString, c_int};
use std::sync::{Mutex, PoisonError};

/// A `struct tm` with no raw pointer in it. The fields mean what they do in `man 3type tm`.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "they are C's")]
pub struct Tm {
    pub tm_year: c_int,
    pub tm_mon: c_int,
    pub tm_mday: c_int,
    pub tm_hour: c_int,
    pub tm_min: c_int,
    pub tm_sec: c_int,
    pub tm_wday: c_int,
    pub tm_yday: c_int,
    pub tm_isdst: c_int,
    pub tm_gmtoff: i64,
    pub tm_zone: Option<&'static CStr>,
}

/// `$value` as a `$to`, with this zone.
macro_rules! converted {
    ($value:expr, $to:path, $zone:expr) => {{
        use $to as To;
        To {
            tm_year: $value.tm_year,
            tm_mon: $value.tm_mon,
            tm_mday: $value.tm_mday,
            tm_hour: $value.tm_hour,
            tm_min: $value.tm_min,
            tm_sec: $value.tm_sec,
            tm_wday: $value.tm_wday,
            tm_yday: $value.tm_yday,
            tm_isdst: $value.tm_isdst,
            tm_gmtoff: $value.tm_gmtoff,
            tm_zone: $zone,
        }
    }};
}

impl Tm {
    fn to_c(self) -> libc::tm {
        converted!(self, libc::tm, self.tm_zone.map_or(std::ptr::null(), CStr::as_ptr))
    }

    /// Lets a function of the C library fill this in.
    fn fill<T>(&mut self, call: impl FnOnce(&mut libc::tm) -> T) -> T {
        let mut time = self.to_c();
        let result = call(&mut time);
        // SAFETY: the name is our own, or one that the C library keeps until the zone changes.
        let zone = (!time.tm_zone.is_null()).then(|| unsafe { CStr::from_ptr(time.tm_zone) });
        *self = converted!(time, Tm, zone.map(|name| intern(name.to_bytes())));
        result
    }

    /// `gmtime`, if the year can be held.
    pub fn utc(seconds: i64) -> Option<Self> {
        let mut time = Self::default();
        // SAFETY: both pointers are to live values.
        (!time.fill(|time| unsafe { libc::gmtime_r(&seconds, time) }).is_null()).then_some(time)
    }

    /// `localtime` in the zone that was last [read](read_zone), if the year can be held.
    pub fn local(seconds: i64) -> Option<Self> {
        let mut time = Self::default();
        // SAFETY: both pointers are to live values.
        (!time.fill(|time| unsafe { libc::localtime_r(&seconds, time) }).is_null()).then_some(time)
    }

    /// `timegm`: the seconds since the epoch, or -1. It also brings the fields into range.
    pub fn timegm(&mut self) -> i64 {
        // SAFETY: the value is live, and any fields are accepted.
        self.fill(|time| unsafe { libc::timegm(time) })
    }

    /// The same in the local zone.
    pub fn mktime(&mut self) -> i64 {
        // SAFETY: as above.
        self.fill(|time| unsafe { libc::mktime(time) })
    }

    /// What `strftime` makes of `pattern`. One with a NUL gives nothing.
    pub fn strftime(&self, pattern: &[u8]) -> Vec<u8> {
        let Ok(pattern) = CString::new(pattern) else { return Vec::new() };
        let mut text = vec![0u8; 256 + 64 * pattern.count_bytes()];
        // SAFETY: every pointer is to a live value, and the buffer's size is given. glibc and musl
        // check a day or a month before they look up its name.
        let length = unsafe {
            libc::strftime(text.as_mut_ptr().cast(), text.len(), pattern.as_ptr(), &self.to_c())
        };
        text.truncate(length);
        text
    }

    /// Sets the fields that `text` gives by `pattern`, and returns the rest of it.
    pub fn strptime<'t>(&mut self, text: &'t CStr, pattern: &CStr) -> Option<&'t [u8]> {
        // SAFETY: the strings are terminated, and the value is live.
        let end =
            self.fill(|time| unsafe { libc::strptime(text.as_ptr(), pattern.as_ptr(), time) });
        text.to_bytes().get(end.addr().checked_sub(text.as_ptr().addr())?..)
    }
}

/// Has the C library take in the zone that the environment names.
pub fn read_zone() {
    // SAFETY: it only reads the environment, which changes only while there is one thread.
    unsafe extern "C" {
        safe fn tzset();
    }
    tzset();
}

/// A zone's abbreviation, kept for good.
pub fn intern(name: &[u8]) -> &'static CStr {
    static KEPT: Mutex<Vec<&'static CStr>> = Mutex::new(Vec::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(known) = kept.iter().find(|known| known.to_bytes() == name) {
        return known;
    }
    let new = Box::leak(CString::new(name).unwrap_or_default().into_boxed_c_str());
    kept.push(new);
    new
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_back_from_its_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        for seconds in std::iter::repeat_with(|| rng.i64(-1 << 32..1 << 34)).take(500) {
            let text = CString::new(Tm::utc(seconds).unwrap().strftime(b"%F %T %Z")).unwrap();
            let mut time = Tm::default();
            assert!(matches!(time.strptime(&text, c"%F %T "), Some(b"GMT" | b"UTC")));
            assert_eq!(time.timegm(), seconds);
            assert_eq!(time.strptime(&text, c"%T"), None);
        }
    }
}
