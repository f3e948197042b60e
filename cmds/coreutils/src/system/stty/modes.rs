//! The names of a terminal's settings, and what each stands for.

use libc::*;
use rustix::termios::SpecialCodeIndex as Code;

/// The four words of flags, in the order in which `-g` prints them.
pub type Words = [u32; 4];
pub const INPUT: usize = 0;
pub const OUTPUT: usize = 1;
pub const CONTROL: usize = 2;
pub const LOCAL: usize = 3;

/// One bit, or one value of a field of several.
#[derive(Clone, Copy)]
pub struct Mode {
    /// The first is the one that is printed.
    pub names: &'static str,
    pub bits: u32,
    pub field: Option<u32>,
}

const fn flag(names: &'static str, bits: u32) -> Mode {
    Mode { names, bits, field: None }
}

const fn choice(names: &'static str, bits: u32, field: u32) -> Mode {
    Mode { names, bits, field: Some(field) }
}

/// Each word of flags and its modes, in the order in which they are printed.
#[rustfmt::skip]
pub const MODES: [(usize, &[Mode]); 4] = [
    (CONTROL, &[
        flag("parenb", PARENB), flag("parodd", PARODD), flag("cmspar", CMSPAR),
        choice("cs5", CS5, CSIZE), choice("cs6", CS6, CSIZE), choice("cs7", CS7, CSIZE),
        choice("cs8", CS8, CSIZE), flag("hupcl hup", HUPCL), flag("cstopb", CSTOPB),
        flag("cread", CREAD), flag("clocal", CLOCAL), flag("crtscts", CRTSCTS),
    ]),
    (INPUT, &[
        flag("ignbrk", IGNBRK), flag("brkint", BRKINT), flag("ignpar", IGNPAR),
        flag("parmrk", PARMRK), flag("inpck", INPCK), flag("istrip", ISTRIP), flag("inlcr", INLCR),
        flag("igncr", IGNCR), flag("icrnl", ICRNL), flag("ixon", IXON), flag("ixoff tandem", IXOFF),
        flag("iuclc", 0o1000), flag("ixany", IXANY), flag("imaxbel", IMAXBEL), flag("iutf8", IUTF8),
    ]),
    (OUTPUT, &[
        flag("opost", OPOST), flag("olcuc", OLCUC), flag("ocrnl", OCRNL), flag("onlcr", ONLCR),
        flag("onocr", ONOCR), flag("onlret", ONLRET), flag("ofill", OFILL), flag("ofdel", OFDEL),
        choice("nl1", NL1, NLDLY), choice("nl0", NL0, NLDLY), choice("cr3", CR3, CRDLY),
        choice("cr2", CR2, CRDLY), choice("cr1", CR1, CRDLY), choice("cr0", CR0, CRDLY),
        choice("tab3", TAB3, TABDLY), choice("tab2", TAB2, TABDLY), choice("tab1", TAB1, TABDLY),
        choice("tab0", TAB0, TABDLY), choice("bs1", BS1, BSDLY), choice("bs0", BS0, BSDLY),
        choice("vt1", VT1, VTDLY), choice("vt0", VT0, VTDLY), choice("ff1", FF1, FFDLY),
        choice("ff0", FF0, FFDLY),
    ]),
    (LOCAL, &[
        flag("isig", ISIG), flag("icanon", ICANON), flag("iexten", IEXTEN), flag("echo", ECHO),
        flag("echoe crterase", ECHOE), flag("echok", ECHOK), flag("echonl", ECHONL),
        flag("noflsh", NOFLSH), flag("xcase", 0o4), flag("tostop", TOSTOP),
        flag("echoprt prterase", ECHOPRT), flag("echoctl ctlecho", ECHOCTL),
        flag("echoke crtkill", ECHOKE), flag("flusho", FLUSHO), flag("extproc", EXTPROC),
    ]),
];

