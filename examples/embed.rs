//! A program with agentbox's tools and one of its own. `embed serve` offers them over MCP.

use std::io::Write;

use agentbox::{Call, Cap, Config, Exit, Group, Request, Tool, ToolError};

const GREET: Tool = Tool::new("greet", greet)
    .synopsis("Greet each name")
    .usage("greet NAME...")
    .group(Group::Shellutils)
    .caps(&[Cap::ReadOnly]);

fn greet(call: &mut Call) -> Result<Exit, ToolError> {
    if call.args().is_empty() {
        return Err(ToolError::new("give at least one name"));
    }
    for name in call.args().to_vec() {
        writeln!(call.out, "hello, {}", name.display())?;
    }
    Ok(Exit::SUCCESS)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // First of all, because workers are forks of a second copy of this program, which stops here.
    let agentbox = agentbox::init(agentbox::builtin_tools().with(GREET)).named("greeter", "1.0.0");
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let runtime = agentbox.runtime(Config::default()).build().await?;
        if std::env::args().any(|arg| arg == "serve") {
            let shutdown = async { _ = tokio::signal::ctrl_c().await };
            return Ok(agentbox.server(runtime).serve_stdio(shutdown).await?);
        }
        // Dropping this future would cancel the call.
        let outcome =
            runtime.execute(Request::new("sh").args(["-c", "greet world | tr a-z A-Z"])).await;
        print!("{}", outcome.stdout);
        Ok(())
    })
}
