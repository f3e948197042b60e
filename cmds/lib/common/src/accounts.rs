//! The names and numbers of files' owners.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;

use agentbox_sys::users::{self, User};

/// The system's users, or its groups. The name service is slow to start, so it is asked only about
/// those that the plain file lacks, and once for each.
pub struct Accounts {
    path: &'static str,
    rows: OnceCell<Vec<(u32, String)>>,
    ask_name: fn(u32) -> Option<Vec<u8>>,
    ask_id: fn(&[u8]) -> Option<u32>,
    names: RefCell<BTreeMap<u32, Option<&'static str>>>,
    ids: RefCell<BTreeMap<Vec<u8>, Option<u32>>>,
}

impl Accounts {
    /// The users.
    pub fn users() -> Self {
        Self::new(
            "/etc/passwd",
            |id| Some(User::with_id(id)?.name),
            |name| Some(User::named(name)?.id),
        )
    }

    /// The groups.
    pub fn groups() -> Self {
        Self::new("/etc/group", users::group_name, users::group_id)
    }

    fn new(
        path: &'static str,
        ask_name: fn(u32) -> Option<Vec<u8>>,
        ask_id: fn(&[u8]) -> Option<u32>,
    ) -> Self {
        let (rows, names, ids) = Default::default();
        Self { path, rows, ask_name, ask_id, names, ids }
    }

    /// The name that goes with a number.
    pub fn name(&self, id: u32) -> Option<&str> {
        let ask = || Some(&*String::from_utf8_lossy(&(self.ask_name)(id)?).into_owned().leak());
        match self.rows().iter().find(|row| row.0 == id) {
            Some(row) => Some(&row.1),
            None => *self.names.borrow_mut().entry(id).or_insert_with(ask),
        }
    }

    /// The number that goes with a name.
    pub fn id(&self, name: &[u8]) -> Option<u32> {
        let ask = || (self.ask_id)(name);
        match self.rows().iter().find(|row| row.1.as_bytes() == name) {
            Some(row) => Some(row.0),
            None if name.iter().all(u8::is_ascii_digit) => None,
            None => *self.ids.borrow_mut().entry(name.into()).or_insert_with(ask),
        }
    }

    /// The number that a name or a number stands for. One that starts with `+` is no name.
    pub fn parse(&self, word: &[u8]) -> Option<u32> {
        let number = || str::from_utf8(word).ok()?.parse().ok().filter(|&id| id != u32::MAX);
        (!word.starts_with(b"+")).then(|| self.id(word)).flatten().or_else(number)
    }

    /// The names in the plain file. An unreadable one lists none.
    pub fn listed(&self) -> impl Iterator<Item = &str> {
        self.rows().iter().map(|row| row.1.as_str())
    }

    fn rows(&self) -> &[(u32, String)] {
        let row = |line: &str| {
            let mut fields = line.split(':');
            let name = fields.next()?.to_owned();
            Some((fields.nth(1)?.parse().ok()?, name))
        };
        self.rows.get_or_init(|| {
            let text = std::fs::read(self.path).unwrap_or_default();
            String::from_utf8_lossy(&text).lines().filter_map(row).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_service_knows_what_the_file_lacks() {
        for accounts in [Accounts::users(), Accounts::groups()] {
            let unlisted = Accounts { path: "/dev/null", ..accounts };
            assert_eq!((unlisted.name(0), unlisted.id(b"root")), (Some("root"), Some(0)));
            assert_eq!(
                [&b"+7"[..], b"7", b"+root"].map(|word| unlisted.parse(word)),
                [Some(7), Some(7), None]
            );
        }
    }
}
