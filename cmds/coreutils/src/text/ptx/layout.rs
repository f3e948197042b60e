//! Fits a keyword and its context into one line of the index.

use std::ops::Range;

use agentbox_tool::Result;

use super::args::{Args, Format};
use super::{Text, is_space};

/// The four parts of a line, in the order in which they are printed. What does not fit on one side
/// of the keyword wraps round to the other.
pub struct Fields {
    tail: Range<usize>,
    before: Range<usize>,
    keyword: Range<usize>,
    key_and_after: Range<usize>,
    head: Range<usize>,
    /// For each part, whether text was left out at its outer end.
    is_cut: [bool; 4],
}

pub struct Layout<'a> {
    pub args: &'a Args,
    reference_width: isize,
    half: isize,
    /// The most that may come before the keyword, and from it on.
    most_before: isize,
    most_after: isize,
    longest_word: isize,
}

fn size(range: &Range<usize>) -> isize {
    range.end as isize - range.start as isize
}

impl<'a> Layout<'a> {
    pub fn new(args: &'a Args, reference_width: usize, longest_word: usize) -> Self {
        let (reference_width, gap, flag) =
            (reference_width as isize, args.gap, args.flag.len() as isize);
        let is_on_left = args.has_references() && !args.right_references;
        let half = (args.width() - if is_on_left { reference_width + gap } else { 0 }).max(0) / 2;
        let (most_before, most_after) = match args.traditional {
            true => (half - gap, half - 2 * flag - 1),
            false => ((half - gap - 2 * flag).max(0), half - 2 * flag),
        };
        Self {
            args,
            reference_width,
            half,
            most_before,
            most_after,
            longest_word: longest_word as isize,
        }
    }

    pub fn fields(
        &self,
        text: &Text,
        context: Range<usize>,
        keyword: Range<usize>,
    ) -> Result<Fields> {
        let bytes = &*text.bytes;
        let forwards = |at: usize, limit: usize| {
            at + bytes[at..limit.max(at)].iter().take_while(|byte| is_space(byte)).count()
        };
        let backwards = |at: usize, limit: usize| {
            at - bytes[limit.min(at)..at].iter().rev().take_while(|byte| is_space(byte)).count()
        };
        // The furthest place between words, from `at` on, that `fits`.
        let reach = |mut at: usize, fits: &dyn Fn(isize) -> bool| {
            while at < context.end
                && let next = text.step(at, context.end)?
                && fits(next as isize)
            {
                at = next;
            }
            Result::<_>::Ok(at)
        };
        let shrink = |mut range: Range<usize>, most: isize| {
            while size(&range) > most.max(0) {
                range.start = text.step(range.start, range.end)?;
            }
            Result::<_>::Ok(range)
        };
        let after_end = reach(keyword.end, &|end| end <= keyword.start as isize + self.most_after)?;
        let key_and_after = keyword.start..backwards(after_end, keyword.start);
        let left = match keyword.start.checked_sub((self.half + self.longest_word) as usize) {
            Some(far) if far > context.start => text.step(far, keyword.start)?,
            _ => context.start,
        };
        let mut before = shrink(left..backwards(keyword.start, left), self.most_before)?;
        let mut is_cut =
            [false, backwards(before.start, 0) > context.start, after_end < context.end, false];
        before.start = forwards(before.start, bytes.len());
        let (mut tail, mut head) = (0..0, 0..0);
        if let room @ 1.. = self.most_before - size(&before) - self.args.gap {
            let start = forwards(key_and_after.end, bytes.len());
            let end = reach(start, &|end| end < start as isize + room)?;
            if end > start {
                (is_cut[0], is_cut[2], tail) =
                    (end < context.end, false, start..backwards(end, start));
            }
        }
        if let room @ 1.. = self.most_after - size(&key_and_after) - self.args.gap {
            let found = shrink(left..backwards(before.start, 0), room)?;
            if size(&found) > 0 {
                (is_cut[3], is_cut[1], head) = (
                    found.start > context.start,
                    false,
                    forwards(found.start, found.end)..found.end,
                );
            }
        }
        Ok(Fields { tail, before, keyword, key_and_after, head, is_cut })
    }

    pub fn line(&self, text: &[u8], fields: &Fields, reference: &[u8]) -> Vec<u8> {
        let (args, format) = (self.args, self.args.format());
        let field =
            |range: &Range<usize>| escape(text.get(range.clone()).unwrap_or_default(), format);
        let flag = |at: usize| if fields.is_cut[at] { &*args.flag } else { &[] };
        let parts = [
            [&*field(&fields.tail), flag(0)].concat(),
            [flag(1), &field(&fields.before)].concat(),
            [&*field(&fields.key_and_after), flag(2)].concat(),
            [flag(3), &field(&fields.head)].concat(),
        ];
        let reference = args.has_references().then(|| escape(reference, format));
        let (mut line, parts, [open, close]) = match format {
            Format::Columns => return self.columns(fields, parts, reference),
            Format::Roff => ([b".", &*args.macro_name].concat(), parts.to_vec(), [" \"", "\""]),
            Format::Tex => {
                let after =
                    fields.keyword.end.min(fields.key_and_after.end)..fields.key_and_after.end;
                let parts = [
                    &fields.tail,
                    &fields.before,
                    &(fields.keyword.start..after.start),
                    &after,
                    &fields.head,
                ]
                .map(field);
                ([b"\\", &*args.macro_name, b" "].concat(), parts.to_vec(), ["{", "}"])
            }
        };
        for part in parts.iter().chain(&reference) {
            line.extend([open.as_bytes(), part, close.as_bytes()].concat());
        }
        line
    }

    fn columns(
        &self,
        fields: &Fields,
        [tail, before, after, head]: [Vec<u8>; 4],
        reference: Option<Vec<u8>>,
    ) -> Vec<u8> {
        let (args, mut line) = (self.args, Vec::new());
        let spaces = |count: isize| vec![b' '; count.max(0) as usize];
        let length = |part: &[u8]| part.len() as isize;
        let (on_left, on_right) =
            if args.right_references { (None, reference) } else { (reference, None) };
        if !args.right_references {
            line = on_left.unwrap_or_default();
            line.extend(args.automatic_references.then_some(b':'));
            line.extend(spaces(self.reference_width + args.gap - length(&line)));
        }
        // Blanks before the keyword can make this part start after its end, and that shifts the line.
        let before_length = length(&before) + size(&fields.before).min(0);
        line.extend(
            [
                &*tail,
                &spaces(self.half - args.gap - before_length - length(&tail)),
                &before,
                &spaces(args.gap),
                &after,
            ]
            .concat(),
        );
        if !fields.head.is_empty() || on_right.is_some() {
            line.extend([spaces(self.half - length(&after) - length(&head)), head].concat());
        }
        line.extend(
            on_right.map(|reference| [spaces(args.gap), reference].concat()).unwrap_or_default(),
        );
        line
    }
}

fn escape(text: &[u8], format: Format) -> Vec<u8> {
    let mut out = Vec::new();
    for &byte in text {
        match (format, byte) {
            _ if is_space(&byte) => out.push(b' '),
            (Format::Roff, b'"') => out.extend(b"\"\""),
            (Format::Tex, b'$' | b'%' | b'&' | b'#' | b'_') => out.extend([b'\\', byte]),
            (Format::Tex, b'{' | b'}') => out.extend([b'$', b'\\', byte, b'$']),
            (Format::Tex, b'\\') => out.extend(b"\\backslash{}"),
            _ => out.push(byte),
        }
    }
    out
}
