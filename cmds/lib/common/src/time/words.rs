//! The numbers and words of a date that is written for people.

/// What a relative item counts.
#[derive(Clone, Copy, PartialEq)]
pub enum CalendarUnit {
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Second,
}

/// A whole number, and how many digits it was written with.
#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    pub value: i64,
    pub digits: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Plain(Number),
    /// With whether its sign is a minus, which `-00` would otherwise lose.
    Signed(Number, bool),
    /// In nanoseconds, and whether it has a sign.
    Fraction(i128, bool),
    Month(i64),
    Weekday(i64),
    /// `am` is 0 and `pm` is 12.
    Half(i64),
    CalendarUnit(CalendarUnit, i64),
    Ordinal(i64),
    /// `yesterday` and its kin, in days.
    Shift(i64),
    /// `ago` is -1 and `hence` is 1.
    Direction(i64),
    /// In minutes east, and whether it is a zone's summer time.
    Zone(i64, bool),
    /// A name of the local zone, with its `tm_isdst`.
    Local(i32),
    Dst,
    Mark(u8),
}

const MONTHS: &str =
    "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER";
const WEEKDAYS: &str = "SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY";
/// From -1. The place of `second` is empty, since that word is a unit.
const ORDINALS: &str =
    "LAST THIS FIRST - THIRD FOURTH FIFTH SIXTH SEVENTH EIGHTH NINTH TENTH ELEVENTH TWELFTH";

/// Minutes east, the names of standard times there, and those of summer times an hour further on.
const ZONES: &[(i64, &str, &str)] = &[
    (-720, "SST", ""),
    (-600, "HST HAST", "HADT"),
    (-540, "AKST", "AKDT"),
    (-480, "PST", "PDT"),
    (-420, "MST", "MDT"),
    (-360, "CST", "CDT"),
    (-300, "EST", "EDT"),
    (-240, "AST CLT", "ADT CLST"),
    (-210, "NST", "NDT"),
    (-180, "ART BRT", "BRST"),
    (0, "WET", "WEST BST"),
    (60, "WAT CET MET MEZ", "CEST MEST MESZ"),
    (120, "EET CAT SAST", "EEST"),
    (180, "EAT MSK", "MSD"),
    (330, "IST", ""),
    (480, "SGT", ""),
    (540, "KST JST", ""),
    (600, "GST", ""),
    (720, "NZST", "NZDT"),
];

/// `local` holds the local zone's names. `None` means a word that is not known.
pub fn tokens(mut text: &[u8], local: &[(Vec<u8>, i32)]) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_ascii_start();
        let token;
        (token, text) = match text {
            [] => return Some(tokens),
            [b'(', ..] => (None, after_comment(text)),
            [sign @ (b'+' | b'-'), rest @ ..] => match rest.trim_ascii_start() {
                digits @ [b'0'..=b'9', ..] => number(digits, Some(*sign == b'-'))?,
                rest => (None, rest),
            },
            [b'0'..=b'9', ..] => number(text, None)?,
            [first, ..] if first.is_ascii_alphabetic() => {
                let (name, rest) = span(text, |byte| byte.is_ascii_alphabetic() || *byte == b'.');
                (Some(word(&str::from_utf8(name).ok()?.to_ascii_uppercase(), local)?), rest)
            }
            [mark, rest @ ..] => (Some(Token::Mark(*mark)), rest),
        };
        tokens.extend(token);
    }
}

fn span(text: &[u8], belongs: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| belongs(byte)).count())
}

fn after_comment(text: &[u8]) -> &[u8] {
    let mut depth = 0;
    let end = text.iter().position(|&byte| {
        depth += i64::from(byte == b'(') - i64::from(byte == b')');
        depth == 0
    });
    end.map_or(&[], |end| &text[end + 1..])
}

