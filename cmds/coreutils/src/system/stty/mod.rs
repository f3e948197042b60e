//! `stty`: print or change a terminal's settings.

mod modes;
mod show;

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;

use agentbox_common::format::parse_integer;
use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use rustix::fs::OFlags;
use rustix::termios::{
    ControlModes, InputModes, LocalModes, OptionalActions, OutputModes, Termios, Winsize,
    tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize,
};

use crate::args::{self, set_once};
use modes::{CHARACTERS, CONTROL, INPUT, LOCAL, Mode, OUTPUT, SANE, Words, combination};

pub const STTY: Tool = crate::words::declare("stty", run)
    .caps(&[])
    .synopsis("Print or change terminal settings")
    .usage("stty [-a] [SETTING]...");

const NOTES: &str = "A SETTING is a mode that -a shows, as in `-echo`; a character, as in `intr ^C`; a speed;
`rows N`, `cols N`, `line N`, `min N` or `time N`; `raw`, `cooked`, `cbreak` or `sane`; or what -g printed.
`size` and `speed` print those.";

const SPEEDS: [u32; 31] = [
    0, 50, 75, 110, 134, 150, 200, 300, 600, 1200, 1800, 2400, 4800, 9600, 19200, 38400, 57600,
    115200, 230400, 460800, 500000, 576000, 921600, 1000000, 1152000, 1500000, 2000000, 2500000,
    3000000, 3500000, 4000000,
];

#[derive(Default)]
struct Args {
    all: bool,
    save: bool,
    device: Option<OsString>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-a --all", "print every setting", |args| args.all = true),
    Opt::flag("-g --save", "print them as one SETTING", |args| args.save = true),
    Opt::value("-F --file", "DEVICE", "use DEVICE, not standard input", |args, name| {
        set_once(&mut args.device, name, "only one device may be specified")
    }),
];

/// Parts the options from the settings, many of which start with `-` too.
fn parse(call: &mut Call) -> Result<(Args, Vec<OsString>)> {
    let (mut options, mut settings) = (Vec::new(), Vec::new());
    let mut words = call.args().iter().cloned();
    while let Some(word) = words.next() {
        let takes_next = match word.as_bytes() {
            b"--" => break,
            b"-h" | b"-V" => false,
            [b'-', b'-', name @ ..] => b"file".starts_with(name),
            [b'-', letters @ ..] if !letters.is_empty() => {
                match &letters[letters.iter().take_while(|it| b"ag".contains(it)).count()..] {
                    [] => false,
                    [b'F', device @ ..] => device.is_empty(),
                    _ => {
                        settings.push(word);
                        continue;
                    }
                }
            }
            _ => {
                settings.push(word);
                continue;
            }
        };
        options.push(word);
        options.extend(takes_next.then(|| words.next()).flatten());
    }
    settings.extend(words);
    Ok((args::parse_words(call, Parser::new(OPTIONS).notes(NOTES), options)?.0, settings))
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, settings) = parse(call)?;
    if args.all && args.save {
        return Err(Error::new(
            "the options for verbose and stty-readable output styles are\nmutually exclusive",
        ));
    }
    if (args.all || args.save) && !settings.is_empty() {
        return Err(Error::new("when specifying an output style, modes may not be set"));
    }
    let name = shell_word(args.device.as_deref().unwrap_or("standard input".as_ref()));
    let failure = |error: io::Error| Error::io(&name, &error);
    let mut terminal = Terminal::open(args.device.as_ref()).map_err(failure)?;
    if settings.is_empty() {
        let size = args.all.then_some(terminal.size);
        terminal.printed = match args.save {
            true => show::saved(&terminal.settings),
            false => show::described(&terminal.settings, size, screen_width()),
        };
    }
    let before =
        (show::saved(&terminal.settings), terminal.settings.line_discipline, terminal.size);
    terminal.change(&settings)?;
    if terminal.size != before.2 {
        tcsetwinsize(&terminal.device, terminal.size).map_err(|error| failure(error.into()))?;
    }
    let wanted = show::saved(&terminal.settings);
    if (&wanted, terminal.settings.line_discipline) != (&before.0, before.1) {
        let set = tcsetattr(&terminal.device, terminal.moment, &terminal.settings);
        let got =
            set.and_then(|()| tcgetattr(&terminal.device)).map_err(|it| failure(it.into()))?;
        if show::saved(&got) != wanted {
            call.report(Error::new(format!("{name}: unable to perform all requested operations")));
        }
    }
    call.out.write_all(terminal.printed.as_bytes())?;
    Ok(call.status())
}

fn screen_width() -> usize {
    let of_terminal = tcgetwinsize(rustix::stdio::stdout()).ok().map(|size| size.ws_col.into());
    let given = std::env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
    [of_terminal, given].into_iter().flatten().find(|&width| width > 0).unwrap_or(80)
}

fn words(it: &Termios) -> Words {
    [it.input_modes.bits(), it.output_modes.bits(), it.control_modes.bits(), it.local_modes.bits()]
}

