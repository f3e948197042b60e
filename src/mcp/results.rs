//! Turns outcomes and listings into MCP results.

use agentbox_tool::text::sent_length;
use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use serde_json::Value;

use super::listing::Listing;
use crate::changes::Changes;
use crate::runtime::Outcome;

/// How a call is answered.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// As `run_tool` answers.
    Structured,
    /// As a typed tool answers.
    Text { failure_is_error: bool, cap: usize },
}

impl Form {
    pub fn render(self, mut outcome: Outcome) -> CallToolResult {
        let images = std::mem::take(&mut outcome.images).into_iter();
        let mut result = self.without_images(outcome);
        result.content.extend(
            images.map(|it| ContentBlock::image(BASE64_STANDARD.encode(it.bytes), it.media_type)),
        );
        result
    }

    fn without_images(self, mut outcome: Outcome) -> CallToolResult {
        let Self::Text { failure_is_error, cap } = self else {
            return structured(&outcome, outcome.is_error);
        };
        let is_error = outcome.is_error || (failure_is_error && outcome.exit_code != 0);
        let (blocks, structured) =
            outcome.bridged.take().map(|it| (it.blocks, it.structured)).unzip();
        let text = || ContentBlock::text(plain_text(&outcome));
        let content = match blocks {
            None => vec![text()],
            Some(blocks) => {
                let text_length = |block: &Value| {
                    block["text"]
                        .as_str()
                        .or(block["resource"]["text"].as_str())
                        .map(|text| sent_length(text.as_bytes()))
                };
                let fits = blocks.iter().filter_map(text_length).sum::<usize>() <= cap;
                let passed =
                    blocks.into_iter().filter(|block| fits || text_length(block).is_none());
                (!fits)
                    .then(text)
                    .into_iter()
                    .chain(passed.filter_map(|block| serde_json::from_value(block).ok()))
                    .collect()
            }
        };
        let mut result = result(content, is_error);
        result.structured_content = structured.flatten().filter(|it| it.to_string().len() <= cap);
        result
    }
}

fn plain_text(outcome: &Outcome) -> String {
    // A cut, or the line that stands for binary output, names the file itself.
    let exact = outcome
        .stdout_file
        .as_ref()
        .filter(|file| !outcome.stdout.contains(&*file.to_string_lossy()));
    let parts = [
        Some(outcome.stdout.clone()),
        exact.map(|file| {
            format!(
                "[agentbox: the output is not UTF-8; its exact bytes are in {}]\n",
                file.display()
            )
        }),
        (!outcome.stderr.is_empty()).then(|| format!("[stderr]\n{}", outcome.stderr)),
        (outcome.exit_code != 0).then(|| format!("[exit code {}]", outcome.exit_code)),
        outcome.changes.as_ref().filter(|it| it.names_a_path()).map(Changes::to_string),
        outcome.job.map(|job| format!("[job {job} is running: `job output {job}`, `job wait {job} [--for REGEX]`, `job stop {job}`]")),
    ];
    parts.into_iter().flatten().fold(String::new(), |text, part| {
        let joint = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        text + joint + &part
    })
}

pub(super) fn listing(listing: Result<Listing, String>) -> CallToolResult {
    match listing {
        Ok(listing) => {
            let mut result = structured(&listing, false);
            if let Some(text) = listing.short_text() {
                result.content = vec![ContentBlock::text(text)];
            }
            result
        }
        Err(why) => {
            result(vec![ContentBlock::text(format!("agentbox: bad arguments: {why}\n"))], true)
        }
    }
}

fn structured(value: &impl Serialize, is_error: bool) -> CallToolResult {
    match serde_json::to_value(value) {
        Ok(value) => {
            let mut result = result(vec![ContentBlock::text(value.to_string())], is_error);
            result.structured_content = Some(value);
            result
        }
        Err(error) => result(vec![ContentBlock::text(format!("agentbox: {error}\n"))], true),
    }
}

fn result(content: Vec<ContentBlock>, is_error: bool) -> CallToolResult {
    if is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
}
