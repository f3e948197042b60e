//! As much of the three model APIs as it takes to call a tool and see its result.

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    Anthropic,
    OpenAi,
    Gemini,
}

/// Every object in `value`, outer ones first.
fn objects(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(objects).collect(),
        Value::Object(fields) => {
            [value].into_iter().chain(fields.values().flat_map(objects)).collect()
        }
        _ => Vec::new(),
    }
}

impl Api {
    /// Whether an HTTP request line, in small letters, asks for the model's next turn.
    pub fn is_endpoint(self, line: &str) -> bool {
        let path = line.split([' ', '?']).nth(1).unwrap_or_default();
        path.ends_with(match self {
            Self::Anthropic => "/messages",
            Self::OpenAi => "/responses",
            Self::Gemini => ":streamgeneratecontent",
        })
    }

    /// The names of the tools whose schemas the model is given.
    pub fn offered(self, request: &Value) -> Vec<String> {
        let lists =
            objects(request).into_iter().flat_map(|it| [&it["tools"], &it["functionDeclarations"]]);
        let tools = lists.filter_map(Value::as_array).flatten();
        let loaded = tools.filter(|tool| tool["defer_loading"] != true && tool["tools"].is_null());
        let names = loaded.flat_map(|tool| {
            // Codex lists the tools that its scripts can call under headings.
            let headings = tool["description"].as_str().unwrap_or_default().split("### `").skip(1);
            headings.filter_map(|rest| rest.split('`').next()).chain(tool["name"].as_str())
        });
        names.map(String::from).collect()
    }

    /// What the model is shown of each call so far, as JSON.
    pub fn results(self, request: &Value) -> Vec<String> {
        let is_result = |object: &&Value| match self {
            Self::Anthropic => object["type"] == "tool_result",
            Self::OpenAi => object["type"] == "custom_tool_call_output",
            Self::Gemini => object["functionResponse"].is_object(),
        };
        objects(request).into_iter().filter(is_result).map(Value::to_string).collect()
    }

    /// Whether the model is shown a PNG as an image, rather than as text.
    pub fn has_png(self, request: &Value) -> bool {
        objects(request).into_iter().any(|object| {
            let data = match self {
                Self::Anthropic => &object["source"]["data"],
                Self::OpenAi => &object["image_url"],
                Self::Gemini => &object["inlineData"]["data"],
            };
            data.as_str().is_some_and(|data| data.contains("iVBORw0KGgo"))
        })
    }

    /// The events of a turn that calls one of agentbox's tools, or else says that the work is done.
    pub fn reply(self, turn: usize, call: Option<(&str, Value)>) -> Vec<Value> {
        let id = format!("turn_{turn}");
        match self {
            Self::Anthropic => anthropic(&id, call),
            Self::OpenAi => open_ai(&id, call),
            Self::Gemini => {
                let part = call.map_or(json!({"text": "Done."}), |(tool, args)| {
                    json!({"functionCall": {"name": format!("mcp_agentbox_box.{tool}"), "args": args}})
                });
                vec![
                    json!({"candidates": [{"finishReason": "STOP", "content": {"role": "model", "parts": [part]}}]}),
                ]
            }
        }
    }
}

fn anthropic(id: &str, call: Option<(&str, Value)>) -> Vec<Value> {
    let (block, delta, reason) = match call {
        Some((tool, args)) => (
            json!({"type": "tool_use", "id": id, "name": format!("mcp__agentbox__{tool}"), "input": {}}),
            json!({"type": "input_json_delta", "partial_json": args.to_string()}),
            "tool_use",
        ),
        None => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": "Done."}),
            "end_turn",
        ),
    };
    let usage = json!({"input_tokens": 10, "output_tokens": 10});
    let message = json!({"type": "message", "id": id, "role": "assistant", "model": "mock", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

/// Codex's models call MCP tools from JavaScript. Printing a result whole is the most that one can show of it.
fn open_ai(id: &str, call: Option<(&str, Value)>) -> Vec<Value> {
    let item = match call {
        Some((tool, args)) => {
            let script = format!(
                "const result = await tools.mcp__agentbox__{tool}({args});\n\
                 text(result);\n\
                 for (const block of result.content) if (block.type == 'image') image(block);"
            );
            json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": script})
        }
        None => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]})
        }
    };
    vec![
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": id}}),
    ]
}
