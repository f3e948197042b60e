//! Turning the encodings that rg reads into UTF-8.

/// How the bytes of a file are taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    /// As they are.
    Raw,
    /// As a byte-order mark says, or else as they are.
    #[default]
    Marked,
    /// As a byte-order mark says, or else in this encoding.
    Named(&'static encoding_rs::Encoding),
}

impl Encoding {
    pub fn from_label(label: &str) -> Option<Self> {
        match label {
            "none" => Some(Self::Raw),
            "auto" => Some(Self::Marked),
            _ => encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self::Named),
        }
    }

    /// Removes a byte-order mark from the start of a file. Returns the encoding to convert from.
    pub fn settle(self, start: &mut Vec<u8>) -> Option<&'static encoding_rs::Encoding> {
        let (encoding, length) = match (self, encoding_rs::Encoding::for_bom(start)) {
            (Self::Raw, _) | (Self::Marked, None) => return None,
            (_, Some(marked)) => marked,
            (Self::Named(named), None) => (named, 0),
        };
        start.drain(..length);
        Some(encoding).filter(|&encoding| encoding != encoding_rs::UTF_8)
    }
}
