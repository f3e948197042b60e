//! The two ends of `dd`: opening them, finding the place to start, and counting their blocks.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, BorrowedFd};

use agentbox_tool::output::write_all;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error, Result};
use rustix::fs::{Advice, Mode, OFlags, fadvise, fcntl_getfl, fcntl_setfl};

use super::args::{Args, Side};

/// Memory that starts on a page, as direct transfers need. Only the pages that are used are touched.
pub struct Buffer(Vec<u8>, usize);

const PAGE: usize = 4096;

impl Buffer {
    pub fn new(size: usize) -> Result<Self> {
        let exhausted = |_| Error::new(format!("memory exhausted by a buffer of {size} bytes"));
        Vec::<u8>::new().try_reserve_exact(size + PAGE).map_err(exhausted)?;
        Ok(Self(vec![0; size + PAGE], size))
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        let start = self.0.as_ptr().addr().wrapping_neg() % PAGE;
        &mut self.0[start..start + self.1]
    }
}

struct Stream {
    file: File,
    name: String,
    is_uncached: bool,
}

impl Stream {
    fn open(side: &Side, how: OFlags, standard: BorrowedFd, standard_name: &str) -> Result<Self> {
        let flags = side.open_flags();
        let opened = match &side.name {
            Some(name) => {
                rustix::fs::open(name, how | flags | OFlags::CLOEXEC, Mode::from_raw_mode(0o666))
                    .map_err(io::Error::from)
            }
            None if flags.is_empty() => standard.try_clone_to_owned(),
            None => fcntl_getfl(standard)
                .and_then(|old| fcntl_setfl(standard, old | flags))
                .map_err(io::Error::from)
                .and_then(|()| standard.try_clone_to_owned()),
        };
        let name = shell_quote(side.name.as_deref().unwrap_or(standard_name.as_ref()));
        let file =
            opened.map_err(|error| Error::io(format!("failed to open {name}"), &error))?.into();
        Ok(Self { file, name, is_uncached: side.flags.contains(&"nocache") })
    }

    fn failure(&self, what: &str) -> impl FnOnce(io::Error) -> Error {
        move |error| Error::io(format!("{what} {}", self.name), &error)
    }

    fn drop_cache(&self) {
        if self.is_uncached {
            // It is only advice, which a pipe cannot take.
            let _ = fadvise(&self.file, 0, None, Advice::DontNeed);
        }
    }
}

pub struct Reader<'a> {
    args: &'a Args,
    stream: Stream,
    /// The whole blocks so far, and the short ones.
    pub records: [u64; 2],
}

impl<'a> Reader<'a> {
    pub fn open(args: &'a Args) -> Result<Self> {
        let stream =
            Stream::open(&args.input, OFlags::RDONLY, rustix::stdio::stdin(), "standard input")?;
        Ok(Self { args, stream, records: [0; 2] })
    }

    fn fill(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut length = 0;
        while length < buffer.len() {
            match self.stream.file.read(&mut buffer[length..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(count @ 1..) if self.args.input.flags.contains(&"fullblock") => length += count,
                outcome => return Ok(length + outcome?),
            }
        }
        Ok(length)
    }

    pub fn skip(&mut self, call: &mut Call, buffer: &mut [u8]) -> Result<()> {
        let (offset, size) = (self.args.input.offset()?, buffer.len() as u64);
        let is_reached =
            match self.stream.file.seek(SeekFrom::Current(offset as i64)) {
                Ok(at) => {
                    offset == 0
                        || self.stream.file.metadata().is_ok_and(|file| {
                            !file.is_file() || file.len() == 0 || at <= file.len()
                        })
                }
                Err(_) => {
                    let mut reads = (0..offset / size)
                        .map(|_| size)
                        .chain(Some(offset % size).filter(|&rest| rest > 0));
                    let end = reads.find_map(|wanted| {
                        Some(self.fill(&mut buffer[..wanted as usize]))
                            .filter(|count| !matches!(count, Ok(1..)))
                    });
                    end.transpose().map_err(self.stream.failure("error reading"))?.is_none()
                }
            };
        if !is_reached && self.args.status != "none" {
            call.warn(format!("{}: cannot skip to specified offset", self.stream.name));
        }
        Ok(())
    }

    /// The length of the next block, or `None` at the end. Under `conv=noerror` a bad one is empty.
    pub fn read(&mut self, call: &mut Call, buffer: &mut [u8]) -> Result<Option<usize>> {
        let length = match self.fill(buffer) {
            Ok(0) => return Ok(None),
            Ok(length) => length,
            Err(error)
                if self.args.converts("noerror") && error.raw_os_error() == Some(libc::EIO) =>
            {
                call.warn(self.stream.failure("error reading")(error).message());
                self.stream
                    .file
                    .seek_relative(buffer.len() as i64)
                    .map_err(self.stream.failure("cannot seek in"))?;
                0
            }
            Err(error) => return Err(self.stream.failure("error reading")(error)),
        };
        self.records[usize::from(length < self.args.input.block_size)] += 1;
        Ok(Some(length))
    }

    pub fn finish(&self) {
        self.stream.drop_cache();
    }
}

pub struct Writer<'a> {
    args: &'a Args,
    stream: Stream,
    /// The block that is being gathered, and how much of it there is.
    held: Option<(Buffer, usize)>,
    pub records: [u64; 2],
    pub bytes: u64,
}

