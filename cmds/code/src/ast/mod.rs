//! `ast`: search and rewrite code by its structure.

mod pattern;
mod query;
mod template;

use std::ffi::OsString;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use agentbox_common::rewrite::{Locked, unified_diff};
use agentbox_tool::effects::Effects;
use agentbox_tool::options::{Opt, Parser, scan};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use bstr::ByteSlice;
use serde_json::{Map, Value, json};
use tree_sitter::{Point, Tree};

use self::template::Template;
use crate::language::Lang;
use crate::source::{self, Allowance, Skip, Source, TOO_SLOW};
use crate::text::{excerpt, push_json, push_located};
use crate::{TROUBLE, walk};

pub const AST: Tool = Tool::new("ast", run)
    .synopsis("Search and rewrite code by its structure")
    .usage("ast PATTERN [PATH]... [--lang L] [--rewrite TEXT [--write]]")
    .group(Group::CodeIntel)
    .caps(&[Cap::Destructive, Cap::Json, Cap::DryRun])
    .effects(effects)
    .fails_with(TROUBLE);

/// Matching recurses over the pattern, and over the code that one variable matches twice.
const LONGEST_PATTERN: usize = 8192;
const DEEPEST_TREE: usize = 10_000;

#[derive(Default)]
struct Args {
    lang: Option<Lang>,
    query: Option<OsString>,
    template: Option<Template>,
    write: bool,
    dry_run: bool,
    json: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("-l --lang", "LANG", "only this language", |args, lang| {
        Lang::from_option(&lang).map(|lang| args.lang = Some(lang))
    }),
    Opt::value(
        "--query",
        "QUERY",
        "search with a tree-sitter query, not a PATTERN",
        |args, query| {
            args.query = Some(query);
            Ok(())
        },
    ),
    Opt::value(
        "-r --rewrite",
        "TEMPLATE",
        "print the diff that replaces each match",
        |args, text| {
            args.template = Some(Template::new(text.as_encoded_bytes()));
            Ok(())
        },
    ),
    Opt::flag("--write", "make the rewrite in the files", |args| args.write = true),
    Opt::flag("--dry-run", "print the diff even with --write", |args| args.dry_run = true),
    Opt::flag("--json", "print JSON Lines", |args| args.json = true),
];

const NOTES: &str = "\
PATTERN is code in which $A stands for one node and $$$A for any number:
  ast 'print($$$ARGS)' --lang python --rewrite 'log.info($$$ARGS)'";

/// One match.
struct Hit {
    range: Range<usize>,
    start: Point,
    end: Point,
    /// What each variable or capture matched.
    captures: Vec<(String, Range<usize>)>,
}

/// A pattern or a query, compiled for one language.
trait Search: Send + Sync {
    /// False if the text cannot hold a match, which saves parsing it.
    fn may_match(&self, text: &[u8]) -> bool;
    fn defines(&self, variable: &str) -> bool;
    /// The matches, each before those inside it.
    fn hits(&self, source: &Source, tree: &Tree) -> Result<Vec<Hit>, Skip>;
}

/// What one file adds to the output.
#[derive(Default)]
struct Outcome {
    printed: Vec<u8>,
    warnings: Vec<String>,
    /// The file, what it held and what it is to hold. Only the main thread writes, since only it
    /// takes signals.
    change: Option<(PathBuf, Vec<u8>, Vec<u8>)>,
}

fn effects(_name: &str, args: &[OsString]) -> Option<Effects> {
    let scan = scan(OPTIONS, args)?;
    Some(Effects::READS.destroys_if(scan.has("--write") && !scan.has("--dry-run")))
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, mut paths) = Parser::new(OPTIONS).notes(NOTES).parse(call)?;
    let sought = args.query.clone().or_else(|| (!paths.is_empty()).then(|| paths.remove(0)));
    let sought = sought.ok_or_else(|| Error::usage("missing PATTERN"))?;
    let sought = sought.to_str().filter(|text| text.len() <= LONGEST_PATTERN);
    let sought =
        sought.ok_or_else(|| Error::new("the pattern must be UTF-8, and at most 8 KiB"))?;
    if args.write && args.template.is_none() {
        return Err(Error::usage("--write needs --rewrite"));
    }
    let searches = [const { OnceLock::new() }; Lang::ALL.len()];
    let work = |source: Source| match searches[source.lang as usize]
        .get_or_init(|| args.compile(sought, source.lang))
    {
        Ok(search) => args.process(search.as_ref(), &source),
        Err(_) => Err(Skip::NotWanted),
    };
    let (files, mut matched) = (walk::candidates(call, &paths, args.lang), false);
    walk::each_source(call, &files, work, |call, outcome| {
        if let Some((path, old, new)) = &outcome.change {
            match write(path, old, new) {
                Ok(Some(warning)) => call.warn(format!("{}: {warning}", path.display())),
                Ok(None) => {}
                Err(error) => {
                    call.report(Error::io(path, &error));
                    return Ok(());
                }
            }
        }
        matched = true;
        call.out.write_all(&outcome.printed)?;
        outcome.warnings.iter().for_each(|warning| call.warn(warning));
        Ok(())
    })?;
    // A pattern is written for one language, so it is an error only if it suits none that was met.
    let suits_one = searches.iter().any(|search| matches!(search.get(), Some(Ok(_))));
    for (lang, search) in Lang::ALL.iter().zip(&searches) {
        match search.get() {
            Some(Err(why)) if suits_one => {
                call.warn(format!("skipped the {} files: {why}", lang.name()))
            }
            Some(Err(why)) => call.report(Error::new(format!("{}: {why}", lang.name()))),
            _ => {}
        }
    }
    Ok(walk::exit(call, matched))
}

