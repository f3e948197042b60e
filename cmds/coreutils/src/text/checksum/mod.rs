//! `cksum`, `sum`, `md5sum` and their kin.

mod algorithm;
mod check;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::options::{self, Opt, choose};
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use bstr::ByteSlice;
use data_encoding::{BASE64, HEXLOWER};

use super::{Failure, each_input};
use crate::args::{self, set};
use algorithm::{Algorithm, Family, NAMES};
use check::{Checking, Verbosity};

pub const MD5SUM: Tool = super::reader("md5sum", run)
    .synopsis("Print or check MD5 checksums")
    .usage("md5sum [-c] [FILE]...");

pub const SHA1SUM: Tool = super::reader("sha1sum", run)
    .synopsis("Print or check SHA-1 checksums")
    .usage("sha1sum [-c] [FILE]...");

pub const SHA224SUM: Tool = super::reader("sha224sum", run)
    .synopsis("Print or check SHA-224 checksums")
    .usage("sha224sum [-c] [FILE]...");

pub const SHA256SUM: Tool = super::reader("sha256sum", run)
    .synopsis("Print or check SHA-256 checksums")
    .usage("sha256sum [-c] [FILE]...");

pub const SHA384SUM: Tool = super::reader("sha384sum", run)
    .synopsis("Print or check SHA-384 checksums")
    .usage("sha384sum [-c] [FILE]...");

pub const SHA512SUM: Tool = super::reader("sha512sum", run)
    .synopsis("Print or check SHA-512 checksums")
    .usage("sha512sum [-c] [FILE]...");

pub const B2SUM: Tool = super::reader("b2sum", run)
    .synopsis("Print or check BLAKE2b checksums")
    .usage("b2sum [-c] [FILE]...");

pub const CKSUM: Tool = super::reader("cksum", run)
    .synopsis("Print or check checksums")
    .usage("cksum [-a ALGORITHM] [-c] [FILE]...");

pub const SUM: Tool = super::reader("sum", run)
    .synopsis("Print BSD or System V checksums")
    .usage("sum [-s] [FILE]...");

#[derive(Default)]
struct Args {
    algorithm: Option<Algorithm>,
    bits: Option<usize>,
    raw: bool,
    base64: bool,
    binary: Option<bool>,
    tag: Option<bool>,
    zero: bool,
    check: bool,
    checking: Checking,
}

const SUM_OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-r", "BSD's sum, and blocks of 1024 bytes (default)", |args| {
        args.algorithm = Algorithm::named("bsd")
    }),
    Opt::flag("-s --sysv", "System V's, and blocks of 512 bytes", |args| {
        args.algorithm = Algorithm::named("sysv")
    }),
];

/// `cksum` has them all, `b2sum` those from `-l` on, and the others the rest.
const OPTIONS: &[Opt<Args>] = &[
    Opt::value(
        "-a --algorithm",
        "NAME",
        "crc (default), crc32b, bsd, sysv, md5, sha1, sha2, sha3, sha256, blake2b, sm3...",
        |args, name| set(&mut args.algorithm, choose("--algorithm", &name, &NAMES)?),
    ),
    Opt::flag("--untagged", "print SUM  NAME", |args| args.tag = Some(false)),
    Opt::flag("--base64", "print sums in base64", |args| args.base64 = true),
    Opt::flag("--raw", "print a sum's bytes alone", |args| args.raw = true),
    Opt::flag("--debug", "accepted; nothing more is printed", |_| {}),
    Opt::value("-l --length", "BITS", "the length of a sum, where it can vary", |args, text| {
        options::number(&text, "length").map(|bits| args.bits = Some(bits).filter(|&bits| bits > 0))
    }),
    Opt::flag("-b --binary", "put * before each name", |args| args.binary = Some(true)),
    Opt::flag("-t --text", "do not (default)", |args| args.binary = Some(false)),
    Opt::flag("--tag", "print ALGORITHM (NAME) = SUM", |args| {
        (args.tag, args.binary) = (Some(true), None)
    }),
    Opt::flag("-z --zero", "end each line with NUL, and escape nothing", |args| args.zero = true),
    Opt::flag("-c --check", "check the sums that the files list", |args| args.check = true),
    Opt::flag("--status", "with -c, print nothing", |args| {
        args.checking.verbosity = Verbosity::Status
    }),
    Opt::flag("--quiet", "with -c, print only failures", |args| {
        args.checking.verbosity = Verbosity::Failures
    }),
    Opt::flag("-w --warn", "with -c, name malformed lines", |args| {
        args.checking.verbosity = Verbosity::BadLines
    }),
    Opt::flag("--strict", "with -c, fail on them", |args| args.checking.strict = true),
    Opt::flag("--ignore-missing", "with -c, skip files that do not exist", |args| {
        args.checking.ignore_missing = true
    }),
];

