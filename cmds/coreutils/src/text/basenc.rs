//! `base64`, `base32` and `basenc`, over the `data-encoding` crate.

use std::ffi::OsString;
use std::io::{self, Write};

use agentbox_tool::input::Input;
use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Error, Exit, Result, Tool};
use data_encoding::{BitOrder, Encoding, Specification};
use num_bigint::BigUint;

use super::{Failure, each_input, pass_on, read_more};
use crate::args;

pub const BASE64: Tool = super::reader("base64", |call| run(call, Some(Base::SIXTY_FOUR)))
    .synopsis("Encode or decode base64")
    .usage("base64 [-d] [-w COLS] [FILE]");

pub const BASE32: Tool = super::reader("base32", |call| run(call, Some(Base::THIRTY_TWO)))
    .synopsis("Encode or decode base32")
    .usage("base32 [-d] [-w COLS] [FILE]");

pub const BASENC: Tool = super::reader("basenc", |call| run(call, None))
    .synopsis("Encode or decode in a chosen base")
    .usage("basenc --ENCODING [-d] [FILE]");

#[derive(Clone, Copy)]
enum Base {
    /// Each of these symbols stands for the same number of bits.
    Bits(&'static str, BitOrder),
    Z85,
    FiftyEight,
}

impl Base {
    const SIXTY_FOUR: Self =
        Self::of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    const URL: Self = Self::of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");
    const THIRTY_TWO: Self = Self::of("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567");

    const fn of(symbols: &'static str) -> Self {
        Self::Bits(symbols, BitOrder::MostSignificantFirst)
    }
}

const FIFTY_EIGHT: &[u8] = b"123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

#[derive(Default)]
struct Args {
    base: Option<Base>,
    decodes: bool,
    ignores_garbage: bool,
    wrap: Option<usize>,
}

/// Only `basenc` has more than the first three.
const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-d -D --decode", "decode", |args| args.decodes = true),
    Opt::flag("-i --ignore-garbage", "skip what is not of the alphabet", |args| {
        args.ignores_garbage = true
    }),
    Opt::value("-w --wrap", "COLS", "the length of a line (76); 0 is no limit", |args, text| {
        args::set(&mut args.wrap, options::number(&text, "wrap size")?)
    }),
    Opt::flag("--base64", "RFC 4648's base64", |args| args.base = Some(Base::SIXTY_FOUR)),
    Opt::flag("--base64url", "the same, with - and _", |args| args.base = Some(Base::URL)),
    Opt::flag("--base32", "RFC 4648's base32", |args| args.base = Some(Base::THIRTY_TWO)),
    Opt::flag("--base32hex", "the same, with digits first", |args| {
        args.base = Some(Base::of("0123456789ABCDEFGHIJKLMNOPQRSTUV"))
    }),
    Opt::flag("--base16", "hexadecimal", |args| args.base = Some(Base::of("0123456789ABCDEF"))),
    Opt::flag("--base2msbf", "bits, the highest first", |args| args.base = Some(Base::of("01"))),
    Opt::flag("--base2lsbf", "bits, the lowest first", |args| {
        args.base = Some(Base::Bits("01", BitOrder::LeastSignificantFirst))
    }),
    Opt::flag("--base58", "Bitcoin's base58", |args| args.base = Some(Base::FiftyEight)),
    Opt::flag("--z85", "ZeroMQ's Z85", |args| args.base = Some(Base::Z85)),
];

fn run(call: &mut Call, base: Option<Base>) -> Result<Exit> {
    let (args, names): (Args, Vec<OsString>) =
        args::parse(call, if base.is_some() { &OPTIONS[..3] } else { OPTIONS })?;
    let codec = Codec::new(
        base.or(args.base).ok_or_else(|| Error::usage("missing encoding type"))?,
        args.decodes,
    )?;
    args::at_most(&names, 1)?;
    each_input(call, names, |call, _, input| match args.decodes {
        true => decode(call, &codec, &input, args.ignores_garbage),
        false => encode(call, &codec, &input, args.wrap.unwrap_or(76)),
    })
}

struct Codec {
    base: Base,
    encoding: Option<Encoding>,
    /// The bytes of a whole group, and its symbols. Base58 has no groups.
    group: [usize; 2],
    is_symbol: [bool; 256],
}

fn invalid() -> Failure {
    Failure::Fatal(Error::new("invalid input"))
}

