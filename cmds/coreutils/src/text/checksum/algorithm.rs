//! The algorithms of the checksum commands, their lengths, and the labels that lists give them.

use std::io;

use agentbox_tool::input::Input;
use agentbox_tool::{Error, Result};
use crc_fast::CrcAlgorithm;
use data_encoding::{BASE64, HEXLOWER_PERMISSIVE};
use sha2::digest::{self, Digest, ExtendableOutput};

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

    /// The checksum, with its highest byte first, and the input's size.
    pub fn sum(self, input: &Input) -> io::Result<(Vec<u8>, u64)> {
        let (mut source, bits) = (Source { input, size: 0 }, self.1.unwrap_or_default());
        let sum = match (self.0, bits) {
            (Sysv, _) => {
                let add = |sum: u32, &byte: &u8| sum.wrapping_add(byte.into());
                let total = source.feed(0, |sum, block| *sum = block.iter().fold(*sum, add))?;
                let fold = |sum: u32| (sum & 0xffff) + (sum >> 16);
                (fold(fold(total)) as u16).to_be_bytes().into()
            }
            (Bsd, _) => {
                let add = |sum: u16, &byte: &u8| sum.rotate_right(1).wrapping_add(byte.into());
                source
                    .feed(0, |sum, block| *sum = block.iter().fold(*sum, add))?
                    .to_be_bytes()
                    .into()
            }
            (Crc | Crc32b, _) => {
                let kind = if self.0 == Crc {
                    CrcAlgorithm::Crc32Cksum
                } else {
                    CrcAlgorithm::Crc32IsoHdlc
                };
                let mut crc = source.feed(crc_fast::Digest::new(kind), crc_fast::Digest::update)?;
                // POSIX has the length follow, in as few bytes as hold it.
                let length = source.size.checked_ilog(256).filter(|_| self.0 == Crc);
                crc.update(&source.size.to_le_bytes()[..length.map_or(0, |it| it as usize + 1)]);
                (crc.finalize() as u32).to_be_bytes().into()
            }
            (Md5, _) => source.digest::<md5::Md5>()?,
            (Sha1, _) => source.digest::<sha1::Sha1>()?,
            (Sha2, 224) => source.digest::<sha2::Sha224>()?,
            (Sha2, 256) => source.digest::<sha2::Sha256>()?,
            (Sha2, 384) => source.digest::<sha2::Sha384>()?,
            (Sha2, _) => source.digest::<sha2::Sha512>()?,
            (Sha3, 224) => source.digest::<sha3::Sha3_224>()?,
            (Sha3, 256) => source.digest::<sha3::Sha3_256>()?,
            (Sha3, 384) => source.digest::<sha3::Sha3_384>()?,
            (Sha3, _) => source.digest::<sha3::Sha3_512>()?,
            (Sm3, _) => source.digest::<sm3::Sm3>()?,
            (Blake2b, _) => {
                let state = blake2b_simd::Params::new().hash_length(bits / 8).to_state();
                source
                    .feed(state, |state, block| _ = state.update(block))?
                    .finalize()
                    .as_bytes()
                    .into()
            }
            (Blake3, _) => {
                let state =
                    source.feed(blake3::Hasher::new(), |state, block| _ = state.update(block))?;
                let mut sum = vec![0; bits / 8];
                state.finalize_xof().fill(&mut sum);
                sum
            }
            (Shake128, _) => source.squeeze::<shake::Shake128>(bits)?,
            (Shake256, _) => source.squeeze::<shake::Shake256>(bits)?,
        };
        Ok((sum, source.size))
    }
}

struct Source<'a> {
    input: &'a Input,
    /// How much has been read.
    size: u64,
}

impl Source<'_> {
    fn feed<S>(&mut self, mut state: S, update: impl Fn(&mut S, &[u8])) -> io::Result<S> {
        let mut block = Vec::new();
        while read_more(self.input, &mut block)? > 0 {
            update(&mut state, &block);
            self.size += block.len() as u64;
            block.clear();
        }
        Ok(state)
    }

    fn digest<D: Digest>(&mut self) -> io::Result<Vec<u8>> {
        Ok(self.feed(D::new(), |state, block| state.update(block))?.finalize().to_vec())
    }

    /// The bits of a last, partial byte are its lowest.
    fn squeeze<D: Default + ExtendableOutput>(&mut self, bits: usize) -> io::Result<Vec<u8>> {
        let mut sum = vec![0; bits.div_ceil(8)];
        self.feed(D::default(), digest::Update::update)?.finalize_xof_into(&mut sum);
        sum.iter_mut().skip(bits / 8).for_each(|last| *last &= (1 << (bits % 8)) - 1);
        Ok(sum)
    }
}
