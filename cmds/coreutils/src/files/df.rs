//! `df`: show the free space of file systems.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use agentbox_tool::options::Opt;
use agentbox_tool::text::{quote, shell_word};
use agentbox_tool::{Call, Error, Exit, Result, Tool, locale};
use rustix::fs::statvfs;

use super::cells::{self, Scale};
use super::mounts::Mount;
use super::quoting::display_width;
use crate::args::{self, set};

pub const DF: Tool = super::reader("df", run)
    .synopsis("Show the free space of file systems")
    .usage("df [-h] [FILE]...");

/// Each field's name, its heading and its least width.
const FIELDS: [(&str, &str, usize); 12] = [
    ("source", "Filesystem", 14),
    ("fstype", "Type", 4),
    ("itotal", "Inodes", 5),
    ("iused", "IUsed", 5),
    ("iavail", "IFree", 5),
    ("ipcent", "IUse%", 4),
    ("size", "Size", 5),
    ("used", "Used", 5),
    ("avail", "Avail", 5),
    ("pcent", "Use%", 4),
    ("file", "File", 0),
    ("target", "Mounted on", 0),
];

type Field = (&'static str, &'static str, usize);

#[derive(Default)]
struct Args {
    all: bool,
    local: bool,
    inodes: bool,
    portable: bool,
    shows_type: bool,
    total: bool,
    syncs: bool,
    scale: Option<Scale>,
    types: Vec<OsString>,
    excluded: Vec<OsString>,
    output: Option<Vec<Field>>,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-h --human-readable", "sizes such as 1.5K", |args| {
        args.scale = Some(Scale::Human(1024))
    }),
    Opt::flag("-H --si", "-h, in powers of 1000", |args| args.scale = Some(Scale::Human(1000))),
    Opt::flag("-k", "count in KiB (default)", |args| args.scale = Some(Scale::plain(1 << 10))),
    Opt::flag("-m", "count in MiB", |args| args.scale = Some(Scale::plain(1 << 20))),
    Opt::value("-B --block-size", "SIZE", "count in SIZE", |args, text| {
        set(&mut args.scale, Scale::parse(&text)?)
    }),
    Opt::flag("-i --inodes", "count inodes", |args| args.inodes = true),
    Opt::flag("-a --all", "show empty and repeated file systems too", |args| args.all = true),
    Opt::flag("-l --local", "leave out remote ones", |args| args.local = true),
    Opt::value("-t --type", "TYPE", "show only those of TYPE", |args, name| {
        args::push(&mut args.types, name)
    }),
    Opt::value("-x --exclude-type", "TYPE", "leave out those of TYPE", |args, name| {
        args::push(&mut args.excluded, name)
    }),
    Opt::flag("-T --print-type", "show the type", |args| args.shows_type = true),
    Opt::flag("-P --portability", "use POSIX's headings", |args| args.portable = true),
    Opt::optional(
        "--output",
        "LIST",
        "show source, fstype, [i]used, [i]avail, [i]pcent, itotal, size, file, target",
        Args::add_fields,
    ),
    Opt::flag("--total", "end with a total", |args| args.total = true),
    Opt::flag("--sync", "flush cached writes first", |args| args.syncs = true),
    Opt::flag("--no-sync", "do not (default)", |args| args.syncs = false),
    Opt::flag("-v", "ignored", |_| {}),
];

impl Args {
    fn add_fields(&mut self, list: Option<OsString>) -> Result<()> {
        let fields = self.output.get_or_insert_default();
        for name in list.iter().flat_map(|list| list.as_bytes().split(|&byte| byte == b',')) {
            let fault = |fault| {
                Error::usage(format!(
                    "option --output: field {} {fault}",
                    quote(OsStr::from_bytes(name))
                ))
            };
            let field = FIELDS
                .iter()
                .find(|field| field.0.as_bytes() == name)
                .ok_or_else(|| fault("unknown"))?;
            if fields.contains(field) {
                return Err(fault("used more than once"));
            }
            fields.push(*field);
        }
        Ok(())
    }

    fn fields(&self) -> Vec<Field> {
        let counts = if self.inodes { &FIELDS[2..6] } else { &FIELDS[6..10] };
        match &self.output {
            Some(fields) if fields.is_empty() => FIELDS.into(),
            Some(fields) => fields.clone(),
            None => [&FIELDS[..1 + usize::from(self.shows_type)], counts, &FIELDS[11..]].concat(),
        }
    }

