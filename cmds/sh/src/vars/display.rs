//! Writes variables as the commands that would make them again.

use super::{Attributes, Id, Store, Value, Variable};
use crate::quote;
use crate::text::{Bytes, Encoding};

impl Variable {
    /// The options of `declare` that it has.
    pub fn letters(&self) -> Bytes {
        let shape = match self.value {
            Value::Scalar(_) => None,
            Value::Indexed(_) => Some(b'a'),
            Value::Associative(_) => Some(b'A'),
        };
        let letters = Attributes::LETTERS.iter().copied();
        shape
            .into_iter()
            .chain(letters.filter(|&letter| self.has(Attributes::lettered(letter))))
            .collect()
    }

    /// Its keys and values, quoted.
    pub fn quoted_entries(&self, encoding: Encoding) -> impl Iterator<Item = (Bytes, Bytes)> {
        self.keys().into_iter().zip(self.values()).map(move |(key, value)| {
            let needs_quotes =
                quote::has_specials(&key) || key == b"@" || quote::ansi(&key, encoding).is_some();
            (
                if needs_quotes { quote::double(&key, encoding) } else { key },
                quote::double(&value, encoding),
            )
        })
    }

    /// `([key]="value" ...)`.
    pub fn array_text(&self, encoding: Encoding) -> Bytes {
        let entries =
            self.quoted_entries(encoding).map(|(key, value)| bytes!["[", key, "]=", value]);
        let ending = if self.is_associative() && self.count() > 0 { " )" } else { ")" };
        bytes!["(", bstr::join(" ", entries), ending]
    }
}

impl Store {
    /// The line that `declare -p` prints.
    pub fn declaration(&self, id: Id) -> Bytes {
        let (variable, letters) = (&self[id], self[id].letters());
        let value = match &variable.value {
            _ if variable.has(Attributes::UNSET) => Bytes::new(),
            Value::Scalar(text) => bytes!["=", quote::double(text, self.encoding())],
            _ => bytes!["=", variable.array_text(self.encoding())],
        };
        bytes![
            "declare -",
            if letters.is_empty() { b"-" } else { &letters[..] },
            " ",
            self.name(id),
            value
        ]
    }

    /// The line that `set` prints, if the variable has a value.
    pub fn assignment(&self, id: Id) -> Option<Bytes> {
        let (variable, encoding) = (&self[id], self.encoding());
        let value = match &variable.value {
            _ if variable.has(Attributes::UNSET) => return None,
            Value::Scalar(text) if text.is_empty() => Bytes::new(),
            Value::Scalar(text) => {
                quote::ansi(text, encoding).unwrap_or_else(|| quote::if_needed(text, encoding))
            }
            _ => variable.array_text(encoding),
        };
        Some(bytes![self.name(id), "=", value])
    }
}
