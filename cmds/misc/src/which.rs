//! `which`: show what a command word would run.

use std::env;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use agentbox_tool::options::{Opt, Parser};
use agentbox_tool::{Call, Cap, Exit, Group, Result, Tool, start};

pub const WHICH: Tool = Tool::new("which", run)
    .synopsis("Show the path of a command")
    .usage("which [-as] COMMAND...")
    .group(Group::Shellutils)
    .caps(&[Cap::ReadOnly])
    .fails_with(2);

#[derive(Default)]
struct Args {
    all: bool,
    silent: bool,
}

const OPTIONS: &[Opt<Args>] = &[
    Opt::flag("-a --all", "show every match in PATH", |a| a.all = true),
    Opt::flag("-s", "only set the exit status", |a| a.silent = true),
];

fn run(call: &mut Call) -> Result<Exit> {
    let (args, words) = Parser::new(OPTIONS).stop_at_operand().parse(call)?;
    let search_path = env::var_os("PATH");
    let mut found_all = !words.is_empty();
    for word in &words {
        let Some(first) = start::locate(word, search_path.as_deref()) else {
            found_all = false;
            continue;
        };
        let mut paths = Vec::new();
        if args.all && !word.as_bytes().contains(&b'/') {
            let directories = search_path.iter().flat_map(env::split_paths);
            let within = |directory: &Path| {
                if directory == "" { Path::new(".") } else { directory }.join(word)
            };
            paths.extend(
                directories
                    .map(|directory| within(&directory))
                    .filter(|path| start::is_executable(path)),
            );
        }
        if paths.is_empty() {
            paths.push(first);
        }
        for path in paths.iter().filter(|_| !args.silent) {
            call.out.write_all(&[path.as_os_str().as_bytes(), b"\n"].concat())?;
        }
    }
    Ok(if found_all { Exit::SUCCESS } else { Exit::FAILURE })
}
