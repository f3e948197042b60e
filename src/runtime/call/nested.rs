//! Answers what the processes of a running call ask: may this command start, and run that provided tool.

use std::ffi::OsString;
use std::path::Path;

use super::context::CallContext;
use super::request_access::ACCESS_TOOL;
use crate::base::BoxFuture;
use crate::changes::{CHANGES_TOOL, Printed, UNDO_TOOL};
use crate::exec::Answerer;
use crate::policy::{Invocation, Subject};
use crate::runtime::audit::AuditRecord;
use crate::runtime::output::{REFUSED, UNAVAILABLE};
use crate::worker::{Answer, Query};

impl Answerer for CallContext {
    fn answer(&self, query: Query) -> BoxFuture<'_, Answer> {
        Box::pin(async move {
            match query {
                Query::Permit { names, args, dir } if !names.is_empty() => {
                    let subjects: Vec<_> = names.iter().map(|name| Subject::named(name)).collect();
                    let invocation = Invocation {
                        subjects: &subjects,
                        called: &names[0],
                        args: &args,
                        dir: dir.as_ref(),
                    };
                    self.permit(invocation, &args).await.map_or_else(Answer::No, |()| Answer::Yes)
                }
                Query::Provides(name) if self.runtime.find_provided(&name).await.is_some() => {
                    Answer::Yes
                }
                Query::Run { name, args, dir, .. }
                    if [CHANGES_TOOL, UNDO_TOOL].contains(&name.as_str())
                        && agentbox_tool::installed().get(&name).is_some() =>
                {
                    let Printed { stdout, stderr, exit_code } =
                        self.run_change_tool(&name, &args, dir.into()).await;
                    Answer::Ran { stdout, stderr, exit_code }
                }
                Query::Run { name, args, dir, .. }
                    if name == ACCESS_TOOL && agentbox_tool::installed().get(&name).is_some() =>
                {
                    let Printed { stdout, stderr, exit_code } =
                        self.request_access(&args, dir.as_ref()).await;
                    Answer::Ran { stdout, stderr, exit_code }
                }
                Query::Denied { message, dir } => {
                    self.evidence.add_denial(message, dir.into());
                    Answer::Yes
                }
                Query::StartingProgram => {
                    self.evidence.note_program();
                    Answer::Yes
                }
                Query::Run { name, args, dir, stdin } => {
                    self.run_provided(&name, &args, dir.as_ref(), stdin).await
                }
                Query::ShowImage(image) => self.show_image(image).unwrap_or_else(Answer::No),
                Query::Processes => self.visible_processes(),
                Query::Signal { target, signal } => {
                    self.signal_job(target, signal).unwrap_or_else(Answer::No)
                }
                Query::KeepSession { dir, state } => {
                    self.keep_session(dir, state).unwrap_or_else(Answer::No)
                }
                Query::Job(query) => self.answer_about_job(query).await.unwrap_or_else(Answer::No),
                Query::Permit { .. } | Query::Provides(_) => Answer::No("no such tool".into()),
            }
        })
    }
}

impl CallContext {
    /// `given` is for the audit log, which must hold nothing that came on standard input.
    async fn permit(&self, invocation: Invocation<'_>, given: &[OsString]) -> Result<(), String> {
        let mut record = AuditRecord::begin(self.state.audit.as_ref(), true);
        record.describe(invocation.subjects[0].name(), given, invocation.dir);
        let Err(denial) = self.authorize(invocation, &mut record).await else { return Ok(()) };
        record.finish(REFUSED);
        Err(denial.to_string())
    }

    async fn run_provided(
        &self,
        name: &str,
        args: &[OsString],
        dir: &Path,
        stdin: Option<Vec<u8>>,
    ) -> Answer {
        let found = self.runtime.find_provided(name).await;
        let (provider, subject) = match found
            .unwrap_or_else(|| Err("it is no longer offered".into()))
        {
            Ok(found) => found,
            Err(reason) => {
                let stderr = format!("{name}: {reason}\n").into();
                return Answer::Ran { stdout: Vec::new(), stderr, exit_code: UNAVAILABLE as u8 };
            }
        };
        let name = subject.name();
        if stdin.is_none() && provider.reads_stdin(name, args) {
            return Answer::NeedsStdin;
        }
        let stdin = stdin.unwrap_or_default();
        let judged = provider.judged_args(name, args, &stdin).await;
        let invocation = Invocation {
            subjects: std::slice::from_ref(&subject),
            called: name,
            args: &judged,
            dir,
        };
        if let Err(reason) = self.permit(invocation, args).await {
            return Answer::No(reason);
        }
        let reply = provider.call(name, args, stdin).await;
        Answer::Ran { stdout: reply.stdout, stderr: reply.stderr, exit_code: reply.exit_code }
    }
}
