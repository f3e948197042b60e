//! Turning the encodings that rg reads into UTF-8.

/// How the bytes of a file are taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    /// As they are.
    Raw,
    /// As a byte-order mark says, or else as they are.
    #[default]
    Marked,
    Utf16Le,
    Utf16Be,
    Windows1252,
}

/// Bytes 0x80 to 0x9f of Windows-1252. The rest are as in Latin-1.
const WINDOWS: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

impl Encoding {
    pub fn from_label(label: &str) -> Option<Self> {
        Some(match label.to_ascii_lowercase().as_str() {
            "none" => Self::Raw,
            "auto" | "utf-8" | "utf8" => Self::Marked,
            "utf-16" | "utf-16le" => Self::Utf16Le,
            "utf-16be" => Self::Utf16Be,
            "latin1" | "iso-8859-1" | "windows-1252" | "cp1252" | "ascii" => Self::Windows1252,
            _ => return None,
        })
    }

    /// Removes a byte-order mark from the start of a file. Returns the encoding to convert from.
    pub fn settle(self, start: &mut Vec<u8>) -> Option<Self> {
        let (length, encoding) = match (self, start.as_slice()) {
            (Self::Raw, _) => (0, None),
            (_, [0xef, 0xbb, 0xbf, ..]) => (3, None),
            (_, [0xff, 0xfe, ..]) => (2, Some(Self::Utf16Le)),
            (_, [0xfe, 0xff, ..]) => (2, Some(Self::Utf16Be)),
            _ => (0, Some(self).filter(|_| self != Self::Marked)),
        };
        start.drain(..length);
        encoding
    }

    pub fn to_utf8(self, bytes: &[u8]) -> Vec<u8> {
        let text: String = if self == Self::Windows1252 {
            let special = |byte: u8| WINDOWS.chars().nth(byte.checked_sub(0x80)?.into());
            bytes.iter().map(|&byte| special(byte).unwrap_or(byte.into())).collect()
        } else {
            let unit = if self == Self::Utf16Le { u16::from_le_bytes } else { u16::from_be_bytes };
            char::decode_utf16(bytes.as_chunks().0.iter().map(|&pair| unit(pair)))
                .map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
                .collect()
        };
        text.into_bytes()
    }
}
