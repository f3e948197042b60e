//! Finds the files that a call could not read.
//!
//! Reading never leaves the kernel, and Landlock tells nobody what it refused. Built-in tools report
//! their own denials. A host program's are found in its complaints, and count only where the file is
//! there and the walls are what kept it out.

use std::path::{Path, PathBuf};

use agentbox_tool::text::shell_word;
use bstr::ByteSlice;

use super::evidence::OutputTails;
use crate::runtime::call::preflight::Admitted;
use crate::runtime::setup::real_place;
use crate::sandbox::Walls;

pub(super) const DENIALS: [&str; 6] = [
    "Permission denied",
    "permission denied",
    "EACCES",
    "AccessDenied",
    "Operation not permitted",
    "Invalid cross-device link",
];
const MOST_CANDIDATES: usize = 64;

/// Whether a call may have sent its complaints to stdout.
pub(super) fn merges_streams(call: &Admitted) -> bool {
    let args = call.request.args.iter().map(|arg| arg.as_encoded_bytes());
    args.filter(|arg| arg.contains(&b'&'))
        .any(|arg| arg.contains_str("2>&1") || arg.contains_str("|&"))
}

/// The files that denials name, and that the call cannot write.
pub(super) fn denied_files(
    call: &Admitted,
    walls: &Walls,
    tails: &OutputTails,
    has_failed: bool,
) -> Vec<PathBuf> {
    let evidence = &call.context.evidence;
    let (reported, has_run_program) = (evidence.denials(), evidence.has_run_program());
    let command = call.request.args.join(" ".as_ref());
    let command = command.to_string_lossy();
    // Test runners complain on stdout. What a call that went well printed there is only text.
    let is_merged = has_failed || merges_streams(call);
    let printed = [tails.stderr.as_str(), if is_merged { &tails.stdout } else { "" }];
    let printed = printed
        .into_iter()
        .flat_map(named_in)
        .filter(|word| has_run_program || command.contains(word));
    let reported =
        reported.iter().flat_map(|(message, dir)| named_in(message).map(|word| dir.join(word)));
    let program = || call.context.places().find_on_path(&call.request.name).unwrap_or_default();
    let printed =
        printed.map(|word| if word == call.request.name { program() } else { call.dir.join(word) });
    let places = reported.chain(printed).take(MOST_CANDIDATES).filter_map(|path| real_place(&path));
    let user_could = |place: &Path| {
        !place.exists() || rustix::fs::access(place, rustix::fs::Access::READ_OK).is_ok()
    };
    places.filter(|place| !walls.can_write(place) && user_could(place)).collect()
}

/// The words that could be files, in the lines that tell of a denial.
fn named_in(text: &str) -> impl Iterator<Item = &str> {
    let is_mark = |c: char| "'\"`‘’".contains(c);
    let lines = text.lines().filter(|line| DENIALS.iter().any(|denial| line.contains(denial)));
    let words = lines.flat_map(move |line| {
        let quoted = line.split(is_mark).skip(1).step_by(2);
        let absolute = line
            .split_whitespace()
            .filter(|word| word.starts_with('/'))
            .map(|word| word.trim_end_matches([':', ',']));
        // In `cat: NAME: Permission denied`, the name stands just before the cause.
        let last = line.rsplit(": ").nth(1).filter(|field| !field.contains(is_mark));
        quoted.chain(last).chain(absolute)
    });
    words.filter(|word| !word.is_empty() && !word.contains("://"))
}

/// The first path among the arguments that is there but cannot be read.
pub(super) fn suspect_argument(call: &Admitted, walls: &Walls) -> Option<PathBuf> {
    let line = call.request.args.join(" ".as_ref());
    let words = line.to_str()?.split(|c: char| c.is_whitespace() || "'\"<>;|()=".contains(c));
    let paths = words.filter(|word| word.len() > 1).take(MOST_CANDIDATES);
    paths
        .filter_map(|word| call.dir.join(word).canonicalize().ok())
        .find(|place| !walls.can_read(place))
}

/// A program that cannot read its own libraries seldom says so.
pub(super) fn cut_off_program(call: &Admitted) -> Option<String> {
    let (places, request) = (call.context.places(), &call.request);
    let is_used = |name: &str| {
        request.name == name
            || request
                .args
                .iter()
                .any(|arg| arg.to_string_lossy().split_whitespace().any(|word| word == name))
    };
    let mut used = places.hosts.named.iter().filter(|(name, _)| is_used(name));
    let (name, folder) =
        used.find_map(|(name, file)| Some((name, places.unreadable_installation(file.as_ref())?)))?;
    Some(format!(
        "if {name} needs the files installed with it, start agentbox with `--read {}`",
        shell_word(folder)
    ))
}
