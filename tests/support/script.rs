//! A scripted MCP server of an older revision, apart from its transport.

use serde_json::{Value, json};

#[derive(Default)]
pub struct Script {
    /// How many further tools it lists.
    pub numbered: usize,
    has_grown: bool,
    hanging: usize,
    cancelled: usize,
}

impl Script {
    pub fn answer(&mut self, message: &Value) -> Option<Value> {
        let params = &message["params"];
        self.cancelled += usize::from(message["method"] == "notifications/cancelled");
        let id = message.get("id")?;
        let result = match message["method"].as_str()? {
            "initialize" => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": true}},
                "serverInfo": {"name": "scripted", "version": "1"},
            }),
            "tools/list" if params["cursor"].is_null() => json!({"nextCursor": "", "tools": [{
                "name": "echo",
                "description": "Give the arguments back",
                "annotations": {"readOnlyHint": true, "openWorldHint": false},
                "inputSchema": {"type": "object", "required": ["text"], "properties": {
                    "text": {"type": "string", "description": "What to say"},
                    "times": {"type": ["integer", "null"], "format": "uint32"},
                }},
            }]}),
            "tools/list" => {
                let names =
                    "a-b a_b both dash-ed die env fail grow hang huge later picture pid rubbish silent state"
                        .split(' ');
                let mut tools: Vec<_> = names
                    .chain(self.has_grown.then_some("grown"))
                    .map(|name| json!({"name": name}))
                    .collect();
                tools.extend((0..self.numbered).map(|at| json!({"name": format!("n{at}")})));
                tools.push(json!({"name": "broken", "inputSchema": "nonsense"}));
                json!({ "tools": tools })
            }
            "tools/call" if params["name"] == "later" => match params["requestState"].as_str() {
                Some("2") => json!({"content": [{"type": "text", "text": "after 2 rounds"}]}),
                state => {
                    json!({"resultType": "input_required", "requestState": state.map_or("1", |_| "2")})
                }
            },
            "tools/call" => self.call(params["name"].as_str()?, &params["arguments"])?,
            _ => {
                return Some(
                    json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "no such method"}}),
                );
            }
        };
        Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
    }

    fn call(&mut self, name: &str, arguments: &Value) -> Option<Value> {
        let text = |text: String| json!({"content": [{"type": "text", "text": text}]});
        self.has_grown |= name == "grow";
        Some(match name {
            "hang" => {
                self.hanging += 1;
                return None;
            }
            "both" => {
                json!({"content": [{"type": "text", "text": "one"}], "structuredContent": {"count": 1}})
            }
            "echo" => text(arguments.to_string()),
            "env" => {
                text(std::env::vars().map(|(name, value)| format!("{name}={value}\n")).collect())
            }
            "fail" => {
                json!({"isError": true, "content": [{"type": "text", "text": "it went wrong"}]})
            }
            "huge" => text("x".repeat(17 << 20)),
            "picture" => {
                json!({"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]})
            }
            "pid" => text(std::process::id().to_string()),
            "silent" => json!({"content": []}),
            "state" => text(format!("{} hanging, {} cancelled", self.hanging, self.cancelled)),
            _ => text(name.into()),
        })
    }
}
