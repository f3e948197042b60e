//! `find`: walk directory trees and evaluate an expression for each file.

mod effects;
mod entry;
mod evaluate;
mod exec;
mod expression;
mod format;
mod listing;
mod mode;
mod parse;
mod primaries;
mod regex_type;
mod system;
mod walk;

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

use agentbox_tool::text::{cause, quote};
use agentbox_tool::{Call, Cap, Error, Exit, Group, Result, Tool};

use evaluate::Evaluator;

pub const FIND: Tool = Tool::new("find", run)
    .synopsis("Search directory trees for files, and act on them")
    .usage("find [-H|-L|-P] [PATH]... [EXPRESSION]")
    .group(Group::Fileutils)
    .caps(&[Cap::Destructive, Cap::SpawnsProcesses])
    .effects(effects::of);

const HELP: &str = "\
The default path is `.` and the default action is -print.

Operators:  ( EXPR )   ! EXPR   EXPR [-a] EXPR   EXPR -o EXPR   EXPR , EXPR
Options:    -depth -maxdepth N -mindepth N -xdev -follow -daystart -regextype TYPE
            -files0-from FILE -ignore_readdir_race
Tests:      -name -iname -path -ipath -lname -ilname PATTERN   -regex -iregex REGEX
            -type -xtype [bcdflps]   -size N[bcwkMG]   -empty   -perm [-/]MODE
            -mtime -atime -ctime -mmin -amin -cmin -used N   -newer -anewer -cnewer FILE
            -newerXY REFERENCE (-newermt DATE)   -user -group NAME   -uid -gid -inum -links N
            -nouser -nogroup -readable -writable -executable -true -false
            -samefile FILE   -fstype TYPE                    (N may be +N or -N)
Actions:    -print -print0 -ls -printf FORMAT   -fprint -fprint0 -fls FILE   -fprintf FILE FORMAT
            -exec -execdir COMMAND ;   -exec -execdir COMMAND {} +   -ok -okdir COMMAND ;
            -delete -prune -quit
";

fn run(call: &mut Call) -> Result<Exit> {
    let parse::Search { roots, expression, settings, effects } = parse::parse(call)?;
    let mut evaluator = Evaluator::new(call, effects);
    let walked = walk::walk(&roots, &settings, &expression, &mut evaluator);
    walked.and(evaluator.finish())?;
    Ok(call.status())
}

fn quoted(text: &[u8]) -> String {
    quote(OsStr::from_bytes(text))
}

/// `‘PATH’: cause`.
fn failure(path: &[u8], error: impl Into<io::Error>) -> Error {
    Error::new(format!("{}: {}", quoted(path), cause(&error.into())))
}
