//! The headers of archives, compressed data, documents and other formats with a signature.

use std::fs::File;
use std::os::unix::fs::FileExt;

use agentbox_common::time::{self, Zone};
use bstr::ByteSlice;

use super::{Kind, big, c_string, little};

/// Formats that are known by their first bytes alone.
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (b"PK\x05\x06", "Zip archive data (empty)", "application/zip"),
    (
        b"!<arch>\ndebian-binary",
        "Debian binary package (format 2.0)",
        "application/vnd.debian.binary-package",
    ),
    (b"!<arch>\n", "current ar archive", "application/x-archive"),
    (
        b"\x28\xb5\x2f\xfd",
        "Zstandard compressed data (v0.8+), Dictionary ID: None",
        "application/zstd",
    ),
    (b"7z\xbc\xaf\x27\x1c", "7-zip archive data", "application/x-7z-compressed"),
    (b"Rar!\x1a\x07", "RAR archive data", "application/x-rar"),
    (b"SQLite format 3\0", "SQLite 3.x database", "application/vnd.sqlite3"),
    (b"\0asm\x01\0\0\0", "WebAssembly (wasm) binary module version 0x1 (MVP)", "application/wasm"),
    (b"\xcf\xfa\xed\xfe", "Mach-O 64-bit", "application/x-mach-binary"),
    (b"MZ\x90\0", "PE executable, for MS Windows", "application/vnd.microsoft.portable-executable"),
    (b"wOFF", "Web Open Font Format", "font/woff"),
    (b"wOF2", "Web Open Font Format (Version 2)", "font/woff2"),
    (b"\0\x01\0\0\0", "TrueType Font data", "font/sfnt"),
    (b"OTTO\0", "OpenType font data", "application/vnd.ms-opentype"),
    (b"OggS\0", "Ogg data", "application/ogg"),
    (b"\x93NUMPY", "NumPy array", "application/x-numpy-data"),
    (b"\x89HDF\r\n\x1a\n", "Hierarchical Data Format (version 5) data", "application/x-hdf5"),
    (b"070701", "ASCII cpio archive (SVR4 with no CRC)", "application/x-cpio"),
    (b"070702", "ASCII cpio archive (SVR4 with CRC)", "application/x-cpio"),
    (b"070707", "ASCII cpio archive (pre-SVR4 or odc)", "application/x-cpio"),
    (b"TZif", "timezone data", "application/octet-stream"),
    (b"-----BEGIN CERTIFICATE-----", "PEM certificate", "text/plain"),
    (b"-----BEGIN RSA PRIVATE KEY-----", "PEM RSA private key", "text/plain"),
    (b"-----BEGIN OPENSSH PRIVATE KEY-----", "OpenSSH private key", "text/plain"),
    (b"ssh-rsa ", "OpenSSH RSA public key", "text/plain"),
    (b"ssh-ed25519 ", "OpenSSH ED25519 public key", "text/plain"),
];

pub fn identify(bytes: &[u8], file: Option<&File>) -> Option<Kind> {
    let (words, mime) = match bytes {
        _ if bytes.get(257..265) == Some(b"ustar  \0") => {
            ("POSIX tar archive (GNU)".into(), "application/x-tar")
        }
        _ if bytes.get(257..263) == Some(b"ustar\0") => {
            ("POSIX tar archive".into(), "application/x-tar")
        }
        _ if has_tar_checksum(bytes) => ("tar archive".into(), "application/x-tar"),
        [b'd', b'e', b'x', b'\n', b'0', _, _, 0, ..] => (
            format!("Dalvik dex file version {}", c_string(&bytes[4..])),
            "application/octet-stream",
        ),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => {
            (wave(bytes), "audio/x-wav")
        }
        [0x1f, 0x9d, flags, ..] => {
            (format!("compress'd data {} bits", flags & 31), "application/x-compress")
        }
        [b'L', b'Z', b'I', b'P', version @ 0..2, ..] => {
            (format!("lzip compressed data, version: {version}"), "application/x-lzip")
        }
        [0x1f, 0x8b, 8, ..] => (gzip(bytes, file)?, "application/gzip"),
        [b'B', b'Z', b'h', level @ b'1'..=b'9', ..] => (
            format!("bzip2 compressed data, block size = {}00k", char::from(*level)),
            "application/x-bzip2",
        ),
        [0xfd, b'7', b'z', b'X', b'Z', 0, _, check, ..] => {
            let check =
                [(1, "CRC32"), (4, "CRC64"), (10, "SHA-256")].iter().find(|pair| pair.0 == *check);
            (
                format!("XZ compressed data, checksum {}", check.map_or("NONE", |pair| pair.1)),
                "application/x-xz",
            )
        }
        [b'P', b'K', 3, 4, ..] => {
            let (version, method) =
                (little(bytes, 4, 1)?, if little(bytes, 8, 2)? == 0 { "store" } else { "deflate" });
            let version = format!("v{}.{}", version / 10, version % 10);
            (
                format!(
                    "Zip archive data, at least {version} to extract, compression method={method}"
                ),
                "application/zip",
            )
        }
        [b'%', b'P', b'D', b'F', b'-', ..] => (pdf(bytes)?, "application/pdf"),
        [0xde, 0x12, 0x04, 0x95, ..] => (catalogue(bytes)?, "application/x-gettext-translation"),
        [0xca, 0xfe, 0xba, 0xbe, 0, _, 0, 45..=255, ..] => {
            let (major, minor) = (big(bytes, 6, 2)?, big(bytes, 4, 2)?);
            let release = match major - 44 {
                ..2 => String::new(),
                old @ 2..9 => format!(" (Java 1.{old})"),
                new => format!(" (Java SE {new})"),
            };
            (
                format!("compiled Java class data, version {major}.{minor}{release}"),
                "application/x-java-applet",
            )
        }
        [_, 0x0d | 0x0e, b'\r', b'\n', 0..4, 0, 0, 0, ..] => {
            ("Byte-compiled Python module for CPython".into(), "application/x-bytecode.python")
        }
        _ => {
            let (_, words, mime) =
                SIGNATURES.iter().find(|(signature, ..)| bytes.starts_with(signature))?;
            (words.to_string(), *mime)
        }
    };
    Some(Kind::new(words, mime))
}

