//! PageRank over the names that files use and define.
//!
//! Rank flows from a file to the names it uses, and from a name to its definitions. With names as
//! nodes between files, the edges grow with the code and not with its square.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use super::File;
use super::query::Relevance;
use crate::language::Lang;
use crate::outline::{Definition, Kind};

/// Low, or rank would drain through the core of a project into the small helpers that it calls.
const DAMPING: f64 = 0.3;
const ROUNDS: usize = 10;

/// What stands for a name in the files of one family of languages.
pub fn key(lang: Lang, name: &[u8]) -> u64 {
    FixedState::default().hash_one((lang.family(), name))
}

#[derive(Default)]
struct Name {
    /// The file, index and [`claim`] of each of its definitions.
    definitions: Vec<(usize, usize, f64)>,
    /// The sum of those claims, and the greatest.
    claims: f64,
    best: f64,
}

/// How likely a use of the name is to mean this definition rather than a variable or a library's.
fn claim(file: &File, definition: &Definition) -> f64 {
    let name = &definition.name;
    let is_plain_word = !name.trim_matches('_').contains(|c: char| c == '_' || c.is_uppercase());
    let place =
        match (definition.kind, definition.enclosing.map(|outer| file.outline.0[outer].kind)) {
            (_, Some(Kind::Function | Kind::Method)) => 0.001,
            (Kind::Method, _) | (_, Some(Kind::Class | Kind::Impl | Kind::Trait)) => 0.2,
            (Kind::Constant | Kind::Variable | Kind::Prototype | Kind::Module, _) => 0.3,
            _ => 1.0,
        };
    let private = if name.starts_with('_') { 0.3 } else { 1.0 };
    place * private * if is_plain_word { 0.1 } else { 1.0 } * file.weight
}

/// For each definition of each file, a figure above 0 and up to 1.
pub fn importance(files: &[File], relevance: &[Relevance]) -> Vec<Vec<f64>> {
    let (mut ids, mut names) = (HashMap::default(), Vec::<Name>::new());
    let mut defined = vec![HashSet::default(); files.len()];
    for (index, file) in files.iter().enumerate() {
        for (at, definition) in file.outline.listed() {
            let id = *ids.entry(key(file.lang, definition.name.as_bytes())).or_insert(names.len());
            names.resize_with(names.len().max(id + 1), Name::default);
            let claim = claim(file, definition);
            names[id].definitions.push((index, at, claim));
            names[id].claims += claim;
            names[id].best = names[id].best.max(claim);
            defined[index].insert(id);
        }
    }
    let edges: Vec<Vec<(usize, f64)>> = (files.iter().zip(&defined))
        .map(|(file, own)| {
            let known = file.uses.iter().filter_map(|(key, count)| Some((*ids.get(key)?, *count)));
            let weigh = |(id, count): (usize, u32)| {
                let Name { claims, best, .. } = names[id];
                let near = if own.contains(&id) { 0.05 } else { 1.0 };
                (id, f64::from(count).sqrt() * near * best * (best / claims).sqrt())
            };
            let weights: Vec<_> = known.map(weigh).collect();
            // The constant keeps a file with a few uses from passing all its rank to them.
            let total = 5.0 + weights.iter().map(|edge| edge.1).sum::<f64>();
            weights.into_iter().map(|(id, weight)| (id, weight / total)).collect()
        })
        .collect();

    let start = starting_rank(files, relevance);
    let (mut rank, mut flow) = (start.clone(), vec![0.0; names.len()]);
    for _ in 0..ROUNDS {
        flow.fill(0.0);
        for (edges, rank) in edges.iter().zip(&rank) {
            edges.iter().for_each(|&(id, share)| flow[id] += rank * share);
        }
        rank = start.iter().map(|start| start * (1.0 - DAMPING)).collect();
        for (name, flow) in names.iter().zip(&flow) {
            for &(file, _, claim) in &name.definitions {
                rank[file] += DAMPING * flow * claim / name.claims;
            }
        }
    }

    let mut scores: Vec<_> = files.iter().map(|file| vec![0.0; file.outline.0.len()]).collect();
    for (name, flow) in names.iter().zip(&flow) {
        for &(file, at, claim) in &name.definitions {
            // What nothing uses still has a little of its file's rank.
            let unused = 0.01 * rank[file] * claim.sqrt() / (scores[file].len() as f64).sqrt();
            let Definition { line, end_line, .. } = files[file].outline.0[at];
            // Of two that are used alike, the larger has more to find in it.
            let size = ((end_line - line + 4) as f64).sqrt();
            scores[file][at] = (flow * claim / name.claims + unused) * size;
        }
    }
    let best = scores.iter().flatten().copied().fold(f64::MIN_POSITIVE, f64::max);
    scores.iter_mut().flatten().for_each(|score| *score = (*score / best).sqrt());
    scores
}

/// By the square root of the names that a file uses, with four fifths of the whole on the files
/// that answer the query. Tests show what matters, so they lose less here than their definitions.
fn starting_rank(files: &[File], relevance: &[Relevance]) -> Vec<f64> {
    let voice = |file: &File| (file.weight * (file.uses.len() + 1) as f64).sqrt();
    let pull = |(file, relevance): (&File, &Relevance)| file.weight * relevance.overall.powi(2);
    let pulls = files.iter().zip(relevance).map(pull);
    let (all, asked): (f64, f64) = (files.iter().map(voice).sum(), pulls.clone().sum());
    let share =
        |(file, pull): (&File, f64)| voice(file) / all + 4.0 * pull / asked.max(f64::MIN_POSITIVE);
    files.iter().zip(pulls).map(share).collect()
}
