//! Floating-point numbers as `od` shows them: as `%g` would, in the fewest digits that read back.

use num_bigint::BigUint;

#[derive(Clone, Copy, PartialEq)]
pub enum Float {
    Half,
    Brain,
    Single,
    Double,
    Long,
}

impl Float {
    pub fn show(self, bits: u128) -> String {
        match self {
            Self::Half => {
                let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f32);
                let size = match exponent {
                    31 if fraction == 0.0 => f32::INFINITY,
                    31 => f32::NAN,
                    0 => fraction / 2f32.powi(24),
                    _ => (fraction + 1024.0) * 2f32.powi(exponent - 25),
                };
                Self::Single.show(u128::from(size.to_bits()) | bits >> 15 << 31)
            }
            Self::Brain => Self::Single.show(bits << 16),
            Self::Single => {
                general(bits >> 31 != 0, &format!("{:e}", f32::from_bits(bits as u32).abs()), 6)
            }
            Self::Double => {
                general(bits >> 63 != 0, &format!("{:e}", f64::from_bits(bits as u64).abs()), 15)
            }
            Self::Long if cfg!(target_arch = "x86_64") => {
                let (exponent, mantissa) = ((bits >> 64 & 0x7fff) as i32, bits as u64);
                let is_invalid = exponent != 0 && mantissa >> 63 == 0;
                let text =
                    if is_invalid { "NaN".into() } else { wide(exponent, mantissa.into(), 63, 18) };
                general(bits >> 79 & 1 != 0, &text, 18)
            }
            Self::Long => {
                let exponent = (bits >> 112 & 0x7fff) as i32;
                let mantissa = bits << 16 >> 16 | u128::from(exponent != 0) << 112;
                general(bits >> 127 != 0, &wide(exponent, mantissa, 112, 33), 33)
            }
        }
    }
}

/// A `long double` with `places` bits after its point, as `{:e}` would write it.
fn wide(exponent: i32, mantissa: u128, places: i32, least_digits: usize) -> String {
    match (exponent, mantissa) {
        (0x7fff, _) => return if mantissa == 1 << places { "inf" } else { "NaN" }.into(),
        (_, 0) => return "0e0".into(),
        _ => {}
    }
    let power = exponent.max(1) - 16383 - places;
    // Counted in a power of ten, the gap between neighbours is a whole number.
    let gap = BigUint::from(if power < 0 { 5u8 } else { 2 }).pow(power.unsigned_abs());
    let exact = &gap * mantissa;
    let length = exact.to_string().len();
    let rounded = |digits: usize| {
        let unit = BigUint::from(10u8).pow(length.saturating_sub(digits) as u32);
        (&exact + &unit / 2u8) / &unit * unit
    };
    let reads_back = |near: &BigUint| (near.max(&exact) - near.min(&exact)) * 2u8 < gap;
    let digits = (if exponent == 0 { 1 } else { least_digits }..length)
        .map(rounded)
        .find(reads_back)
        .unwrap_or(exact.clone())
        .to_string();
    format!("{}e{}", digits.trim_end_matches('0'), digits.len() as i32 - 1 + power.min(0))
}

fn general(is_negative: bool, scientific: &str, least_precision: usize) -> String {
    let sign = if is_negative { "-" } else { "" };
    let Some((digits, exponent)) = scientific.split_once('e') else {
        return sign.to_owned() + &scientific.to_lowercase();
    };
    let (digits, exponent) = (digits.replace('.', ""), exponent.parse::<i32>().unwrap_or(0));
    let with_point = |whole: usize| match digits.split_at_checked(whole) {
        Some((whole, fraction)) if !fraction.is_empty() => format!("{whole}.{fraction}"),
        _ => format!("{digits:0<whole$}"),
    };
    match exponent {
        -4..0 => format!("{sign}0.{}{digits}", "0".repeat((-exponent - 1) as usize)),
        0.. if (exponent as usize) < digits.len().max(least_precision) => {
            format!("{sign}{}", with_point(exponent as usize + 1))
        }
        _ => format!("{sign}{}e{exponent:+03}", with_point(1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_double_reads_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let number = (rng.f64() - 0.5) * 10f64.powi(rng.i32(-25..25));
            assert_eq!(Float::Double.show(number.to_bits().into()).parse(), Ok(number));
        }
    }
}
