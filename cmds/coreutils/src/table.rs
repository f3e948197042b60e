//! The declarations of the commands.

use agentbox_tool::Tool;

use crate::{date, expr, factor, files, launch, printf, seq, system, test, text, words};

/// Every command of this crate.
pub const TOOLS: &[Tool] = &[
    date::DATE,
    expr::EXPR,
    factor::FACTOR,
    files::canonical::READLINK,
    files::canonical::REALPATH,
    files::chmod::CHMOD,
    files::chown::CHGRP,
    files::chown::CHOWN,
    files::cp::CP,
    files::dd::DD,
    files::df::DF,
    files::dircolors::DIRCOLORS,
    files::du::DU,
    files::install::INSTALL,
    files::link::LINK,
    files::link::UNLINK,
    files::ln::LN,
    files::ls::DIR,
    files::ls::LS,
    files::ls::VDIR,
    files::mkdir::MKDIR,
    files::mknod::MKFIFO,
    files::mknod::MKNOD,
    files::mktemp::MKTEMP,
    files::mv::MV,
    files::pathchk::PATHCHK,
    files::rm::RM,
    files::rmdir::RMDIR,
    files::shred::SHRED,
    files::stat::STAT,
    files::sync::SYNC,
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
    system::host::ARCH,
    system::host::HOSTID,
    system::host::HOSTNAME,
    system::host::NPROC,
    system::host::UNAME,
    system::id::GROUPS,
    system::id::ID,
    system::id::LOGNAME,
    system::id::WHOAMI,
    system::logins::USERS,
    system::logins::pinky::PINKY,
    system::logins::uptime::UPTIME,
    system::logins::who::WHO,
    system::printenv::PRINTENV,
    system::sleep::SLEEP,
    system::stty::STTY,
    system::tty::TTY,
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
    text::cut::CUT,
    text::fmt::FMT,
    text::fold::FOLD,
    text::head::HEAD,
    text::join::JOIN,
    text::nl::NL,
    text::numfmt::NUMFMT,
    text::od::OD,
    text::paste::PASTE,
    text::pr::PR,
    text::ptx::PTX,
    text::shuf::SHUF,
    text::sort::SORT,
    text::split::SPLIT,
    text::tabs::EXPAND,
    text::tabs::UNEXPAND,
    text::tac::TAC,
    text::tail::TAIL,
    text::tee::TEE,
    text::tr::TR,
    text::tsort::TSORT,
    text::uniq::UNIQ,
    text::wc::WC,
    words::BASENAME,
    words::DIRNAME,
    words::ECHO,
    words::FALSE,
    words::PWD,
    words::TRUE,
    words::YES,
];

#[cfg(test)]
mod tests {
    use agentbox_tool::Cap;

    use super::*;

    const READS: &[Cap] = &[Cap::ReadOnly];
    const WRITES: &[Cap] = &[];
    const DESTROYS: &[Cap] = &[Cap::Destructive];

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
