//! `link` and `unlink`: one system call each.

use std::path::Path;

use agentbox_tool::text::shell_quote;
use agentbox_tool::{Call, Error, Exit, Result, Tool};

use crate::args::exactly;

pub const LINK: Tool =
    super::writer("link", link).synopsis("Make a hard link").usage("link FILE LINK");

pub const UNLINK: Tool =
    super::destroyer("unlink", unlink).synopsis("Remove one file").usage("unlink FILE");

fn link(call: &mut Call) -> Result<Exit> {
    let ((), [file, link]) = exactly(call, &[])?;
    std::fs::hard_link(&file, &link).map_err(|error| {
        let (link, file) = (shell_quote(&link), shell_quote(&file));
        Error::io(format!("cannot create link {link} to {file}"), &error)
    })?;
    Ok(Exit::SUCCESS)
}

fn unlink(call: &mut Call) -> Result<Exit> {
    let ((), [file]) = exactly(call, &[])?;
    std::fs::remove_file(&file).map_err(super::failure("cannot unlink", Path::new(&file)))?;
    Ok(Exit::SUCCESS)
}
