//! The declarations of the commands.

use agentbox_tool::Group::{Fileutils, Shellutils, Textutils};
use agentbox_tool::{Call, Cap, Exit, Result, Tool};
use uucore::sum::{Md5, Sha1, Sha224, Sha256, Sha384, Sha512};

use crate::text::checksum;
use crate::uutils::{Uutil, uutil};
use crate::{files, launch, text, words};

const READS: &[Cap] = &[Cap::ReadOnly];
const WRITES: &[Cap] = &[];
const DESTROYS: &[Cap] = &[Cap::Destructive];

/// A command that uutils implements. One with a `via` goes there first, with uutils to fall back on.
macro_rules! uu {
    ($implementation:ident, $($rest:tt)*) => { uu!($implementation via |call, uutil| Uutil::run(uutil, call), $($rest)*) };
    ($implementation:ident via $front:expr, $group:expr, $caps:expr, $synopsis:literal, $operands:literal) => {{
        const UUTIL: Uutil = uutil!($implementation);
        const FRONT: fn(&mut Call, &Uutil) -> Result<Exit> = $front;
        const USAGE: &str =
            concat!(stringify!($implementation), " ", $operands).split_at("uu_".len()).1;
        Tool::new(UUTIL.name, |call| FRONT(call, &UUTIL))
            .synopsis($synopsis)
            .usage(USAGE.trim_ascii_end())
            .group($group)
            .caps($caps)
    }};
}

