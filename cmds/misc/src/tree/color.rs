//! The colours of names, from `TREE_COLORS` or `LS_COLORS`.

use std::env;
use std::os::unix::ffi::OsStringExt;

use bstr::ByteSlice;

const USUAL: &str =
    "no=00:fi=00:di=01;34:ln=01;36:pi=40;33:so=01;35:bd=40;33;01:cd=40;33;01:or=40;31;01:ex=01;32";

pub struct Colors(Vec<u8>);

impl Colors {
    pub fn from_environment() -> Self {
        let given = env::var_os("TREE_COLORS").or_else(|| env::var_os("LS_COLORS"));
        Self(given.filter(|text| !text.is_empty()).map_or(USUAL.into(), OsStringExt::into_vec))
    }

    fn find(&self, is_wanted: impl Fn(&[u8]) -> bool) -> Option<&[u8]> {
        let mut entries = self.0.rsplit_str(":").filter_map(|entry| entry.split_once_str("="));
        entries.find(|(key, _)| is_wanted(key)).map(|(_, color)| color)
    }

    pub fn of(&self, name: &[u8], mode: u32, is_broken: bool) -> Option<&[u8]> {
        let first = |keys: &[(&str, bool)]| {
            let mut keys = keys.iter().filter(|(_, applies)| *applies);
            keys.find_map(|(key, _)| self.find(|found| found == key.as_bytes()))
        };
        let has = |bits: u32| mode & bits == bits;
        match mode & libc::S_IFMT {
            libc::S_IFLNK => first(&[("or", is_broken), ("ln", true)]),
            libc::S_IFDIR => first(&[
                ("tw", has(0o1002)),
                ("st", mode & 0o1002 == 0o1000),
                ("ow", has(2)),
                ("di", true),
            ]),
            libc::S_IFIFO => first(&[("pi", true)]),
            libc::S_IFSOCK => first(&[("so", true)]),
            libc::S_IFBLK => first(&[("bd", true)]),
            libc::S_IFCHR => first(&[("cd", true)]),
            libc::S_IFREG => {
                first(&[("su", has(0o4000)), ("sg", has(0o2000)), ("ex", mode & 0o111 != 0)])
                    .or_else(|| {
                        self.find(|key| {
                            key.strip_prefix(b"*").is_some_and(|end| name.ends_with(end))
                        })
                    })
                    .or_else(|| first(&[("fi", true)]))
            }
            _ => first(&[("no", true)]),
        }
    }
}
