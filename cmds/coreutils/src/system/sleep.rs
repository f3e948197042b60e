//! `sleep`: wait for a time.

use std::time::Duration;

use agentbox_tool::{Call, Exit, Result, Tool};

use crate::args;

pub const SLEEP: Tool =
    crate::words::declare("sleep", run).synopsis("Wait for a time").usage("sleep SECONDS...");

fn run(call: &mut Call) -> Result<Exit> {
    let ((), words) = args::parse(call, &[])?;
    if words.is_empty() {
        return Err(args::missing_operand(&[]));
    }
    let seconds = words.iter().map(|word| args::seconds(word)).sum::<Result<f64>>()?;
    std::thread::sleep(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    Ok(Exit::SUCCESS)
}