/// Every command of this crate.
#[rustfmt::skip]
pub const TOOLS: &[Tool] = &[
    launch::chroot::CHROOT,
    launch::env::ENV,
    launch::nice::NICE,
    launch::nohup::NOHUP,
    launch::timeout::TIMEOUT,
    text::cat::CAT,
    text::comm::COMM,
    text::csplit::CSPLIT,
    text::fmt::FMT,
    text::fold::FOLD,
    text::head::HEAD,
    text::join::JOIN,
    text::nl::NL,
    text::pr::PR,
    text::tail::TAIL,
    text::uniq::UNIQ,
    text::wc::WC,
    words::BASENAME,
    words::DIRNAME,
    words::ECHO,
    words::FALSE,
    words::PWD,
    words::TRUE,
    uu!(uu_arch, Shellutils, READS, "Print the machine's architecture", ""),
    uu!(uu_b2sum, Textutils, READS, "Print or check BLAKE2b checksums", "[-c] [FILE]..."),
    uu!(uu_base32, Textutils, READS, "Encode or decode base32", "[-d] [-w COLS] [FILE]"),
    uu!(uu_base64, Textutils, READS, "Encode or decode base64", "[-d] [-w COLS] [FILE]"),
    uu!(uu_basenc, Textutils, READS, "Encode or decode in a chosen base", "--ENCODING [-d] [FILE]"),
    uu!(uu_chgrp, Fileutils, WRITES, "Change the group of files", "[-R] GROUP FILE..."),
    uu!(uu_chmod, Fileutils, WRITES, "Change the mode of files", "[-R] MODE FILE..."),
    uu!(uu_chown, Fileutils, WRITES, "Change the owner of files", "[-R] OWNER[:GROUP] FILE..."),
    uu!(uu_cksum, Textutils, READS, "Print or check checksums", "[-a ALGORITHM] [-c] [FILE]..."),
    uu!(uu_cp via files::cp::run, Fileutils, DESTROYS, "Copy files and directories", "[-ar] SOURCE... DEST"),
    uu!(uu_cut, Textutils, READS, "Print fields or columns of each line", "-f|-c|-b LIST [-d DELIM] [FILE]..."),
    uu!(uu_date, Shellutils, WRITES, "Print or set the date and time", "[-u] [-d DATE] [+FORMAT]"),
    uu!(uu_dd, Fileutils, DESTROYS, "Copy and convert blocks", "[if=FILE] [of=FILE] [bs=N] [count=N]"),
    uu!(uu_df, Fileutils, READS, "Show the free space of file systems", "[-h] [FILE]..."),
    uu!(uu_dir, Fileutils, READS, "List directories in columns", "[FILE]...").fails_with(2),
    uu!(uu_dircolors, Fileutils, READS, "Print the colour settings of ls", "[FILE]"),
    uu!(uu_du via files::du::run, Fileutils, READS, "Show the disk space that files use", "[-sh] [-d DEPTH] [FILE]..."),
    uu!(uu_expand, Textutils, READS, "Turn tabs into spaces", "[-t N] [FILE]..."),
    uu!(uu_expr, Shellutils, READS, "Evaluate an expression", "EXPRESSION"),
    uu!(uu_factor, Shellutils, READS, "Print prime factors", "[NUMBER]..."),
    uu!(uu_groups, Shellutils, READS, "Print a user's groups", "[USER]..."),
    uu!(uu_hostid, Shellutils, READS, "Print the host's numeric identifier", ""),
    uu!(uu_hostname, Shellutils, WRITES, "Print or set the host's name", "[-sf] [NAME]"),
    uu!(uu_id, Shellutils, READS, "Print user and group identities", "[-ugGn] [USER]..."),
    uu!(uu_install, Fileutils, DESTROYS, "Copy files and set their mode", "[-D] [-m MODE] SOURCE... DEST"),
    uu!(uu_kill, Shellutils, DESTROYS, "Send a signal to processes", "[-SIGNAL] PID..."),
    uu!(uu_link, Fileutils, WRITES, "Make a hard link", "FILE LINK"),
    uu!(uu_ln via files::ln::run, Fileutils, WRITES, "Make links", "[-sf] TARGET... LINK"),
    uu!(uu_logname, Shellutils, READS, "Print the login name", ""),
    uu!(uu_ls via files::ls::run, Fileutils, READS, "List directories", "[-laRtSh] [FILE]...").fails_with(2),
    uu!(uu_md5sum via checksum::run::<Md5>, Textutils, READS, "Print or check MD5 checksums", "[-c] [FILE]..."),
    uu!(uu_mkdir via files::mkdir::run, Fileutils, WRITES, "Make directories", "[-p] DIR..."),
    uu!(uu_mkfifo, Fileutils, WRITES, "Make named pipes", "NAME..."),
    uu!(uu_mknod, Fileutils, WRITES, "Make a special file", "NAME TYPE [MAJOR MINOR]"),
    uu!(uu_mktemp, Fileutils, WRITES, "Make a temporary file or directory", "[-d] [TEMPLATE]"),
    uu!(uu_mv via files::mv::run, Fileutils, DESTROYS, "Move or rename files", "SOURCE... DEST"),
    uu!(uu_nproc, Shellutils, READS, "Print the number of processors", "[--all]"),
    uu!(uu_numfmt, Textutils, READS, "Convert numbers to or from units", "[--to=UNIT] [--from=UNIT] [NUMBER]..."),
    uu!(uu_od, Textutils, READS, "Dump bytes in octal and other forms", "[-c] [-A RADIX] [-t TYPE] [FILE]..."),
    uu!(uu_paste, Textutils, READS, "Merge lines of files", "[-s] [-d LIST] [FILE]..."),
    uu!(uu_pathchk, Shellutils, READS, "Check that names are valid or portable", "[-p] NAME..."),
    uu!(uu_pinky, Shellutils, READS, "Describe logged-in users", "[USER]..."),
    uu!(uu_printenv, Shellutils, READS, "Print environment variables", "[NAME]...").shows_environment().fails_with(2),
    uu!(uu_printf, Shellutils, READS, "Print formatted text", "FORMAT [ARG]..."),
    uu!(uu_ptx, Textutils, WRITES, "Make a permuted index", "[FILE]..."),
    uu!(uu_readlink, Fileutils, READS, "Print where links lead", "[-f] FILE..."),
    uu!(uu_realpath, Fileutils, READS, "Print resolved absolute paths", "[--relative-to=DIR] FILE..."),
    uu!(uu_rm via files::rm::run, Fileutils, DESTROYS, "Remove files and directories", "[-rf] FILE..."),
    uu!(uu_rmdir, Fileutils, DESTROYS, "Remove empty directories", "[-p] DIR..."),
    uu!(uu_seq, Shellutils, READS, "Print a sequence of numbers", "[FIRST [STEP]] LAST"),
    uu!(uu_sha1sum via checksum::run::<Sha1>, Textutils, READS, "Print or check SHA-1 checksums", "[-c] [FILE]..."),
    uu!(uu_sha224sum via checksum::run::<Sha224>, Textutils, READS, "Print or check SHA-224 checksums", "[-c] [FILE]..."),
    uu!(uu_sha256sum via checksum::run::<Sha256>, Textutils, READS, "Print or check SHA-256 checksums", "[-c] [FILE]..."),
    uu!(uu_sha384sum via checksum::run::<Sha384>, Textutils, READS, "Print or check SHA-384 checksums", "[-c] [FILE]..."),
    uu!(uu_sha512sum via checksum::run::<Sha512>, Textutils, READS, "Print or check SHA-512 checksums", "[-c] [FILE]..."),
    uu!(uu_shred, Fileutils, DESTROYS, "Overwrite files", "[-u] FILE..."),
    uu!(uu_shuf, Textutils, WRITES, "Shuffle lines", "[-n COUNT] [-o FILE] [FILE]"),
    uu!(uu_sleep, Shellutils, READS, "Wait for a time", "SECONDS..."),
    uu!(uu_sort via text::sort::run, Textutils, WRITES, "Sort lines", "[-nruh] [-t SEP] [-k KEY] [-o FILE] [FILE]...").fails_with(2),
    uu!(uu_split, Textutils, WRITES, "Split a file into pieces", "[-l LINES] [-b BYTES] [FILE [PREFIX]]"),
    uu!(uu_stat via files::stat::run, Fileutils, READS, "Show the status of files", "[-c FORMAT] FILE..."),
    uu!(uu_stty, Shellutils, WRITES, "Print or change terminal settings", "[-a] [SETTING]..."),
    uu!(uu_sum, Textutils, READS, "Print BSD or System V checksums", "[-s] [FILE]..."),
    uu!(uu_sync, Fileutils, WRITES, "Flush cached writes to disk", "[FILE]..."),
    uu!(uu_tac, Textutils, READS, "Print lines last to first", "[FILE]..."),
    uu!(uu_tee, Shellutils, WRITES, "Copy input to output and to files", "[-a] [FILE]..."),
    uu!(uu_test, Shellutils, READS, "Test files and compare values", "EXPRESSION").aliases(&["["]),
    uu!(uu_touch via files::touch::run, Fileutils, WRITES, "Create files or change their times", "[-d DATE] FILE..."),
    uu!(uu_tr, Textutils, READS, "Translate or delete characters", "[-cds] SET1 [SET2]"),
    uu!(uu_truncate, Fileutils, DESTROYS, "Set the size of files", "-s SIZE FILE..."),
    uu!(uu_tsort, Textutils, READS, "Sort topologically", "[FILE]"),
    uu!(uu_tty, Shellutils, READS, "Print the terminal's name", "[-s]").fails_with(2),
    uu!(uu_uname, Shellutils, READS, "Describe the system", "[-asrm]"),
    uu!(uu_unexpand, Textutils, READS, "Turn spaces into tabs", "[-a] [-t N] [FILE]..."),
    uu!(uu_unlink, Fileutils, DESTROYS, "Remove one file", "FILE"),
    uu!(uu_uptime, Shellutils, READS, "Show how long the system has run", "[-ps]"),
    uu!(uu_users, Shellutils, READS, "Print the names of logged-in users", "[FILE]"),
    uu!(uu_vdir, Fileutils, READS, "List directories at length", "[FILE]...").fails_with(2),
    uu!(uu_who, Shellutils, READS, "Show who is logged in", "[-a] [FILE]"),
    uu!(uu_whoami, Shellutils, READS, "Print the user's name", ""),
    uu!(uu_yes, Shellutils, READS, "Print a line for ever", "[TEXT]..."),
];
