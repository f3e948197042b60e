//! Counts of bytes, as options give them.

/// A decimal, `0x` or octal number, with an optional unit: `K` or `KiB` is 1024, `kB` is 1000.
pub fn parse(text: &str) -> Option<u64> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (radix, text) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', ..] => (8, text),
        _ => (10, text),
    };
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_digit(radix)).unwrap_or(text.len()));
    let number = u64::from_str_radix(digits, radix).ok()?;
    let Some(letter) = unit.chars().next() else { return Some(number) };
    let power = "KMGTPE".find(letter.to_ascii_uppercase())? as u32 + 1;
    let base: u64 = match &unit[1..] {
        "" | "iB" => 1024,
        "B" => 1000,
        _ => return None,
    };
    number.checked_mul(base.pow(power))
}

/// A decimal number with an optional unit, which may also be `b` for 512. A unit alone is one of it.
pub fn decimal(text: &str) -> Option<u64> {
    let text = text.trim_start();
    let text = text.strip_prefix('+').unwrap_or(text);
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let number: u64 =
        if digits.is_empty() && !unit.is_empty() { 1 } else { digits.parse().ok()? };
    number.checked_mul(if unit == "b" { 512 } else { parse(&format!("1{unit}"))? })
}
