//! `--install` and `--uninstall`: one symbolic link for each tool.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use agentbox_tool::output::write_stderr;
use agentbox_tool::text::shell_quote;
use agentbox_tool::{Exit, Group, installed};

use crate::base::Error;
use crate::runtime::unknown_tool;

fn own_program() -> Result<PathBuf, Error> {
    std::env::current_exe()
        .and_then(fs::canonicalize)
        .map_err(|error| Error::io("cannot find this program's file", &error))
}

fn is_own_link(path: &Path, program: &Path) -> bool {
    path.is_symlink() && path.canonicalize().is_ok_and(|target| target == program)
}

pub(super) fn install(dir: &Path, named: &[OsString]) -> Result<Exit, Error> {
    let (program, registry) = (own_program()?, installed());
    let mut names = registry.names();
    if let Some(unknown) = named.iter().find(|word| !names.iter().any(|name| word == name)) {
        return Err(Error::invalid(unknown_tool(&unknown.to_string_lossy(), names, "list_tools")));
    }
    // A shell on PATH would take over every script on the machine.
    let is_shell =
        |name: &str| registry.get(name).is_some_and(|tool| tool.group == Some(Group::Shell));
    names.retain(|name| {
        if named.is_empty() { !is_shell(name) } else { named.iter().any(|word| word == name) }
    });
    fs::create_dir_all(dir)
        .map_err(|error| Error::io(format!("cannot make {}", shell_quote(dir)), &error))?;
    let links =
        names.into_iter().map(|name| dir.join(name)).filter(|link| !is_own_link(link, &program));
    Ok(each(links, "link", |link| symlink(&program, link)))
}

pub(super) fn uninstall(dir: &Path) -> Result<Exit, Error> {
    let program = own_program()?;
    fs::read_dir(dir)
        .map_err(|error| Error::io(format!("cannot read {}", shell_quote(dir)), &error))?;
    let links = installed()
        .names()
        .into_iter()
        .map(|name| dir.join(name))
        .filter(|link| is_own_link(link, &program));
    Ok(each(links.collect::<Vec<_>>().into_iter(), "remove", |link| fs::remove_file(link)))
}

/// Goes on after a failure, and remembers it.
fn each(
    links: impl Iterator<Item = PathBuf>,
    verb: &str,
    act: impl Fn(&Path) -> std::io::Result<()>,
) -> Exit {
    let mut exit = Exit::SUCCESS;
    for link in links {
        if let Err(error) = act(&link) {
            let error = Error::io(format!("cannot {verb} {}", shell_quote(&link)), &error);
            write_stderr(format!("agentbox: {error}; it is left as it is\n").as_bytes());
            exit = Exit::FAILURE;
        }
    }
    exit
}
