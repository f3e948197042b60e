//! `-z`: reading a compressed file, which is known by its extension.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::BorrowedFd;

use lzma_rust2::{LzmaReader, XzReader};
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

/// The content of `file`, if `path` says that it is compressed.
pub fn reader<'a>(path: &[u8], file: BorrowedFd<'a>) -> Option<io::Result<Box<dyn Read + 'a>>> {
    let extension = &path[memchr::memrchr(b'.', path)? + 1..];
    let file = match file.try_clone_to_owned() {
        Ok(file) => BufReader::new(File::from(file)),
        Err(error) => return Some(Err(error)),
    };
    Some(match extension {
        b"gz" | b"tgz" => Ok(Box::new(flate2::bufread::MultiGzDecoder::new(file))),
        b"bz2" | b"tbz2" => Ok(Box::new(bzip2::bufread::MultiBzDecoder::new(file))),
        b"xz" | b"txz" => Ok(Box::new(XzReader::new(file, true))),
        b"lzma" => LzmaReader::new_mem_limit(file, u32::MAX, None).map(|it| Box::new(it) as _),
        b"zst" | b"zstd" => Ok(Box::new(Zstd { between: Some(file), frame: None })),
        b"lz4" | b"br" | b"Z" => {
            Err(io::Error::other("-z does not support this kind of compression"))
        }
        _ => return None,
    })
}

/// One zstd frame after another. The source is in exactly one of the fields, until an error.
struct Zstd<R: Read> {
    between: Option<R>,
    frame: Option<StreamingDecoder<R, FrameDecoder>>,
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(frame) = &mut self.frame {
                match frame.read(buffer)? {
                    0 => self.between = self.frame.take().map(StreamingDecoder::into_inner),
                    count => return Ok(count),
                }
            }
            let Some(mut source) = self.between.take() else { return Ok(0) };
            if !source.fill_buf()?.is_empty() {
                self.frame = Some(StreamingDecoder::new(source).map_err(io::Error::other)?);
            }
        }
    }
}
