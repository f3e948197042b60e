//! What one invocation of a uutils command can do. An option that is not listed counts as the worst.

use std::ffi::OsString;

use agentbox_tool::effects::Effects;
use agentbox_tool::options::{Opt, scan};

const fn flag(names: &'static str) -> Opt<()> {
    Opt::flag(names, "", |()| {})
}

pub fn tee(_: &str, words: &[OsString]) -> Option<Effects> {
    let others = Opt::optional("--output-error", "", "", |(), _| Ok(()));
    let scan = scan(&[flag("-a --append"), flag("-i -p --ignore-interrupts"), others], words)?;
    let has_files = !scan.operands.is_empty();
    Some(Effects::READS.writes_if(has_files).destroys_if(has_files && !scan.has("-a")))
}

pub fn hostname(_: &str, words: &[OsString]) -> Option<Effects> {
    let scan = scan(&[flag("-d -f -i -s --domain --fqdn --ip-address --short")], words)?;
    Some(Effects::READS.writes_if(!scan.operands.is_empty()))
}
