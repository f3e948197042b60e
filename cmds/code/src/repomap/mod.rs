//! `repomap`: the most important files and signatures that fit a budget of tokens.

mod fill;
mod graph;
mod query;

use std::io::Write;
use std::path::{Path, PathBuf};

use agentbox_tool::options::{self, Opt};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};
use foldhash::HashMap;

use self::fill::{Entry, Format};
use self::query::Query;
use crate::language::Lang;
use crate::outline::{self, Kind, Outline};
use crate::source::{Skip, Source};
use crate::{TROUBLE, tokens, walk};

pub const REPOMAP: Tool = Tool::new("repomap", run)
    .synopsis("Outline a project's key code within a token budget")
    .usage("repomap [PATH] [--budget TOKENS] [--query TEXT]")
    .group(Group::CodeIntel)
    .caps(&[Cap::ReadOnly, Cap::Json, Cap::Budget])
    .fails_with(TROUBLE);

const DEFAULT_BUDGET: usize = 4096;
/// With this many bytes of map for each file, the vocabulary is likely to be needed.
const BYTES_A_FILE: usize = 100;
/// What a definition in tests, examples or vendored code is worth beside the same one elsewhere.
const ASIDE: f64 = 0.1;
/// Deeper definitions are left out.
const MOST_NESTING: usize = 8;

#[derive(Default)]
struct Args {
    budget: Option<usize>,
    query: Query,
    lang: Option<Lang>,
    format: Format,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::value("--budget", "TOKENS", "print at most this many tokens (4096)", |args, value| {
        options::number(&value, "budget").map(|budget| args.budget = Some(budget))
    }),
    Opt::value("--query", "TEXT", "rank by these names or words", |args, text| {
        args.query.add(&text.to_string_lossy());
        Ok(())
    }),
    Opt::value("--lang", "LANG", "only this language", |args, lang| {
        Lang::from_option(&lang).map(|lang| args.lang = Some(lang))
    }),
    Opt::flag("--json", "print JSON Lines, within the same budget", |args| {
        args.format = Format::Json
    }),
];

/// What ranking needs of a source file.
struct File {
    path: PathBuf,
    lang: Lang,
    outline: Outline,
    /// How often it uses each [`graph::key`], in the order of the keys.
    uses: Vec<(u64, u32)>,
    /// 1, or [`ASIDE`].
    weight: f64,
}

fn run(call: &mut Call) -> Result<Exit> {
    let (args, paths) = options::parse(call, OPTIONS)?;
    let budget = args.budget.unwrap_or(DEFAULT_BUDGET);
    let candidates = walk::candidates(call, &paths, args.lang);
    if candidates.len() * BYTES_A_FILE > budget {
        tokens::preload();
    }
    let mut files = Vec::new();
    let read = |source: Source| {
        let below = paths.iter().find_map(|root| source.path.strip_prefix(root).ok());
        let weight = if is_aside(below.unwrap_or(&source.path)) { ASIDE } else { 1.0 };
        read(source, weight)
    };
    walk::each_source(call, &candidates, read, |_, file| {
        files.push(file);
        Ok(())
    })?;
    let entries = ranked(call, &files, &args.query);
    let map = fill::fill(&files, &entries, budget, args.format)?;
    if map.is_empty() && !files.is_empty() {
        call.report(Error::new(format!("nothing fits in {budget} tokens")).with_exit(1));
    }
    call.out.write_all(&map)?;
    Ok(walk::exit(call, !map.is_empty()))
}

fn read(source: Source, weight: f64) -> Result<File, Skip> {
    let mut counts = HashMap::<u64, u32>::default();
    let outline = outline::definitions_and_uses(&source, |found| {
        *counts.entry(graph::key(source.lang, &source.text[found.range])).or_default() += 1;
    })?;
    let mut uses: Vec<_> = counts.into_iter().collect();
    uses.sort_unstable();
    Ok(File { path: source.path, lang: source.lang, outline, uses, weight })
}

fn is_aside(path: &Path) -> bool {
    const DIRECTORIES: [&str; 12] = [
        "tests",
        "test",
        "__tests__",
        "spec",
        "testdata",
        "fixtures",
        "examples",
        "benches",
        "benchmarks",
        "vendor",
        "third_party",
        "node_modules",
    ];
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    path.iter().any(|part| DIRECTORIES.iter().any(|name| part == *name))
        || stem.starts_with("test_")
        || ["tests", "_test", ".test", "_spec", ".spec"].iter().any(|end| stem.ends_with(end))
}

/// Everything that could be shown, best first.
fn ranked(call: &mut Call, files: &[File], query: &Query) -> Vec<Entry> {
    let relevance = query.relevance(files);
    if !query.is_empty() && !files.is_empty() && relevance.iter().all(|file| file.overall == 0.0) {
        call.warn("nothing matches the query, so the ranking is the general one");
    }
    let importance = graph::importance(files, &relevance);
    let mut scored = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let (definitions, relevance) = (&file.outline.0, &relevance[index]);
        for (at, definition) in file.outline.listed() {
            let around: Vec<_> = file.outline.outwards(at).skip(1).take(MOST_NESTING).collect();
            let is_local = around.iter().any(|&outer| definitions[outer].kind.is_callable());
            let own = relevance.definitions[at];
            if around.len() == MOST_NESTING || (is_local && own == 0.0) {
                continue;
            }
            let inherited =
                around.iter().map(|&outer| relevance.definitions[outer]).fold(0.0, f64::max);
            let importance = importance[index][at];
            let asked = 8.0 * own + 1.5 * inherited + relevance.path;
            let is_minor = matches!(definition.kind, Kind::Prototype | Kind::Module)
                || (definition.name.starts_with('_') && !definition.name.ends_with("__"));
            let kind = if is_minor && own < 1.0 { 0.4 } else { 1.0 };
            let score = (importance + asked * (0.25 + importance)) * kind * file.weight;
            scored.push((score, Entry { file: index, definition: Some(at) }));
        }
        scored.push((relevance.path * file.weight * 0.25, Entry { file: index, definition: None }));
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().map(|(_, entry)| entry).collect()
}
