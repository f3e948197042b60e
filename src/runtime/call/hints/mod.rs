//! Tells the agent what the sandbox refused, and what would work instead. Each cause is told once.

mod evidence;
mod files;
mod reading;

use std::path::Path;

use agentbox_tool::text::shell_word;

pub(super) use evidence::{Evidence, OutputTails};

use super::context::CallContext;
use super::preflight::Admitted;
use super::request_access::ACCESS_TOOL;
use crate::runtime::output::SHORTEST_TAIL;
use crate::runtime::setup::NO_SOCKETS;
use crate::sandbox::{Hazard, Refusal, Walls};

/// How much of the end of a stream is looked at.
pub(crate) const SEARCHED_BYTES: usize = SHORTEST_TAIL;

/// Services that the C library tries by itself, and does without.
const OPTIONAL_SERVICES: [&str; 5] =
    ["/run/nscd", "/run/systemd", "/run/dbus", "/var/lib/sss", "/dev/log"];
const FAILED_LOOKUPS: [&str; 6] =
    ["resol", "EAI_AGAIN", "ENOTFOUND", "lookup", "UnknownHost", "dns error"];

/// `tails` is `None` when the output went straight to a terminal.
pub(super) fn hints(call: &Admitted, exit_code: u8, tails: Option<OutputTails>) -> Vec<String> {
    let context = &*call.context;
    let Some(walls) = &context.places().walls else { return Vec::new() };
    let is_quiet =
        tails.as_ref().is_some_and(|it| it.stderr.is_empty()) && !reading::merges_streams(call);
    if exit_code == 0 && is_quiet && context.evidence.is_empty() {
        return Vec::new();
    }
    let (refusals, has_failed) = (context.evidence.refusals(), exit_code != 0);
    let is_unseen_failure = tails.is_none() && has_failed;
    let tails = tails.unwrap_or_default();
    let says = |words: &[&str]| is_unseen_failure || tails.contain(words);
    let (mut hints, mut hazards) = (Vec::new(), Vec::new());
    for refusal in &refusals {
        hints.extend(match refusal {
            Refusal::Network => Some(no_network(walls)),
            // The C library and Go make UDP sockets just to sort addresses, and do without them.
            Refusal::Lookup | Refusal::Datagrams if !walls.has_judged_tcp() && !walls.network => {
                (*refusal == Refusal::Lookup || says(&reading::DENIALS)).then(|| no_network(walls))
            }
            Refusal::Lookup if says(&FAILED_LOOKUPS) => Some(no_lookups(walls)),
            Refusal::Lookup | Refusal::Datagrams => (says(&reading::DENIALS) || says(&["SocketException", "Broken pipe", "EPIPE"])).then(|| no_datagrams(walls)),
            Refusal::UnixSocket => (walls.programs && says(&reading::DENIALS))
                .then(|| format!("calls cannot have Unix sockets, since {NO_SOCKETS}; a socket pair or a FIFO works")),
            Refusal::Listen => Some("calls cannot listen; starting agentbox with `--loopback` allows it on localhost".into()),
            Refusal::Connect(target) => connection(context, target),
            Refusal::SystemV => Some(
                "System V shared memory, semaphores and queues cannot be had in the sandbox; shm_open, sem_open and mmap work".into(),
            ),
            Refusal::SetId => Some("under root, a call cannot make a file set-uid or set-gid; have the user set that bit".into()),
            Refusal::Protected(_, hazard) if hazards.contains(hazard) => None,
            Refusal::Protected(path, hazard) => {
                hazards.push(*hazard);
                Some(protected(context, path, *hazard))
            }
            Refusal::Outside(_) => None,
        });
    }
    let changed = refusals
        .iter()
        .filter_map(|it| if let Refusal::Outside(file) = it { Some(file.clone()) } else { None });
    let mut changed: Vec<_> = changed.collect();
    let mut unread = reading::denied_files(call, walls, &tails, has_failed);
    // With no supervisor to report them, refused changes too are known only from complaints.
    changed.extend(
        unread
            .extract_if(.., |file| walls.can_read(file) || !file.exists())
            .filter(|_| !walls.is_supervised),
    );
    let is_unexplained = is_unseen_failure && refusals.is_empty();
    unread.extend(is_unexplained.then(|| reading::suspect_argument(call, walls)).flatten());
    unread.retain(|file| !changed.contains(file));
    let lost_root = has_failed.then(|| context.places().lost_root()).flatten();
    if let Some(root) =
        lost_root.filter(|root| call.dir.starts_with(root) || says(&reading::DENIALS))
    {
        let (root, server) = (shell_word(root), std::process::id());
        hints.push(format!("the root {root} was removed or replaced; once it is back, the user can reload agentbox with `kill -HUP {server}`"));
    }
    hints.extend(files::advice(context, &changed, &unread));
    if context.evidence.has_run_program() && tails.contain(&["not a git repository"]) {
        hints.extend(
            context
                .places()
                .discovery
                .shortfalls
                .iter()
                .filter(|it| it.starts_with("git "))
                .cloned(),
        );
    }
    if hints.is_empty() && has_failed && (is_unseen_failure || !tails.stderr.is_empty()) {
        hints.extend(reading::cut_off_program(call));
    }
    let mut seen = std::collections::HashSet::new();
    hints.retain(|hint| seen.insert(hint.clone()));
    hints
}

fn no_network(walls: &Walls) -> String {
    match walls.has_sockets {
        true => "the sandbox has no network; starting agentbox with `--connect HOST` allows one host, `--loopback` servers on localhost, \
                 and `--network` everything".into(),
        false => format!("the sandbox has no network; starting agentbox with `--network` allows all of it. Less cannot be allowed, since {NO_SOCKETS}"),
    }
}

fn no_lookups(walls: &Walls) -> String {
    match walls.has_proxy {
        true => "names are looked up only by the sandbox's proxy, which this program does not use; have it use $HTTPS_PROXY, or the user can \
                 start agentbox with `--network`".into(),
        false => "only localhost can be reached; starting agentbox with `--connect HOST` allows a host, and `--network` all".into(),
    }
}

fn no_datagrams(walls: &Walls) -> String {
    match walls.network {
        true => "Unix datagram sockets cannot be had in the sandbox; stream sockets and UDP work".into(),
        false => "UDP and Unix datagram sockets cannot be had in the sandbox, but stream sockets work; starting agentbox with `--network` allows UDP".into(),
    }
}

fn connection(context: &CallContext, target: &str) -> Option<String> {
    let path = Path::new(target);
    let refused = format!("the sandbox refused a connection to {}", shell_word(target));
    match () {
        () if OPTIONAL_SERVICES.iter().any(|it| path.starts_with(it)) => None,
        () if target.starts_with("169.254.")
            || (path.is_absolute() && files::is_sensitive(path)) =>
        {
            Some(format!("{refused}, which would act with the user's own rights"))
        }
        () => Some(format!("{refused}; {}", context.cure("--connect", "connect", target))),
    }
}

fn protected(context: &CallContext, path: &Path, hazard: Hazard) -> String {
    let shown = shell_word(context.places().shown(path));
    let ask = match context.config().ask_for_access {
        true => format!(
            "; `{ACCESS_TOOL} write {shown} --reason WHY` earlier in the same call asks the user"
        ),
        false => String::new(),
    };
    match hazard {
        Hazard::Store => format!("{shown} is protected: {hazard}"),
        _ => format!(
            "{shown} is protected: {hazard}{ask}; the user can make the change, or start agentbox with `--unprotect {shown}`"
        ),
    }
}
