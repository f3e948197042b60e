//! The order of `sort -V` and `ls -v`.

use std::cmp::Ordering;

/// Names are compared without their suffixes first, so that `a-1.2.tar` comes before `a-1.2.1.tar`.
pub fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let class = |name: &[u8]| match name {
        b"" => 0,
        b"." => 1,
        b".." => 2,
        [b'.', ..] => 3,
        _ => 4,
    };
    class(a).cmp(&class(b)).then_with(|| by_runs(stem(a), stem(b))).then_with(|| by_runs(a, b))
}

/// Without the parts such as `.tar` and `.gz` at its end.
fn stem(mut name: &[u8]) -> &[u8] {
    let is_inside = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'~';
    while let Some(dot) = name.iter().rposition(|byte| !is_inside(byte))
        && let [b'.', first, ..] = &name[dot..]
        && !first.is_ascii_digit()
    {
        name = &name[..dot];
    }
    name
}

/// Text and numbers take turns.
fn by_runs<'a>(mut a: &'a [u8], mut b: &'a [u8]) -> Ordering {
    while !a.is_empty() || !b.is_empty() {
        let [text_a, text_b] = [&mut a, &mut b].map(|rest| {
            let weight = |&byte: &u8| match byte {
                b'~' => -1,
                _ if byte.is_ascii_alphabetic() => i16::from(byte),
                _ => i16::from(byte) + 256,
            };
            take(rest, |byte| !byte.is_ascii_digit()).iter().map(weight).chain([0])
        });
        let [number_a, number_b] = [&mut a, &mut b].map(|rest| {
            take(rest, |byte| *byte == b'0');
            let digits = take(rest, u8::is_ascii_digit);
            (digits.len(), digits)
        });
        let order = text_a.cmp(text_b).then_with(|| number_a.cmp(&number_b));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

fn take<'a>(rest: &mut &'a [u8], is_taken: impl Fn(&u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| is_taken(byte)).count());
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_a_total_order() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut name =
            || -> Vec<u8> { (0..rng.usize(..6)).map(|_| b"..019ab~-"[rng.usize(..9)]).collect() };
        let mut names: Vec<_> = (0..300).map(|_| name()).collect();
        names.sort_by(|a, b| compare(a, b));
        for (at, a) in names.iter().enumerate() {
            assert!(names[at..].iter().all(|b| compare(a, b).is_le() && compare(b, a).is_ge()));
        }
    }
}
