//! `refs`: list the uses of an identifier, by name.

use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use bstr::ByteSlice;
use serde_json::json;

use crate::language::Lang;
use crate::outline::{self, name_parts};
use crate::source::{Skip, Source};
use crate::text::{excerpt, push_json, push_located};
use crate::{TROUBLE, walk};

pub const REFS: Tool = Tool::new("refs", run)
    .synopsis("List uses of a name in code, not comments or strings")
    .usage("refs NAME [PATH]...")
    .group(Group::CodeIntel)
    .caps(&[Cap::ReadOnly, Cap::Json])
    .fails_with(TROUBLE);

#[derive(Default)]
struct Args {
    lang: Option<Lang>,
    json: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("--lang", "LANG", "only this language", |args, lang| {
        Lang::from_option(&lang).map(|lang| args.lang = Some(lang))
    }),
    Opt::flag("--json", "print JSON Lines", |args| args.json = true),
];

const NOTES: &str = "It matches by name: unrelated things that are called NAME are all listed.";

fn run(call: &mut Call) -> Result<Exit> {
    let (args, operands) = Parser::new(OPTIONS).notes(NOTES).parse(call)?;
    let Some((name, paths)) = operands.split_first().filter(|(name, _)| !name.is_empty()) else {
        return Err(Error::usage("missing NAME"));
    };
    let render = |source| render(&source, name.as_encoded_bytes(), args.json);
    let exit = walk::print_each(call, paths, args.lang, render)?;
    let name = name.to_string_lossy();
    if let Some(last) =
        name_parts(&name).next_back().filter(|&last| last != name && exit == Exit::FAILURE)
    {
        call.warn(format!("uses are matched by name alone; try 'refs {last}'"));
    }
    Ok(exit)
}

fn render(source: &Source, name: &[u8], json: bool) -> Result<Vec<u8>, Skip> {
    if !source.text.contains_str(name) {
        return Err(Skip::NotWanted);
    }
    let mut uses = Vec::new();
    let outline = outline::definitions_and_uses(source, |found| {
        if source.text[found.range.clone()] == *name {
            uses.push(found);
        }
    })?;
    uses.dedup_by(|a, b| a.line == b.line && (!json || a.column == b.column));
    let mut out = Vec::new();
    for found in uses {
        let enclosing = outline.at(found.range.start).map(|index| outline.qualified_name(index));
        let text = excerpt(&source.text, found.range, found.column);
        if json {
            let object = json!({
                "path": source.path.to_string_lossy(),
                "name": name.to_str_lossy(),
                "line": found.line,
                "column": found.column + 1,
                "enclosing": enclosing,
                "text": text,
            });
            push_json(&mut out, object);
        } else {
            let enclosing = enclosing.map(|name| format!("[{name}] ")).unwrap_or_default();
            push_located(&mut out, &source.path, found.line, &(enclosing + &text));
        }
    }
    Ok(out)
}
