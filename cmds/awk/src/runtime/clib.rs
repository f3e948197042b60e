//! The C library's reading and formatting of floats, which awk's is defined by.

use std::ffi::c_int;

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

/// The number that `strtod` finds at the start of `text`, and its length.
pub fn read_float(text: &[u8]) -> (f64, usize) {
    let (text, mut end) = ([text, b"\0"].concat(), std::ptr::null_mut());
    // SAFETY: the text ends in a NUL, and `end` is live.
    let number = unsafe { libc::strtod(text.as_ptr().cast(), &mut end) };
    (number, end.addr() - text.as_ptr().addr())
}
