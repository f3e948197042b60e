//! Going through the members of an archive that the command line chooses.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use agentbox_tool::{Call, Error, Result};
use bstr::ByteSlice;

use super::args::Args;
use super::exclude::excludes;
use super::header::{BLOCK, Header, Kind};
use super::names::{Matcher, Matching, without_trailing_slashes};
use super::reader::{Item, Reader};
use super::report::escaped;

pub struct Selection<'a> {
    args: &'a Args,
    /// The numbers of the names that are plain, of which a list can have very many.
    plain: HashMap<&'a [u8], Vec<usize>>,
    patterns: Vec<(usize, Matcher)>,
    /// How many members each name has matched.
    found: Vec<u64>,
    awaited: Option<Matcher>,
    has_started: bool,
}

impl<'a> Selection<'a> {
    pub fn new(args: &'a Args) -> Self {
        let (mut plain, mut patterns) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (index, name) in args.names.iter().enumerate() {
            let Matching { wildcards, anchored, ignore_case, .. } = name.matching;
            if wildcards == Some(true) || anchored == Some(false) || ignore_case {
                patterns.push((index, Matcher::selecting(&name.text, name.matching)));
            } else {
                plain.entry(without_trailing_slashes(&name.text)).or_default().push(index);
            }
        }
        let awaited =
            args.starting_file.as_ref().map(|name| Matcher::selecting(name, args.matching));
        Self {
            args,
            plain,
            patterns,
            found: vec![0; args.names.len()],
            awaited,
            has_started: false,
        }
    }

    /// The next member that is chosen, and the directory that it is for.
    pub fn next(
        &mut self,
        call: &mut Call,
        reader: &mut Reader<impl Read>,
    ) -> Result<Option<(Header, &'a Path)>> {
        loop {
            match reader.next()? {
                Item::Member(header) => {
                    self.check_label(&header)?;
                    if let Some(directory) = self.choose(&header) {
                        return Ok(Some((header, directory)));
                    }
                }
                Item::End if self.args.ignore_zeros && !reader.is_exhausted()? => {
                    reader.offset += BLOCK as u64
                }
                Item::End => break,
                Item::Damage => {
                    if reader.offset == BLOCK as u64 {
                        call.report(Error::new("This does not look like a tar archive"));
                    }
                    if !reader.is_exhausted()? {
                        call.report(Error::new("Skipping to next header"));
                    }
                }
            }
        }
        self.report_missing(call);
        Ok(None)
    }

    fn check_label(&mut self, header: &Header) -> Result<()> {
        let is_first = !std::mem::replace(&mut self.has_started, true);
        let Some(wanted) = self.args.label.as_ref().filter(|_| is_first) else { return Ok(()) };
        let label =
            if header.kind == Kind::LABEL { Some(&header.name) } else { header.label.as_ref() };
        let matching = Matching { wildcards: Some(true), ..Matching::default() };
        match label.filter(|label| Matcher::selecting(wanted, matching).matches(label)) {
            Some(_) => Ok(()),
            None => Err(Error::new(format!("Archive not labeled to match '{}'", escaped(wanted)))),
        }
    }

    fn choose(&mut self, header: &Header) -> Option<&'a Path> {
        let (args, name) = (self.args, without_trailing_slashes(&header.name));
        let is_start = self.awaited.take_if(|start| start.matches(name)).is_some();
        if self.awaited.is_some() {
            return None;
        }
        let mut matches: Vec<usize> = self.plain.get(name).cloned().unwrap_or_default();
        let exact = matches.len();
        for slash in name.find_iter("/").filter(|_| !self.plain.is_empty()) {
            let above = self.plain.get(&name[..slash.max(1)]).into_iter().flatten();
            matches.extend(above.filter(|&&index| !args.names[index].matching.no_recursion));
        }
        let inside = exact..matches.len();
        matches.extend(self.patterns.iter().filter(|it| it.1.matches(name)).map(|it| it.0));
        for (place, &index) in matches.iter().enumerate() {
            // What lies in a directory belongs to the occurrence of that directory.
            self.found[index] += u64::from(!inside.contains(&place) || self.found[index] == 0);
        }
        matches.retain(|&index| args.occurrence.is_none_or(|wanted| self.found[index] == wanted));
        let directory = match matches.iter().min() {
            Some(&first) => &args.names[first].directory,
            None if args.names.is_empty() || is_start => &args.directory,
            None => return None,
        };
        let is_old = args.newer.is_some_and(|(edge, _)| header.modified < edge);
        (!is_old && !excludes(&args.exclusions, name)).then_some(directory)
    }

    fn report_missing(&self, call: &mut Call) {
        let (args, mut has_advised) = (self.args, false);
        for (name, &found) in args.names.iter().zip(&self.found) {
            if found >= args.occurrence.unwrap_or(1) {
                continue;
            }
            let looks_wild =
                name.matching.wildcards.is_none() && name.text.find_byteset("*?[").is_some();
            if looks_wild && !std::mem::replace(&mut has_advised, true) {
                call.warn("Pattern matching characters used in file names");
                call.warn("Use --wildcards to enable pattern matching, or --no-wildcards to suppress this warning");
            }
            let what = if found == 0 { "Not" } else { "Required occurrence not" };
            call.report(Error::new(format!("{}: {what} found in archive", escaped(&name.text))));
        }
        if let Some(name) = args.starting_file.as_ref().filter(|_| self.awaited.is_some()) {
            call.report(Error::new(format!("{}: Not found in archive", escaped(name))));
        }
    }
}
