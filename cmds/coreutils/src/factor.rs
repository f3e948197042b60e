//! `factor`: print prime factors, by trial division and then by Pollard's rho.

use std::ffi::OsStr;
use std::fmt::Display;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::{Input, LineReader};
use agentbox_tool::options::Opt;
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use num_bigint::BigUint;
use num_integer::{Integer, Roots};

pub const FACTOR: Tool = crate::words::declare("factor", run)
    .synopsis("Print prime factors")
    .usage("factor [NUMBER]...");

const OPTIONS: &[Opt<bool>] =
    &[Opt::flag("-h --exponents", "write a repeated factor as p^e", |exponents| *exponents = true)];

/// Factors below this are found by trying each.
const TRIED: u64 = 1 << 10;

/// A type that holds the square of the number in hand.
trait Natural: Integer + Roots + Clone + Display + From<u64> {}
impl Natural for u128 {}
impl Natural for BigUint {}

fn run(call: &mut Call) -> Result<Exit> {
    let (exponents, words) = crate::args::parse(call, OPTIONS)?;
    if !words.is_empty() {
        words.iter().try_for_each(|word| answer(call, word.as_bytes(), exponents))?;
        return Ok(call.status());
    }
    let mut lines = LineReader::new(Input::stdin(), b'\n');
    while let Some(line) = lines.next_line().map_err(|error| Error::io("read error", &error))? {
        let mut words = line.split(|byte| b" \t\n".contains(byte)).filter(|it| !it.is_empty());
        words.try_for_each(|word| answer(call, word, exponents))?;
    }
    Ok(call.status())
}

fn answer(call: &mut Call, word: &[u8], exponents: bool) -> Result<()> {
    let digits = &word[word.iter().take_while(|&&byte| byte == b' ').count()..];
    let digits = digits.strip_prefix(b"+").unwrap_or(digits);
    let number = Some(digits).filter(|it| it.iter().all(u8::is_ascii_digit));
    let Some(number) = number.and_then(|digits| BigUint::parse_bytes(digits, 10)) else {
        let word = quote(OsStr::from_bytes(word));
        call.report(Error::new(format!("{word} is not a valid positive integer")));
        return Ok(());
    };
    match u64::try_from(&number) {
        Ok(small) => print(call, u128::from(small), exponents),
        Err(_) => {
            // It may take long.
            call.out.flush()?;
            print(call, number, exponents)
        }
    }
}

fn print<N: Natural>(call: &mut Call, number: N, exponents: bool) -> Result<()> {
    let factors = factors(number.clone());
    write!(call.out, "{number}:")?;
    for run in factors.chunk_by(|a, b| exponents && a == b) {
        match run.len() {
            1 => write!(call.out, " {}", run[0])?,
            times => write!(call.out, " {}^{times}", run[0])?,
        }
    }
    Ok(writeln!(call.out)?)
}

fn factors<N: Natural>(mut rest: N) -> Vec<N> {
    let mut found = Vec::new();
    for small in [2].into_iter().chain((3..TRIED).step_by(2)) {
        if N::from(small * small) > rest {
            break;
        }
        while rest.is_multiple_of(&small.into()) {
            rest = rest / small.into();
            found.push(small.into());
        }
    }
    let mut left = Vec::from_iter((rest > N::one()).then_some(rest));
    while let Some(number) = left.pop() {
        if number < N::from(TRIED * TRIED) || is_prime(&number) {
            found.push(number);
        } else {
            let divisor = divisor(&number);
            left.extend([number / divisor.clone(), divisor]);
        }
    }
    found.sort_unstable();
    found
}

fn times<N: Natural>(a: &N, b: &N, modulus: &N) -> N {
    (a.clone() * b.clone()).mod_floor(modulus)
}

/// Miller and Rabin's test, of an odd number. The first twelve primes decide it for 64 bits. Beyond
/// them, each further base leaves a composite number at most one chance in four.
fn is_prime<N: Natural>(number: &N) -> bool {
    let (two, last) = (N::from(2), number.clone() - N::one());
    let (mut odd, mut twos) = (last.clone(), 0);
    while odd.is_even() {
        (odd, twos) = (odd / two.clone(), twos + 1);
    }
    let passes = |base: u64| {
        let (mut power, mut square, mut exponent) = (N::one(), N::from(base), odd.clone());
        while !exponent.is_zero() {
            if exponent.is_odd() {
                power = times(&power, &square, number);
            }
            (square, exponent) = (times(&square, &square, number), exponent / two.clone());
        }
        let squares = std::iter::successors(Some(power.clone()), |it| Some(times(it, it, number)));
        power.is_one() || squares.take(twos).any(|it| it == last)
    };
    let mut random = fastrand::Rng::with_seed(0);
    let further = (0..if *number > N::from(u64::MAX) { 32 } else { 0 }).map(|_| random.u64(2..));
    [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37].into_iter().chain(further).all(passes)
}

/// One between 1 and a composite number.
fn divisor<N: Natural>(number: &N) -> N {
    let root = number.sqrt();
    if times(&root, &root, number).is_zero() {
        return root;
    }
    // A stride that takes in every factor at once is tried again step by step.
    let attempts = (1..).flat_map(|offset| [(offset, 128), (offset, 1)]);
    let mut found = attempts.map(|(offset, stride)| walk(number, offset.into(), stride));
    found.find(|divisor| divisor != number).unwrap_or(root)
}

/// Follows `x² + offset` until it repeats modulo some divisor, and looks for that once in a `stride`.
fn walk<N: Natural>(number: &N, offset: N, stride: u64) -> N {
    let (mut here, mut mark, mut product) = (N::from(2), N::from(2), N::one());
    let mut steps = 0u64;
    loop {
        steps += 1;
        here = (here.clone() * here + offset.clone()).mod_floor(number);
        let gap =
            if here > mark { here.clone() - mark.clone() } else { mark.clone() - here.clone() };
        product = times(&product, &gap, number);
        if steps.is_multiple_of(stride)
            && let divisor = product.gcd(number)
            && !divisor.is_one()
        {
            return divisor;
        }
        if steps.is_power_of_two() {
            mark = here.clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_of_primes_gives_them_back() {
        let primes: [u64; 9] =
            [2, 3, 1021, 1031, 1033, 65_537, 1_000_003, 999_999_937, 4_294_967_291];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let mut chosen: Vec<_> = (0..rng.usize(1..5)).map(|_| primes[rng.usize(..9)]).collect();
            chosen.sort_unstable();
            let product: u128 = chosen.iter().map(|&prime| u128::from(prime)).product();
            let found: Vec<u64> = match u64::try_from(product) {
                Ok(_) => factors(product).into_iter().map(|it| it as u64).collect(),
                Err(_) => factors(BigUint::from(product))
                    .iter()
                    .map(|it| it.try_into().unwrap())
                    .collect(),
            };
            assert_eq!(found, chosen);
        }
    }
}
