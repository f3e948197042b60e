//! Names output that is not text, by its first bytes alone. Nothing here decodes it.

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";
const JPEG: &[u8] = b"\xff\xd8\xff";

/// An image for the model, which a tool has made ready inside the sandbox.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Image {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

impl Image {
    pub fn new(bytes: Vec<u8>) -> Option<Self> {
        let types = [(PNG, "image/png"), (JPEG, "image/jpeg")];
        let (_, media_type) = types.into_iter().find(|(magic, _)| bytes.starts_with(magic))?;
        Some(Self { media_type, bytes })
    }
}

/// What a stream that begins so holds, if its first bytes cannot be text.
pub(super) fn binary_kind(start: &[u8]) -> Option<&'static str> {
    Some(match start {
        _ if start.starts_with(PNG) => "a PNG image, which read_file shows",
        _ if start.starts_with(JPEG) => "a JPEG image, which read_file shows",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => {
            "a WebP image, which read_file shows"
        }
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', rest @ ..] if rest.contains(&0) => {
            "a GIF image, which read_file shows"
        }
        [0x7f, b'E', b'L', b'F', ..] => "an ELF program",
        [0x1f, 0x8b, 8, ..] => "gzip data",
        [b'P', b'K', 3, 4, ..] => "a zip archive",
        _ => return None,
    })
}
