//! The algorithms of the checksum commands, their lengths, and the labels that lists give them.

use std::io;

use agentbox_tool::input::Input;
use agentbox_tool::{Error, Result};
use data_encoding::{BASE64, HEXLOWER_PERMISSIVE};
use uucore::sum::{self, Digest, DigestOutput};

use crate::text::read_more;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Sysv,
    Bsd,
    Crc,
    Crc32b,
    Md5,
    Sha1,
    Sha2,
    Sha3,
    Blake2b,
    Blake3,
    Sm3,
    Shake128,
    Shake256,
}

/// With no bits, the length is yet to be chosen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Algorithm(pub Family, pub Option<usize>);

use Family::*;

pub const NAMES: [(&str, Algorithm); 17] = [
    ("sysv", Algorithm(Sysv, Some(16))),
    ("bsd", Algorithm(Bsd, Some(16))),
    ("crc", Algorithm(Crc, Some(32))),
    ("crc32b", Algorithm(Crc32b, Some(32))),
    ("md5", Algorithm(Md5, Some(128))),
    ("sha1", Algorithm(Sha1, Some(160))),
    ("sha224", Algorithm(Sha2, Some(224))),
    ("sha256", Algorithm(Sha2, Some(256))),
    ("sha384", Algorithm(Sha2, Some(384))),
    ("sha512", Algorithm(Sha2, Some(512))),
    ("sm3", Algorithm(Sm3, Some(256))),
    ("sha2", Algorithm(Sha2, None)),
    ("sha3", Algorithm(Sha3, None)),
    ("blake2b", Algorithm(Blake2b, None)),
    ("blake3", Algorithm(Blake3, None)),
    ("shake128", Algorithm(Shake128, None)),
    ("shake256", Algorithm(Shake256, None)),
];

const MOST_BITS: usize = 1 << 27;

impl Algorithm {
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|known| known.0 == name).map(|known| known.1)
    }

    /// Whether its sums are decimal numbers, which cannot be checked.
    pub fn is_decimal(self) -> bool {
        matches!(self.0, Sysv | Bsd | Crc | Crc32b)
    }

    /// The same with this length, or else with its usual one.
    pub fn sized(self, bits: Option<usize>) -> Result<Self> {
        let usual = match self.0 {
            Blake2b | Shake256 => 512,
            Blake3 | Shake128 => 256,
            _ => 0,
        };
        let bits = bits.or(self.1).unwrap_or(usual);
        let is_valid = match self.0 {
            _ if self.1.is_some() => self.1 == Some(bits),
            Sha2 | Sha3 => [224, 256, 384, 512].contains(&bits),
            Blake2b => bits.is_multiple_of(8) && (8..=512).contains(&bits),
            Blake3 => bits.is_multiple_of(8) && (8..=MOST_BITS).contains(&bits),
            _ => (1..=MOST_BITS).contains(&bits),
        };
        match (is_valid, bits) {
            (true, _) => Ok(Self(self.0, Some(bits))),
            (_, 0) => Err(Error::new("this algorithm needs --length 224, 256, 384 or 512")),
            _ => Err(Error::new(format!("invalid length for this algorithm: {bits}"))),
        }
    }

    pub fn label(self) -> String {
        let name = format!("{:?}", self.0).to_uppercase().replace("2B", "2b");
        match self {
            Self(Sha2, Some(bits)) => format!("SHA{bits}"),
            Self(Md5 | Sha1 | Sm3, _) | Self(Blake2b, Some(512)) | Self(_, None) => name,
            Self(_, Some(bits)) => format!("{name}-{bits}"),
        }
    }

    pub fn from_label(label: &str) -> Option<Self> {
        let (name, bits) = match label.split_once('-') {
            Some((name, bits)) => (name, Some(bits.parse().ok()?)),
            None => (label, None),
        };
        let is_spelled = name.to_uppercase().replace("2B", "2b") == name;
        Self::named(&name.to_lowercase())
            .filter(|it| is_spelled && !it.is_decimal())?
            .sized(bits)
            .ok()
    }

    /// The algorithm of a listed sum in hexadecimal, or in base64, and the sum's bytes.
    pub fn read(self, text: &[u8], allows_base64: bool) -> Option<(Self, Vec<u8>)> {
        [&HEXLOWER_PERMISSIVE, &BASE64].into_iter().take(1 + usize::from(allows_base64)).find_map(
            |encoding| {
                let sum = encoding.decode(text).ok()?;
                let bits = self.1.unwrap_or(sum.len() * 8);
                Some((self.sized(Some(bits)).ok().filter(|_| bits.div_ceil(8) == sum.len())?, sum))
            },
        )
    }

    fn digest(self) -> Box<dyn Digest> {
        fn new<D: Digest + Default + 'static>() -> Box<dyn Digest> {
            Box::new(D::default())
        }
        match (self.0, self.1.unwrap_or_default()) {
            (Sysv, _) => new::<sum::SysV>(),
            (Bsd, _) => new::<sum::Bsd>(),
            (Crc, _) => new::<sum::Crc>(),
            (Crc32b, _) => new::<sum::CRC32B>(),
            (Md5, _) => new::<sum::Md5>(),
            (Sha1, _) => new::<sum::Sha1>(),
            (Sha2, 224) => new::<sum::Sha224>(),
            (Sha2, 256) => new::<sum::Sha256>(),
            (Sha2, 384) => new::<sum::Sha384>(),
            (Sha2, _) => new::<sum::Sha512>(),
            (Sha3, 224) => new::<sum::Sha3_224>(),
            (Sha3, 256) => new::<sum::Sha3_256>(),
            (Sha3, 384) => new::<sum::Sha3_384>(),
            (Sha3, _) => new::<sum::Sha3_512>(),
            (Sm3, _) => new::<sum::Sm3>(),
            (Blake2b, bits) => Box::new(sum::Blake2b::with_output_bytes(bits / 8)),
            (Blake3, bits) => Box::new(sum::Blake3::with_output_bytes(bits / 8)),
            (Shake128, bits) => Box::new(sum::Shake128::with_output_bits(bits)),
            (Shake256, bits) => Box::new(sum::Shake256::with_output_bits(bits)),
        }
    }

    /// The checksum, with its highest byte first, and the input's size.
    pub fn sum(self, input: &Input) -> io::Result<(Vec<u8>, u64)> {
        let (mut digest, mut block, mut size) = (self.digest(), Vec::new(), 0);
        while read_more(input, &mut block)? > 0 {
            digest.hash_update(&block);
            size += block.len() as u64;
            block.clear();
        }
        let sum = match digest.result()? {
            DigestOutput::Vec(bytes) => bytes,
            DigestOutput::Crc(number) => number.to_be_bytes().into(),
            DigestOutput::U16(number) => number.to_be_bytes().into(),
        };
        Ok((sum, size))
    }
}
