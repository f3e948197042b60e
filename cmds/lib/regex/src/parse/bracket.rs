//! POSIX bracket expressions.

use super::{PatternCursor, Unit};
use crate::class::{Class, Named};
use crate::{Dialect, Error, RegexOptions, Syntax};

enum BracketItem {
    Unit(Unit),
    /// `[=a=]`, which cannot bound a range.
    Equivalent(Unit),
    Named(Named),
}

fn unmatched() -> Error {
    Error::new("Unmatched [, [^, [:, [., or [=")
}

/// Reads what follows a `[`.
pub fn parse(cursor: &mut PatternCursor, options: RegexOptions) -> Result<Class, Error> {
    let negated = cursor.eat("^");
    if cursor.rest.is_empty() {
        return Err(Error::new("Invalid regular expression"));
    }
    let whole = cursor.rest;
    let mut class = Class::default();
    let starts_range = |cursor: &PatternCursor| cursor.sees("-") && !cursor.sees("-]");
    while cursor.rest.len() == whole.len() || !cursor.eat("]") {
        match item(cursor, options)? {
            BracketItem::Unit(low) if starts_range(cursor) => {
                cursor.eat("-");
                add_range(low, item(cursor, options)?, options, &mut class)?;
            }
            BracketItem::Unit(unit) | BracketItem::Equivalent(unit) => {
                unit.add_up_to(unit, &mut class)
            }
            BracketItem::Named(Named::Upper | Named::Lower) if options.ignore_case => {
                class.add_named(Named::Alpha, options.utf8);
            }
            BracketItem::Named(named) => class.add_named(named, options.utf8),
        }
        if starts_range(cursor) {
            return Err(Error::new("Invalid range end"));
        }
    }
    if options.dialect != Dialect::Libc
        && let [b':', name @ .., b':', b']'] = &whole[..whole.len() - cursor.rest.len()]
        && name.iter().any(|&byte| byte != b':')
        && !name.iter().any(|byte| b"-[".contains(byte))
    {
        return Err(Error::new("character class syntax is [[:space:]], not [:space:]"));
    }
    if negated && options.multi_line && options.syntax != Syntax::Emacs {
        class.bytes.add(b'\n');
    }
    let class = class.finish_folded(options.ignore_case, options);
    Ok(if negated { class.negate(options.utf8) } else { class })
}

fn add_range(
    low: Unit,
    high: BracketItem,
    options: RegexOptions,
    class: &mut Class,
) -> Result<(), Error> {
    match (low, high) {
        (Unit::Byte(_), _) | (_, BracketItem::Unit(Unit::Byte(_))) if options.utf8 => {
            return Err(Error::new("Invalid collation character"));
        }
        (_, BracketItem::Unit(high)) if low.code() <= high.code() => low.add_up_to(high, class),
        (_, BracketItem::Unit(_)) if options.syntax == Syntax::Emacs => {}
        _ => return Err(Error::new("Invalid range end")),
    }
    Ok(())
}

fn item(cursor: &mut PatternCursor, options: RegexOptions) -> Result<BracketItem, Error> {
    if options.syntax != Syntax::Emacs && cursor.eat("[:") {
        let named = Named::from_name(cursor.until(b":]").ok_or_else(unmatched)?);
        return named
            .map(BracketItem::Named)
            .ok_or_else(|| Error::new("Invalid character class name"));
    }
    if cursor.eat("[.") {
        return collating(cursor, b".]").map(BracketItem::Unit);
    }
    if cursor.eat("[=") {
        return collating(cursor, b"=]").map(BracketItem::Equivalent);
    }
    if options.syntax == Syntax::Awk {
        cursor.eat("\\");
    }
    cursor.unit().map(BracketItem::Unit).ok_or_else(unmatched)
}

fn collating(cursor: &mut PatternCursor, end: &[u8]) -> Result<Unit, Error> {
    let mut name = PatternCursor { rest: cursor.until(end).ok_or_else(unmatched)?, ..*cursor };
    let unit = name.unit().filter(|_| name.rest.is_empty());
    unit.ok_or_else(|| Error::new("Invalid collation character"))
}
