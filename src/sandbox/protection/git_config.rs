//! Reads git's configuration files, and knows which of their keys can start no program.
//!
//! A file is let in on this reading, so it must be git's own to the byte, and refuse whatever git
//! would. A library that is lenient, or keeps a file's layout, gives no such promise.

/// One `key = value`. The section and the key are in lower case.
#[derive(Debug, PartialEq)]
pub(crate) struct Setting {
    pub section: String,
    pub subsection: Option<Vec<u8>>,
    pub key: String,
    /// A key alone has none.
    pub value: Option<Vec<u8>>,
}

/// Keys whose values are never run, in a section with a subsection (`*`) or without.
const INERT: &str = "
    core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase core.symlinks
    core.precomposeunicode core.autocrlf core.eol core.safecrlf core.quotepath core.sharedrepository
    core.sparsecheckout core.sparsecheckoutcone index.sparse
    extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees
    branch.autosetupmerge branch.autosetuprebase branch.sort branch.*.merge branch.*.rebase branch.*.description
    remote.*.fetch remote.*.push remote.*.mirror remote.*.tagopt remote.*.prune remote.*.promisor remote.*.partialclonefilter
    submodule.active submodule.*.active submodule.*.branch submodule.*.ignore submodule.*.shallow
    init.defaultbranch pull.rebase pull.ff push.default push.autosetupremote fetch.prune merge.ff merge.conflictstyle
    rebase.autostash rebase.autosquash rerere.enabled commit.gpgsign tag.gpgsign gc.auto gc.autodetach maintenance.auto
    receive.denycurrentbranch receive.denynonfastforwards lfs.repositoryformatversion";
const ADDRESSES: &str = "remote.*.url remote.*.pushurl remote.pushdefault submodule.*.url branch.*.remote branch.*.pushremote";

impl Setting {
    /// `section.key`, with `*` for any subsection.
    pub fn name(&self) -> String {
        format!(
            "{}.{}{}",
            self.section,
            if self.subsection.is_some() { "*." } else { "" },
            self.key
        )
    }

    /// Whether it is known to start no program.
    pub fn is_inert(&self) -> bool {
        let (name, value) = (self.name(), self.value.as_deref().unwrap_or_default());
        let is_among = |names: &str| names.split_whitespace().any(|it| it == name);
        ["user", "advice", "color"].contains(&self.section.as_str())
            || is_among(INERT)
            || (is_among(ADDRESSES) && is_plain_address(value))
            || (name == "submodule.*.update" && !value.starts_with(b"!"))
    }
}

/// Not an option, and not one that names a helper program, as `ext::` and an unknown scheme do.
fn is_plain_address(address: &[u8]) -> bool {
    let address = String::from_utf8_lossy(address);
    let (scheme, rest) = address.split_once("://").unwrap_or(("file", &address));
    let names_helper =
        address.split_once("::").is_some_and(|(before, _)| !before.contains(['/', '[']));
    ["http", "https", "ssh", "git", "file"].contains(&scheme)
        && !names_helper
        && !rest.split(['@', '[']).any(|part| part.starts_with('-'))
        && !address.contains(|c: char| c.is_control() || "`$;|&".contains(c))
}

/// The settings in order, or `None` for a file that git would not read.
pub(crate) fn parse(text: &[u8]) -> Option<Vec<Setting>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    if text.contains(&0) {
        return None;
    }
    let is_kept = |&(at, &byte): &(usize, &u8)| byte != b'\r' || text.get(at + 1) != Some(&b'\n');
    // The end of the file reads as ends of lines, one of which a backslash can take.
    let mut bytes = text.iter().enumerate().filter(is_kept).map(|(_, &byte)| byte).chain(*b"\n\n");
    let (mut settings, mut header) = (Vec::new(), None);
    while let Some(byte) = bytes.next() {
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' => {}
            b'#' | b';' => _ = bytes.find(|&byte| byte == b'\n'),
            b'[' => header = Some(parse_header(&mut bytes)?),
            _ if byte.is_ascii_alphabetic() => {
                let (key, mut next) = word([byte].into_iter().chain(&mut bytes), b"-")?;
                while matches!(next, b' ' | b'\t') {
                    next = bytes.next()?;
                }
                let value = match next {
                    b'\n' => None,
                    b'=' => Some(parse_value(&mut bytes)?),
                    _ => return None,
                };
                let (section, subsection) = header.clone()?;
                settings.push(Setting { section, subsection, key, value });
            }
            _ => return None,
        }
    }
    Some(settings)
}

/// Letters, digits and `more`, in lower case, and the byte after them.
fn word(bytes: impl Iterator<Item = u8>, more: &[u8]) -> Option<(String, u8)> {
    let mut word = String::new();
    for byte in bytes {
        if !byte.is_ascii_alphanumeric() && !more.contains(&byte) {
            return Some((word, byte));
        }
        word.push(byte.to_ascii_lowercase().into());
    }
    None
}