    fn heading(&self, field: Field, scale: &Scale) -> String {
        match (field.0, scale) {
            ("size", Scale::Blocks(size, _)) if self.portable => format!("{size}-blocks"),
            ("size", Scale::Blocks(size, _)) => format!("{}-blocks", block_name(*size)),
            ("avail", Scale::Blocks(..)) if self.output.is_none() => "Available".into(),
            ("pcent", Scale::Blocks(..)) if self.portable => "Capacity".into(),
            _ => field.1.into(),
        }
    }

    fn shows(&self, mount: &Mount) -> bool {
        !(self.excluded.contains(&mount.kind) || (self.local && mount.is_remote()))
            && (self.types.is_empty() || self.types.contains(&mount.kind))
    }
}

/// `1K` or `1MB`, by the base that divides the size more often.
fn block_name(size: u64) -> String {
    let power =
        |base: u64| (1..=6).take_while(|&power| size.is_multiple_of(base.pow(power))).count();
    let (base, unit) = if power(1024) > power(1000) { (1024, "") } else { (1000, "B") };
    cells::size(size, &Scale::Human(base)).replace(".0", "") + unit
}

/// Of bytes and then of inodes: how many there are, how many are used, and how many are available.
type Counts = [[u64; 3]; 2];

struct Row {
    source: OsString,
    kind: OsString,
    file: OsString,
    target: OsString,
    counts: Option<Counts>,
}

impl Row {
    fn new(mount: Option<&Mount>, file: &OsStr, counts: Option<Counts>) -> Self {
        let text = |part: fn(&Mount) -> &OsStr| mount.map_or("-".as_ref(), part).to_owned();
        let (source, kind) = (text(|it| it.source.as_ref()), text(|it| it.kind.as_ref()));
        Self { source, kind, file: file.into(), target: text(|it| &it.target), counts }
    }

    fn cell(&self, field: &str, scale: &Scale) -> Vec<u8> {
        let text = |text: &OsStr| {
            text.as_bytes()
                .iter()
                .map(|&byte| if byte.is_ascii_control() { b'?' } else { byte })
                .collect()
        };
        let is_inodes = field.starts_with('i');
        let scale =
            if is_inodes && matches!(scale, Scale::Blocks(..)) { &Scale::plain(1) } else { scale };
        match (
            field.trim_start_matches('i'),
            self.counts.map(|counts| counts[usize::from(is_inodes)]),
        ) {
            ("source", _) => text(&self.source),
            ("fstype", _) => text(&self.kind),
            ("file", _) => text(&self.file),
            ("target", _) => text(&self.target),
            (_, None) | ("pcent", Some([_, 0, 0])) => "-".into(),
            ("pcent", Some([_, used, available])) => {
                let (used, available) = (u128::from(used), u128::from(available));
                format!("{}%", (used * 100).div_ceil(used + available)).into()
            }
            ("used", Some([_, count, _]))
            | ("avail", Some([_, _, count]))
            | (_, Some([count, ..])) => cells::size(count, scale).into(),
        }
    }
}

fn measure(path: &OsStr) -> std::io::Result<Counts> {
    let it = statvfs(path)?;
    let blocks = [it.f_blocks, it.f_blocks.saturating_sub(it.f_bfree), it.f_bavail];
    Ok([
        blocks.map(|count| count.saturating_mul(it.f_frsize)),
        [it.f_files, it.f_files.saturating_sub(it.f_ffree), it.f_ffree],
    ])
}

fn named(args: &Args, mounts: &[Mount], name: &OsStr) -> std::io::Result<Option<Row>> {
    let (file, real) = (Path::new(name).metadata()?, Path::new(name).canonicalize());
    let real = real.unwrap_or_else(|_| name.into());
    let is_on_it =
        |mount: &&Mount| Path::new(&mount.source).canonicalize().is_ok_and(|device| device == real);
    let of_device = file
        .file_type()
        .is_block_device()
        .then(|| mounts.iter().filter(is_on_it).min_by_key(|mount| mount.target.len()))
        .flatten();
    let above = mounts.iter().filter(|mount| real.starts_with(&mount.target));
    let mount = of_device.or(above.max_by_key(|mount| mount.target.len()));
    let counts = measure(of_device.map_or(name, |mount| &mount.target))?;
    Ok(mount.is_none_or(|mount| args.shows(mount)).then(|| Row::new(mount, name, Some(counts))))
}

