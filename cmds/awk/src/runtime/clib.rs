//! The C library's formatting of floats and times, which awk's is defined by.

use std::ffi::{CString, c_int};

unsafe extern "C" {
    fn tzset();
}

/// Appends `number` as `printf` gives it for one of the conversions `aAeEfFgG`.
pub fn float(
    number: f64,
    conversion: u8,
    precision: Option<usize>,
    keep_point: bool,
    out: &mut Vec<u8>,
) {
    assert!(b"aAeEfFgG".contains(&conversion));
    let flag = if keep_point { b'#' } else { b'-' };
    let format = [b'%', flag, b'.', b'*', conversion, 0];
    let start = out.len();
    // The greatest number has 309 digits before the point.
    out.resize(start + precision.unwrap_or(0) + if number.abs() < 1e15 { 32 } else { 330 }, 0);
    let room = &mut out[start..];
    let precision = precision.map_or(-1, |precision| precision as c_int);
    // SAFETY: the format takes an int and a double, and the buffer's size is given.
    let length = unsafe {
        libc::snprintf(
            room.as_mut_ptr().cast(),
            room.len(),
            format.as_ptr().cast(),
            precision,
            number,
        )
    };
    out.truncate(start + usize::try_from(length).unwrap_or(0));
}

#[derive(Clone, Copy)]
pub enum Zone {
    Local,
    Utc,
}

fn blank_time() -> libc::tm {
    // SAFETY: zeros are valid for every field, and `tzset` only reads the environment.
    unsafe {
        tzset();
        std::mem::zeroed()
    }
}

pub fn format_time(format: &[u8], seconds: i64, zone: Zone) -> Option<Vec<u8>> {
    let format = CString::new(format).ok()?;
    let mut time = blank_time();
    let split = if let Zone::Utc = zone { libc::gmtime_r } else { libc::localtime_r };
    let mut text = vec![0u8; 256 + 64 * format.count_bytes()];
    // SAFETY: every pointer is to a live value, and the buffer's size is given.
    let length = unsafe {
        if split(&seconds, &mut time).is_null() {
            return None;
        }
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &time)
    };
    text.truncate(length);
    Some(text)
}

/// Seconds since the epoch, or -1.
pub fn make_time([year, month, day, hour, minute, second, dst]: [i32; 7], zone: Zone) -> i64 {
    let mut time = blank_time();
    (time.tm_year, time.tm_mon) = (year.saturating_sub(1900), month.saturating_sub(1));
    (time.tm_mday, time.tm_hour, time.tm_min) = (day, hour, minute);
    (time.tm_sec, time.tm_isdst) = (second, dst);
    let join = if let Zone::Utc = zone { libc::timegm } else { libc::mktime };
    // SAFETY: `time` is live.
    unsafe { join(&mut time) }
}