impl Codec {
    fn new(base: Base, decodes: bool) -> Result<Self> {
        let (symbols, group): (&[u8], _) = match base {
            Base::Bits(symbols, _) => (symbols.as_bytes(), match symbols.len() { 64 => [3, 4], 32 => [5, 8], 16 => [1, 2], _ => [1, 8] }),
            Base::Z85 => (b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#", [4, 5]),
            Base::FiftyEight => (FIFTY_EIGHT, [usize::MAX; 2]),
        };
        let mut codec = Self { base, encoding: None, group, is_symbol: [false; 256] };
        let mut specification = Specification::new();
        if let Base::Bits(symbols, order) = base {
            (specification.symbols, specification.bit_order) = (symbols.into(), order);
            specification.padding = (!decodes && codec.is_padded()).then_some('=');
            specification.check_trailing_bits = false;
            if symbols.len() == 16 {
                (specification.translate.from, specification.translate.to) =
                    ("abcdef".into(), "ABCDEF".into());
            }
            codec.encoding =
                Some(specification.encoding().map_err(|error| Error::new(error.to_string()))?);
        }
        for &symbol in symbols.iter().chain(specification.translate.from.as_bytes()) {
            codec.is_symbol[usize::from(symbol)] = true;
        }
        Ok(codec)
    }

    fn is_padded(&self) -> bool {
        matches!(self.group, [3 | 5, _])
    }

    fn encode(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        match (&self.encoding, self.base) {
            (Some(encoding), _) => Ok(encoding.encode(bytes).into()),
            (_, Base::Z85) if bytes.len().is_multiple_of(4) => Ok(z85::encode(bytes).into()),
            (_, Base::Z85) => {
                Err(Error::new("invalid input (length must be multiple of 4 characters)"))
            }
            _ => Ok(rebase(bytes, 256, 58)
                .into_iter()
                .map(|digit| FIFTY_EIGHT[usize::from(digit)])
                .collect()),
        }
    }

    /// The bytes that these symbols hold, and whether no symbol was left over.
    fn decode(&self, symbols: &[u8]) -> (Vec<u8>, bool) {
        match (&self.encoding, self.base) {
            (Some(encoding), _) => {
                let length = encoding
                    .decode_len(symbols.len())
                    .map_or_else(|error| error.position, |_| symbols.len());
                (encoding.decode(&symbols[..length]).unwrap_or_default(), length == symbols.len())
            }
            (_, Base::Z85) => {
                // The crate has a short last group of its own, which starts with `#`.
                let groups = symbols.chunks_exact(5).take_while(|group| group[0] != b'#');
                let bytes: Vec<u8> =
                    groups.map_while(|group| z85::decode(group).ok()).flatten().collect();
                let is_whole = bytes.len() / 4 * 5 == symbols.len();
                (bytes, is_whole)
            }
            _ => {
                let digits =
                    symbols.iter().filter_map(|&symbol| memchr::memchr(symbol, FIFTY_EIGHT));
                (rebase(&digits.map(|digit| digit as u8).collect::<Vec<_>>(), 58, 256), true)
            }
        }
    }
}

/// The same number in another base, with as many zeros before it.
fn rebase(digits: &[u8], from: u32, to: u32) -> Vec<u8> {
    let (zeros, rest) = digits.split_at(digits.iter().take_while(|&&digit| digit == 0).count());
    let number = BigUint::from_radix_be(rest, from).filter(|_| !rest.is_empty());
    [zeros, &number.map(|number| number.to_radix_be(to)).unwrap_or_default()].concat()
}

fn encode(call: &mut Call, codec: &Codec, input: &Input, wrap: usize) -> Result<(), Failure> {
    let (mut bytes, mut column) = (Vec::new(), 0);
    loop {
        let has_ended = read_more(input, &mut bytes).map_err(Failure::Read)? == 0;
        let length = bytes.len() - if has_ended { 0 } else { bytes.len() % codec.group[0] };
        write_wrapped(
            call,
            &codec.encode(&bytes[..length]).map_err(Failure::Fatal)?,
            wrap,
            &mut column,
        )?;
        bytes.drain(..length);
        if has_ended {
            return Ok(call.out.write_all(if column > 0 { b"\n" } else { b"" })?);
        }
    }
}

fn write_wrapped(
    call: &mut Call,
    mut text: &[u8],
    wrap: usize,
    column: &mut usize,
) -> io::Result<()> {
    while wrap > 0
        && let Some((line, rest)) = text.split_at_checked(wrap - *column)
    {
        call.out.write_all(line)?;
        call.out.write_all(b"\n")?;
        (text, *column) = (rest, 0);
    }
    *column += if wrap > 0 { text.len() } else { 0 };
    call.out.write_all(text)
}

/// Several padded texts may follow one another, and the last may lack its padding.
fn decode(
    call: &mut Call,
    codec: &Codec,
    input: &Input,
    ignores_garbage: bool,
) -> Result<(), Failure> {
    let (is_symbol, group) = (|byte: &u8| codec.is_symbol[usize::from(*byte)], codec.group[1]);
    let (mut block, mut text) = (Vec::new(), Vec::new());
    loop {
        block.clear();
        let has_ended = read_more(input, &mut block).map_err(Failure::Read)? == 0;
        match ignores_garbage {
            true => text.extend(block.iter().filter(|&byte| is_symbol(byte) || *byte == b'=')),
            false => bstr::ByteSlice::split_str(&*block, "\n")
                .for_each(|line| text.extend_from_slice(line)),
        }
        let length = text.len() - if has_ended { 0 } else { text.len() % group };
        let mut rest = &text[..length];
        while !rest.is_empty() {
            let (symbols, after) =
                rest.split_at(rest.iter().position(|byte| !is_symbol(byte)).unwrap_or(rest.len()));
            let (bytes, is_whole) = codec.decode(symbols);
            call.out.write_all(&bytes)?;
            let padding = if after.is_empty() || !codec.is_padded() {
                0
            } else {
                (group - symbols.len() % group) % group
            };
            let is_padded = after.is_empty()
                || (padding > 0 && after.get(..padding) == Some(&b"======="[..padding]));
            if !is_whole || !is_padded {
                return Err(invalid());
            }
            rest = &after[padding..];
        }
        text.drain(..length);
        pass_on(call, b"")?;
        if has_ended {
            return Ok(());
        }
    }
}
