//! Output as a case writes it: a string, or where it is not UTF-8 a list such as `["caf", 0xe9]`.

use std::fmt;

use serde::Deserialize;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Written")]
pub struct Bytes(pub Vec<u8>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Written {
    Text(String),
    Byte(u8),
    List(Vec<Written>),
}

impl From<Written> for Bytes {
    fn from(written: Written) -> Self {
        Self(match written {
            Written::Text(text) => text.into_bytes(),
            Written::Byte(byte) => vec![byte],
            Written::List(parts) => parts.into_iter().flat_map(|it| Self::from(it).0).collect(),
        })
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("\"")?;
        for chunk in self.0.utf8_chunks() {
            write!(out, "{}{}", chunk.valid().escape_debug(), chunk.invalid().escape_ascii())?;
        }
        out.write_str("\"")
    }
}
