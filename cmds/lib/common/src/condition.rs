//! What the operators of `test` ask, for the tool and for the shell.

use std::cmp::Ordering;

use rustix::fs::{Access, AtFlags, CWD, FileType, Stat, accessat, lstat};

/// What `operator` asks of the order of two integers, if it is such an operator.
pub fn of_integers(operator: &[u8]) -> Option<fn(Ordering) -> bool> {
    Some(match operator {
        b"-eq" => Ordering::is_eq,
        b"-ne" => Ordering::is_ne,
        b"-lt" => Ordering::is_lt,
        b"-le" => Ordering::is_le,
        b"-gt" => Ordering::is_gt,
        b"-ge" => Ordering::is_ge,
        _ => return None,
    })
}

/// How a name leads to a file's status.
pub type LookUp = fn(&[u8]) -> Option<Stat>;

/// Compares two strings, or the files that they name. Any other operator is taken for `=`.
pub fn of_texts(left: &[u8], operator: &[u8], right: &[u8], status: LookUp) -> bool {
    let modified = |name| status(name).map(|file| (file.st_mtime, file.st_mtime_nsec));
    let identity = |name| status(name).map(|file| (file.st_dev, file.st_ino));
    match operator {
        b"!=" => left != right,
        b"<" => left < right,
        b">" => left > right,
        b"-nt" => modified(left) > modified(right),
        b"-ot" => modified(left) < modified(right),
        b"-ef" => identity(left).is_some_and(|file| identity(right) == Some(file)),
        _ => left == right,
    }
}

/// Answers `-LETTER operand`. Any other letter is taken for `e`.
pub fn of_one(letter: u8, operand: &[u8], status: LookUp) -> bool {
    let may = |access| accessat(CWD, operand, access, AtFlags::EACCESS).is_ok();
    match letter {
        b'n' => !operand.is_empty(),
        b'z' => operand.is_empty(),
        b'h' | b'L' => lstat(operand).is_ok_and(|file| of_status(letter, &file)),
        b'r' => may(Access::READ_OK),
        b'w' => may(Access::WRITE_OK),
        b'x' => may(Access::EXEC_OK),
        _ => status(operand).is_some_and(|file| of_status(letter, &file)),
    }
}

fn of_status(letter: u8, file: &Stat) -> bool {
    let kind = FileType::from_raw_mode(file.st_mode);
    match letter {
        b'b' => kind == FileType::BlockDevice,
        b'c' => kind == FileType::CharacterDevice,
        b'd' => kind == FileType::Directory,
        b'f' => kind == FileType::RegularFile,
        b'h' | b'L' => kind == FileType::Symlink,
        b'p' => kind == FileType::Fifo,
        b'S' => kind == FileType::Socket,
        b'u' => file.st_mode & libc::S_ISUID != 0,
        b'g' => file.st_mode & libc::S_ISGID != 0,
        b'k' => file.st_mode & libc::S_ISVTX != 0,
        b's' => file.st_size > 0,
        b'O' => file.st_uid == rustix::process::geteuid().as_raw(),
        b'G' => file.st_gid == rustix::process::getegid().as_raw(),
        b'N' => (file.st_mtime, file.st_mtime_nsec) > (file.st_atime, file.st_atime_nsec),
        _ => true,
    }
}
