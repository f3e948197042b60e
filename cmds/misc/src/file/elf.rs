//! Describing programs, libraries and object files.

use std::fs::File;
use std::os::unix::fs::FileExt;

use bstr::ByteSlice;

use super::{Kind, big, c_string, little};

/// The most that is read of any one table.
const LARGEST_TABLE: u64 = 1 << 20;

const DYNAMIC_SEGMENT: u64 = 2;
const INTERPRETER_SEGMENT: u64 = 3;
const SYMBOL_SECTION: u64 = 2;
const NOTE_SECTION: u64 = 7;
const NEEDED_TAG: u64 = 1;
const FLAGS_TAG: u64 = 0x6fff_fffb;
const PIE_FLAG: u64 = 0x0800_0000;

struct Elf<'a> {
    start: &'a [u8],
    file: Option<&'a File>,
    /// The size of an address.
    word: usize,
    read: fn(&[u8], usize, usize) -> Option<u64>,
}

/// A segment or a section.
struct Part {
    kind: u64,
    name: usize,
    offset: u64,
    size: u64,
}

pub fn identify(bytes: &[u8], file: Option<&File>) -> Option<Kind> {
    let [0x7f, b'E', b'L', b'F', class @ (1 | 2), order @ (1 | 2), version, abi, ..] = *bytes
    else {
        return None;
    };
    let elf = Elf {
        start: bytes,
        file,
        word: 4 * usize::from(class),
        read: if order == 1 { little } else { big },
    };
    let segments = elf.segments().unwrap_or_default();
    let segment = |kind| {
        segments
            .iter()
            .find(|part| part.kind == kind)
            .map(|part| elf.content(part.offset, part.size))
    };
    let dynamic = segment(DYNAMIC_SEGMENT);
    let tag = |wanted| {
        let mut entries = dynamic.as_ref()?.chunks(2 * elf.word);
        (elf.read)(
            entries.find(|entry| (elf.read)(entry, 0, elf.word) == Some(wanted))?,
            elf.word,
            elf.word,
        )
    };
    let is_pie = tag(FLAGS_TAG).is_some_and(|flags| flags & PIE_FLAG != 0);
    let (role, mime) = match (elf.read)(bytes, 16, 2)? {
        1 => ("relocatable", "application/x-object"),
        2 => ("executable", "application/x-executable"),
        3 if is_pie => ("pie executable", "application/x-pie-executable"),
        3 => ("shared object", "application/x-sharedlib"),
        4 => ("core file", "application/x-coredump"),
        _ => ("unknown type", "application/octet-stream"),
    };
    let machine = match (elf.read)(bytes, 18, 2)? {
        3 => "Intel 80386",
        8 => "MIPS",
        21 => "64-bit PowerPC or cisco 7500",
        22 => "IBM S/390",
        40 => "ARM",
        62 => "x86-64",
        183 => "ARM aarch64",
        243 => "UCB RISC-V",
        247 => "eBPF",
        _ => "unknown machine",
    };
    let abi = [(0, " (SYSV)"), (3, " (GNU/Linux)"), (9, " (FreeBSD)")]
        .iter()
        .find(|pair| pair.0 == abi)
        .map_or("", |pair| pair.1);
    let order = if order == 1 { "LSB" } else { "MSB" };
    let mut facts =
        vec![format!("ELF {}-bit {order} {role}, {machine}, version {version}{abi}", elf.word * 8)];
    if !segments.is_empty() {
        facts.push(String::from(match dynamic {
            None => "statically linked",
            Some(_) if is_pie && tag(NEEDED_TAG).is_none() => "static-pie linked",
            Some(_) => "dynamically linked",
        }));
    }
    facts.extend(
        segment(INTERPRETER_SEGMENT).map(|path| format!("interpreter {}", c_string(&path))),
    );
    facts.extend(elf.section_facts().unwrap_or_else(|| vec!["no section header".into()]));
    Some(Kind::new(facts.join(", "), mime))
}

impl Elf<'_> {
    /// A part of the file, or nothing if it is not all there.
    fn content(&self, offset: u64, size: u64) -> Vec<u8> {
        let mut bytes = vec![0; size.min(LARGEST_TABLE) as usize];
        match self.start.get(offset as usize..).and_then(|rest| rest.get(..bytes.len())) {
            Some(part) => part.to_vec(),
            None => self
                .file
                .and_then(|file| file.read_exact_at(&mut bytes, offset).ok())
                .map_or(Vec::new(), |()| bytes),
        }
    }

    /// The entries of table 0, the segments, or of table 1, the sections.
    fn table(&self, which: usize, part: impl Fn(&[u8]) -> Option<Part>) -> Option<Vec<Part>> {
        let offset = (self.read)(self.start, 24 + (1 + which) * self.word, self.word)?;
        let shape = 30 + 3 * self.word + 4 * which;
        let (size, count) =
            ((self.read)(self.start, shape, 2)?, (self.read)(self.start, shape + 2, 2)?);
        self.content(offset, size * count).chunks(size.max(1) as usize).map(part).collect()
    }

    fn segments(&self) -> Option<Vec<Part>> {
        self.table(0, |entry| {
            let field = |index: usize| (self.read)(entry, index * self.word, self.word);
            Some(Part {
                kind: (self.read)(entry, 0, 4)?,
                name: 0,
                offset: field(1)?,
                size: field(4)?,
            })
        })
    }

    fn section_facts(&self) -> Option<Vec<String>> {
        let sections = self.table(1, |entry| {
            let field = |index: usize| (self.read)(entry, 8 + index * self.word, self.word);
            let (name, kind) = ((self.read)(entry, 0, 4)? as usize, (self.read)(entry, 4, 4)?);
            Some(Part { kind, name, offset: field(2)?, size: field(3)? })
        })?;
        let names = sections.get((self.read)(self.start, 38 + 3 * self.word, 2)? as usize)?;
        let names = self.content(names.offset, names.size);
        let notes = sections.iter().filter(|part| part.kind == NOTE_SECTION);
        let mut facts: Vec<String> = notes
            .filter_map(|part| self.note(&self.content(part.offset, part.size.min(256))))
            .collect();
        if sections.iter().any(|part| {
            names.get(part.name..).is_some_and(|name| name.starts_with_str(".debug_info\0"))
        }) {
            facts.push("with debug_info".into());
        }
        let has_symbols = sections.iter().any(|part| part.kind == SYMBOL_SECTION);
        facts.push(if has_symbols { "not stripped" } else { "stripped" }.into());
        Some(facts)
    }

    fn note(&self, note: &[u8]) -> Option<String> {
        let number = |at| (self.read)(note, at, 4);
        let body = note.get(16..)?.get(..number(4)? as usize)?;
        match (note.get(12..16)?, number(8)?) {
            (b"GNU\0", 1) => {
                Some(format!("for GNU/Linux {}.{}.{}", number(20)?, number(24)?, number(28)?))
            }
            (b"GNU\0", 3) => {
                let hash = [(8, "xxHash"), (16, "md5/uuid"), (20, "sha1")]
                    .iter()
                    .find(|pair| pair.0 == body.len())?
                    .1;
                Some(format!(
                    "BuildID[{hash}]={}",
                    String::from_iter(body.iter().map(|byte| format!("{byte:02x}")))
                ))
            }
            (b"Go\0\0", 4) => Some(format!("Go BuildID={}", c_string(body))),
            _ => None,
        }
    }
}
