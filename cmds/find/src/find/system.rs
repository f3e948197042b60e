//! What the system calls users, groups, file systems and times. Each is read when first needed.

use std::cell::{Cell, OnceCell};
use std::time::SystemTime;

use agentbox_common::accounts::Accounts;
use agentbox_common::time::Zone;
use bstr::ByteSlice;
use rustix::fs::{Stat, makedev};

use super::entry::{Nanoseconds, SECOND};

#[derive(Clone, Copy)]
pub enum Owner {
    User,
    Group,
}

impl Owner {
    pub fn id(self, stat: &Stat) -> u32 {
        match self {
            Self::User => stat.st_uid,
            Self::Group => stat.st_gid,
        }
    }
}

type Table = OnceCell<Vec<(u64, Vec<u8>)>>;

type Row = fn(&[u8]) -> Option<(u64, &[u8])>;

pub struct System {
    pub started: Nanoseconds,
    owners: [Accounts; 2],
    mounts: Table,
    /// The widths of the columns of `-ls`, which grow with their widest entry so far.
    pub columns: Cell<[usize; 6]>,
}

impl Default for System {
    fn default() -> Self {
        let started =
            SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as Nanoseconds;
        Self {
            started,
            owners: [Accounts::users(), Accounts::groups()],
            mounts: Table::new(),
            columns: Cell::new([9, 6, 3, 8, 8, 8]),
        }
    }
}

pub fn decimal(text: &[u8]) -> Option<u64> {
    text.first().filter(|first| first.is_ascii_digit())?;
    text.to_str().ok()?.parse().ok()
}

/// A file that cannot be read is an empty table.
fn load<'t>(table: &'t Table, path: &str, row: Row) -> &'t [(u64, Vec<u8>)] {
    table.get_or_init(|| {
        let text = std::fs::read(path).unwrap_or_default();
        text.lines().filter_map(row).map(|(number, name)| (number, name.to_vec())).collect()
    })
}

impl System {
    pub fn name(&self, owner: Owner, stat: &Stat) -> Option<&[u8]> {
        self.owners[owner as usize].name(owner.id(stat)).map(str::as_bytes)
    }

    pub fn name_or_id(&self, owner: Owner, stat: &Stat) -> Vec<u8> {
        self.name(owner, stat)
            .map_or_else(|| owner.id(stat).to_string().into_bytes(), <[u8]>::to_vec)
    }

    pub fn id(&self, owner: Owner, name: &[u8]) -> Option<u64> {
        self.owners[owner as usize].id(name).map(u64::from).or_else(|| decimal(name))
    }

    pub fn file_system(&self, stat: &Stat) -> &[u8] {
        let mounts = load(&self.mounts, "/proc/self/mountinfo", |line| {
            let (major, minor) = line.fields().nth(2)?.split_once_str(":")?;
            let device = makedev(decimal(major)? as u32, decimal(minor)? as u32);
            Some((device, line.split_once_str(" - ")?.1.fields().next()?))
        });
        mounts
            .iter()
            .rfind(|(device, _)| *device == stat.st_dev)
            .map_or(b"unknown", |(_, name)| name)
    }

    pub fn start_of_today(&self) -> Option<Nanoseconds> {
        let mut day = Zone::Local.split((self.started / SECOND) as i64)?;
        (day.tm_hour, day.tm_min, day.tm_sec, day.tm_isdst) = (0, 0, 0, -1);
        Some(Nanoseconds::from(Zone::Local.join(&mut day)) * SECOND)
    }

    /// `%9f` is the nanoseconds. A time outside the calendar is given in seconds.
    pub fn format_time(&self, moment: Nanoseconds, format: &str) -> Vec<u8> {
        let seconds = moment.div_euclid(SECOND) as i64;
        let format = format.replace("%9f", &format!("{:09}", moment.rem_euclid(SECOND)));
        let formatted = Zone::Local.format(seconds, format.as_bytes());
        formatted.unwrap_or_else(|| seconds.to_string().into_bytes())
    }
}
