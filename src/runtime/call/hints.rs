//! Explains a failure that the sandbox caused, and names the option that would allow it.
//!
//! Landlock tells nobody what it refused, so the file is looked for in the call's own messages.

use std::path::{Path, PathBuf};

use agentbox_tool::text::shell_word;

use super::preflight::Admitted;
use crate::runtime::output::SHORTEST_TAIL;
use crate::sandbox::{Hazard, Refusal, Walls};

const DENIALS: [&str; 5] = [
    "Permission denied",
    "permission denied",
    "EACCES",
    "Operation not permitted",
    "Invalid cross-device link",
];
/// How much of the end of a stream is looked at.
pub(crate) const SEARCHED_BYTES: usize = SHORTEST_TAIL;
const MOST_CANDIDATES: usize = 64;

/// `messages` is `None` when they went straight to a terminal.
pub(super) fn hints(call: &Admitted, exit_code: u8, messages: Option<&[u8]>) -> Vec<String> {
    let Some(walls) = &call.context.places().walls else { return Vec::new() };
    let is_unseen_failure = messages.is_none() && exit_code != 0;
    let messages = String::from_utf8_lossy(messages.unwrap_or_default());
    let denials: Vec<_> = messages
        .lines()
        .filter(|line| DENIALS.iter().any(|denial| line.contains(denial)))
        .collect();
    let has_failed = exit_code != 0 || !denials.is_empty();
    let (mut hints, refusals) = (Vec::new(), call.context.refusals());
    if refusals.contains(&Refusal::Network) && has_failed {
        hints.push(
            "the sandbox has no network; starting agentbox with `--network` allows it".to_owned(),
        );
    }
    hints.extend(protected_paths(call, &refusals));
    if refusals.contains(&Refusal::SetId) {
        hints.push(
            "under root, a call cannot make a file set-uid or set-gid; have the user set that bit"
                .into(),
        );
    }
    if has_failed
        && let Some(root) = call.context.places().lost_root()
        && (!denials.is_empty() || call.dir.starts_with(root) && !root.exists())
    {
        let (root, server) = (shell_word(root), std::process::id());
        hints.push(format!("the root {root} was removed or replaced; once it is back, the user can reload agentbox with `kill -HUP {server}`"));
    }
    let changed = refusals
        .iter()
        .rev()
        .find_map(|it| if let Refusal::Outside(file) = it { Some(file.clone()) } else { None })
        .filter(|_| has_failed);
    let suspect = || is_unseen_failure.then(|| suspect_argument(call, walls))?;
    if let Some(file) = changed.or_else(|| blamed_file(call, &denials, walls)).or_else(suspect) {
        hints.push(advice(call, &file, walls));
    }
    if hints.is_empty() && exit_code != 0 {
        hints.extend(cut_off_program(call));
    }
    hints
}

/// One hint for each reason why a path was protected.
fn protected_paths(call: &Admitted, refusals: &[Refusal]) -> Vec<String> {
    let (mut hints, mut seen) = (Vec::new(), Vec::new());
    for refusal in refusals {
        let Refusal::Protected(path, hazard) = refusal else { continue };
        let inside =
            call.context.places().roots.iter().find_map(|root| path.strip_prefix(root).ok());
        let shown = shell_word(inside.unwrap_or(path));
        let advice = match hazard {
            Hazard::Store => String::new(),
            _ => format!(
                "; the user can make the change, or start agentbox with `--unprotect {shown}`"
            ),
        };
        if !seen.contains(&hazard) {
            seen.push(hazard);
            hints.push(format!("{shown} is protected: {hazard}{advice}"));
        }
    }
    hints
}

/// A program that cannot read its own libraries seldom says so.
fn cut_off_program(call: &Admitted) -> Option<String> {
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

fn advice(call: &Admitted, file: &Path, walls: &Walls) -> String {
    let places = call.context.places();
    let folder = if file.is_dir() { file } else { file.parent().unwrap_or(file) };
    // Nobody should be advised to open the whole of /etc, or of their home, for the sake of one file.
    let is_broad =
        folder.components().count() <= 2 || std::env::home_dir().is_some_and(|home| home == folder);
    let (to_read, folder) = (shell_word(if is_broad { file } else { folder }), shell_word(folder));
    let or_write = if is_broad {
        "`--root DIR` adds a root".into()
    } else {
        format!("`--root {folder}` writing")
    };
    let (shown, roots) = (shell_word(file), places.roots_text());
    if places.roots.iter().any(|root| file.starts_with(root)) {
        format!("the sandbox refused to change {shown}: agentbox was started with `--read-only`")
    } else if walls.can_read(file) {
        format!(
            "the sandbox can read {shown} but not change it (roots: {roots}); starting agentbox with `--root {folder}` allows it"
        )
    } else {
        let temporary =
            if file.starts_with("/tmp") { "; for temporary files use $TMPDIR" } else { "" };
        format!(
            "{shown} is outside the sandbox (roots: {roots}); starting agentbox with `--read {to_read}` allows reading, and {or_write}{temporary}"
        )
    }
}

/// The first file that a denial names and the walls account for, an unreadable one for choice.
fn blamed_file(call: &Admitted, denials: &[&str], walls: &Walls) -> Option<PathBuf> {
    let is_mark = |c: char| "'\"`‘’".contains(c);
    let words = denials.iter().flat_map(|line| {
        let quoted = line.split(is_mark).skip(1).step_by(2);
        let absolute = line
            .split(|c: char| c.is_whitespace() || c == ':')
            .filter(|word| word.starts_with('/'));
        // In `cat: NAME: Permission denied`, the name stands just before the cause.
        quoted
            .chain(line.rsplit(": ").nth(1).filter(|field| !field.contains(is_mark)))
            .chain(absolute)
    });
    let program = || call.context.places().find_on_path(&call.request.name);
    let places = words.take(MOST_CANDIDATES).filter_map(|word| match word == call.request.name {
        true => program()?.canonicalize().ok(),
        false => real_place(&call.dir.join(word)),
    });
    let walled: Vec<_> = places.filter(|place| !walls.can_write(place)).collect();
    walled.iter().find(|place| !walls.can_read(place)).or(walled.first()).cloned()
}

/// The first path among the arguments that is there but cannot be read.
fn suspect_argument(call: &Admitted, walls: &Walls) -> Option<PathBuf> {
    let line = call.request.args.join(" ".as_ref());
    let words = line.to_str()?.split(|c: char| c.is_whitespace() || "'\"<>;|()=".contains(c));
    let paths = words.filter(|word| word.len() > 1).take(MOST_CANDIDATES);
    paths
        .filter_map(|word| call.dir.join(word).canonicalize().ok())
        .find(|place| !walls.can_read(place))
}

/// Where `path` is, or would be made.
fn real_place(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|above| {
        let rest = path.strip_prefix(above).ok()?;
        above
            .canonicalize()
            .ok()
            .map(|real| if rest.as_os_str().is_empty() { real } else { real.join(rest) })
    })
}
