//! What `tools/list` offers: the two meta-tools, and the typed tools.

use std::sync::Arc;

use agentbox_tool::{Cap, Group};
use rmcp::model::{Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::listing::Listing;
use crate::base::schema;
use crate::runtime::{Outcome, RunArguments, Runtime, State, ToolInfo};

pub(super) const LIST_TOOLS: &str = "list_tools";
pub(super) const RUN_TOOL: &str = "run_tool";
const MAIN_TOOLS: [&str; 4] = ["shell", "read_file", "write_file", "edit"];
const LONGEST_QUERY: usize = 1000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListArguments {
    /// Words to look for in names and synopses
    query: Option<String>,
    /// fileutils, textutils, shellutils, shell, archive, code-intel, host or mcp
    group: Option<String>,
}

impl ListArguments {
    /// The tools that have the most of the query's words.
    pub async fn select(self, runtime: &Runtime) -> Result<Listing, String> {
        if [&self.query, &self.group].into_iter().flatten().any(|text| text.len() > LONGEST_QUERY) {
            return Err(format!(
                "`query` and `group` can hold {LONGEST_QUERY} bytes; give a few words"
            ));
        }
        let group = self.group.filter(|name| !name.is_empty()).map(|name| {
            let groups: Vec<_> = Group::ALL.iter().map(|group| group.name()).collect();
            Group::from_name(&name).ok_or_else(|| {
                format!("unknown group '{name}'; the groups are {}", groups.join(", "))
            })
        });
        let (group, query) = (group.transpose()?, self.query.unwrap_or_default().to_lowercase());
        let mut tools = runtime.tools_in(group).await;
        keep_best(&mut tools, &query);
        let (listing, is_bare) = (Listing::from(tools), group.is_none() && query.trim().is_empty());
        Ok(if is_bare { listing.shortened() } else { listing })
    }
}

/// Keeps the tools whose name and synopsis have the most of the query's words.
fn keep_best(tools: &mut Vec<ToolInfo>, query: &str) {
    const FILLERS: [&str; 12] =
        ["a", "an", "the", "to", "of", "in", "on", "for", "and", "or", "how", "i"];
    let mut words: Vec<_> = query.split_whitespace().collect();
    if words.iter().any(|word| !FILLERS.contains(word)) {
        words.retain(|word| !FILLERS.contains(word));
    }
    let score = |tool: &ToolInfo| {
        // There are thousands of these, and their synopsis says nothing.
        if tool.group == Some(Group::Host) {
            return words.iter().any(|word| tool.name.to_lowercase().starts_with(word)).into();
        }
        let text = format!("{} {}", tool.name, tool.synopsis).to_lowercase();
        let singular = |word: &&str| {
            word.strip_suffix('s').is_some_and(|stem| stem.len() > 3 && text.contains(stem))
        };
        words.iter().filter(|word| text.contains(**word) || singular(word)).count()
    };
    if !words.is_empty() {
        let best = tools.iter().map(score).max().unwrap_or(0).max(1);
        tools.retain(|tool| score(tool) == best);
    }
}

pub(super) async fn all(runtime: &Runtime) -> Vec<Tool> {
    let state = runtime.state();
    let wire = |name: &str| state.config.spelling().on_wire(name);
    let list = Tool::new(
        wire(LIST_TOOLS),
        format!("List the commands that {} can run, with their usage.", wire(RUN_TOOL)),
        schema::of::<ListArguments>(),
    )
    .with_raw_output_schema(Arc::new(schema::of::<Listing>()))
    .with_annotations(annotations(true, false));
    let description = format!(
        "Run one command, such as grep, cat, ls, sed or sh, with its arguments as a list. A non-zero exit_code is an \
         ordinary result. Long output is cut, and kept whole in a file. {} names the commands.",
        wire(LIST_TOOLS)
    );
    let run = Tool::new(wire(RUN_TOOL), description, schema::of::<RunArguments>())
        .with_raw_output_schema(Arc::new(outcome_schema()))
        .with_annotations(confined_annotations(&state, &[Cap::SpawnsProcesses]));
    let typed =
        [runtime.own_typed_tools(&state), runtime.provided_typed_tools(&state).await].concat();
    let has_shell = typed.iter().any(|typed| typed.name == "shell");
    let typed = typed.into_iter().map(|typed| {
        let caps = typed.caps();
        let hints = match typed.is_confined() {
            true => confined_annotations(&state, &caps),
            false => annotations(caps.contains(&Cap::ReadOnly), caps.contains(&Cap::NeedsNetwork)),
        };
        let tool = Tool::new(wire(&typed.name), typed.description, (typed.schema)());
        let tool = tool.with_annotations(hints);
        if MAIN_TOOLS.contains(&&*typed.name) { loaded_up_front(tool) } else { tool }
    });
    let run = if has_shell { run } else { loaded_up_front(run) };
    [list, run].into_iter().chain(typed).collect()
}

/// Claude Code shows a model only the names of other tools, until it searches for them.
fn loaded_up_front(mut tool: Tool) -> Tool {
    tool.meta.get_or_insert_default().insert("anthropic/alwaysLoad".into(), true.into());
    tool
}

/// Later releases may add fields, which a client that checks results must not reject.
fn outcome_schema() -> Map<String, Value> {
    let mut schema = schema::of::<Outcome>();
    schema.shift_remove("additionalProperties");
    schema
}

fn confined_annotations(state: &State, caps: &[Cap]) -> ToolAnnotations {
    let reaches_out =
        [Cap::SpawnsProcesses, Cap::NeedsNetwork].iter().any(|cap| caps.contains(cap))
            && state.is_open_world();
    annotations(
        caps.contains(&Cap::ReadOnly) || (state.config.sandbox.read_only && !reaches_out),
        reaches_out,
    )
}

fn annotations(read_only: bool, open_world: bool) -> ToolAnnotations {
    ToolAnnotations::new()
        .read_only(read_only)
        .destructive(!read_only)
        .idempotent(read_only)
        .open_world(open_world)
}
