//! Choosing the ranked entries that fit the budget, and printing them.

use std::collections::BTreeMap;

use agentbox_tool::Result;
use foldhash::HashSet;

use super::File;
use crate::outline::Kind;
use crate::text::push_json;
use crate::tokens;

/// After this many entries in a row that are too large, what is left of the budget stays unused.
const MOST_MISSES: usize = 200;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// A line of the map: a definition, or with none the heading of a file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Entry {
    pub file: usize,
    pub definition: Option<usize>,
}

/// The map, with the files in the order of their best entries.
pub fn fill(files: &[File], ranked: &[Entry], budget: usize, format: Format) -> Result<Vec<u8>> {
    let map = Map { files, format };
    // A token is a byte or more, so a small map needs no vocabulary.
    let (everything, is_whole) =
        map.choose(ranked, budget, |line| Ok(String::from_utf8_lossy(line).len()))?;
    if is_whole {
        return Ok(map.print(&everything));
    }
    let (mut chosen, _) = map.choose(ranked, budget, tokens::count)?;
    // A token can span the end of a line and a `/` that starts the next, so the sum is checked.
    loop {
        let printed = map.print(&chosen);
        if tokens::count(&printed)? <= budget {
            return Ok(printed);
        }
        chosen.pop();
    }
}

struct Map<'a> {
    files: &'a [File],
    format: Format,
}

impl Map<'_> {
    /// The entries that fit, each after those that it needs above it, and whether that is all.
    fn choose(
        &self,
        ranked: &[Entry],
        mut left: usize,
        cost: impl Fn(&[u8]) -> Result<usize>,
    ) -> Result<(Vec<Entry>, bool)> {
        let (mut chosen, mut seen) = (Vec::new(), HashSet::default());
        let (mut misses, mut is_whole) = (0, true);
        for &Entry { file, definition } in ranked {
            let around =
                definition.into_iter().flat_map(|at| self.files[file].outline.outwards(at));
            let needed =
                around.map(Some).chain([None]).map(|definition| Entry { file, definition });
            let needed: Vec<_> = needed.filter(|entry| !seen.contains(entry)).collect();
            let price =
                needed.iter().map(|&entry| cost(&self.line(entry))).sum::<Result<usize>>()?;
            if price <= left {
                left -= price;
                misses = if price == 0 { misses } else { 0 };
                seen.extend(needed.iter().copied());
                chosen.extend(needed.into_iter().rev());
            } else {
                (misses, is_whole) = (misses + 1, false);
                if misses == MOST_MISSES {
                    break;
                }
            }
        }
        Ok((chosen, is_whole))
    }

    fn print(&self, chosen: &[Entry]) -> Vec<u8> {
        let mut order = BTreeMap::new();
        for (position, entry) in chosen.iter().enumerate() {
            order.entry(entry.file).or_insert(position);
        }
        let mut sorted = chosen.to_vec();
        sorted.sort_by_key(|entry| (order[&entry.file], entry.definition));
        sorted.into_iter().flat_map(|entry| self.line(entry)).collect()
    }

    fn line(&self, entry: Entry) -> Vec<u8> {
        let File { path, outline, .. } = &self.files[entry.file];
        let mut line = Vec::new();
        match (self.format, entry.definition) {
            (Format::Text, None) => line = [path.as_os_str().as_encoded_bytes(), b"\n"].concat(),
            (Format::Text, Some(at)) => {
                let (definition, indent) = (&outline.0[at], 2 * outline.outwards(at).count() - 1);
                line =
                    format!("{}:{:indent$}{}\n", definition.line, "", definition.signature).into();
            }
            (Format::Json, Some(at)) if outline.0[at].kind != Kind::Impl => {
                push_json(&mut line, outline.json(path, at));
            }
            (Format::Json, _) => {}
        }
        line
    }
}
