//! A hook that is a program: it reads `{call, result?}` and prints nothing, or that changed.

use std::io;
use std::time::Duration;

use agentbox_tool::Exit;
use agentbox_tool::text::{cause, shell_word};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::reply::{ReplyReader, TextSink};
use crate::base::{BoxFuture, MAX_REQUEST_BYTES};
use crate::config::{HookCommand, When};
use crate::exec::Stream;
use crate::runtime::call::{Request, RunArguments, parse_arguments};
use crate::runtime::extend::Hook;
use crate::runtime::output::Outcome;
use crate::runtime::setup::{Exposure, Launch};

const DEFAULT_SECONDS: f64 = 10.0;
const SHOWN_STDERR: usize = 2000;

/// A hook, and how it is started.
pub(crate) struct ConfiguredHook {
    pub when: When,
    pub command: Vec<String>,
    pub launch: Launch,
    seconds: f64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HookMessage {
    call: RunArguments,
    result: Option<Outcome>,
}

impl ConfiguredHook {
    pub fn new(hook: &HookCommand, exposure: &Exposure) -> Self {
        Self {
            when: hook.when,
            command: hook.command.clone(),
            launch: exposure.launch(hook.dir.as_deref()),
            seconds: hook.timeout_seconds.unwrap_or(DEFAULT_SECONDS),
        }
    }

    pub(super) async fn before(&self, call: &mut Request) -> Result<(), String> {
        let sent = RunArguments::from(&*call);
        let input = [format!("{}\n", json!({ "call": sent }))];
        let reply = self.exchange(input.into_iter(), &mut |_, _| Ok(())).await?;
        // JSON cannot hold every argument exactly, so a call that comes back the same is left alone.
        if let Some(HookMessage { call: changed, .. }) = reply.filter(|reply| reply.call != sent) {
            let bad = |why| self.failure(format!("printed a bad call: {why}"));
            *call = Request { session: call.session.take(), ..changed.try_into().map_err(bad)? };
        }
        Ok(())
    }

    /// Shows the hook `result`, with these pieces as its stdout and stderr. If the hook prints a
    /// result, its streams go to `sink` and its exit code is returned.
    pub(super) async fn after(
        &self,
        call: &Request,
        result: &Outcome,
        [stdout, stderr]: [impl Iterator<Item = String> + Send; 2],
        sink: TextSink<'_>,
    ) -> Result<Option<i32>, String> {
        let escaped = |piece: String| {
            let quoted = Value::String(piece).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let mut others = json!(result);
        if let Some(fields) = others.as_object_mut() {
            fields.retain(|name, _| name != "stdout" && name != "stderr");
        }
        let call = json!(RunArguments::from(call));
        let input = [format!(r#"{{"call":{call},"result":{{"stdout":""#)]
            .into_iter()
            .chain(stdout.map(escaped))
            .chain([r#"","stderr":""#.to_owned()])
            .chain(stderr.map(escaped))
            .chain([format!("\",{}}}\n", &others.to_string()[1..])]);
        let Some(reply) = self.exchange(input, sink).await? else { return Ok(None) };
        let changed = reply
            .result
            .ok_or_else(|| self.failure("printed an object with no `result`".into()))?;
        // These are empty, unless the hook spelt a key with escapes.
        sink(Stream::Stdout, &changed.stdout)?;
        sink(Stream::Stderr, &changed.stderr)?;
        Ok(Some(changed.exit_code))
    }

    fn failure(&self, what: String) -> String {
        let words: Vec<_> = self.command.iter().map(shell_word).collect();
        format!("the hook `{}` {what}", words.join(" "))
    }

    async fn exchange(
        &self,
        input: impl Iterator<Item = String>,
        sink: TextSink<'_>,
    ) -> Result<Option<HookMessage>, String> {
        let limit = Duration::from_secs_f64(self.seconds);
        let output = match tokio::time::timeout(limit, self.run(input, sink)).await {
            Ok(Ok(output)) => output,
            Ok(Err(error)) => return Err(self.failure(format!("failed: {}", cause(&error)))),
            Err(_) => return Err(self.failure(format!("timed out after {} s", self.seconds))),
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

    async fn run(
        &self,
        input: impl Iterator<Item = String>,
        sink: TextSink<'_>,
    ) -> io::Result<Vec<u8>> {
        let mut command = self.launch.command(&self.command);
        command.envs(&self.launch.environment);
        let mut child = command.spawn()?;
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("it has no streams"));
        };
        let feed = async move {
            for piece in input {
                // A hook is free not to read its input.
                if stdin.write_all(piece.as_bytes()).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        let (mut reply, mut said) = (ReplyReader::default(), Vec::new());
        let read_reply = each_piece(stdout, |piece| {
            reply.feed(piece, sink)?;
            // The call comes back too, and may be spelt at greater length.
            let limit = 3 * MAX_REQUEST_BYTES;
            let too_long = || format!("it printed more than {} MiB besides output", limit >> 20);
            if reply.held() > limit { Err(too_long()) } else { Ok(()) }
        });
        let read_stderr = each_piece(stderr, |piece| {
            said.extend(piece);
            said.drain(..said.len().saturating_sub(SHOWN_STDERR));
            Ok(())
        });
        tokio::try_join!(feed, read_reply, read_stderr)?;
        match (Exit::from(child.wait().await?).code(), String::from_utf8_lossy(&said).trim_end()) {
            (0, _) => Ok(reply.rest),
            (code, "") => Err(io::Error::other(format!("exit {code}"))),
            (code, said) => Err(io::Error::other(format!("exit {code}: {said}"))),
        }
    }
}

async fn each_piece(
    mut stream: impl AsyncRead + Unpin,
    mut take: impl FnMut(&[u8]) -> Result<(), String>,
) -> io::Result<()> {
    let mut piece = Vec::with_capacity(16 * 1024);
    while stream.read_buf(&mut piece).await? > 0 {
        take(&piece).map_err(io::Error::other)?;
        piece.clear();
    }
    Ok(())
}

/// A runtime starts the program itself, since it knows what calls can write. These methods are for
/// a caller that has none.
impl Hook for HookCommand {
    fn before<'a>(&'a self, call: &'a mut Request) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move { ConfiguredHook::new(self, &Exposure::default()).before(call).await })
    }

    fn after<'a>(
        &'a self,
        call: &'a Request,
        result: &'a mut Outcome,
    ) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async move {
            let hook = ConfiguredHook::new(self, &Exposure::default());
            let shown = [&result.stdout, &result.stderr].map(|text| [text.clone()].into_iter());
            let mut texts = <[String; 2]>::default();
            let mut sink = |stream: Stream, piece: &str| {
                texts[stream as usize] += piece;
                Ok(())
            };
            if let Some(exit_code) = hook.after(call, result, shown, &mut sink).await? {
                ([result.stdout, result.stderr], result.exit_code) = (texts, exit_code);
            }
            Ok(())
        })
    }

    fn as_command(&self) -> Option<&HookCommand> {
        Some(self)
    }
}
