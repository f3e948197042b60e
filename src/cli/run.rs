//! `agentbox run`: one call under the policy and the sandbox, on this process's own streams.

use std::fs::OpenOptions;
use std::io::{self, BufRead, BufReader, Write};

use agentbox_tool::Exit;
use agentbox_tool::output::write_stderr;
use tokio::sync::Mutex;

use super::args::RunOptions;
use super::entry::Agentbox;
use crate::base::{BoxFuture, Error};
use crate::policy::Question;
use crate::runtime::{Approver, Request};

pub(super) async fn main(agentbox: Agentbox, args: RunOptions) -> Result<Exit, Error> {
    super::log::to_stderr();
    let termination = super::serve::termination()?;
    let mut builder = agentbox.runtime(args.options.load()?).for_own_streams();
    if terminal().is_ok() {
        builder = builder.approver(Terminal::default());
    }
    let runtime = builder.build().await?;
    let mut request = Request::new(args.command[0].to_string_lossy()).args(&args.command[1..]);
    let places = &runtime.state().places;
    request.dir = std::env::current_dir()
        .ok()
        .filter(|here| places.walls.as_ref().is_none_or(|walls| walls.can_read(here)));
    if request.dir.is_none() && rustix::termios::isatty(rustix::stdio::stderr()) {
        tracing::warn!(
            "this directory is outside the sandbox, so the call starts in {}",
            places.default_dir.display()
        );
    }
    let call = runtime.execute_on_own_streams(request);
    let exit_code = tokio::select! {
        outcome = call => {
            write_stderr(outcome.stderr.as_bytes());
            if let (Some(_), Some(limit)) = (outcome.changes, &runtime.state().recording.limit) {
                tracing::warn!("{limit}");
            }
            outcome.exit_code
        }
        signal = termination => 128 + signal,
    };
    runtime.close().await;
    Ok(Exit::new(exit_code as u8))
}

fn terminal() -> io::Result<std::fs::File> {
    OpenOptions::new().read(true).write(true).open("/dev/tty")
}

/// Asks on the controlling terminal, one question at a time.
#[derive(Default)]
struct Terminal(Mutex<()>);

impl Approver for Terminal {
    fn approve<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, bool> {
        let prompt = format!("agentbox: {question}\n[y/N] ");
        let ask = move || -> io::Result<bool> {
            let mut terminal = terminal()?;
            terminal.write_all(prompt.as_bytes())?;
            let mut answer = String::new();
            BufReader::new(terminal).read_line(&mut answer)?;
            Ok(["y", "yes"].iter().any(|yes| answer.trim().eq_ignore_ascii_case(yes)))
        };
        Box::pin(async move {
            let _turn = self.0.lock().await;
            matches!(tokio::task::spawn_blocking(ask).await, Ok(Ok(true)))
        })
    }
}
