//! Values, and the conversions and comparisons between them.

use std::borrow::Cow;
use std::cell::RefCell;
use std::cmp::Ordering;
use std::rc::Rc;

use super::array::Array;
use super::number;
use super::pattern::Pattern;
use super::text::Text;

pub type SharedArray = Rc<RefCell<Array>>;

/// Where a method takes a `format`, it is `CONVFMT` or `OFMT`.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Unset,
    /// As `Unset`, but it has been used as a scalar.
    Unassigned,
    Number(f64),
    String(Text),
    /// Text from outside the program, which compares as a number if it looks like one.
    Input(Text),
    /// An integer key from `for (key in array)`. As in gawk, it compares as a number until it is
    /// first compared, tested or used as a string.
    Index(Text),
    Regex(Rc<Pattern>),
    Array(SharedArray),
}

/// Where a string comes from.
#[derive(Clone, Copy)]
pub enum Origin {
    Program,
    Input,
}

impl Value {
    pub fn string(bytes: &[u8]) -> Self {
        Self::String(Text::new(bytes))
    }

    pub fn input(bytes: &[u8]) -> Self {
        Self::Input(Text::new(bytes))
    }

    #[inline(always)]
    pub fn set_number(&mut self, number: f64) {
        match self {
            Self::Number(own) => *own = number,
            _ => self.replace(Self::Number(number)),
        }
    }

    /// An assignment that skips the destructor's call where there is nothing to free.
    #[inline(always)]
    pub fn replace(&mut self, value: Self) {
        let old = std::mem::replace(self, value);
        if matches!(old, Self::Unset | Self::Number(_)) {
            std::mem::forget(old);
        }
    }

    /// Becomes a string, in the buffer that it has if it can.
    #[inline(always)]
    pub fn set_text(&mut self, origin: Origin, bytes: &[u8]) {
        match (&mut *self, origin) {
            (Self::String(text), Origin::Program) | (Self::Input(text), Origin::Input) => {
                text.set(bytes)
            }
            (_, Origin::Program) => *self = Self::string(bytes),
            (_, Origin::Input) => *self = Self::input(bytes),
        }
    }

    /// Marks an empty input as a field that the record never had, which only `typeof` can tell.
    pub fn mark_missing(&self) {
        if let Self::Input(text) = self {
            text.pin();
        }
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Input(text) if text.is_empty() && text.is_pinned())
    }

    #[inline(always)]
    pub fn set(&mut self, value: &Self) {
        match value {
            Self::Number(number) => self.set_number(*number),
            _ => *self = value.clone(),
        }
    }

    #[inline(always)]
    pub fn number(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::String(text) | Self::Input(text) | Self::Index(text) => number::prefix(text).0,
            _ => 0.0,
        }
    }

    /// The number, if the value compares as one.
    #[inline]
    pub fn numeric(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Input(text) => number::whole(text),
            Self::Index(text) if !text.is_pinned() => number::whole(text),
            Self::Unset | Self::Unassigned => Some(0.0),
            _ => None,
        }
    }

    /// Makes an integer key a string, as whatever asks for a value's type does.
    #[inline]
    pub fn settle(&self) {
        if let Self::Index(text) = self {
            text.pin();
        }
    }

    /// Becomes a key that [`Array::keys`] gave.
    #[inline]
    pub fn set_key(&mut self, key: Self) {
        let Self::Number(number) = key else { return self.replace(key) };
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(number as i32).as_bytes();
        match self {
            Self::Index(text) => text.set(digits),
            _ => *self = Self::Index(Text::new(digits)),
        }
    }

    #[inline]
    pub fn is_true(&self) -> bool {
        self.settle();
        self.numeric().map_or_else(|| !self.bytes(b"").is_empty(), |number| number != 0.0)
    }

    #[inline]
    pub fn write(&self, format: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Number(number) => number::write(*number, format, out),
            _ => out.extend_from_slice(self.held_bytes()),
        }
    }

    #[inline]
    pub fn bytes(&self, format: &[u8]) -> Cow<'_, [u8]> {
        match self {
            Self::Number(number) => {
                let mut bytes = Vec::new();
                number::write(*number, format, &mut bytes);
                Cow::Owned(bytes)
            }
            _ => Cow::Borrowed(self.held_bytes()),
        }
    }

    #[inline]
    pub fn text(&self, format: &[u8]) -> Text {
        match self {
            Self::String(text) | Self::Input(text) => text.clone(),
            _ => Text::new(&self.bytes(format)),
        }
    }

    #[inline(always)]
    fn held_bytes(&self) -> &[u8] {
        match self {
            Self::String(text) | Self::Input(text) => text,
            Self::Index(text) => text.pin(),
            Self::Regex(pattern) => pattern.source(),
            _ => b"",
        }
    }

    /// Compares as numbers if both are numeric, otherwise by `as_text`. NaN has no order.
    #[inline]
    pub fn compare(
        &self,
        other: &Self,
        format: &[u8],
        as_text: impl FnOnce(&[u8], &[u8]) -> Ordering,
    ) -> Option<Ordering> {
        if !matches!(other, Self::String(_))
            && let Some(left) = self.numeric()
            && let Some(right) = other.numeric()
            && !matches!(
                (self, other),
                (Self::Index(_), Self::Unset | Self::Unassigned)
                    | (Self::Unset | Self::Unassigned, Self::Index(_))
            )
        {
            self.settle();
            other.settle();
            return left.partial_cmp(&right);
        }
        Some(as_text(&self.bytes(format), &other.bytes(format)))
    }

    pub fn type_name(&self) -> &'static str {
        self.settle();
        match self {
            Self::Unset => "untyped",
            Self::Unassigned => "unassigned",
            Self::Number(_) => "number",
            Self::Input(_) if self.is_missing() => "unassigned",
            Self::Input(_) if self.numeric().is_some() => "strnum",
            Self::String(_) | Self::Input(_) | Self::Index(_) => "string",
            Self::Regex(_) => "regexp",
            Self::Array(_) => "array",
        }
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Number(count as f64)
    }
}
