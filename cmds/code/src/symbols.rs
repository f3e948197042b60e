//! `symbols`: list definitions, or show the source of one.

use std::io::Write;

use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Cap, Exit, Group, Result, Tool};
use bstr::ByteSlice;

use crate::language::Lang;
use crate::outline::{self, Kind, Outline, name_parts};
use crate::source::{Skip, Source};
use crate::text::{self, push_json, push_located};
use crate::{TROUBLE, walk};

pub const SYMBOLS: Tool = Tool::new("symbols", run)
    .synopsis("List definitions in source code, or show one")
    .usage("symbols [PATH]... [--query TEXT] [--kind K] [--show NAME]")
    .group(Group::CodeIntel)
    .caps(&[Cap::ReadOnly, Cap::Json])
    .fails_with(TROUBLE);

#[derive(Default)]
struct Args {
    /// In lower case.
    query: Option<String>,
    kinds: Vec<Kind>,
    show: Option<String>,
    lang: Option<Lang>,
    json: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("--query", "TEXT", "only names that hold TEXT, in any case", |args, text| {
        args.query = Some(text.to_string_lossy().to_lowercase());
        Ok(())
    }),
    Opt::value("--kind", "KIND", "only this kind: class, function, method...", |args, kind| {
        text::choice(&kind, "kind", &Kind::LISTED, Kind::name).map(|kind| args.kinds.push(kind))
    }),
    Opt::value("--show", "NAME", "print the source of NAME or Class.NAME", |args, name| {
        args.show = Some(name.to_string_lossy().into_owned());
        Ok(())
    }),
    Opt::value("--lang", "LANG", "only this language", |args, lang| {
        Lang::from_option(&lang).map(|lang| args.lang = Some(lang))
    }),
    Opt::flag("--json", "print JSON Lines", |args| args.json = true),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, paths) = options::parse(call, OPTIONS)?;
    walk::print_each(call, &paths, args.lang, |source| render(&args, &source))
}

fn render(args: &Args, source: &Source) -> Result<Vec<u8>, Skip> {
    if !args.may_match(&source.text) {
        return Err(Skip::NotWanted);
    }
    let outline = outline::definitions(source)?;
    let lines: Vec<_> =
        args.show.iter().flat_map(|_| source.text.lines_with_terminator()).collect();
    let (mut out, mut shown_to) = (Vec::new(), 0);
    for (index, definition) in outline.listed().filter(|&(index, _)| args.wants(&outline, index)) {
        let shown = lines.get(definition.first_line - 1..definition.end_line);
        if args.json {
            let mut object = outline.json(&source.path, index);
            object["source"] = shown.map(|lines| lines.concat().to_str_lossy().into_owned()).into();
            push_json(&mut out, object);
            continue;
        }
        push_located(&mut out, &source.path, definition.line, &definition.signature);
        // A constructor is named as its class is, and has been shown with it.
        if let Some(shown) = shown.filter(|_| definition.end_line > shown_to) {
            for (number, line) in (definition.first_line..).zip(shown) {
                write!(out, "{number:6}\t")?;
                out.extend(line.trim_end_with(|c| c == '\n' || c == '\r').iter().chain(b"\n"));
            }
            shown_to = definition.end_line;
        }
    }
    Ok(out)
}

impl Args {
    /// False if the text lacks the words sought, which saves parsing it.
    fn may_match(&self, text: &[u8]) -> bool {
        let holds = |text: &[u8], name: &str| name_parts(name).all(|part| text.contains_str(part));
        self.show.as_ref().is_none_or(|name| holds(text, name))
            && self
                .query
                .as_ref()
                .is_none_or(|query| !query.is_ascii() || holds(&text.to_ascii_lowercase(), query))
    }

    fn wants(&self, outline: &Outline, index: usize) -> bool {
        let definition = &outline.0[index];
        let is_shown = |name: &String| {
            let depth = name_parts(name).count();
            definition.name == *name
                || (depth > 0 && outline.names(index).take(depth).eq(name_parts(name).rev()))
        };
        let answers = |query: &String| {
            definition.name.to_lowercase().contains(query) || {
                // With a separator, the query may reach into the parents' names.
                let query = query.replace("::", ".");
                query.contains('.') && outline.qualified_name(index).to_lowercase().contains(&query)
            }
        };
        (self.kinds.is_empty() || self.kinds.contains(&definition.kind))
            && self.show.as_ref().is_none_or(is_shown)
            && self.query.as_ref().is_none_or(answers)
    }
}