impl<'a> Writer<'a> {
    pub fn open(args: &'a Args) -> Result<Self> {
        let (held, offset) =
            (Some((Buffer::new(args.output.block_size)?, 0)), args.output.offset()?);
        let mut how = OFlags::WRONLY;
        how.set(OFlags::CREATE, !args.converts("nocreat"));
        how.set(OFlags::EXCL, args.converts("excl"));
        let stream = Stream::open(&args.output, how, rustix::stdio::stdout(), "standard output")?;
        if args.output.name.is_some()
            && !args.converts("notrunc")
            && stream.file.metadata()?.is_file()
        {
            stream.file.set_len(offset).map_err(stream.failure("failed to truncate"))?;
        }
        Ok(Self { args, stream, held, records: [0; 2], bytes: 0 })
    }

    pub fn seek(&mut self) -> Result<()> {
        match self.args.output.offset()? {
            0 => Ok(()),
            offset => self
                .stream
                .file
                .seek_relative(offset as i64)
                .map_err(self.stream.failure("cannot seek in")),
        }
    }

    pub fn write(&mut self, block: &[u8]) -> Result<()> {
        let (file, is_short) = (&mut self.stream.file, block.len() < self.args.output.block_size);
        if is_short && self.args.output.flags.contains(&"direct") {
            fcntl_getfl(&file)
                .and_then(|flags| fcntl_setfl(&file, flags - OFlags::DIRECT))
                .map_err(io::Error::from)?;
        }
        let is_hole = self.args.converts("sparse") && block.iter().all(|&byte| byte == 0);
        if !(is_hole && file.seek_relative(block.len() as i64).is_ok()) {
            write_all(file.as_fd(), block).map_err(self.stream.failure("error writing"))?;
        }
        self.records[usize::from(is_short)] += u64::from(!block.is_empty());
        self.bytes += block.len() as u64;
        Ok(())
    }

    /// Adds bytes to the block, and writes it each time it is full.
    pub fn gather(&mut self, mut bytes: &[u8]) -> Result<()> {
        let Some((mut buffer, mut length)) = self.held.take() else { return Ok(()) };
        let block = buffer.bytes();
        while !bytes.is_empty() {
            let count = bytes.len().min(block.len() - length);
            block[length..length + count].copy_from_slice(&bytes[..count]);
            (bytes, length) = (&bytes[count..], (length + count) % block.len());
            if length == 0 {
                self.write(block)?;
            }
        }
        self.held = Some((buffer, length));
        Ok(())
    }

    pub fn repeat(&mut self, byte: u8, count: u64) -> Result<()> {
        (0..count).try_for_each(|_| self.gather(&[byte]))
    }

    pub fn finish(&mut self) -> Result<()> {
        if let Some((mut buffer, length @ 1..)) = self.held.take() {
            self.write(&buffer.bytes()[..length])?;
        }
        let mut file = &self.stream.file;
        if self.args.converts("sparse")
            && let Ok(end) = file.stream_position()
            && file.metadata().is_ok_and(|it| it.is_file() && it.len() < end)
        {
            file.set_len(end).map_err(self.stream.failure("failed to truncate"))?;
        }
        if self.args.converts("fsync") {
            file.sync_all().map_err(self.stream.failure("fsync failed for"))?;
        } else if self.args.converts("fdatasync") {
            file.sync_data().map_err(self.stream.failure("fdatasync failed for"))?;
        }
        self.stream.drop_cache();
        Ok(())
    }
}