/// The oldest tar format has no signature.
fn has_tar_checksum(bytes: &[u8]) -> bool {
    let Some(header) = bytes.get(..512) else { return false };
    let summed = header[..148].iter().chain(b"        ").chain(&header[156..]);
    u32::from_str_radix(c_string(&header[148..156]).trim(), 8)
        == Ok(summed.map(|&byte| u32::from(byte)).sum())
}

fn gzip(bytes: &[u8], file: Option<&File>) -> Option<String> {
    let [_, _, _, flags, _, _, _, _, effort, system] = *bytes.first_chunk()?;
    let mut words = String::from("gzip compressed data");
    if flags & 0b1100 == 0b1000 {
        words += &format!(", was \"{}\"", c_string(&bytes[10..]));
    }
    if let seconds @ 1.. = little(bytes, 4, 4)? {
        let parts = Zone::Utc.split(seconds as i64)?;
        words += &time::format(b", last modified: %a %b %e %T %Y", &parts).to_str_lossy();
    }
    words.extend(
        [(2, ", max compression"), (4, ", max speed")]
            .iter()
            .filter(|pair| pair.0 == effort)
            .map(|pair| pair.1),
    );
    words.extend((system == 3).then_some(", from Unix"));
    if let Some(file) = file {
        let mut size = [0; 4];
        file.read_exact_at(&mut size, file.metadata().ok()?.len().checked_sub(4)?).ok()?;
        words += &format!(", original size modulo 2^32 {}", u32::from_le_bytes(size));
    }
    Some(words)
}

fn wave(bytes: &[u8]) -> String {
    let samples = || {
        bytes.get(12..16).filter(|chunk| *chunk == b"fmt " && little(bytes, 20, 2) == Some(1))?;
        let channels = match little(bytes, 22, 2)? {
            1 => "mono".into(),
            2 => "stereo".into(),
            count => format!("{count} channels"),
        };
        let (bits, rate) = (little(bytes, 34, 2)?, little(bytes, 24, 4)?);
        Some(format!(", Microsoft PCM, {bits} bit, {channels} {rate} Hz"))
    };
    format!("RIFF (little-endian) data, WAVE audio{}", samples().unwrap_or_default())
}

fn pdf(bytes: &[u8]) -> Option<String> {
    let mut words = format!("PDF document, version {}", c_string(bytes.get(5..8)?));
    if let Some((_, rest)) = bytes.split_once_str("/Count ") {
        words += &format!(", {} pages", c_string(&rest[..rest.find_not_byteset("0123456789")?]));
    }
    Some(words)
}

fn catalogue(bytes: &[u8]) -> Option<String> {
    let (minor, major, count) = (little(bytes, 4, 2)?, little(bytes, 6, 2)?, little(bytes, 8, 4)?);
    let plural = if count == 1 { "" } else { "s" };
    Some(format!(
        "GNU message catalog (little endian), revision {major}.{minor}, {count} message{plural}"
    ))
}
