//! The operands of `dd`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use agentbox_common::size;
use agentbox_tool::text::quote;
use agentbox_tool::{Call, Error, Result};
use bstr::ByteSlice;
use rustix::fs::OFlags;

pub const NOTES: &str = "Operands:
  if=FILE of=FILE       read and write these, not the standard streams
  bs=N ibs=N obs=N      the size of blocks: both, read, written (512)
  count=N               copy only N blocks, or with B after it N bytes
  skip=N seek=N         pass over N blocks of the input, or of the output
  cbs=N                 the size of the records of block and unblock
  status=LEVEL          none, noxfer or progress
  conv=LIST             notrunc fsync fdatasync sync sparse noerror excl nocreat
                        ucase lcase swab block unblock ascii ebcdic ibm
  iflag=LIST oflag=LIST fullblock append direct directory dsync sync nonblock noatime
                        nocache noctty nofollow count_bytes skip_bytes seek_bytes
N may end in c, w, b, K, kB, M and so on, and may be a product such as 2x3.";

const CONVERSIONS: &str = "notrunc fsync fdatasync sync sparse noerror excl nocreat ucase lcase swab block unblock ascii ebcdic ibm";
const FLAGS: &str = "fullblock append direct directory dsync sync nonblock noatime nocache noctty nofollow count_bytes skip_bytes seek_bytes binary text";

/// A number of blocks, or of bytes.
#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub number: u64,
    pub is_bytes: bool,
}

/// The input or the output.
#[derive(Default)]
pub struct Side {
    pub name: Option<OsString>,
    pub block_size: usize,
    pub start: Amount,
    pub flags: Vec<&'static str>,
}

impl Side {
    pub fn offset(&self) -> Result<u64> {
        let offset = self.start.number.checked_mul(if self.start.is_bytes {
            1
        } else {
            self.block_size as u64
        });
        offset
            .filter(|&offset| i64::try_from(offset).is_ok())
            .ok_or_else(|| Error::new("offset too large"))
    }

    pub fn open_flags(&self) -> OFlags {
        let flag = |name: &&str| match *name {
            "append" => OFlags::APPEND,
            "direct" => OFlags::DIRECT,
            "directory" => OFlags::DIRECTORY,
            "dsync" => OFlags::DSYNC,
            "sync" => OFlags::SYNC,
            "nonblock" => OFlags::NONBLOCK,
            "noatime" => OFlags::NOATIME,
            "noctty" => OFlags::NOCTTY,
            "nofollow" => OFlags::NOFOLLOW,
            _ => OFlags::empty(),
        };
        self.flags.iter().map(flag).collect()
    }
}

#[derive(Default)]
pub struct Args {
    pub input: Side,
    pub output: Side,
    /// Whether `bs` was given, so that each block is written as it was read.
    pub keeps_blocks: bool,
    pub record_size: Option<u64>,
    pub count: Option<Amount>,
    pub conversions: Vec<&'static str>,
    pub status: &'static str,
}

fn amount(call: &mut Call, text: &[u8]) -> Result<Amount> {
    let factor = |word: &str| match word.trim_start_matches(|c: char| c.is_ascii_digit()) {
        unit @ ("c" | "w" | "B") => {
            word.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(1 + u64::from(unit == "w"))
        }
        _ => size::decimal(word),
    };
    if text.starts_with(b"0x") {
        call.warn("warning: '0x' is a zero multiplier; use '00x' if that is intended");
    }
    let number = text.to_str().ok().and_then(|text| {
        text.split('x').try_fold(1u64, |product, word| product.checked_mul(factor(word)?))
    });
    let number =
        number.filter(|&number| i64::try_from(number).is_ok()).ok_or_else(|| invalid(text))?;
    Ok(Amount { number, is_bytes: text.contains(&b'B') })
}

fn invalid(number: &[u8]) -> Error {
    Error::new(format!("invalid number: {}", quote(OsStr::from_bytes(number))))
}

fn symbols(list: &[u8], known: &'static str, what: &str) -> Result<Vec<&'static str>> {
    let find = |word| {
        known.split(' ').find(|name| name.as_bytes() == word).ok_or_else(|| {
            Error::usage(format!("invalid {what}: {}", quote(OsStr::from_bytes(word))))
        })
    };
    list.split(|&byte| byte == b',').map(find).collect()
}

impl Args {
    pub fn parse(call: &mut Call, operands: &[OsString]) -> Result<Self> {
        let (mut args, mut both) = (Self::default(), None);
        (args.input.block_size, args.output.block_size) = (512, 512);
        for operand in operands {
            let unknown = || Error::usage(format!("unrecognized operand {}", quote(operand)));
            let (key, value) = operand.as_bytes().split_once_str("=").ok_or_else(unknown)?;
            let mut size = || {
                Some(amount(call, value)?.number as usize)
                    .filter(|&size| size > 0)
                    .ok_or_else(|| invalid(value))
            };
            match key {
                b"if" => args.input.name = Some(OsStr::from_bytes(value).into()),
                b"of" => args.output.name = Some(OsStr::from_bytes(value).into()),
                b"bs" => both = Some(size()?),
                b"ibs" => args.input.block_size = size()?,
                b"obs" => args.output.block_size = size()?,
                b"cbs" => args.record_size = Some(size()? as u64),
                b"count" => args.count = Some(amount(call, value)?),
                b"skip" | b"iseek" => args.input.start = amount(call, value)?,
                b"seek" | b"oseek" => args.output.start = amount(call, value)?,
                b"conv" => args.conversions.extend(symbols(value, CONVERSIONS, "conversion")?),
                b"iflag" => args.input.flags.extend(symbols(value, FLAGS, "input flag")?),
                b"oflag" => args.output.flags.extend(symbols(value, FLAGS, "output flag")?),
                b"status" => {
                    args.status = symbols(value, "none noxfer progress", "status level")?
                        .pop()
                        .unwrap_or_default()
                }
                _ => return Err(unknown()),
            }
        }
        if let Some(size) = both {
            (args.input.block_size, args.output.block_size, args.keeps_blocks) = (size, size, true);
        }
        args.input.start.is_bytes |= args.input.flags.contains(&"skip_bytes");
        args.output.start.is_bytes |= args.output.flags.contains(&"seek_bytes");
        args.count
            .iter_mut()
            .for_each(|count| count.is_bytes |= args.input.flags.contains(&"count_bytes"));
        args.check().map(|()| args)
    }

    pub fn converts(&self, name: &str) -> bool {
        self.conversions.contains(&name)
    }

    fn check(&self) -> Result<()> {
        if self.output.flags.contains(&"fullblock") {
            return Err(Error::usage(format!("invalid output flag: {}", quote("fullblock"))));
        }
        let always = [
            ("ascii", "ebcdic"),
            ("ascii", "ibm"),
            ("ebcdic", "ibm"),
            ("lcase", "ucase"),
            ("excl", "nocreat"),
        ];
        let with_records =
            [("block", "unblock"), ("block", "ascii"), ("ebcdic", "unblock"), ("ibm", "unblock")];
        let mut pairs =
            always.iter().chain(with_records.iter().filter(|_| self.record_size.is_some()));
        pairs
            .find(|(a, b)| self.converts(a) && self.converts(b))
            .map_or(Ok(()), |(a, b)| Err(Error::new(format!("cannot combine {a} and {b}"))))
    }
}
