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

/// A C `long double`, whose extra bits decide how `0.15` rounds: 80 on x86-64, and 128 on AArch64.
///
/// Rust has no such type. x86-64's ABI (System V, 3.2.3) passes it on the stack, aligned to 16, and
/// does the same with any structure of more than 16 bytes. So as a last argument there, this is one.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct LongDouble([u64; 4]);

/// The place of the sign. The 15 bits of the exponent lie below it.
const SIGN: u32 = if cfg!(target_arch = "x86_64") { 79 } else { 127 };

/// AArch64's ABI passes a `long double` in a vector register, as it does a structure of one vector.
#[cfg(target_arch = "aarch64")]
mod quad {
    use std::arch::aarch64::uint64x2_t;
    use std::mem::transmute;

    use super::LongDouble;

    #[repr(C)]
    pub struct Quad(uint64x2_t);

    // What a C compiler calls for a cast, `+`, `*` and `/`.
    #[allow(improper_ctypes, reason = "the ABI defines how a vector is passed")]
    unsafe extern "C" {
        pub safe fn __floatditf(integer: i64) -> Quad;
        pub safe fn __multf3(left: Quad, right: Quad) -> Quad;
        pub safe fn __divtf3(left: Quad, right: Quad) -> Quad;
        pub safe fn __addtf3(left: Quad, right: Quad) -> Quad;
    }

    impl From<LongDouble> for Quad {
        fn from(LongDouble([low, high, ..]): LongDouble) -> Self {
            // SAFETY: any 16 bytes are a vector.
            unsafe { transmute::<[u64; 2], Self>([low, high]) }
        }
    }

    impl From<Quad> for LongDouble {
        fn from(quad: Quad) -> Self {
            // SAFETY: any 16 bytes are two integers.
            let [low, high] = unsafe { transmute::<Quad, [u64; 2]>(quad) };
            Self([low, high, 0, 0])
        }
    }
}

impl LongDouble {
    /// The number that `text` starts with, and its length.
    pub fn parse(text: &[u8]) -> (Self, usize) {
        let (mut number, mut length) = (Self::default(), 0 as c_int);
        if let Ok(text) = CString::new(text) {
            // SAFETY: both strings are null-terminated, and each conversion has room for its type.
            unsafe {
                libc::sscanf(text.as_ptr(), c"%Lf%n".as_ptr(), &raw mut number, &raw mut length)
            };
        }
        (number, length as usize)
    }

    fn bits(self) -> u128 {
        u128::from(self.0[1]) << 64 | u128::from(self.0[0])
    }

    /// Whether it is neither infinite nor NaN.
    pub fn is_finite(self) -> bool {
        self.bits() >> (SIGN - 15) & 0x7fff != 0x7fff
    }

    /// An integer that has its sign, and its order among all numbers but NaN.
    pub fn rank(self) -> i128 {
        let size = (self.bits() & ((1 << SIGN) - 1)) as i128;
        if self.bits() >> SIGN & 1 == 0 { size } else { -size }
    }

    /// Its whole part, if that is less than 2^63 in size.
    pub fn truncated(self) -> Option<i64> {
        let (bits, places) = (self.bits(), if cfg!(target_arch = "x86_64") { 63 } else { 112 });
        let mantissa = bits & ((1 << places) - 1) | 1 << places;
        let size = match (bits >> (SIGN - 15) & 0x7fff) as i32 - 16383 {
            ..0 => 0,
            exponent @ ..63 => (mantissa >> (places - exponent)) as i64,
            _ => return None,
        };
        Some(if bits >> SIGN & 1 == 0 { size } else { -size })
    }

    /// Appends it.
    pub fn write(self, conversion: Conversion, out: &mut Vec<u8>) {
        conversion.print(b'L', out, |room, format, precision| {
            #[cfg(target_arch = "x86_64")]
            let number = self;
            #[cfg(target_arch = "aarch64")]
            let number = quad::Quad::from(self);
            // SAFETY: the format takes an int and a long double, and the buffer's size is given.
            unsafe {
                libc::snprintf(room.as_mut_ptr().cast(), room.len(), format, precision, number)
            }
        });
    }
}

/// Stores what x87 instructions leave on their stack. They read the two values through `{0}` and `{1}`.
#[cfg(target_arch = "x86_64")]
macro_rules! x87 {
    ($left:expr, $right:expr, $($instruction:literal),+) => {{
        let (mut result, right) = ($left, $right);
        // SAFETY: each pointer is to a live value that is large enough, and the x87 stack, which is
        // declared as overwritten, ends as empty as it began.
        unsafe {
            std::arch::asm!(
                $($instruction,)+
                "fstp tbyte ptr [{0}]",
                in(reg) &raw mut result,
                in(reg) &raw const right,
                out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                options(nostack),
            );
        }
        result
    }};
}

impl From<i64> for LongDouble {
    fn from(integer: i64) -> Self {
        #[cfg(target_arch = "x86_64")]
        return x87!(Self::default(), integer, "fild qword ptr [{1}]");
        #[cfg(target_arch = "aarch64")]
        return quad::__floatditf(integer).into();
    }
}

macro_rules! operator {
    ($name:ident, $method:ident, $x87:literal, $quad:ident) => {
        impl std::ops::$name for LongDouble {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                #[cfg(target_arch = "x86_64")]
                return x87!(self, other, "fld tbyte ptr [{0}]", "fld tbyte ptr [{1}]", $x87);
                #[cfg(target_arch = "aarch64")]
                return quad::$quad(self.into(), other.into()).into();
            }
        }
    };
}

operator!(Add, add, "faddp st(1), st", __addtf3);
operator!(Mul, mul, "fmulp st(1), st", __multf3);
operator!(Div, div, "fdivp st(1), st", __divtf3);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_on_integers_is_exact() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let [a, b, c] = [(); 3].map(|()| i64::from(rng.i32(..) | 1));
            let sum = LongDouble::from(a) * b.into() + c.into();
            assert_eq!(sum.truncated(), Some(a * b + c));
            assert_eq!((sum / b.into()).truncated(), Some((a * b + c) / b));
        }
        assert_eq!((LongDouble::from(i64::MAX) + 1.into()).truncated(), None);
    }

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