/// Each special character's names, its place as `-g` prints it, and its usual value.
pub const CHARACTERS: [(&str, usize, Code, u8); 17] = [
    ("intr", VINTR, Code::VINTR, 3),
    ("quit", VQUIT, Code::VQUIT, 28),
    ("erase", VERASE, Code::VERASE, 127),
    ("kill", VKILL, Code::VKILL, 21),
    ("eof", VEOF, Code::VEOF, 4),
    ("eol", VEOL, Code::VEOL, 0),
    ("eol2", VEOL2, Code::VEOL2, 0),
    ("swtch", VSWTC, Code::VSWTC, 0),
    ("start", VSTART, Code::VSTART, 17),
    ("stop", VSTOP, Code::VSTOP, 19),
    ("susp", VSUSP, Code::VSUSP, 26),
    ("rprnt", VREPRINT, Code::VREPRINT, 18),
    ("werase", VWERASE, Code::VWERASE, 23),
    ("lnext", VLNEXT, Code::VLNEXT, 22),
    ("discard", VDISCARD, Code::VDISCARD, 15),
    ("min", VMIN, Code::VMIN, 1),
    ("time", VTIME, Code::VTIME, 0),
];

/// What `sane` sets, besides the usual characters.
pub const SANE: &str = "cread -ignbrk brkint -inlcr -igncr icrnl -ixoff -iuclc -ixany imaxbel -iutf8
    opost -olcuc -ocrnl onlcr -onocr -onlret -ofill -ofdel nl0 cr0 tab0 bs0 vt0 ff0 isig icanon iexten
    echo echoe echok -echonl -noflsh -xcase -tostop -echoprt echoctl echoke -flusho -extproc";

/// The settings that a name stands for.
pub fn combination(name: &str) -> Option<&'static str> {
    Some(match name {
        "cbreak" => "-icanon",
        "-cbreak" => "icanon",
        "cooked" | "-raw" => "brkint ignpar istrip icrnl ixon opost isig icanon",
        "raw" | "-cooked" => {
            "-ignbrk -brkint -ignpar -parmrk -inpck -istrip -inlcr -igncr -icrnl -ixon -ixoff -iuclc
             -ixany -imaxbel -iutf8 -opost -isig -icanon -xcase min 1 time 0"
        }
        "crt" => "echoe echoctl echoke",
        "dec" => "echoe echoctl echoke -ixany intr ^c erase ^? kill ^u",
        "decctlq" => "-ixany",
        "-decctlq" => "ixany",
        "ek" => "erase ^? kill ^u",
        "evenp" | "parity" => "parenb -parodd cs7",
        "oddp" => "parenb parodd cs7",
        "-evenp" | "-parity" | "-oddp" => "-parenb cs8",
        "lcase" | "LCASE" => "xcase iuclc olcuc",
        "-lcase" | "-LCASE" => "-xcase -iuclc -olcuc",
        "litout" => "-parenb -istrip -opost cs8",
        "-litout" => "parenb istrip opost cs7",
        "nl" => "-icrnl -onlcr",
        "-nl" => "icrnl -inlcr -igncr onlcr -ocrnl -onlret",
        "pass8" => "-parenb -istrip cs8",
        "-pass8" => "parenb istrip cs7",
        "tabs" => "tab0",
        "-tabs" => "tab3",
        _ => return None,
    })
}

impl Mode {
    /// The mode that a setting such as `-echo` names, its word of flags, and whether it is turned on.
    pub fn named(setting: &str) -> Option<(Self, usize, bool)> {
        let (name, is_on) = setting.strip_prefix('-').map_or((setting, true), |name| (name, false));
        let mut all =
            MODES.iter().flat_map(|&(word, modes)| modes.iter().map(move |&it| (it, word, is_on)));
        all.find(|(it, ..)| {
            it.names.split(' ').any(|known| known == name) && (is_on || it.field.is_none())
        })
    }

    pub fn set(self, word: &mut u32, is_on: bool) {
        *word = *word & !self.field.unwrap_or(self.bits) | if is_on { self.bits } else { 0 };
    }

    /// The setting that describes it in `word`. Of a field's values, only one does.
    pub fn describe(self, word: u32) -> Option<String> {
        let name = self.names.split(' ').next()?;
        match word & self.field.unwrap_or(self.bits) == self.bits {
            true => Some(name.into()),
            false => self.field.is_none().then(|| format!("-{name}")),
        }
    }
}
