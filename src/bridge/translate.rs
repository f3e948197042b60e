//! MCP's shapes as a model's API and a command line want them.

use serde_json::{Value, json};

use crate::base::schema;

/// An MCP tool as a model's tool declaration: `{name, description, input_schema}`.
///
/// A missing description is empty, and a missing schema is that of an empty object. The schema is
/// rewritten into the subset that model APIs accept.
pub fn tool_declaration(tool: &Value) -> Value {
    json!({
        "name": tool["name"].as_str().unwrap_or_default(),
        "description": tool["description"].as_str().unwrap_or_default(),
        "input_schema": schema::normalise(&tool["inputSchema"]),
    })
}

/// A result's content blocks as text: a single text block as it is, no blocks as nothing, and
/// anything else as the blocks' JSON.
pub fn result_text(blocks: &[Value]) -> String {
    match blocks {
        [] => String::new(),
        [only] if only["type"] == "text" && only["text"].is_string() => {
            only["text"].as_str().unwrap_or_default().to_owned()
        }
        _ => Value::from(blocks).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_missing_is_empty() {
        let expected = json!({"name": "t", "description": "", "input_schema": {"type": "object", "properties": {}}});
        assert_eq!(tool_declaration(&json!({"name": "t"})), expected);
    }

    #[test]
    fn only_a_lone_text_block_is_bare() {
        let text = json!({"type": "text", "text": "hi"});
        assert_eq!(result_text(&[]), "");
        assert_eq!(result_text(std::slice::from_ref(&text)), "hi");
        assert_eq!(
            result_text(&[text.clone(), text]),
            r#"[{"type":"text","text":"hi"},{"type":"text","text":"hi"}]"#
        );
    }
}
