//! A hook from the configuration: a program that reads `{call, result?}` and prints nothing, or that changed.

use std::time::Duration;

use agentbox_tool::Exit;
use agentbox_tool::text::{cause, shell_word};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::request::{RunArguments, parse_arguments};
use super::{Hook, Outcome, Request};
use crate::config::HookCommand;
use crate::exec::guard;
use crate::{BoxFuture, MAX_REQUEST_BYTES};

const DEFAULT_SECONDS: f64 = 10.0;
const SHOWN_STDERR: usize = 2000;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Message {
    call: RunArguments,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Outcome>,
}

impl Hook for HookCommand {
    fn before<'a>(&'a self, call: &'a mut Request) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            let sent = Message { call: (&*call).into(), result: None };
            // JSON cannot hold every argument exactly, so a call that comes back the same is left alone.
            if let Some(changed) =
                self.exchange(&sent).await?.filter(|reply| reply.call != sent.call)
            {
                *call = changed
                    .call
                    .try_into()
                    .map_err(|why| self.failure(format!("printed a bad call: {why}")))?;
            }
            Ok(())
        })
    }

    fn after<'a>(
        &'a self,
        call: &'a Request,
        result: &'a mut Outcome,
    ) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            if let Some(reply) =
                self.exchange(&Message { call: call.into(), result: Some(result.clone()) }).await?
            {
                let changed = reply
                    .result
                    .ok_or_else(|| self.failure("printed an object with no `result`".into()))?;
                (result.stdout, result.stderr, result.exit_code) =
                    (changed.stdout, changed.stderr, changed.exit_code);
            }
            Ok(())
        })
    }
}

impl HookCommand {
    fn failure(&self, what: String) -> String {
        let words: Vec<_> = self.command.iter().map(shell_word).collect();
        format!("the hook `{}` {what}", words.join(" "))
    }

    async fn exchange(&self, message: &Message) -> Result<Option<Message>, String> {
        let seconds = self.timeout_seconds.unwrap_or(DEFAULT_SECONDS);
        let input = serde_json::to_vec(message).map_err(|error| error.to_string())?;
        let output =
            match tokio::time::timeout(Duration::from_secs_f64(seconds), self.run(input)).await {
                Ok(Ok(output)) => output,
                Ok(Err(error)) => return Err(self.failure(format!("failed: {}", cause(&error)))),
                Err(_) => return Err(self.failure(format!("timed out after {seconds} s"))),
            };
        if output.trim_ascii().is_empty() {
            return Ok(None);
        }
        let reply = serde_json::from_slice(&output)
            .map_err(|error| error.to_string())
            .and_then(parse_arguments);
        reply.map(Some).map_err(|why| {
            self.failure(format!("printed neither nothing nor {{call, result?}}: {why}"))
        })
    }

    async fn run(&self, mut input: Vec<u8>) -> std::io::Result<Vec<u8>> {
        let mut command = guard::command(&self.command);
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        let mut child = command.spawn()?;
        let limit = 2 * input.len() + MAX_REQUEST_BYTES;
        input.push(b'\n');
        let stdin = child.stdin.take();
        let feed = async move {
            // A hook is free not to read its input.
            if let Some(mut stdin) = stdin {
                let _ = stdin.write_all(&input).await;
            }
            Ok(())
        };
        let ((), stdout, stderr) = tokio::try_join!(
            feed,
            read(child.stdout.take(), limit),
            read(child.stderr.take(), limit)
        )?;
        match Exit::from(child.wait().await?).code() {
            0 => Ok(stdout),
            code => {
                let said =
                    String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(SHOWN_STDERR)..]);
                Err(std::io::Error::other(format!(
                    "exit {code}{}{}",
                    if said.is_empty() { "" } else { ": " },
                    said.trim_end()
                )))
            }
        }
    }
}

async fn read(stream: Option<impl AsyncRead + Unpin>, limit: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream
        && stream.take(limit as u64).read_to_end(&mut bytes).await? == limit
    {
        return Err(std::io::Error::other(format!("it printed more than {} MiB", limit >> 20)));
    }
    Ok(bytes)
}