fn number(text: &[u8], minus: Option<bool>) -> Option<(Option<Token>, &[u8])> {
    let (digits, rest) = span(text, u8::is_ascii_digit);
    let sign = if minus == Some(true) { -1 } else { 1 };
    let value = str::from_utf8(digits).ok()?.parse::<i64>().ok()? * sign;
    if let [b'.' | b',', b'0'..=b'9', ..] = rest {
        let (places, rest) = span(&rest[1..], u8::is_ascii_digit);
        let nine = places.iter().chain(&[b'0'; 9]).take(9);
        let part = nine.fold(0, |sum, digit| sum * 10 + i128::from(digit - b'0'));
        // Further digits round towards the past.
        let excess = sign < 0 && places.iter().skip(9).any(|&digit| digit != b'0');
        let total = i128::from(value) * 1_000_000_000 + part * i128::from(sign);
        return Some((Some(Token::Fraction(total - i128::from(excess), minus.is_some())), rest));
    }
    let number = Number { value, digits: digits.len() };
    Some((Some(minus.map_or(Token::Plain(number), |minus| Token::Signed(number, minus))), rest))
}

fn word(name: &str, local: &[(Vec<u8>, i32)]) -> Option<Token> {
    let short = Some(name.strip_suffix('.').unwrap_or(name)).filter(|short| short.len() == 3);
    let place = |list: &str| {
        let is_it = |full: &str| full == name || short.is_some_and(|it| full.starts_with(it));
        list.split(' ').position(is_it).map(|at| at as i64)
    };
    let fixed = match name {
        "AM" | "A.M." => Some(Token::Half(0)),
        "PM" | "P.M." => Some(Token::Half(12)),
        "SEPT" => Some(Token::Month(9)),
        "TUES" => Some(Token::Weekday(2)),
        "WEDNES" => Some(Token::Weekday(3)),
        "THUR" | "THURS" => Some(Token::Weekday(4)),
        "DST" => Some(Token::Dst),
        "TOMORROW" => Some(Token::Shift(1)),
        "YESTERDAY" => Some(Token::Shift(-1)),
        "TODAY" | "NOW" => Some(Token::Shift(0)),
        "NEXT" => Some(Token::Ordinal(1)),
        "AGO" => Some(Token::Direction(-1)),
        "HENCE" => Some(Token::Direction(1)),
        _ => None,
    };
    let ordinal = || ORDINALS.split(' ').position(|ordinal| ordinal == name);
    fixed
        .or_else(|| place(MONTHS).map(|at| Token::Month(at + 1)))
        .or_else(|| place(WEEKDAYS).map(Token::Weekday))
        .or_else(|| unit(name.strip_suffix('S').unwrap_or(name)))
        .or_else(|| ordinal().map(|at| Token::Ordinal(at as i64 - 1)))
        .or_else(|| military(name))
        .or_else(|| zone(&name.replace('.', ""), local))
}

fn unit(name: &str) -> Option<Token> {
    Some(match name {
        "YEAR" => Token::CalendarUnit(CalendarUnit::Year, 1),
        "MONTH" => Token::CalendarUnit(CalendarUnit::Month, 1),
        "FORTNIGHT" => Token::CalendarUnit(CalendarUnit::Day, 14),
        "WEEK" => Token::CalendarUnit(CalendarUnit::Day, 7),
        "DAY" => Token::CalendarUnit(CalendarUnit::Day, 1),
        "HOUR" => Token::CalendarUnit(CalendarUnit::Hour, 1),
        "MINUTE" | "MIN" => Token::CalendarUnit(CalendarUnit::Minute, 1),
        "SECOND" | "SEC" => Token::CalendarUnit(CalendarUnit::Second, 1),
        _ => return None,
    })
}

/// `T` also joins a date to a time, and `J` is local time.
fn military(name: &str) -> Option<Token> {
    match *name.as_bytes() {
        [letter @ (b'T' | b'J')] => Some(Token::Mark(letter)),
        [letter] => {
            let at = b"YXWVUTSRQPONZABCDEFGHIKLM".iter().position(|&other| other == letter)?;
            Some(Token::Zone((at as i64 - 12) * 60, false))
        }
        _ => None,
    }
}

fn zone(name: &str, local: &[(Vec<u8>, i32)]) -> Option<Token> {
    if matches!(name, "GMT" | "UT" | "UTC") {
        return Some(Token::Zone(0, false));
    }
    if let Some((_, is_dst)) = local.iter().find(|(known, _)| known == name.as_bytes()) {
        return Some(Token::Local(*is_dst));
    }
    let lists = |names: &str| names.split(' ').any(|known| known == name);
    let &(east, _, summer) = ZONES.iter().find(|zone| lists(zone.1) || lists(zone.2))?;
    Some(Token::Zone(east + if lists(summer) { 60 } else { 0 }, lists(summer)))
}
