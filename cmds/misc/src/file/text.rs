//! Recognising the encoding of a text, and how its lines are ended.

use std::borrow::Cow;

use bstr::ByteSlice;

/// How much of a file decides its encoding.
const EXAMINED: usize = 64 * 1024;
/// A line of more characters than this is remarked on.
const LONG_LINE: usize = 300;

pub struct Text<'a> {
    /// The start of the text, without a byte-order mark.
    pub content: Cow<'a, str>,
    pub encoding: &'static str,
    pub charset: &'static str,
}

fn is_textual(character: char) -> bool {
    !matches!(character, '\0'..='\x06' | '\x0e'..='\x19' | '\x1c'..='\x1f' | '\x7f' | '\u{fffe}' | '\u{ffff}')
}

impl<'a> Text<'a> {
    pub fn decode(whole: &'a [u8]) -> Option<Self> {
        let bytes = &whole[..whole.len().min(EXAMINED)];
        let wide = |size: usize, read: fn(&[u8], usize, usize) -> Option<u64>| {
            let units = (size..bytes.len()).step_by(size).filter_map(|at| read(bytes, at, size));
            match size {
                2 => char::decode_utf16(units.map(|unit| unit as u16))
                    .map(Result::ok)
                    .collect::<Option<String>>(),
                _ => units.map(|unit| char::from_u32(unit as u32)).collect(),
            }
            .map(Cow::Owned)
        };
        let (content, encoding, charset) = match bytes {
            [0xff, 0xfe, 0, 0, ..] => {
                (wide(4, super::little)?, "Unicode text, UTF-32, little-endian", "utf-32le")
            }
            [0, 0, 0xfe, 0xff, ..] => {
                (wide(4, super::big)?, "Unicode text, UTF-32, big-endian", "utf-32be")
            }
            [0xff, 0xfe, ..] => {
                (wide(2, super::little)?, "Unicode text, UTF-16, little-endian", "utf-16le")
            }
            [0xfe, 0xff, ..] => {
                (wide(2, super::big)?, "Unicode text, UTF-16, big-endian", "utf-16be")
            }
            _ => Self::narrow(&bytes[..bytes.rfind_not_byteset("\0")? + 1]),
        };
        content.chars().all(is_textual).then_some(Self { content, encoding, charset })
    }

    fn narrow(bytes: &'a [u8]) -> (Cow<'a, str>, &'static str, &'static str) {
        // The examined part may end in the middle of a character.
        let valid = match str::from_utf8(bytes) {
            Err(error)
                if error.error_len().is_none() && !bytes[..error.valid_up_to()].is_ascii() =>
            {
                str::from_utf8(&bytes[..error.valid_up_to()])
            }
            whole => whole,
        };
        let latin = || bytes.iter().copied().map(char::from).collect();
        match valid {
            Ok(text) if text.is_ascii() => (text.into(), "ASCII", "us-ascii"),
            Ok(text) => match text.strip_prefix('\u{feff}') {
                Some(text) => (text.into(), "Unicode text, UTF-8 (with BOM)", "utf-8"),
                None => (text.into(), "Unicode text, UTF-8", "utf-8"),
            },
            _ if bytes.iter().any(|byte| matches!(byte, 0x80..=0x84 | 0x86..=0x9f)) => {
                (latin(), "Non-ISO extended-ASCII", "unknown-8bit")
            }
            _ => (latin(), "ISO-8859", "iso-8859-1"),
        }
    }

    /// What is unusual about the lines, each remark after a comma.
    pub fn remarks(&self) -> String {
        let (text, mut remarks) = (&*self.content, String::new());
        let lines = text.split(['\n', '\r', '\u{85}']).filter(|line| line.len() > LONG_LINE);
        if let Some(longest) =
            lines.map(|line| line.chars().count()).max().filter(|&length| length > LONG_LINE)
        {
            remarks += &format!(", with very long lines ({longest})");
        }
        let count = |end: &str| text.as_bytes().find_iter(end).count();
        let pairs = count("\r\n");
        let ends = [
            ("CRLF", pairs),
            ("CR", count("\r") - pairs),
            ("LF", count("\n") - pairs),
            ("NEL", count("\u{85}")),
        ];
        let used: Vec<&str> =
            ends.iter().filter(|(_, count)| *count > 0).map(|(name, _)| *name).collect();
        if used != ["LF"] {
            remarks += &format!(
                ", with {} line terminators",
                if used.is_empty() { "no".into() } else { used.join(", ") }
            );
        }
        for (character, remark) in
            [('\x1b', ", with escape sequences"), ('\x08', ", with overstriking")]
        {
            remarks.extend(text.contains(character).then_some(remark));
        }
        remarks
    }
}
