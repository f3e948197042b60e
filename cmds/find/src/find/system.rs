//! What the system calls users, groups, file systems and times. Each is read when first needed.

use std::cell::OnceCell;

use agentbox_tool::listing::Accounts;
use bstr::ByteSlice;
use jiff::tz::TimeZone;
use jiff::{Timestamp, Zoned};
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
    zone: OnceCell<TimeZone>,
}

impl Default for System {
    fn default() -> Self {
        let started = Timestamp::now().as_nanosecond();
        Self {
            started,
            owners: [Accounts::users(), Accounts::groups()],
            mounts: Table::new(),
            zone: OnceCell::new(),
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

    fn local(&self, time: Nanoseconds) -> Option<Zoned> {
        Some(
            Timestamp::from_nanosecond(time)
                .ok()?
                .to_zoned(self.zone.get_or_init(TimeZone::system).clone()),
        )
    }

    pub fn start_of_today(&self) -> Option<Nanoseconds> {
        Some(self.local(self.started)?.start_of_day().ok()?.timestamp().as_nanosecond())
    }

    /// A time outside the calendar is given in seconds.
    pub fn format_time(&self, time: Nanoseconds, format: &str) -> Vec<u8> {
        let formatted =
            self.local(time).and_then(|local| jiff::fmt::strtime::format(format, &local).ok());
        formatted.unwrap_or_else(|| (time / SECOND).to_string()).into_bytes()
    }
}
