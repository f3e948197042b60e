//! `md5sum` and its kin, over uutils' digests. Its commands mangle names that are not UTF-8.

mod check;

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::Input;
use agentbox_tool::options::Opt;
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use bstr::ByteSlice;
use uucore::sum::{Digest, Md5, Sha1, Sha224, Sha256, Sha384, Sha512};

use super::{Failure, each_input, read_more};
use check::{Checking, Verbosity};

pub const MD5SUM: Tool = super::reader("md5sum", run::<Md5>)
    .synopsis("Print or check MD5 checksums")
    .usage("md5sum [-c] [FILE]...");

pub const SHA1SUM: Tool = super::reader("sha1sum", run::<Sha1>)
    .synopsis("Print or check SHA-1 checksums")
    .usage("sha1sum [-c] [FILE]...");

pub const SHA224SUM: Tool = super::reader("sha224sum", run::<Sha224>)
    .synopsis("Print or check SHA-224 checksums")
    .usage("sha224sum [-c] [FILE]...");

pub const SHA256SUM: Tool = super::reader("sha256sum", run::<Sha256>)
    .synopsis("Print or check SHA-256 checksums")
    .usage("sha256sum [-c] [FILE]...");

pub const SHA384SUM: Tool = super::reader("sha384sum", run::<Sha384>)
    .synopsis("Print or check SHA-384 checksums")
    .usage("sha384sum [-c] [FILE]...");

pub const SHA512SUM: Tool = super::reader("sha512sum", run::<Sha512>)
    .synopsis("Print or check SHA-512 checksums")
    .usage("sha512sum [-c] [FILE]...");

#[derive(Default)]
struct Args {
    binary: Option<bool>,
    tag: bool,
    zero: bool,
    check: bool,
    checking: Checking,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-b --binary", "put * before each name", |args| args.binary = Some(true)),
    Opt::flag("-t --text", "do not (default)", |args| args.binary = Some(false)),
    Opt::flag("--tag", "print ALGORITHM (NAME) = SUM", |args| {
        (args.tag, args.binary) = (true, Some(true))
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
    fn mistake(&self) -> Option<String> {
        let how = self.checking;
        if self.tag && self.binary == Some(false) {
            return Some("--tag does not support --text mode".into());
        } else if self.check {
            let given = [
                (self.zero, "--zero option is not supported"),
                (self.tag, "--tag option is meaningless"),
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

fn run<D: Digest + Default>(call: &mut Call) -> Result<Exit> {
    let (args, operands) = crate::args::parse(call, OPTIONS)?;
    args.mistake().map_or(Ok(()), |mistake| Err(Error::usage(mistake)))?;
    let label = call.name().trim_end_matches("sum").to_ascii_uppercase();
    if args.check {
        let digits = 2 * D::default().output_bytes();
        return check::run(
            call,
            args.checking,
            &check::Algorithm { label, digits, sum: sum::<D> },
            operands,
        );
    }
    each_input(call, operands, |call, name, input| {
        let sum = sum::<D>(&input).map_err(Failure::Read)?;
        let escaped = if args.zero { name.as_bytes().into() } else { escape(name.as_bytes()) };
        let mark = if escaped.len() > name.len() { "\\" } else { "" };
        let (before, after) = match (args.tag, args.binary) {
            (true, _) => (format!("{mark}{label} ("), format!(") = {sum}")),
            (_, Some(true)) => (format!("{mark}{sum} *"), String::new()),
            _ => (format!("{mark}{sum}  "), String::new()),
        };
        let end = if args.zero { b"\0" } else { b"\n" };
        Ok(call.out.write_all(&[before.as_bytes(), &escaped, after.as_bytes(), end].concat())?)
    })
}

/// The checksum, in hexadecimal.
fn sum<D: Digest + Default>(input: &Input) -> io::Result<String> {
    let (mut digest, mut block) = (D::default(), Vec::new());
    while read_more(input, &mut block)? > 0 {
        digest.hash_update(&block);
        block.clear();
    }
    let mut sum = vec![0; digest.output_bytes()];
    digest.hash_finalize(&mut sum);
    Ok(sum.iter().map(|byte| format!("{byte:02x}")).collect())
}

fn escape(name: &[u8]) -> Vec<u8> {
    name.replace("\\", r"\\").replace("\n", r"\n").replace("\r", r"\r")
}
