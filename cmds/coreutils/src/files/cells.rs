//! Sizes, times and owners, as `ls`, `du` and `stat` write them.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::time::SystemTime;

use agentbox_tool::listing::Accounts;
use agentbox_tool::size;
use agentbox_tool::time::Zone;

/// How a size is shown.
#[derive(Clone)]
pub enum Scale {
    /// With a unit that suits it, each of which is this many times the one before.
    Human(u64),
    /// As a number of blocks of this size, followed by this text.
    Blocks(u64, String),
}

impl Scale {
    /// Blocks of this many bytes, with no unit.
    pub const fn plain(bytes: u64) -> Self {
        Self::Blocks(bytes, String::new())
    }

    /// A block size. A unit with no number before it is printed after each size.
    pub fn parse(text: &OsStr) -> Option<Self> {
        let text = text.to_str()?;
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            return size::parse(text).filter(|&bytes| bytes > 0).map(Self::plain);
        }
        let unit = text.to_ascii_uppercase().replace("IB", "iB").replace("KB", "kB");
        Some(Self::Blocks(size::parse(&format!("1{text}")).filter(|_| !text.is_empty())?, unit))
    }
}

#[derive(Clone, Copy, Default)]
pub enum TimeStyle {
    #[default]
    Locale,
    Iso,
    LongIso,
    FullIso,
}

/// A size, rounded up.
pub fn size(bytes: u64, scale: &Scale) -> String {
    let base = match scale {
        Scale::Blocks(size, unit) => return format!("{}{unit}", bytes.div_ceil(*size)),
        Scale::Human(base) if bytes < *base => return bytes.to_string(),
        Scale::Human(base) => u128::from(*base),
    };
    let (bytes, mut unit) = (u128::from(bytes), base);
    let mut letters = if base == 1000 { "kMGTPE" } else { "KMGTPE" };
    while bytes.div_ceil(unit) >= base {
        (unit, letters) = (unit * base, &letters[1..]);
    }
    match (bytes * 10).div_ceil(unit) {
        tenths @ ..100 => format!("{}.{}{}", tenths / 10, tenths % 10, &letters[..1]),
        _ => format!("{}{}", bytes.div_ceil(unit), &letters[..1]),
    }
}

/// A time in the local zone. One from the last six months has its hour in place of its year.
pub fn time((seconds, nanoseconds): (i64, i64), style: TimeStyle) -> String {
    const HALF_YEAR: i64 = 31_556_952 / 2;
    let Some(tm) = Zone::Local.split(seconds) else { return seconds.to_string() };
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |now| now.as_secs() as i64);
    let is_recent = (now - HALF_YEAR..=now).contains(&seconds);
    let (year, month, day) = (i64::from(tm.tm_year) + 1900, tm.tm_mon + 1, tm.tm_mday);
    let (hour, minute) = (tm.tm_hour, tm.tm_min);
    let name = &"JanFebMarAprMayJunJulAugSepOctNovDec"[tm.tm_mon as usize * 3..][..3];
    match style {
        TimeStyle::Locale if is_recent => format!("{name} {day:2} {hour:02}:{minute:02}"),
        TimeStyle::Locale => format!("{name} {day:2}  {year}"),
        TimeStyle::Iso if is_recent => format!("{month:02}-{day:02} {hour:02}:{minute:02}"),
        TimeStyle::Iso => format!("{year}-{month:02}-{day:02} "),
        TimeStyle::LongIso => format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}"),
        TimeStyle::FullIso => {
            let (second, zone) = (tm.tm_sec, tm.tm_gmtoff / 3600 * 100 + tm.tm_gmtoff / 60 % 60);
            format!(
                "{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{nanoseconds:09} {zone:+05}"
            )
        }
    }
}

/// The names of users or of groups. The system's name service is slow to start, so it is asked
/// only about those that the plain file lacks.
pub struct Owners {
    file: Accounts,
    service: fn(u32) -> std::io::Result<String>,
    known: BTreeMap<u32, Option<String>>,
}

impl Owners {
    pub fn users() -> Self {
        Self { file: Accounts::users(), service: uucore::entries::uid2usr, known: BTreeMap::new() }
    }

    pub fn groups() -> Self {
        Self { file: Accounts::groups(), service: uucore::entries::gid2grp, known: BTreeMap::new() }
    }

    pub fn name(&mut self, id: u32) -> Option<String> {
        let look_up = || self.file.name(id).map(String::from).or_else(|| (self.service)(id).ok());
        self.known.entry(id).or_insert_with(look_up).clone()
    }
}
