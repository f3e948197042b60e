//! The functions of `<math.h>`, for tools whose answers are the C library's.

use std::ffi::c_int;

macro_rules! declare {
    ($($($name:ident)*: $parameters:tt;)*) => {
        // SAFETY: these are the signatures of <math.h>, whose functions accept every value.
        unsafe extern "C" {
            $($(
                #[doc = concat!("See `man 3 ", stringify!($name), "`.")]
                pub safe fn $name $parameters -> f64;
            )*)*
        }
    };
}

declare! {
    floor ceil round trunc rint nearbyint fabs sqrt cbrt exp exp2 exp10 expm1 log log2 log10 log1p
    logb significand sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc tgamma
    j0 j1 y0 y1: (x: f64);
    pow atan2 hypot fmod remainder fdim fmin fmax copysign nextafter: (x: f64, y: f64);
    frexp lgamma_r: (x: f64, second_result: &mut c_int);
    modf: (x: f64, whole: &mut f64);
    ldexp: (x: f64, exponent: c_int);
    jn yn: (order: c_int, x: f64);
}

/// See `man 3 lgamma`. The C library's own writes to a global.
pub fn lgamma(x: f64) -> f64 {
    lgamma_r(x, &mut 0)
}
