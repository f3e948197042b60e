//! How `stty` prints a terminal's settings.

use rustix::termios::{Termios, Winsize};

use super::modes::{CHARACTERS, LOCAL, MODES, Mode, SANE};
use super::words;

/// How many characters the C library has room for. The kernel uses the first seventeen.
pub const SAVED_CHARACTERS: usize = 32;

pub fn saved(settings: &Termios) -> String {
    let mut characters = [0; SAVED_CHARACTERS];
    for (_, place, code, _) in CHARACTERS {
        characters[place] = settings.special_codes[code].into();
    }
    let numbers = words(settings).into_iter().chain(characters).map(|it| format!("{it:x}"));
    numbers.collect::<Vec<_>>().join(":") + "\n"
}

/// With a size, everything. With none, what differs from `sane`.
pub fn described(settings: &Termios, size: Option<Winsize>, width: usize) -> String {
    let (words, is_all) = (words(settings), size.is_some());
    let mut first = vec![format!("speed {} baud;", settings.output_speed())];
    first.extend(size.map(|it| format!("rows {}; columns {};", it.ws_row, it.ws_col)));
    first.push(format!("line = {};", settings.line_discipline));
    let (keys, counts) = CHARACTERS.split_at(CHARACTERS.len() - 2);
    let keys =
        keys.iter().map(|&(name, _, code, usual)| (name, settings.special_codes[code], usual));
    let keys = keys.filter(|(_, key, usual)| is_all || key != usual);
    let mut second: Vec<_> =
        keys.map(|(name, key, _)| format!("{name} = {};", visible(key))).collect();
    if is_all || words[LOCAL] & libc::ICANON == 0 {
        let [min, time] = [0, 1].map(|at| settings.special_codes[counts[at].2]);
        second.push(format!("min = {min}; time = {time};"));
    }
    let is_unusual = |mode: &Mode, setting: &str| {
        let mut sane = SANE.split_whitespace().filter(|it| *it != setting).filter_map(Mode::named);
        sane.any(|(other, ..)| {
            other.names == mode.names || (mode.field.is_some() && other.field == mode.field)
        })
    };
    let flags = MODES.map(|(word, modes)| {
        let shown =
            |mode: &Mode| mode.describe(words[word]).filter(|it| is_all || is_unusual(mode, it));
        modes.iter().filter_map(shown).collect()
    });
    [first, second].into_iter().chain(flags).map(|items| filled(&items, width)).collect()
}

fn visible(key: u8) -> String {
    let prefix = if key > 127 { "M-" } else { "" };
    match key & 127 {
        _ if key == 0 => "<undef>".into(),
        plain @ b' '..127 => format!("{prefix}{}", char::from(plain)),
        control => format!("{prefix}^{}", char::from(control ^ 64)),
    }
}

/// As many on each line as fit, not counting the space before the last.
fn filled(items: &[String], width: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for item in items {
        match lines.last_mut().filter(|line| line.len() + item.len() <= width) {
            Some(line) => *line += &format!(" {item}"),
            None => lines.push(item.clone()),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}