/// Without `-a`, a file system is shown once, by its shortest name.
fn mounted(args: &Args, mounts: &[Mount]) -> Vec<Row> {
    let mut rows: Vec<(Option<u64>, Row)> = Vec::new();
    for (at, mount) in mounts.iter().enumerate().filter(|(_, mount)| args.shows(mount)) {
        let is_covered = mounts[at + 1..].iter().any(|later| later.target == mount.target);
        let counts = measure(&mount.target).ok().filter(|_| !is_covered);
        let device = Path::new(&mount.target).metadata().ok().map(|dir| dir.dev());
        let mut row = Row::new(Some(mount), "-".as_ref(), counts);
        if counts.is_none() {
            row.kind = "-".into();
        }
        match rows.iter_mut().find(|(other, _)| *other == device) {
            _ if args.all => rows.push((device, row)),
            _ if mount.is_dummy() || counts.is_none_or(|counts| counts[0][0] == 0) => {}
            Some((_, other)) if other.target.len() > row.target.len() => *other = row,
            Some(_) => {}
            None => rows.push((device, row)),
        }
    }
    rows.into_iter().map(|(_, row)| row).collect()
}

fn total(rows: &[Row], has_source: bool) -> Row {
    let sum = |unit: usize, at: usize| {
        rows.iter()
            .filter_map(|row| row.counts)
            .fold(0, |sum: u64, counts| sum.saturating_add(counts[unit][at]))
    };
    let mut row =
        Row::new(None, "-".as_ref(), Some([0, 1].map(|unit| [0, 1, 2].map(|at| sum(unit, at)))));
    *if has_source { &mut row.source } else { &mut row.target } = "total".into();
    row
}

fn run(call: &mut Call) -> Result<Exit> {
    let (mut args, names) = args::parse(call, OPTIONS)?;
    let others = [(args.inodes, "-i"), (args.portable, "-P"), (args.shows_type, "-T")];
    if let Some((_, other)) = others.iter().find(|other| other.0 && args.output.is_some()) {
        return Err(Error::usage(format!("options {other} and --output are mutually exclusive")));
    }
    if let Some(both) = args.types.iter().find(|kind| args.excluded.contains(kind)) {
        return Err(Error::new(format!(
            "file system type {} both selected and excluded",
            quote(both)
        )));
    }
    if args.syncs {
        rustix::fs::sync();
    }
    let mounts = match Mount::all() {
        Err(error) if names.is_empty() => {
            return Err(Error::io("cannot read table of mounted file systems", &error));
        }
        mounts => mounts.unwrap_or_default(),
    };
    let mut rows = if names.is_empty() { mounted(&args, &mounts) } else { Vec::new() };
    for name in &names {
        match named(&args, &mounts, name) {
            Ok(row) => rows.extend(row),
            Err(error) => call.report(Error::io(shell_word(name), &error)),
        }
    }
    if rows.is_empty() {
        return Err(Error::new(if call.status() == Exit::SUCCESS {
            "no file systems processed"
        } else {
            ""
        }));
    }
    let fields = args.fields();
    rows.extend(args.total.then(|| total(&rows, fields.contains(&FIELDS[0]))));
    let scale = args.scale.take().unwrap_or_else(|| match args.portable {
        true => Scale::plain(if args::is_posixly_correct() { 512 } else { 1024 }),
        false => Scale::from_environment("DF_BLOCK_SIZE"),
    });
    let mut table = vec![fields.iter().map(|&field| args.heading(field, &scale).into()).collect()];
    table.extend(
        rows.iter().map(|row| fields.iter().map(|field| row.cell(field.0, &scale)).collect()),
    );
    print(call, &fields, &table)?;
    Ok(call.status())
}

fn print(call: &mut Call, fields: &[Field], table: &[Vec<Vec<u8>>]) -> std::io::Result<()> {
    let is_utf8 = locale::is_utf8();
    let widest = |at: usize| {
        table.iter().map(|row| display_width(&row[at], is_utf8)).fold(fields[at].2, usize::max)
    };
    let widths: Vec<_> = (0..fields.len()).map(widest).collect();
    for row in table {
        for (at, cell) in row.iter().enumerate() {
            let room = vec![b' '; widths[at] - display_width(cell, is_utf8)];
            let is_last = at + 1 == row.len();
            let parts: [&[u8]; 2] = match fields[at].0 {
                "source" | "fstype" | "file" | "target" => {
                    [cell, if is_last { b"" } else { &room }]
                }
                _ => [&room, cell],
            };
            call.out.write_all(&parts.concat())?;
            call.out.write_all(if is_last { b"\n" } else { b" " })?;
        }
    }
    Ok(())
}
