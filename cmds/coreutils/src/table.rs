//! The declarations of the commands.

use agentbox_tool::Group::{Fileutils, Shellutils, Textutils};
use agentbox_tool::{Cap, Tool};

use crate::uutils::{Uutil, effects};
use crate::{date, expr, files, launch, printf, seq, test, text, words};

const READS: &[Cap] = &[Cap::ReadOnly];
const WRITES: &[Cap] = &[];
const DESTROYS: &[Cap] = &[Cap::Destructive];

/// A command that uutils implements.
macro_rules! uu {
    ($implementation:ident, $group:expr, $caps:expr, $synopsis:literal, $operands:literal) => {{
        const UUTIL: Uutil = Uutil {
            name: stringify!($implementation).split_at("uu_".len()).1,
            main: $implementation::uumain,
            app: $implementation::uu_app,
        };
        const USAGE: &str =
            concat!(stringify!($implementation), " ", $operands).split_at("uu_".len()).1;
        Tool::new(UUTIL.name, |call| UUTIL.run(call))
            .synopsis($synopsis)
            .usage(USAGE.trim_ascii_end())
            .group($group)
            .caps($caps)
    }};
}

/// Every command of this crate.
#[rustfmt::skip]
pub const TOOLS: &[Tool] = &[
    date::DATE,
    expr::EXPR,
    files::canonical::READLINK,
    files::canonical::REALPATH,
    files::chmod::CHMOD,
    files::chown::CHGRP,
    files::chown::CHOWN,
    files::cp::CP,
    files::dd::DD,
    files::df::DF,
    files::du::DU,
    files::install::INSTALL,
    files::ln::LN,
    files::ls::DIR,
    files::ls::LS,
    files::ls::VDIR,
    files::mkdir::MKDIR,
    files::mktemp::MKTEMP,
    files::mv::MV,
    files::pathchk::PATHCHK,
    files::rm::RM,
    files::stat::STAT,
    files::touch::TOUCH,
    files::truncate::TRUNCATE,
    launch::chroot::CHROOT,
    launch::env::ENV,
    launch::nice::NICE,
    launch::nohup::NOHUP,
    launch::time::TIME,
    launch::timeout::TIMEOUT,
    printf::PRINTF,
    seq::SEQ,
    test::TEST,
    text::basenc::BASE32,
    text::basenc::BASE64,
    text::basenc::BASENC,
    text::cat::CAT,
    text::checksum::B2SUM,
    text::checksum::CKSUM,
    text::checksum::MD5SUM,
    text::checksum::SHA1SUM,
    text::checksum::SHA224SUM,
    text::checksum::SHA256SUM,
    text::checksum::SHA384SUM,
    text::checksum::SHA512SUM,
    text::checksum::SUM,
    text::comm::COMM,
    text::csplit::CSPLIT,
    text::fmt::FMT,
    text::fold::FOLD,
    text::head::HEAD,
    text::join::JOIN,
    text::nl::NL,
    text::numfmt::NUMFMT,
    text::od::OD,
    text::pr::PR,
    text::ptx::PTX,
    text::shuf::SHUF,
    text::sort::SORT,
    text::split::SPLIT,
    text::tabs::EXPAND,
    text::tabs::UNEXPAND,
    text::tail::TAIL,
    text::tr::TR,
    text::uniq::UNIQ,
    text::wc::WC,
    words::BASENAME,
    words::DIRNAME,
    words::ECHO,
    words::FALSE,
    words::PWD,
    words::TRUE,
    words::YES,
    uu!(uu_arch, Shellutils, READS, "Print the machine's architecture", ""),
    uu!(uu_cut, Textutils, READS, "Print fields or columns of each line", "-f|-c|-b LIST [-d DELIM] [FILE]..."),
    uu!(uu_dircolors, Fileutils, READS, "Print the colour settings of ls", "[FILE]"),
    uu!(uu_factor, Shellutils, READS, "Print prime factors", "[NUMBER]..."),
    uu!(uu_groups, Shellutils, READS, "Print a user's groups", "[USER]..."),
    uu!(uu_hostid, Shellutils, READS, "Print the host's numeric identifier", ""),
    uu!(uu_hostname, Shellutils, WRITES, "Print or set the host's name", "[-sf] [NAME]").effects(effects::hostname),
    uu!(uu_id, Shellutils, READS, "Print user and group identities", "[-ugGn] [USER]..."),
    uu!(uu_link, Fileutils, WRITES, "Make a hard link", "FILE LINK"),
    uu!(uu_logname, Shellutils, READS, "Print the login name", ""),
    uu!(uu_mkfifo, Fileutils, WRITES, "Make named pipes", "NAME..."),
    uu!(uu_mknod, Fileutils, WRITES, "Make a special file", "NAME TYPE [MAJOR MINOR]"),
    uu!(uu_nproc, Shellutils, READS, "Print the number of processors", "[--all]"),
    uu!(uu_paste, Textutils, READS, "Merge lines of files", "[-s] [-d LIST] [FILE]..."),
    uu!(uu_pinky, Shellutils, READS, "Describe logged-in users", "[USER]..."),
    uu!(uu_printenv, Shellutils, READS, "Print environment variables", "[NAME]...").shows_environment().fails_with(2),
    uu!(uu_rmdir, Fileutils, DESTROYS, "Remove empty directories", "[-p] DIR..."),
    uu!(uu_shred, Fileutils, DESTROYS, "Overwrite files", "[-u] FILE..."),
    uu!(uu_sleep, Shellutils, READS, "Wait for a time", "SECONDS..."),
    uu!(uu_stty, Shellutils, WRITES, "Print or change terminal settings", "[-a] [SETTING]..."),
    uu!(uu_sync, Fileutils, WRITES, "Flush cached writes to disk", "[FILE]..."),
    uu!(uu_tac, Textutils, READS, "Print lines last to first", "[FILE]..."),
    uu!(uu_tee, Shellutils, DESTROYS, "Copy input to output and to files", "[-a] [FILE]...").effects(effects::tee),
    uu!(uu_tsort, Textutils, READS, "Sort topologically", "[FILE]"),
    uu!(uu_tty, Shellutils, READS, "Print the terminal's name", "[-s]").fails_with(2),
    uu!(uu_uname, Shellutils, READS, "Describe the system", "[-asrm]"),
    uu!(uu_unlink, Fileutils, DESTROYS, "Remove one file", "FILE"),
    uu!(uu_uptime, Shellutils, READS, "Show how long the system has run", "[-ps]"),
    uu!(uu_users, Shellutils, READS, "Print the names of logged-in users", "[FILE]"),
    uu!(uu_who, Shellutils, READS, "Show who is logged in", "[-a] [FILE]"),
    uu!(uu_whoami, Shellutils, READS, "Print the user's name", ""),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_invocation_has_the_caps_of_what_it_does() {
        let spawns: &[Cap] = &[Cap::SpawnsProcesses];
        for (caps, lines) in [
            (
                READS,
                "sort -k2 f|sort -t -o f|sort +1 -2 f|shuf -n1 f|uniq -f 1 f|uniq f -|tee|dd if=f|split -n 1/2 f|date -d now +%F|mktemp -u|ptx f g|hostname -s",
            ),
            (
                WRITES,
                "tee -a f|ln -s a b|install -d a|date -s now|date 01010000|mktemp|hostname h|cp -n a b",
            ),
            (
                DESTROYS,
                "sort -ro f f|sort f --out=f|shuf -o f|uniq f g|tee f|tee -- -a|dd of=f|ln -sf a b|ln -b a b|install a b|split f|csplit f 1|ptx -G f g|cp a b|cp -ni a b|sort --bad",
            ),
            (spawns, "time ls -o f|time -ao f ls"),
            (&[Cap::Destructive, Cap::SpawnsProcesses], "time -o f ls"),
        ] {
            for line in lines.split('|') {
                let words: Vec<std::ffi::OsString> = line.split(' ').map(Into::into).collect();
                let tool = TOOLS.iter().find(|tool| words[0] == tool.name).unwrap();
                assert_eq!(tool.caps_of(tool.name, &words[1..]), caps, "{line}");
            }
        }
    }
}