/// Nothing is changed until every setting has been understood.
struct Terminal {
    device: OwnedFd,
    settings: Termios,
    size: Winsize,
    moment: OptionalActions,
    printed: String,
}

impl Terminal {
    fn open(name: Option<&OsString>) -> io::Result<Self> {
        let device = match name {
            Some(name) => rustix::fs::open(name, OFlags::NONBLOCK | OFlags::NOCTTY, 0.into())?,
            None => rustix::stdio::stdin().try_clone_to_owned()?,
        };
        let (settings, size) = (tcgetattr(&device)?, tcgetwinsize(&device)?);
        Ok(Self { device, settings, size, moment: OptionalActions::Drain, printed: String::new() })
    }

    fn set_words(&mut self, words: Words) {
        self.settings.input_modes = InputModes::from_bits_retain(words[INPUT]);
        self.settings.output_modes = OutputModes::from_bits_retain(words[OUTPUT]);
        self.settings.control_modes = ControlModes::from_bits_retain(words[CONTROL]);
        self.settings.local_modes = LocalModes::from_bits_retain(words[LOCAL]);
    }

    fn combine(&mut self, settings: &str) -> Result<()> {
        self.change(&settings.split_whitespace().map(OsString::from).collect::<Vec<_>>())
    }

    fn change(&mut self, settings: &[OsString]) -> Result<()> {
        let mut rest = settings.iter();
        while let Some(setting) = rest.next() {
            let missing = || Error::usage(format!("missing argument to {}", quote(setting)));
            self.apply(&setting.to_string_lossy(), || rest.next().ok_or_else(missing))?;
        }
        Ok(())
    }

    fn apply<'a>(
        &mut self,
        name: &str,
        value: impl FnOnce() -> Result<&'a OsString>,
    ) -> Result<()> {
        if let Some((mode, word, is_on)) = Mode::named(name) {
            let mut words = words(&self.settings);
            mode.set(&mut words[word], is_on);
            self.set_words(words);
            return Ok(());
        }
        if let Some(&(_, _, code, _)) = CHARACTERS.iter().find(|it| it.0 == name) {
            let is_count = matches!(name, "min" | "time");
            self.settings.special_codes[code] =
                if is_count { number(value()?) } else { key(value()?) }?;
            return Ok(());
        }
        match name {
            "sane" => {
                CHARACTERS.iter().for_each(|it| self.settings.special_codes[it.2] = it.3);
                self.combine(SANE)?
            }
            "rows" => self.size.ws_row = number(value()?)?,
            "cols" | "columns" => self.size.ws_col = number(value()?)?,
            "line" => self.settings.line_discipline = number(value()?)?,
            "drain" => self.moment = OptionalActions::Drain,
            "-drain" => self.moment = OptionalActions::Now,
            "size" => self.printed += &format!("{} {}\n", self.size.ws_row, self.size.ws_col),
            "speed" => self.printed += &format!("{}\n", self.settings.output_speed()),
            "ispeed" | "ospeed" => self.set_speed(&value()?.to_string_lossy())?,
            _ if name.contains(':') => self.restore(name).ok_or_else(|| invalid(name))?,
            _ => match combination(name) {
                Some(settings) => self.combine(settings)?,
                None => self.set_speed(name)?,
            },
        }
        Ok(())
    }

    /// The input's speed follows the output's.
    fn set_speed(&mut self, word: &str) -> Result<()> {
        let speed = word.parse().ok().filter(|speed| SPEEDS.contains(speed));
        speed.and_then(|it| self.settings.set_output_speed(it).ok()).ok_or_else(|| invalid(word))
    }

    fn restore(&mut self, saved: &str) -> Option<()> {
        let numbers = saved.split(':').map(|it| u32::from_str_radix(it, 16).ok());
        let numbers = numbers.collect::<Option<Vec<_>>>()?;
        let (&words, characters) = numbers.split_first_chunk()?;
        for (_, place, code, _) in CHARACTERS {
            self.settings.special_codes[code] = u8::try_from(*characters.get(place)?).ok()?;
        }
        self.set_words(words);
        (characters.len() == show::SAVED_CHARACTERS).then_some(())
    }
}

fn invalid(setting: &str) -> Error {
    Error::usage(format!("invalid argument {}", quote(setting)))
}

fn number<N: TryFrom<i128>>(word: &OsString) -> Result<N> {
    let (number, length, _) = parse_integer(word.as_bytes(), true);
    let number = N::try_from(number).ok().filter(|_| length == word.len() && length > 0);
    number.ok_or_else(|| Error::new(format!("invalid integer argument: {}", quote(word))))
}

fn key(word: &OsString) -> Result<u8> {
    Ok(match *word.as_bytes() {
        [] | [b'^', b'-'] => 0,
        [byte] => byte,
        [b'^', b'?', ..] => 127,
        [b'^', letter, ..] => letter & !0o140,
        _ if word == "undef" => 0,
        _ => number(word)?,
    })
}
