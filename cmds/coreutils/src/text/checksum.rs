//! Printing checksums, with names as the bytes that they are. Checking them is left to uutils.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::options::Opt;
use agentbox_tool::{Call, Exit, Result};
use bstr::ByteSlice;
use uucore::sum::Digest;

use super::{each_block, each_input};
use crate::uutils::{Uutil, parse_common};

const OPTIONS: &[Opt<bool>] = &[
    Opt::flag("-b --binary", "", |binary| *binary = true),
    Opt::flag("-t --text", "", |binary| *binary = false),
];

pub fn run<D: Digest + Default>(call: &mut Call, uutil: &Uutil) -> Result<Exit> {
    let Some((binary, operands)) = parse_common(call, OPTIONS) else { return uutil.run(call) };
    each_input(call, operands, |call, name, input| {
        let mut digest = D::default();
        each_block(&input, |block| {
            digest.hash_update(block);
            Ok(())
        })?;
        let mut sum = vec![0; digest.output_bytes()];
        digest.hash_finalize(&mut sum);
        let escaped =
            name.as_bytes().replace("\\", r"\\").replace("\n", r"\n").replace("\r", r"\r");
        if escaped.len() > name.len() {
            call.out.write_all(b"\\")?;
        }
        sum.iter().try_for_each(|byte| write!(call.out, "{byte:02x}"))?;
        Ok(call.out.write_all(&[if binary { b" *" } else { b"  " }, &*escaped, b"\n"].concat())?)
    })
}
