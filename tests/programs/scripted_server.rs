//! The scripted MCP server, on stdio. With an argument it misbehaves from the start.

#[path = "../support/script.rs"]
mod script;

use serde_json::{Value, json};

fn main() {
    let mode = std::env::args().nth(1).unwrap_or_default();
    let mut script = script::Script::default();
    script.numbered = mode.parse().unwrap_or(0);
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let message: Value = serde_json::from_str(&line).unwrap();
        match (mode.as_str(), message["params"]["name"].as_str()) {
            ("mute", _) => continue,
            ("babble", _) => {
                println!("this is not JSON");
                return;
            }
            (_, Some("rubbish")) => println!("}}{{ not JSON"),
            (_, Some("grow")) => println!(
                "{}",
                json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})
            ),
            (_, Some("die")) => {
                eprintln!("dying with {}", std::env::var("KEY").unwrap_or_default());
                std::process::exit(3);
            }
            _ => {}
        }
        let note = json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "]"}});
        match script.answer(&message) {
            Some(reply) if mode == "batches" && message["method"] == "tools/call" => {
                println!("{}", json!([note, reply]))
            }
            Some(reply) => println!("{reply}"),
            None => {}
        }
    }
}
