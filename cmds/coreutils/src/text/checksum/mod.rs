//! `md5sum` and its kin, with names as the bytes that they are.

mod check;

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::input::Input;
use agentbox_tool::options::Opt;
use agentbox_tool::{Call, Exit, Result};
use bstr::ByteSlice;
use uucore::sum::Digest;

use super::{Failure, each_input, read_more};
use crate::uutils::{Uutil, parse_common};
use check::{Checking, Verbosity};

#[derive(Default)]
struct Args {
    binary: Option<bool>,
    check: bool,
    checking: Checking,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-b --binary", "", |args| args.binary = Some(true)),
    Opt::flag("-t --text", "", |args| args.binary = Some(false)),
    Opt::flag("-c --check", "", |args| args.check = true),
    Opt::flag("--status", "", |args| args.checking.verbosity = Verbosity::Status),
    Opt::flag("--quiet", "", |args| args.checking.verbosity = Verbosity::Failures),
    Opt::flag("-w --warn", "", |args| args.checking.verbosity = Verbosity::BadLines),
    Opt::flag("--strict", "", |args| args.checking.strict = true),
    Opt::flag("--ignore-missing", "", |args| args.checking.ignore_missing = true),
];

pub fn run<D: Digest + Default>(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let agree = |args: &Args| match args.check {
        true => args.binary.is_none(),
        false => args.checking == Checking::default(),
    };
    let Some((args, operands)) = parse_common(call, OPTIONS).filter(|(args, _)| agree(args)) else {
        return uutil.run(call);
    };
    if args.check {
        let label = uutil.name.trim_end_matches("sum").to_ascii_uppercase();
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
        let escaped = escape(name.as_bytes());
        let mark = if escaped.len() > name.len() { "\\" } else { "" };
        write!(call.out, "{mark}{sum} {}", if args.binary == Some(true) { '*' } else { ' ' })?;
        Ok(call.out.write_all(&[&*escaped, b"\n"].concat())?)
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
