//! The options of `join`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Result};

/// One field of the output.
#[derive(Clone, Copy)]
pub enum Column {
    Key,
    /// A side, and a field of its line, both counted from 0.
    Field(usize, usize),
}

/// An option that in the old syntax takes the words after it too: `-j1 2`, `-o 1.1 2.1`.
#[derive(Clone, Copy)]
enum Greedy {
    Key(usize),
    Columns,
}

#[derive(Default)]
pub struct Args {
    pub keys: [Option<usize>; 2],
    pub prints_unpaired: [bool; 2],
    pub hides_pairs: bool,
    pub filler: Vec<u8>,
    pub columns: Vec<Column>,
    /// `-o auto`: each side has as many fields as its first line.
    pub keeps_shape: bool,
    pub separator: Option<u8>,
    pub ignore_case: bool,
    /// Unless this is given, order matters only once a line has found no partner.
    pub checks_order: Option<bool>,
    pub header: bool,
    pub zero: bool,
    /// The fields of `-j1` and `-j2`, which hold for both files unless a word is left over for them.
    shared_keys: Vec<usize>,
    greedy: Option<Greedy>,
    operands: Vec<(OsString, Option<Greedy>)>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-1", "FIELD", "join on this field of FILE1", |args, field| args.set_key(0, &field)),
    Opt::value("-2", "FIELD", "join on this field of FILE2", |args, field| args.set_key(1, &field)),
    Opt::value("-j", "FIELD", "join on this field of both", |args, field| {
        let field = field_number(&field)?;
        args.shared_keys.push(field);
        args.greedy = (field < 2).then_some(Greedy::Key(field));
        Ok(())
    }),
    Opt::value(
        "-a",
        "1|2",
        "also print that file's lines that have no partner",
        Args::add_unpaired,
    ),
    Opt::value("-v", "1|2", "print only those", |args, side| {
        args.hides_pairs = true;
        args.add_unpaired(side)
    }),
    Opt::value("-o", "LIST", "print these fields (0, 1.N or 2.N), or 'auto'", |args, list| {
        if list == "auto" {
            args.keeps_shape = true;
            return Ok(());
        }
        args.greedy = Some(Greedy::Columns);
        args.add_columns(&list)
    }),
    Opt::value("-e", "TEXT", "print TEXT for an empty field", |args, text| {
        args.filler = text.into_vec();
        Ok(())
    }),
    Opt::value("-t", "CHAR", "fields are separated by CHAR, not by blanks", |args, text| {
        let byte = match text.as_bytes() {
            b"" => b'\n',
            br"\0" => 0,
            &[byte] => byte,
            _ => return Err(Error::new(format!("multi-character tab {}", quote(text)))),
        };
        match args.separator.replace(byte) {
            Some(old) if old != byte => Err(Error::new("incompatible tabs")),
            _ => Ok(()),
        }
    }),
    Opt::flag("-i --ignore-case", "ignore case", |args| args.ignore_case = true),
    Opt::flag("--check-order", "stop at a line out of order", |args| {
        args.checks_order = Some(true)
    }),
    Opt::flag("--nocheck-order", "do not check the order", |args| args.checks_order = Some(false)),
    Opt::flag("--header", "join the first lines, whatever they hold", |args| args.header = true),
    Opt::flag("-z --zero-terminated", "lines end with NUL", |args| args.zero = true),
];

fn field_number(text: &OsStr) -> Result<usize> {
    let number = text.to_str().and_then(|text| text.parse::<u128>().ok()?.checked_sub(1));
    let number =
        number.ok_or_else(|| Error::new(format!("invalid field number: {}", quote(text))))?;
    Ok(number.try_into().unwrap_or(usize::MAX))
}

impl Args {
    /// The options, and the two files.
    pub fn parse(call: &mut Call) -> Result<(Self, [OsString; 2])> {
        let parser = Parser::new(OPTIONS).on_operand(|args: &mut Self, word| {
            args.operands.push((word, args.greedy));
            args.greedy.take_if(|greedy| matches!(greedy, Greedy::Key(_)));
            Ok(())
        });
        let (mut args, _) = parser.parse(call)?;
        let mut surplus = args.operands.len().saturating_sub(2);
        let mut files = Vec::new();
        for (word, option) in std::mem::take(&mut args.operands) {
            match option.filter(|_| surplus > 0) {
                None if files.len() == 2 => {
                    return Err(Error::usage(format!("extra operand {}", quote(word))));
                }
                None => files.push(word),
                Some(option) => {
                    surplus -= 1;
                    args.extend(option, &word)?;
                }
            }
        }
        for field in std::mem::take(&mut args.shared_keys) {
            (0..2).try_for_each(|side| args.choose_key(side, field))?;
        }
        match <[OsString; 2]>::try_from(files) {
            Ok(files) if files == ["-", "-"] => {
                Err(Error::new("both files cannot be standard input"))
            }
            Ok(files) => Ok((args, files)),
            Err(files) => Err(Error::usage(match files.first() {
                Some(only) => format!("missing operand after {}", quote(only)),
                None => "missing operand".into(),
            })),
        }
    }

    fn extend(&mut self, option: Greedy, word: &OsStr) -> Result<()> {
        match option {
            Greedy::Columns => self.add_columns(word),
            Greedy::Key(side) => {
                self.shared_keys.retain(|&field| field != side);
                self.set_key(side, word)
            }
        }
    }

    fn set_key(&mut self, side: usize, text: &OsStr) -> Result<()> {
        self.choose_key(side, field_number(text)?)
    }

    fn choose_key(&mut self, side: usize, field: usize) -> Result<()> {
        match self.keys[side].replace(field) {
            Some(old) if old != field => {
                Err(Error::new(format!("incompatible join fields {old}, {field}")))
            }
            _ => Ok(()),
        }
    }

    fn add_unpaired(&mut self, side: OsString) -> Result<()> {
        match side.as_bytes() {
            &[digit @ (b'1' | b'2')] => self.prints_unpaired[usize::from(digit - b'1')] = true,
            _ => return Err(Error::new(format!("invalid field number: {}", quote(side)))),
        }
        Ok(())
    }

    fn add_columns(&mut self, list: &OsStr) -> Result<()> {
        for column in list.as_bytes().split(|byte| b", \t".contains(byte)) {
            let mistake =
                |what| Error::new(format!("{what}: {}", quote(OsStr::from_bytes(column))));
            self.columns.push(match column {
                b"0" => Column::Key,
                [side @ (b'1' | b'2'), b'.', field @ ..] => {
                    Column::Field((side - b'1').into(), field_number(OsStr::from_bytes(field))?)
                }
                [b'0'..=b'2', ..] => return Err(mistake("invalid field specifier")),
                _ => return Err(mistake("invalid file number in field spec")),
            });
        }
        Ok(())
    }
}
