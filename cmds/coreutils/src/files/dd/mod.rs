//! `dd`: copy and convert blocks.

mod args;
mod convert;
mod stream;

use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use agentbox_sys::signal;
use agentbox_tool::effects::Effects;
use agentbox_tool::options::Parser;
use agentbox_tool::output::write_stderr;
use agentbox_tool::{Call, Exit, Result, Tool};

use args::Args;
use convert::Converter;
use stream::{Buffer, Reader, Writer};

pub const DD: Tool = super::destroyer("dd", run)
    .synopsis("Copy and convert blocks")
    .usage("dd [if=FILE] [of=FILE] [bs=N] [count=N]")
    .effects(|_, words| {
        Some(
            Effects::READS
                .destroys_if(words.iter().any(|word| word.as_bytes().starts_with(b"of="))),
        )
    });

fn run(call: &mut Call) -> Result<Exit> {
    let ((), operands) = crate::args::parse_with(call, Parser::new(&[]).notes(args::NOTES))?;
    let args = Args::parse(call, &operands)?;
    let buffer = Buffer::new(args.input.block_size)?;
    signal::block(libc::SIGUSR1);
    let (reader, writer) = (Reader::open(&args)?, Writer::open(&args)?);
    let mut copier = Copier {
        args: &args,
        reader,
        writer,
        converter: Converter::new(&args),
        start: Instant::now(),
        reported: Duration::ZERO,
    };
    copier.copy(call, buffer).unwrap_or_else(|error| call.report(error));
    copier.summarize();
    Ok(call.status())
}

struct Copier<'a> {
    args: &'a Args,
    reader: Reader<'a>,
    writer: Writer<'a>,
    converter: Converter,
    start: Instant,
    /// When progress was last shown.
    reported: Duration,
}

impl Copier<'_> {
    fn copy(&mut self, call: &mut Call, mut buffer: Buffer) -> Result<()> {
        let (args, buffer) = (self.args, buffer.bytes());
        self.reader.skip(call, buffer)?;
        self.writer.seek()?;
        let (whole, mut rest) = match args.count {
            Some(count) if count.is_bytes => {
                (count.number / buffer.len() as u64, count.number as usize % buffer.len())
            }
            count => (count.map_or(u64::MAX, |count| count.number), 0),
        };
        let mut looked = Instant::now();
        for round in 0.. {
            let wanted = if round < whole { buffer.len() } else { std::mem::take(&mut rest) };
            let Some(mut length) = self.reader.read(call, &mut buffer[..wanted])? else { break };
            if args.converts("sync") {
                buffer[length..].fill(self.converter.padding());
                length = buffer.len();
            }
            let block = &mut buffer[..length];
            self.converter.translate(block);
            match (self.converter.reshapes(), args.keeps_blocks) {
                (true, _) => self
                    .converter
                    .reshape(block, &mut |byte, count| self.writer.repeat(byte, count))?,
                (_, true) => self.writer.write(block)?,
                _ => self.writer.gather(block)?,
            }
            if looked.elapsed() > Duration::from_millis(50) {
                looked = Instant::now();
                self.show_progress();
            }
        }
        self.converter.finish(&mut |byte, count| self.writer.repeat(byte, count))?;
        self.reader.finish();
        self.writer.finish()
    }

    fn show_progress(&mut self) {
        if signal::take(&[libc::SIGUSR1], Duration::ZERO).is_some() {
            self.summarize();
        } else if self.args.status == "progress"
            && self.start.elapsed().as_secs() > self.reported.as_secs()
        {
            self.reported = self.start.elapsed();
            write_stderr(format!("\r{}", self.transfer()).as_bytes());
        }
    }

    fn summarize(&self) {
        let ([whole_in, part_in], [whole_out, part_out]) =
            (self.reader.records, self.writer.records);
        let mut text = String::from(if self.reported.is_zero() { "" } else { "\n" });
        text += &format!("{whole_in}+{part_in} records in\n{whole_out}+{part_out} records out\n");
        match self.converter.truncated {
            0 => {}
            1 => text += "1 truncated record\n",
            count => text += &format!("{count} truncated records\n"),
        }
        match self.args.status {
            "none" => {}
            "noxfer" => write_stderr(text.as_bytes()),
            _ => write_stderr(format!("{text}{}\n", self.transfer()).as_bytes()),
        }
    }

    fn transfer(&self) -> String {
        let (bytes, seconds) = (self.writer.bytes, self.start.elapsed().as_secs_f64().max(1e-9));
        let amount = match bytes {
            1 => "1 byte".into(),
            ..1000 => format!("{bytes} bytes"),
            1000..1024 => format!("{bytes} bytes ({})", human(bytes as f64, 1000.0)),
            _ => format!(
                "{bytes} bytes ({}, {})",
                human(bytes as f64, 1000.0),
                human(bytes as f64, 1024.0)
            ),
        };
        format!("{amount} copied, {seconds:.6} s, {}/s", human(bytes as f64 / seconds, 1000.0))
    }
}

/// To the nearest, in units of at least a thousand.
fn human(bytes: f64, base: f64) -> String {
    let power = (1..6).find(|&power| (bytes / base.powi(power)).round() < base).unwrap_or(6);
    let (size, at) = (bytes / base.powi(power), power as usize);
    let unit = if base == 1000.0 {
        format!("{}B", &"kMGTPE"[at - 1..at])
    } else {
        format!("{}iB", &"KMGTPE"[at - 1..at])
    };
    format!("{size:.0$} {unit}", usize::from(size < 9.95))
}