impl Args {
    fn compile(&self, sought: &str, lang: Lang) -> Result<Box<dyn Search>, String> {
        let search: Box<dyn Search> = match self.query {
            Some(_) => Box::new(query::compile(sought, lang)?),
            None => Box::new(pattern::compile(sought, lang)?),
        };
        match self.template.iter().flat_map(Template::variables).find(|name| !search.defines(name))
        {
            Some(name) => Err(format!("the pattern does not define ${name}; \\$ is a literal $")),
            None => Ok(search),
        }
    }

    fn process(&self, search: &dyn Search, source: &Source) -> Result<Outcome, Skip> {
        if !search.may_match(&source.text) {
            return Err(Skip::NotWanted);
        }
        let tree = source::parse(source.lang, &source.text)?;
        if is_too_deep(&tree) {
            return Err(Skip::Because("nested over 10,000 deep"));
        }
        let hits = search.hits(source, &tree)?;
        if hits.is_empty() {
            return Err(Skip::NotWanted);
        }
        if let Some(template) = &self.template {
            return self.rewrite(template, source, &tree, &hits);
        }
        let mut outcome = Outcome::default();
        let mut last = None;
        for hit in &hits {
            let rows = Some((hit.start.row, hit.end.row));
            if self.json {
                push_json(&mut outcome.printed, hit.json(source));
            } else if std::mem::replace(&mut last, rows) != rows {
                let text = excerpt(&source.text, hit.range.clone(), hit.start.column);
                push_located(&mut outcome.printed, &source.path, hit.start.row + 1, &text);
            }
        }
        Ok(outcome)
    }

    fn rewrite(
        &self,
        template: &Template,
        source: &Source,
        tree: &Tree,
        hits: &[Hit],
    ) -> Result<Outcome, Skip> {
        let Source { path, text, .. } = source;
        let mut outcome = Outcome::default();
        let (mut new, mut copied, mut replaced) = (Vec::new(), 0, 0);
        let mut allowance = Allowance::new();
        for hit in hits {
            if allowance.check().is_break() {
                return Err(TOO_SLOW);
            }
            if hit.range.start < copied {
                continue;
            }
            let replacement = template.fill(text, tree, hit);
            new.extend(text[copied..hit.range.start].iter().chain(&replacement));
            (copied, replaced) = (hit.range.end, replaced + 1);
            if self.json {
                let mut object = hit.json(source);
                object["replacement"] = replacement.to_str_lossy().into();
                push_json(&mut outcome.printed, object);
            }
        }
        new.extend_from_slice(&text[copied..]);
        let mut warn =
            |message: &str| outcome.warnings.push(format!("{}: {message}", path.display()));
        if replaced < hits.len() {
            warn(&format!(
                "matches inside others were left as they are: {}",
                hits.len() - replaced
            ));
        }
        if new == *text {
            return Ok(outcome);
        }
        if !tree.root_node().has_error()
            && source::parse(source.lang, &new)?.root_node().has_error()
        {
            warn("the rewritten code has a syntax error");
        }
        let writes = self.write && !self.dry_run;
        if writes && !self.json {
            writeln!(outcome.printed, "{}: {replaced} replaced", path.display())?;
        } else if !self.json {
            outcome.printed = unified_diff((path, text), (path, &new));
        }
        outcome.change = writes.then(|| (path.clone(), text.clone(), new));
        Ok(outcome)
    }
}

/// Replaces `old`, if the file still holds it, and returns any warning.
fn write(path: &Path, old: &[u8], new: &[u8]) -> io::Result<Option<&'static str>> {
    let locked = Locked::open(path)?;
    if locked.content() != old {
        return Err(io::Error::other("changed while it was being rewritten, and was left alone"));
    }
    locked.stage(new)?.commit()?;
    Ok(locked.link_warning())
}

fn is_too_deep(tree: &Tree) -> bool {
    let (mut cursor, mut depth) = (tree.walk(), 0);
    while depth <= DEEPEST_TREE {
        // A subtree is no deeper than it has nodes, so most are passed over.
        if depth + cursor.node().descendant_count() > DEEPEST_TREE && cursor.goto_first_child() {
            depth += 1;
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return false;
            }
            depth -= 1;
        }
    }
    true
}

impl Hit {
    fn json(&self, source: &Source) -> Value {
        let text = |range: &Range<usize>| Value::from(source.text[range.clone()].to_str_lossy());
        let captures: Map<_, _> =
            self.captures.iter().map(|(name, range)| (name.clone(), text(range))).collect();
        json!({
            "path": source.path.to_string_lossy(),
            "line": self.start.row + 1,
            "column": self.start.column + 1,
            "end_line": self.end.row + 1,
            "text": text(&self.range),
            "captures": captures,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rewrite_that_is_written_is_destructive() {
        for (line, destroys) in
            [("a -r b", false), ("a -r b --wri", true), ("a -r b --write --dry-run", false)]
        {
            let args: Vec<_> = line.split(' ').map(OsString::from).collect();
            assert_eq!(AST.caps_of("ast", &args).contains(&Cap::Destructive), destroys, "{line}");
        }
    }
}
