//! Moves the lines of the calls that were running into the audit log, when the server dies.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::fd::AsFd;

use agentbox_tool::Exit;

/// The `argv[0]` of the watcher. It lacks the program's name, so that `pkill -f` of that spares it.
pub(crate) const WATCHER_NAME: &str = "audit-journal";

/// Moves the lines of the calls that never ended into the log.
pub(crate) fn recover(mut journal: &File, mut log: &File) -> io::Result<()> {
    journal.rewind()?;
    let (mut reader, mut entry, mut running) =
        (BufReader::new(journal), Vec::new(), BTreeMap::new());
    while reader.read_until(b'\n', &mut entry)? > 0 && entry.ends_with(b"\n") {
        let text = String::from_utf8_lossy(&entry);
        let (number, line) = text.split_once(' ').unwrap_or((text.trim_end(), ""));
        if let Ok(number) = number.parse::<u64>() {
            running.insert(number, line.to_owned());
        }
        entry.clear();
    }
    log.write_all(running.into_values().collect::<String>().as_bytes())?;
    journal.set_len(0)
}

/// The watcher: its input ends with the server, its output is the log, and its stderr the journal.
pub(super) fn watch() -> ! {
    let _ = rustix::thread::set_name(c"audit-journal");
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    let [log, journal] =
        [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    if let (Ok(log), Ok(journal)) = (log, journal)
        && recover(&journal.into(), &log.into()).is_ok()
    {
        let _ = std::env::var_os("JOURNAL").map(fs::remove_file);
    }
    agentbox_tool::exit(Exit::SUCCESS)
}
