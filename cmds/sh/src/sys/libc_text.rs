//! Floating-point numbers as text, which must agree with the C library's to the digit.

use std::ffi::{CString, c_char, c_int};

use crate::text::Bytes;

/// A C `long double` on x86-64, whose extra bits decide how `0.15` rounds; elsewhere a `double`.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Float([u64; 2]);

impl Float {
    /// The number that `text` starts with, and its length.
    pub fn parse(text: &[u8]) -> (Self, usize) {
        let (mut number, mut length) = (Self::default(), 0 as c_int);
        let format = if cfg!(target_arch = "x86_64") { c"%Lf%n" } else { c"%lf%n" };
        if let Ok(text) = CString::new(text) {
            // SAFETY: both strings are null-terminated, and each conversion has room for its type.
            unsafe {
                libc::sscanf(text.as_ptr(), format.as_ptr(), &raw mut number, &raw mut length)
            };
        }
        (number, length as usize)
    }

    /// Formats it as `%.PRECISION CONVERSION` does, with no padding and no `+`.
    pub fn format(self, conversion: u8, precision: Option<usize>, alternate: bool) -> Bytes {
        let precision = precision.map(|digits| format!(".{digits}")).unwrap_or_default();
        let conversion = if b"aAeEfFgG".contains(&conversion) { conversion } else { b'g' };
        let size = if cfg!(target_arch = "x86_64") { "L" } else { "" };
        let format = bytes![if alternate { "%#" } else { "%" }, precision, size, [conversion, 0]];
        let mut text = vec![0; 64];
        loop {
            let length = self.print(&mut text, format.as_ptr().cast());
            if length < text.len() {
                text.truncate(length);
                return text;
            }
            text.resize(length + 1, 0);
        }
    }

    fn print(self, buffer: &mut [u8], format: *const c_char) -> usize {
        let (start, size, [low, high]) = (buffer.as_mut_ptr().cast(), buffer.len(), self.0);
        // SAFETY: the format is null-terminated and has one conversion, of this type. On x86-64 a
        // `long double` is passed as the first 16 bytes on the stack, and three zeros use up the
        // integer registers so that its halves land there.
        let length = unsafe {
            if cfg!(target_arch = "x86_64") {
                libc::snprintf(start, size, format, 0_u64, 0_u64, 0_u64, low, high)
            } else {
                libc::snprintf(start, size, format, f64::from_bits(low))
            }
        };
        length.max(0) as usize
    }
}
