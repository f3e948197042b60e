//! Random numbers: fresh ones, or the same each time from a seed or from the bytes of a file.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};

use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Error, Result};
use rustix::rand::{GetRandomFlags, getrandom};

pub enum Random {
    Generated(fastrand::Rng),
    /// `value` is evenly spread below `choices`, and holds what earlier draws left unused.
    Read {
        name: OsString,
        bytes: BufReader<File>,
        value: u128,
        choices: u128,
    },
}

impl Random {
    /// The seed is the kernel's, since a generator of the process would repeat itself in each fork.
    pub fn new() -> io::Result<Self> {
        let mut seed = [0; 8];
        getrandom(&mut seed, GetRandomFlags::empty())?;
        Ok(Self::Generated(fastrand::Rng::with_seed(u64::from_le_bytes(seed))))
    }

    pub fn seeded(seed: &[u8]) -> Self {
        Self::Generated(fastrand::Rng::with_seed(hash(0, seed.iter().copied())))
    }

    /// From the file of `--random-source`, if one was given.
    pub fn open(name: Option<&OsStr>) -> Result<Self> {
        let Some(name) = name else { return Ok(Self::new()?) };
        let file = File::open(name).map_err(|error| Error::io(shell_word(name), &error))?;
        Ok(Self::Read { name: name.into(), bytes: BufReader::new(file), value: 0, choices: 1 })
    }

    pub fn fill(&mut self, block: &mut [u8]) -> Result<()> {
        match self {
            Self::Generated(generator) => generator.fill(block),
            Self::Read { name, bytes, .. } => read(name, bytes, block)?,
        }
        Ok(())
    }

    /// A number from 0 to `most`, each as likely as the others.
    pub fn up_to(&mut self, most: u64) -> Result<u64> {
        let (name, bytes, value, choices) = match self {
            Self::Generated(generator) => return Ok(generator.u64(..=most)),
            Self::Read { name, bytes, value, choices } => (name, bytes, value, choices),
        };
        let wanted = u128::from(most) + 1;
        loop {
            while *choices < wanted {
                let mut byte = [0];
                read(name, bytes, &mut byte)?;
                (*value, *choices) = (*value << 8 | u128::from(byte[0]), *choices << 8);
            }
            let fair = *choices - *choices % wanted;
            if *value < fair {
                let drawn = *value % wanted;
                (*value, *choices) = (*value / wanted, fair / wanted);
                return Ok(drawn as u64);
            }
            (*value, *choices) = (*value - fair, *choices - fair);
        }
    }
}

fn read(name: &OsStr, bytes: &mut impl Read, block: &mut [u8]) -> Result<()> {
    bytes.read_exact(block).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => Error::new(format!("{}: end of file", quote(name))),
        _ => Error::io(quote(name), &error),
    })
}

/// A number that looks random, and is the same for the same salt and bytes.
pub fn hash(salt: u64, bytes: impl Iterator<Item = u8>) -> u64 {
    let mix = |state: u64| fastrand::Rng::with_seed(state).u64(..);
    bytes.fold(mix(salt), |state, byte| mix(state ^ u64::from(byte)))
}
