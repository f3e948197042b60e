//! `agentbox tools`.

use agentbox_tool::{Exit, Group};

use super::args::Tools;
use super::entry::Agentbox;
use crate::base::Error;
use crate::mcp::Listing;
use crate::runtime::ToolInfo;

pub(super) async fn main(agentbox: Agentbox, args: Tools) -> Result<Exit, Error> {
    super::log::to_stderr();
    let mut config = args.options.load()?;
    // Nothing is run, so the listing needs nothing of the kernel and leaves no trace.
    (config.sandbox.enabled, config.sandbox.read_only, config.audit_log) = (false, false, None);
    config.hooks.clear();
    config.sandbox.protect.clear();
    let runtime = agentbox.runtime(config).build().await?;
    let tools = runtime.tools().await;
    runtime.close().await;
    if !args.json {
        return super::print(&table(&tools));
    }
    let json = serde_json::to_string(&Listing::from(tools)).map_err(Error::invalid)?;
    super::print(&(json + "\n"))
}

fn table(tools: &[ToolInfo]) -> String {
    let groups = Group::ALL.iter().copied().map(Some).chain([None]);
    let sections = groups.filter_map(|group| {
        let members = || tools.iter().filter(|tool| tool.group == group);
        let width = members().map(|tool| tool.name.len()).max()?;
        let rows: String =
            members().map(|tool| format!("  {:width$}  {}\n", tool.name, tool.synopsis)).collect();
        Some(format!("{}\n{rows}", group.map_or("other", Group::name)))
    });
    sections.collect::<Vec<_>>().join("\n")
}