impl Args {
    fn mistake(&self, names: &[OsString]) -> Option<String> {
        let how = self.checking;
        if self.raw && (self.base64 || names.len() > 1) {
            return Some("--raw takes one file, and no --base64".into());
        } else if self.tag == Some(true) && self.binary == Some(false) {
            return Some("--tag does not support --text mode".into());
        } else if self.check {
            let given = [
                (self.zero, "--zero option is not supported"),
                (self.tag == Some(true), "--tag option is meaningless"),
                (self.binary.is_some(), "--binary and --text options are meaningless"),
            ];
            return given
                .iter()
                .find(|it| it.0)
                .map(|it| format!("the {} when verifying checksums", it.1));
        }
        let given = [
            (how.ignore_missing, "--ignore-missing"),
            (how.verbosity == Verbosity::Status, "--status"),
            (how.verbosity == Verbosity::BadLines, "--warn"),
            (how.verbosity == Verbosity::Failures, "--quiet"),
            (how.strict, "--strict"),
        ];
        given
            .iter()
            .find(|it| it.0)
            .map(|it| format!("the {} option is meaningful only when verifying checksums", it.1))
    }
}

fn run(call: &mut Call) -> Result<Exit> {
    let (options, usual) = match call.name() {
        "cksum" => (OPTIONS, "crc"),
        "sum" => (SUM_OPTIONS, "bsd"),
        "b2sum" => (&OPTIONS[5..], "blake2b"),
        name => (&OPTIONS[6..], name.trim_end_matches("sum")),
    };
    let (mut args, operands) = args::parse(call, options)?;
    args.mistake(&operands).map_or(Ok(()), |mistake| Err(Error::usage(mistake)))?;
    let is_cksum = call.name() == "cksum";
    let algorithm = args.algorithm.or(Algorithm::named(usual)).unwrap_or(NAMES[0].1);
    if args.check {
        if args.algorithm.is_some_and(Algorithm::is_decimal) {
            return Err(Error::new(
                "--check is not supported with --algorithm={bsd,sysv,crc,crc32b}",
            ));
        }
        let expected = check::Expected {
            algorithm: Some(algorithm).filter(|it| !it.is_decimal()),
            allows_base64: is_cksum,
        };
        return check::run(call, args.checking, &expected, operands);
    }
    let (algorithm, has_names) = (algorithm.sized(args.bits)?, !operands.is_empty());
    args.tag.get_or_insert(is_cksum);
    each_input(call, operands, |call, name, input| {
        let (sum, size) = algorithm.sum(&input).map_err(Failure::Read)?;
        let line = if args.raw {
            sum
        } else {
            args.line(algorithm, &sum, size, has_names.then_some(name.as_bytes()))
        };
        Ok(call.out.write_all(&line)?)
    })
}

impl Args {
    fn line(&self, algorithm: Algorithm, sum: &[u8], size: u64, name: Option<&[u8]>) -> Vec<u8> {
        let end = if self.zero { b"\0" } else { b"\n" };
        if algorithm.is_decimal() {
            let number = sum.iter().fold(0, |number, &byte| number << 8 | u32::from(byte));
            let counts = match algorithm.0 {
                Family::Bsd => format!("{number:05} {:5}", size.div_ceil(1024)),
                Family::Sysv => format!("{number} {}", size.div_ceil(512)),
                _ => format!("{number} {size}"),
            };
            return [
                counts.as_bytes(),
                &name.map(|name| [b" ", name].concat()).unwrap_or_default(),
                end,
            ]
            .concat();
        }
        let (name, sum) = (
            name.unwrap_or(b"-"),
            if self.base64 { BASE64.encode(sum) } else { HEXLOWER.encode(sum) },
        );
        let escaped = if self.zero { name.into() } else { escape(name) };
        let mark = if escaped.len() > name.len() { "\\" } else { "" };
        let (before, after) = match (self.tag, self.binary) {
            (Some(true), _) => (format!("{mark}{} (", algorithm.label()), format!(") = {sum}")),
            (_, Some(true)) => (format!("{mark}{sum} *"), String::new()),
            _ => (format!("{mark}{sum}  "), String::new()),
        };
        [before.as_bytes(), &escaped, after.as_bytes(), end].concat()
    }
}

fn escape(name: &[u8]) -> Vec<u8> {
    name.replace("\\", r"\\").replace("\n", r"\n").replace("\r", r"\r")
}
