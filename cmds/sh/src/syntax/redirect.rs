//! Parses redirections, and reads the bodies of here-documents.

use std::cell::OnceCell;
use std::rc::Rc;

use super::parser::{Parsed, Parser};
use super::{Action, Descriptor, HereDocument, Redirect};
use crate::text::{Bytes, Reference, digits};

impl Parser {
    /// The redirection that comes next, if one does.
    pub(super) fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        if !matches!(self.skip_blanks(), Some(b'<' | b'>' | b'&' | b'{' | b'0'..=b'9')) {
            return Ok(None);
        }
        let start = self.at;
        let Some((descriptor, operator)) = self.descriptor().zip(self.redirect_operator()) else {
            self.at = start;
            return Ok(None);
        };
        if operator.starts_with('&') && !matches!(descriptor, Descriptor::Default) {
            self.at = start;
            return Ok(None);
        }
        let word = self.required_word()?;
        let action = match operator {
            "<" => Action::Read,
            ">" => Action::Write,
            ">|" => Action::Clobber,
            ">>" => Action::Append,
            "<>" => Action::ReadWrite,
            "&>" => Action::WriteBoth,
            "&>>" => Action::AppendBoth,
            "<&" => Action::CopyInput,
            ">&" => Action::CopyOutput,
            "<<<" => Action::HereString,
            _ => {
                let (delimiter, is_literal) = delimiter(&word.raw);
                let (strips_tabs, body) = (operator == "<<-", OnceCell::new());
                let document = Rc::new(HereDocument { delimiter, strips_tabs, is_literal, body });
                self.pending_documents.push(Rc::clone(&document));
                Action::HereDocument(document)
            }
        };
        Ok(Some(Redirect { descriptor, action, word }))
    }

    fn descriptor(&mut self) -> Option<Descriptor> {
        match &self.take_while(|byte| !super::parser::ends_word(byte))[..] {
            [] => Some(Descriptor::Default),
            [b'{', name @ .., b'}'] => {
                Reference::parse(name).map(|_| Descriptor::Variable(name.into()))
            }
            number => digits(number).map(Descriptor::Number),
        }
    }

    fn redirect_operator(&mut self) -> Option<&'static str> {
        if self.peek_second() == Some(b'(') {
            return None;
        }
        let operators = ["<<<", "<<-", "<<", "<>", "<&", "<", ">>", ">|", ">&", ">", "&>>", "&>"];
        operators.into_iter().find(|operator| self.eat(operator))
    }

    /// Reads the bodies of the here-documents of the line that has just ended.
    pub(super) fn read_documents(&mut self) {
        for document in std::mem::take(&mut self.pending_documents) {
            let body = self.document_body(&document);
            document.body.get_or_init(|| body);
        }
    }

    fn document_body(&mut self, document: &HereDocument) -> Bytes {
        let (mut body, first_line) = (Bytes::new(), self.line());
        while self.byte_at(self.at).is_some() {
            let line_start = self.at;
            while document.strips_tabs && self.byte_at(self.at) == Some(b'\t') {
                self.at += 1;
            }
            let (start, length) = (self.at, body.len());
            while let Some(byte) = self.take_raw().filter(|&byte| byte != b'\n') {
                match byte {
                    b'\\' if !document.is_literal => match self.take_raw() {
                        Some(b'\n') => {}
                        escaped => body.extend([byte].into_iter().chain(escaped)),
                    },
                    _ => body.push(byte),
                }
            }
            // A delimiter that starts with tabs is compared with the line before it loses its own.
            let delimiter = document
                .delimiter
                .strip_prefix(&self.text[line_start..start])
                .filter(|rest| **rest == body[length..]);
            match body[length..].strip_prefix(delimiter.unwrap_or(&document.delimiter)) {
                Some([]) => {
                    body.truncate(length);
                    return body;
                }
                Some(rest) if self.in_substitution && rest.trim_ascii_start().starts_with(b")") => {
                    self.at = start + document.delimiter.len();
                    body.truncate(length);
                    break;
                }
                _ => body.push(b'\n'),
            }
        }
        let opening =
            format!("warning: here-document at line {} delimited by", first_line.max(2) - 1);
        let line = self.line();
        self.warnings
            .push((line, bytes![opening, " end-of-file (wanted `", document.delimiter, "')"]));
        body
    }
}

/// A delimiter without its quotes, and whether it had any.
fn delimiter(mut raw: &[u8]) -> (Bytes, bool) {
    let (mut text, mut quote, mut quoted) = (Bytes::new(), None, false);
    while let Some(&byte) = raw.split_off_first() {
        match (byte, quote, raw.first()) {
            (b'\\', None, Some(b'\n')) => raw = &raw[1..],
            (b'\\', None, _) | (b'\\', Some(b'"'), Some(b'"' | b'\\' | b'$' | b'`')) => {
                text.extend(raw.split_off_first());
                quoted = true;
            }
            (b'$', None, Some(b'\'' | b'"')) => {}
            (b'\'' | b'"', None, _) => (quote, quoted) = (Some(byte), true),
            _ if quote == Some(byte) => quote = None,
            _ => text.push(byte),
        }
    }
    (text, quoted)
}
