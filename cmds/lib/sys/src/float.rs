//! Floating-point numbers as text, where a tool must agree with the C library to the digit.

use std::ffi::{CString, c_char, c_int};

/// The number that `strtod` finds at the start of `text`, and its length.
pub fn parse(text: &[u8]) -> (f64, usize) {
    let (text, mut end) = ([text, b"\0"].concat(), std::ptr::null_mut());
    // SAFETY: the text ends in a NUL, and `end` is live.
    let number = unsafe { libc::strtod(text.as_ptr().cast(), &mut end) };
    (number, end.addr() - text.as_ptr().addr())
}

/// One of the conversions `aAeEfFgG` of `printf`, with no width and no `+`.
#[derive(Clone, Copy)]
pub struct Conversion {
    /// Any other letter stands for `g`.
    pub letter: u8,
    /// What follows the point in the directive.
    pub precision: Option<usize>,
    /// The flag `#`, which keeps the point.
    pub alternate: bool,
}

impl Conversion {
    /// Appends `number`.
    pub fn write(self, number: f64, out: &mut Vec<u8>) {
        self.print(b'l', out, |room, format, precision| {
            // SAFETY: the format takes an int and a double, and the buffer's size is given.
            unsafe {
                libc::snprintf(room.as_mut_ptr().cast(), room.len(), format, precision, number)
            }
        });
    }

    /// `snprintf` gets a buffer, the format `%.*` with `size` and the letter, and the precision.
    fn print(
        self,
        size: u8,
        out: &mut Vec<u8>,
        snprintf: impl Fn(&mut [u8], *const c_char, c_int) -> c_int,
    ) {
        let letter = if b"aAeEfFgG".contains(&self.letter) { self.letter } else { b'g' };
        let format = [b'%', if self.alternate { b'#' } else { b'-' }, b'.', b'*', size, letter, 0];
        let Ok(precision) = self.precision.map_or(Ok(-1), c_int::try_from) else { return };
        let (start, mut room) = (out.len(), 32 + self.precision.unwrap_or(0));
        loop {
            out.resize(start + room, 0);
            let length = snprintf(&mut out[start..], format.as_ptr().cast(), precision);
            let length = usize::try_from(length).unwrap_or(0);
            if length < room {
                return out.truncate(start + length);
            }
            room = length + 1;
        }
    }
}

/// A C `long double` on x86-64, whose extra bits decide how `0.15` rounds; elsewhere a `double`.
///
/// Rust has no such type. The System V ABI (3.2.3) passes it on the stack, aligned to 16, and does
/// the same with any structure of more than 16 bytes. So as a last argument, this is one.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct LongDouble([u64; 4]);

const IS_EXTENDED: bool = cfg!(target_arch = "x86_64");

impl LongDouble {
    /// The number that `text` starts with, and its length.
    pub fn parse(text: &[u8]) -> (Self, usize) {
        let (mut number, mut length) = (Self::default(), 0 as c_int);
        let format = if IS_EXTENDED { c"%Lf%n" } else { c"%lf%n" };
        if let Ok(text) = CString::new(text) {
            // SAFETY: both strings are null-terminated, and each conversion has room for its type.
            unsafe {
                libc::sscanf(text.as_ptr(), format.as_ptr(), &raw mut number, &raw mut length)
            };
        }
        (number, length as usize)
    }

    /// Whether it is neither infinite nor NaN.
    pub fn is_finite(self) -> bool {
        if IS_EXTENDED {
            self.0[1] & 0x7fff != 0x7fff
        } else {
            f64::from_bits(self.0[0]).is_finite()
        }
    }

    /// An integer that has its sign, and its order among all numbers but NaN.
    pub fn rank(self) -> i128 {
        let bits = i128::from(self.0[1]) << 64 | i128::from(self.0[0]);
        let sign = if IS_EXTENDED { 1 << 79 } else { 1 << 63 };
        (bits & (sign - 1)) * if bits & sign == 0 { 1 } else { -1 }
    }

    /// `self + step * count`, with the product rounded first.
    #[cfg(target_arch = "x86_64")]
    pub fn plus_multiple(mut self, step: Self, count: i64) -> Self {
        // SAFETY: each pointer is to a live value that is large enough, and the x87 stack, which is
        // declared as overwritten, ends as empty as it began.
        unsafe {
            std::arch::asm!(
                "fild qword ptr [{count}]",
                "fld tbyte ptr [{step}]",
                "fmulp",
                "fld tbyte ptr [{sum}]",
                "faddp",
                "fstp tbyte ptr [{sum}]",
                count = in(reg) &raw const count,
                step = in(reg) &raw const step,
                sum = in(reg) &raw mut self,
                out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                options(nostack),
            );
        }
        self
    }

    /// `self + step * count`, with the product rounded first.
    #[cfg(not(target_arch = "x86_64"))]
    pub fn plus_multiple(self, step: Self, count: i64) -> Self {
        let sum = f64::from_bits(self.0[0]) + f64::from_bits(step.0[0]) * count as f64;
        Self([sum.to_bits(), 0, 0, 0])
    }

    /// Appends it.
    pub fn write(self, conversion: Conversion, out: &mut Vec<u8>) {
        if !IS_EXTENDED {
            return conversion.write(f64::from_bits(self.0[0]), out);
        }
        conversion.print(b'L', out, |room, format, precision| {
            // SAFETY: the format takes an int and a long double, and the buffer's size is given.
            unsafe { libc::snprintf(room.as_mut_ptr().cast(), room.len(), format, precision, self) }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_widths_print_a_doubles_exact_digits() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let (number, places) =
                (rng.i32(..) as f64 * 2f64.powi(rng.i32(-60..900)), rng.usize(..70));
            let conversion = Conversion { letter: b'f', precision: Some(places), alternate: false };
            let (exact, mut out) = (format!("{number:.60}"), Vec::new());
            assert_eq!(parse(exact.as_bytes()), (number, exact.len()));
            conversion.write(number, &mut out);
            LongDouble::parse(exact.as_bytes()).0.write(conversion, &mut out);
            assert_eq!(String::from_utf8(out).unwrap(), format!("{number:.places$}").repeat(2));
        }
    }
}