fn parse_header(bytes: &mut impl Iterator<Item = u8>) -> Option<(String, Option<Vec<u8>>)> {
    let (name, next) = word(&mut *bytes, b"-.")?;
    let (section, mut subsection) = match name.split_once('.') {
        Some((section, rest)) => (section.to_owned(), Some(Vec::from(rest))),
        None => (name, None),
    };
    if next != b']' {
        let is_blank = |byte: &u8| b" \t\r".contains(byte);
        (is_blank(&next) && bytes.find(|byte| !is_blank(byte))? == b'"').then_some(())?;
        let subsection = subsection.get_or_insert_default();
        subsection.extend((!subsection.is_empty()).then_some(b'.'));
        loop {
            match bytes.next().filter(|&byte| byte != b'\n')? {
                b'"' => break,
                b'\\' => subsection.push(bytes.next().filter(|&byte| byte != b'\n')?),
                byte => subsection.push(byte),
            }
        }
        (bytes.next()? == b']').then_some(())?;
    }
    (!section.is_empty()).then_some((section, subsection))
}

fn parse_value(bytes: &mut impl Iterator<Item = u8>) -> Option<Vec<u8>> {
    let (mut value, mut blanks, mut is_quoted) = (Vec::new(), Vec::new(), false);
    loop {
        let byte = bytes.next()?;
        match byte {
            b'\n' => return (!is_quoted).then_some(value),
            b' ' | b'\t' | b'\r' if !is_quoted => {
                blanks.extend((!value.is_empty()).then_some(byte))
            }
            b'#' | b';' if !is_quoted => return bytes.find(|&byte| byte == b'\n').map(|_| value),
            _ => {
                value.append(&mut blanks);
                match byte {
                    b'"' => is_quoted = !is_quoted,
                    b'\\' => match bytes.next()? {
                        b'\n' => {}
                        b't' => value.push(b'\t'),
                        b'b' => value.push(8),
                        b'n' => value.push(b'\n'),
                        byte @ (b'\\' | b'"') => value.push(byte),
                        _ => return None,
                    },
                    _ => value.push(byte),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_git_reads_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut rng = fastrand::Rng::with_seed(3);
        let pieces = [
            "[a]",
            "[A.b]",
            "[a \"B\\\"]\"]",
            "[core]",
            "\n",
            "\n",
            "\r\n",
            "\nk = ",
            "\nK-2=",
            "\nk\n",
            "v",
            "v w",
            "\"",
            "\" # \"",
            "\\\n",
            "\\\\",
            "\\n",
            "#",
            ";",
            "\\",
        ];
        let mut read = 0;
        for _ in 0..400 {
            let text: String = ["[s]\nk="]
                .into_iter()
                .chain((0..rng.usize(..9)).map(|_| rng.choice(pieces).unwrap()))
                .collect();
            std::fs::write(&file, &text).unwrap();
            let mut git = std::process::Command::new("git");
            let listed = git
                .args(["config", "--null", "--list", "--file"])
                .arg(file.path())
                .output()
                .unwrap();
            let line = |it: Setting| {
                let subsection =
                    it.subsection.map(|name| [&name[..], b"."].concat()).unwrap_or_default();
                let value = it.value.map(|value| [b"\n", &value[..]].concat()).unwrap_or_default();
                [it.section.as_bytes(), b".", &subsection, it.key.as_bytes(), &value, b"\0"]
                    .concat()
            };
            let ours = parse(text.as_bytes())
                .map(|settings| settings.into_iter().flat_map(line).collect::<Vec<_>>());
            read += usize::from(ours.is_some());
            assert_eq!(ours, listed.status.success().then_some(listed.stdout), "{text:?}");
        }
        assert!(read > 100);
    }

    #[test]
    fn only_what_starts_no_program_is_inert() {
        let is_inert = |text: &&str| parse(text.as_bytes()).unwrap().iter().all(Setting::is_inert);
        let url = |address| format!("[remote \"o\"] url = {address}");
        let plain = ["https://example.com/a.git", "git@example.com:a.git", "../a", "ssh://[::1]/a"]
            .map(url);
        assert_eq!(
            plain.iter().map(String::as_str).chain(["[User] name = a"]).find(|it| !is_inert(it)),
            None
        );
        let odd = ["ext::sh -c x", "helper://a", "-oProxyCommand=x:a", "ssh://-oProxyCommand=x/a"]
            .map(url);
        let others = [
            "[core] fsmonitor = x",
            "[include] path = x",
            "[alias] a = b",
            "[submodule \"a\"] update = !x",
            "[remote \"o\"] uploadpack = x",
        ];
        assert_eq!(odd.iter().map(String::as_str).chain(others).find(is_inert), None);
    }
}
