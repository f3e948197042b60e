//! Reads the `envFile` of a client's server entry.
//!
//! The crates for this format substitute `$NAME` in values, which the clients do not, and would
//! silently change a password.

use std::collections::BTreeMap;

/// The variables, or the number of the first line that is not one.
pub(super) fn parse(text: &str) -> Result<BTreeMap<String, String>, usize> {
    let text = text.replace("\r\n", "\n");
    let (mut variables, mut rest) = (BTreeMap::new(), text.trim_start());
    while !rest.is_empty() {
        if !rest.starts_with('#') {
            let line_number = || text[..text.len() - rest.len()].matches('\n').count() + 1;
            let (name, value, after) = assignment(rest).ok_or_else(line_number)?;
            variables.insert(name.to_owned(), value);
            rest = after;
        }
        rest = rest.split_once('\n').map_or("", |(_, next)| next.trim_start());
    }
    Ok(variables)
}

/// The name and the value that `text` starts with, and what follows them.
fn assignment(text: &str) -> Option<(&str, String, &str)> {
    let (name, rest) = text.strip_prefix("export ").unwrap_or(text).split_once('=')?;
    let (name, rest) = (name.trim_matches([' ', '\t']), rest.trim_start_matches([' ', '\t']));
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
        return None;
    }
    let Some(quote) = rest.chars().next().filter(|c| "'\"`".contains(*c)) else {
        let (line, after) = rest.split_at(rest.find('\n').unwrap_or(rest.len()));
        let value = line.split_once(" #").map_or(line, |(value, _)| value);
        return Some((name, value.trim_end().to_owned(), after));
    };
    let (value, after) = rest[1..].split_once(quote)?;
    let trailer = after.lines().next().unwrap_or_default().trim_start();
    let value = if quote == '"' { value.replace("\\n", "\n") } else { value.to_owned() };
    (trailer.is_empty() || trailer.starts_with('#')).then_some((name, value, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_comes_back_however_its_line_is_written() {
        let mut rng = fastrand::Rng::with_seed(11);
        for _ in 0..2000 {
            let (mut text, mut expected) = (String::new(), BTreeMap::new());
            for name in ["A", "b_2", "C.d"] {
                let quote = rng.choice(["", "'", "\""]).unwrap();
                let letters = if quote.is_empty() { "a$=é{}" } else { "a$=é{} #\n" };
                let letters: Vec<_> = letters.chars().collect();
                let value: String =
                    (0..rng.usize(1..8)).map(|_| rng.choice(&letters).unwrap()).collect();
                let start = rng.choice(["", "export ", "  ", "\n# a = 'b\n"]).unwrap();
                let equals = rng.choice(["=", " = "]).unwrap();
                let end = rng.choice(["\n", "\r\n", " # note\n"]).unwrap();
                text += &format!("{start}{name}{equals}{quote}{value}{quote}{end}");
                expected.insert(name.to_owned(), value);
            }
            assert_eq!(parse(&text), Ok(expected), "{text:?}");
        }
    }

    #[test]
    fn a_line_that_is_not_a_variable_is_pointed_at() {
        for text in ["A=1\nwords\nB=2", "A=1\nB='open", "A=1\nB='a' b"] {
            assert_eq!(parse(text), Err(2), "{text:?}");
        }
    }
}
