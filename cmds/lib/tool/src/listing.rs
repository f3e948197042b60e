//! The columns of a long listing: a file's mode, and the names of its owners.

use std::cell::OnceCell;

/// A mode as `ls -l` shows it: `drwxr-xr-x`.
pub fn mode_letters(mode: u32) -> String {
    let mut letters = *b"?rwxrwxrwx";
    letters[0] = b"?pc?d?b?-?l?s???"[(mode >> 12 & 15) as usize];
    for bit in (0..9).filter(|bit| mode & (0o400 >> bit) == 0) {
        letters[bit + 1] = b'-';
    }
    for (bit, at, marks) in [(0o4000, 3, b"Ss"), (0o2000, 6, b"Ss"), (0o1000, 9, b"Tt")] {
        if mode & bit != 0 {
            letters[at] = marks[usize::from(letters[at] == b'x')];
        }
    }
    letters.into_iter().map(char::from).collect()
}

/// The system's users or groups, read when first needed. An unreadable file lists none.
pub struct Accounts {
    path: &'static str,
    rows: OnceCell<Vec<(u32, String)>>,
}

impl Accounts {
    /// The users.
    pub const fn users() -> Self {
        Self { path: "/etc/passwd", rows: OnceCell::new() }
    }

    /// The groups.
    pub const fn groups() -> Self {
        Self { path: "/etc/group", rows: OnceCell::new() }
    }

    /// The name that goes with a number.
    pub fn name(&self, id: u32) -> Option<&str> {
        self.rows().iter().find(|row| row.0 == id).map(|row| row.1.as_str())
    }

    /// The number that goes with a name.
    pub fn id(&self, name: &[u8]) -> Option<u32> {
        self.rows().iter().find(|row| row.1.as_bytes() == name).map(|row| row.0)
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
