//! Built-in functions on numbers. Most are the C library's, whose answers jq gives.

use std::ffi::c_int;

use agentbox_sys::math::{
    self, exp10, frexp, jn, ldexp, lgamma, lgamma_r, modf, nextafter, remainder, yn,
};

use super::Table;
use crate::signal::{Outcome, unfit};
use crate::value::{Value, number};

pub const TABLE: Table = &[
    ("_negate", 0, |input, _| {
        number::negate(&input).map_or_else(|| unfit(&input, "cannot be negated"), Ok)
    }),
    ("abs", 0, |input, _| match input.as_number() {
        Some(size) if size < 0.0 => Ok(number::negate(&input).unwrap_or_default()),
        None if input.as_str().is_none() => unfit(&input, "has no absolute value"),
        _ => Ok(input),
    }),
    ("infinite", 0, |_, _| Ok(f64::INFINITY.into())),
    ("nan", 0, |_, _| Ok(f64::NAN.into())),
    ("isinfinite", 0, |input, _| Ok(input.as_number().is_some_and(f64::is_infinite).into())),
    ("isnan", 0, |input, _| Ok(input.as_number().is_some_and(f64::is_nan).into())),
    ("isnormal", 0, |input, _| Ok(input.as_number().is_some_and(f64::is_normal).into())),
    ("have_literal_numbers", 0, |_, _| Ok(true.into())),
    ("have_decnum", 0, |_, _| Ok(true.into())),
    ("gamma", 0, |input, _| Ok(lgamma(input.number()?).into())),
    ("pow10", 0, |input, _| Ok(exp10(input.number()?).into())),
    ("modf", 0, |input, _| {
        let mut whole = 0.0;
        Ok([modf(input.number()?, &mut whole), whole].into_iter().collect())
    }),
    ("frexp", 0, |input, _| with_integer(frexp, &input)),
    ("lgamma_r", 0, |input, _| with_integer(lgamma_r, &input)),
    ("drem", 2, |_, pair| Ok(remainder(pair[0].number()?, pair[1].number()?).into())),
    ("nexttoward", 2, |_, pair| Ok(nextafter(pair[0].number()?, pair[1].number()?).into())),
    ("ldexp", 2, scale),
    ("scalb", 2, scale),
    ("scalbln", 2, scale),
    ("jn", 2, |_, pair| Ok(jn(pair[0].number()? as c_int, pair[1].number()?).into())),
    ("yn", 2, |_, pair| Ok(yn(pair[0].number()? as c_int, pair[1].number()?).into())),
    ("fma", 3, |_, three| {
        Ok(three[0].number()?.mul_add(three[1].number()?, three[2].number()?).into())
    }),
];

fn scale(_: Value, pair: &[Value]) -> Outcome {
    Ok(ldexp(pair[0].number()?, pair[1].number()? as c_int).into())
}

fn with_integer(function: extern "C" fn(f64, &mut c_int) -> f64, input: &Value) -> Outcome {
    let mut integer = 0;
    let number = function(input.number()?, &mut integer);
    Ok([number, integer.into()].into_iter().collect())
}

macro_rules! libm {
    ($($unary:ident)*; $($binary:ident)*) => {
        pub const LIBM: Table = &[
            $((stringify!($unary), 0, |input, _| Ok(math::$unary(input.number()?).into())),)*
            $((stringify!($binary), 2, |_, pair| Ok(math::$binary(pair[0].number()?, pair[1].number()?).into())),)*
        ];
    };
}

libm! {
    floor ceil round trunc rint nearbyint fabs sqrt cbrt exp exp2 exp10 expm1 log log2 log10 log1p
    logb significand sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc lgamma
    tgamma j0 j1 y0 y1;
    pow atan2 hypot fmod remainder fdim fmin fmax copysign nextafter
}
