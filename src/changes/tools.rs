//! `changes` and `undo` as tools. In a call they are carried out by the server, which alone can reach the store.

use std::ffi::OsString;
use std::io::Write;
use std::sync::Arc;

use agentbox_tool::effects::{Effects, Scan};
use agentbox_tool::options::{self, Opt};
use agentbox_tool::output::write_stderr;
use agentbox_tool::text::shell_word;
use agentbox_tool::{Call, Cap, Exit, Group, Tool};

use super::commands::{Invoker, Printed};
use super::diff::for_terminal;
use super::history::Selection;
use super::recorder::Recorder;
use super::store::{Store, stores_folder};
use super::summary::Changes;
use crate::base::Error;
use crate::config::Undo;
use crate::sandbox::Editor;

pub(crate) const CHANGES_TOOL: &str = "changes";
pub(crate) const UNDO_TOOL: &str = "undo";

pub(crate) const CHANGE_TOOLS: &[Tool] = &[
    Tool::new(CHANGES_TOOL, run)
        .synopsis("List the calls that changed files, or show what one changed as a diff")
        .usage("changes [--json | [--names] [--since] ID [PATH]...]")
        .group(Group::Fileutils)
        .caps(&[Cap::ReadOnly]),
    Tool::new(UNDO_TOOL, run)
        .synopsis("Put back the files that a call changed, removed or added; revert, restore")
        .usage("undo [--dry-run] [--force] [--since] ID [PATH]...")
        .group(Group::Fileutils)
        .caps(&[Cap::Destructive])
        .effects(|name, args| {
            Some(
                Effects::READS
                    .destroys_if(!options::scan(options_of(name), args)?.has("--dry-run")),
            )
        }),
];

const SINCE: Opt<()> = Opt::value("--since", "ID", "that call, and every later one", |_, _| Ok(()));
const CONFIG: Opt<()> = Opt::value(
    "--config",
    "FILE",
    "outside a call: the configuration that says where the store is",
    |_, _| Ok(()),
);
const CHANGES_OPTIONS: &[Opt<()>] = &[
    Opt::flag("--json", "give the list as JSON", |_| {}),
    SINCE,
    Opt::flag("--names", "give only the paths, all of them", |_| {}),
    Opt::flag("--forget", "outside a call: empty this project's store", |_| {}),
    CONFIG,
];
const UNDO_OPTIONS: &[Opt<()>] = &[
    SINCE,
    Opt::flag("-n --dry-run", "say what would be done, and do nothing", |_| {}),
    Opt::flag("-f --force", "go ahead even where a file has changed since", |_| {}),
    CONFIG,
];

fn options_of(tool: &str) -> &'static [Opt<()>] {
    if tool == UNDO_TOOL { UNDO_OPTIONS } else { CHANGES_OPTIONS }
}

/// A command line of either tool.
pub(crate) struct ChangesRequest {
    pub tool: &'static str,
    pub(super) selection: Option<Selection>,
    pub(super) paths: Vec<OsString>,
    pub(super) is_json: bool,
    pub(super) wants_names: bool,
    pub(super) is_dry_run: bool,
    pub(super) is_forced: bool,
    scan: Scan,
}

impl ChangesRequest {
    /// The error is the mistake.
    pub fn parse(tool: &str, args: &[OsString]) -> Result<Self, String> {
        let tool = if tool == UNDO_TOOL { UNDO_TOOL } else { CHANGES_TOOL };
        let scan = options::scan(options_of(tool), args).ok_or("an option is not valid")?;
        let id = |word: &std::ffi::OsStr| {
            word.to_str()
                .and_then(|it| it.parse().ok())
                .ok_or_else(|| format!("{} is not an id; `changes` lists them", shell_word(word)))
        };
        let mut paths = scan.operands.clone();
        let selection = match scan.values("--since").last() {
            Some(since) => Some(Selection::Since(id(since)?)),
            None if paths.is_empty() => None,
            None => Some(Selection::One(id(&paths.remove(0))?)),
        };
        let (is_json, wants_names) = (scan.has("--json"), scan.has("--names"));
        match selection {
            None if tool == UNDO_TOOL || wants_names => {
                return Err("which call? Give its id, which `changes` lists".into());
            }
            Some(_) if is_json => return Err("--json is for the list, and takes no id".into()),
            Some(_) if scan.has("--forget") => {
                return Err("--forget empties the whole store, and takes no id".into());
            }
            _ => {}
        }
        Ok(Self {
            tool,
            selection,
            paths,
            is_json,
            wants_names,
            is_dry_run: scan.has("--dry-run"),
            is_forced: scan.has("--force"),
            scan,
        })
    }

    /// The option in it that only a person may give, if any.
    pub fn persons_option(&self) -> Option<&'static str> {
        self.scan.last_of(&["--forget", "--config"])
    }
}

fn run(call: &mut Call) -> agentbox_tool::Result<Exit> {
    options::parse(call, options_of(call.name()))?;
    let request = ChangesRequest::parse(call.name(), call.args())
        .map_err(|why| agentbox_tool::Error::usage(why).with_exit(2))?;
    if let Some(gate) = agentbox_tool::start::gate() {
        return Ok(gate.run_provided(call.name(), call.args()));
    }
    let words: Vec<_> =
        [call.name().into()].into_iter().chain(call.args().iter().map(shell_word)).collect();
    let mut printed = run_for_person(&request, words.join(" "))
        .map_err(|error| agentbox_tool::Error::new(error.to_string()))?;
    if rustix::termios::isatty(rustix::stdio::stdout()) && !request.is_json {
        printed.stdout = for_terminal(
            &printed.stdout,
            std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty()),
        );
    }
    call.out.write_all(&printed.stdout)?;
    call.out.flush()?;
    write_stderr(&printed.stderr);
    Ok(Exit::new(printed.exit_code))
}

fn run_for_person(request: &ChangesRequest, command: String) -> Result<Printed, Error> {
    let settings = Undo::load(request.scan.values("--config").last().map(Into::into))?;
    let here = std::env::current_dir()
        .map_err(|error| Error::io("cannot find the working directory", &error))?;
    let store = stores_folder(&settings)
        .map(|stores| Store::find(&stores, &here, &settings))
        .transpose()?
        .flatten();
    let mut printed = Printed::default();
    let Some(store) = store.map(Arc::new) else {
        let why = if settings.enabled {
            "nothing has been recorded for this folder"
        } else {
            "nothing is being recorded, since undo.enabled is false"
        };
        printed.stdout.extend(request.is_json.then_some(*b"[]\n").into_iter().flatten());
        printed.warn(request.tool, why);
        return Ok(Printed { exit_code: request.selection.is_some().into(), ..printed });
    };
    if request.scan.has("--forget") {
        let count = store.forget().map_err(|error| Error::io(store.dir.display(), &error))?;
        printed.say(format_args!("forgot {count} records"));
        return Ok(printed);
    }
    let recorder = Arc::new(Recorder::new(store.clone(), move || command.clone()));
    let editor = Editor::new(store.roots.clone(), None, recorder.clone());
    printed = Invoker {
        store: &store,
        dir: &here,
        can_read: &|_| true,
        editor: &editor,
        recorder: &recorder,
    }
    .run(request);
    if let Some(Changes { id, .. }) = recorder.finish() {
        printed.say(format_args!("This is recorded as {id}, so `undo {id}` redoes it."));
    }
    Ok(printed)
}
