//! The compressed forms of a tar archive.

use std::io::{self, BufRead, BufReader, Read, Write};

use lzma_rust2::{
    LzipOptions, LzipReader, LzipWriter, LzmaOptions, LzmaReader, LzmaWriter, XzOptions, XzReader,
    XzWriter,
};
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use crate::{BUFFER, gzip, invalid, lzw};

/// The zstd encoder cannot be fed by degrees, so each piece of this size becomes a frame.
const ZSTD_FRAME: usize = 4 << 20;

/// In KiB. The best of xz's presets needs a sixteenth of it.
const LZMA_MEMORY: u32 = 1 << 20;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Codec {
    #[default]
    None,
    Gzip,
    Bzip2,
    Xz,
    Zstd,
    Lzma,
    Lzip,
    /// It is only read.
    Compress,
}

impl Codec {
    pub fn from_signature(start: &[u8]) -> Self {
        match start {
            [0x1f, 0x8b, ..] => Self::Gzip,
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, ..] => Self::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Self::Xz,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0x5d, 0, 0, ..] => Self::Lzma,
            [b'L', b'Z', b'I', b'P', ..] => Self::Lzip,
            [0x1f, 0x9d, ..] => Self::Compress,
            _ => Self::None,
        }
    }

    /// The codec of a file's extension.
    pub fn from_word(word: &[u8]) -> Self {
        match word {
            b"gz" | b"tgz" | b"taz" => Self::Gzip,
            b"bz2" | b"tbz" | b"tbz2" | b"tz2" => Self::Bzip2,
            b"xz" | b"txz" => Self::Xz,
            b"zst" | b"tzst" => Self::Zstd,
            b"lzma" | b"tlz" => Self::Lzma,
            b"lz" => Self::Lzip,
            b"Z" | b"taZ" => Self::Compress,
            _ => Self::None,
        }
    }

    pub fn name(self) -> &'static str {
        ["tar", "gzip", "bzip2", "xz", "zstd", "lzma", "lzip", "compress"][self as usize]
    }

    pub fn decoder<'a>(self, source: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
        if self == Self::None {
            return Ok(Box::new(source));
        }
        let source = BufReader::with_capacity(BUFFER, source);
        Ok(match self {
            Self::Lzma => Box::new(LzmaReader::new_mem_limit(source, LZMA_MEMORY, None)?),
            Self::Lzip => Box::new(LzipReader::new(source)),
            Self::Compress => Box::new(lzw::Decoder::new(source)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
            Self::Xz => Box::new(XzReader::new(source, true)),
            Self::Zstd => {
                Box::new(ZstdReader { source, decoder: FrameDecoder::new(), in_frame: false })
            }
            _ => Box::new(gzip::Members::new(source)),
        })
    }

    /// Compresses what `write` writes.
    pub fn encode<T>(
        self,
        level: Option<u32>,
        mut sink: impl Write,
        write: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> io::Result<T> {
        let result;
        match self {
            Self::None => result = write(&mut sink)?,
            Self::Gzip => {
                let mut encoder = gzip::builder()
                    .write(&mut sink, flate2::Compression::new(level.unwrap_or(6).min(9)));
                result = write(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(
                    &mut sink,
                    bzip2::Compression::new(level.unwrap_or(9).clamp(1, 9)),
                );
                result = write(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Xz => {
                let mut encoder =
                    XzWriter::new(&mut sink, XzOptions::with_preset(level.unwrap_or(6).min(9)))?;
                result = write(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Lzma => {
                let options = LzmaOptions::with_preset(level.unwrap_or(6).min(9));
                let mut encoder = LzmaWriter::new_use_header(&mut sink, &options, None)?;
                result = write(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Lzip => {
                let mut encoder =
                    LzipWriter::new(&mut sink, LzipOptions::with_preset(level.unwrap_or(6).min(9)));
                result = write(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Compress => return Err(io::ErrorKind::Unsupported.into()),
            Self::Zstd => {
                let mut encoder = io::BufWriter::with_capacity(ZSTD_FRAME, ZstdFrames(&mut sink));
                result = write(&mut encoder)?;
                encoder.flush()?;
            }
        }
        sink.flush().map(|()| result)
    }
}

/// Writes each piece that it is given as a frame.
struct ZstdFrames<W>(W);

impl<W: Write> Write for ZstdFrames<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(&compress_to_vec(bytes, CompressionLevel::Fastest)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Reads any number of frames, and verifies the checksum of each.
struct ZstdReader<R> {
    source: R,
    decoder: FrameDecoder,
    in_frame: bool,
}

impl<R: BufRead> Read for ZstdReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self { source, decoder, in_frame } = self;
        while *in_frame || !source.fill_buf()?.is_empty() {
            if !*in_frame {
                match decoder.reset(&mut *source) {
                    Err(FrameDecoderError::ReadFrameHeaderError(
                        ReadFrameHeaderError::SkipFrame { length, .. },
                    )) => {
                        io::copy(&mut source.take(length.into()), &mut io::sink())?;
                    }
                    started => *in_frame = started.map(|()| true).map_err(invalid)?,
                }
            } else if decoder.can_collect() > 0 {
                return decoder.read(buffer);
            } else if !decoder.is_finished() {
                decoder
                    .decode_blocks(&mut *source, BlockDecodingStrategy::UptoBlocks(1))
                    .map_err(invalid)?;
            } else if decoder
                .get_checksum_from_data()
                .is_some_and(|sum| Some(sum) != decoder.get_calculated_checksum())
            {
                return Err(invalid("the checksum does not match"));
            } else {
                *in_frame = false;
            }
        }
        Ok(0)
    }
}
