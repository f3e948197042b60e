//! Users and groups, from the system's name service.

use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::MaybeUninit;

/// A user's entry.
#[derive(Debug, PartialEq)]
pub struct User {
    /// The login name.
    pub name: Vec<u8>,
    /// The user's number.
    pub id: u32,
    /// The number of the login group.
    pub group: u32,
    /// The home directory.
    pub home: Vec<u8>,
    /// The full name, and whatever follows it after commas.
    pub comment: Vec<u8>,
    /// The login shell.
    pub shell: Vec<u8>,
}

type Reentrant<K, E> = unsafe extern "C" fn(K, *mut E, *mut c_char, usize, *mut *mut E) -> c_int;

/// Calls one of the `get*_r` functions, and gives the entry to `copy` while its strings are live.
///
/// # Safety
///
/// A key that is a pointer must be to a C string.
unsafe fn look_up<K: Copy, E, T>(get: Reentrant<K, E>, key: K, copy: fn(&E) -> T) -> Option<T> {
    for size in (10..26).map(|power| 1 << power) {
        let (mut entry, mut strings) = (MaybeUninit::uninit(), vec![0; size]);
        let mut found = std::ptr::null_mut();
        // SAFETY: the buffer's size is given, and `found` is left null or points to the filled entry.
        unsafe {
            if get(key, entry.as_mut_ptr(), strings.as_mut_ptr(), size, &mut found) != libc::ERANGE
            {
                return found.as_ref().map(copy);
            }
        }
    }
    None
}

/// # Safety
///
/// `field` must be null or a C string.
unsafe fn bytes(field: *const c_char) -> Vec<u8> {
    // SAFETY: by the caller's word.
    if field.is_null() { Vec::new() } else { unsafe { CStr::from_ptr(field) }.to_bytes().into() }
}

fn user(entry: &libc::passwd) -> User {
    let fields = [entry.pw_name, entry.pw_dir, entry.pw_gecos, entry.pw_shell];
    // SAFETY: only `look_up` calls this, with an entry that the C library filled.
    let [name, home, comment, shell] = fields.map(|field| unsafe { bytes(field) });
    User { name, id: entry.pw_uid, group: entry.pw_gid, home, comment, shell }
}

impl User {
    /// The one with this number.
    pub fn with_id(id: u32) -> Option<Self> {
        // SAFETY: the key is a number.
        unsafe { look_up(libc::getpwuid_r, id, user) }
    }

    /// The one with this name.
    pub fn named(name: &[u8]) -> Option<Self> {
        let name = CString::new(name).ok()?;
        // SAFETY: the key is a C string.
        unsafe { look_up(libc::getpwnam_r, name.as_ptr(), user) }
    }

    /// The real user of this process.
    pub fn current() -> Option<Self> {
        // SAFETY: the call has no preconditions.
        Self::with_id(unsafe { libc::getuid() })
    }

    /// The groups that it gets at login.
    pub fn groups(&self) -> Vec<u32> {
        let (name, mut groups) = (CString::new(&*self.name).unwrap_or_default(), Vec::new());
        loop {
            let mut count = groups.len() as c_int;
            // SAFETY: the name is a C string, and the list has room for `count` numbers.
            let fits = unsafe {
                libc::getgrouplist(name.as_ptr(), self.group, groups.as_mut_ptr(), &mut count)
            } >= 0;
            let has_grown = count as usize > groups.len();
            groups.resize(count as usize, self.group);
            if fits || !has_grown {
                return groups;
            }
        }
    }
}

/// The name that this process's session logged in with.
pub fn login_name() -> Option<Vec<u8>> {
    crate::threads::assert_alone();
    // SAFETY: the result is null or a C string, and no other thread can overwrite it.
    Some(unsafe { bytes(libc::getlogin()) }).filter(|name| !name.is_empty())
}

/// The name of the group with this number.
pub fn group_name(id: u32) -> Option<Vec<u8>> {
    // SAFETY: the key is a number, and the entry is one that the C library filled.
    unsafe { look_up(libc::getgrgid_r, id, |entry| bytes(entry.gr_name)) }
}

/// The number of the group with this name.
pub fn group_id(name: &[u8]) -> Option<u32> {
    let name = CString::new(name).ok()?;
    // SAFETY: the key is a C string.
    unsafe { look_up(libc::getgrnam_r, name.as_ptr(), |entry| entry.gr_gid) }
}

/// Keeps a static glibc to the name services that are built into it. It would load the host's
/// modules, which belong to another glibc, and crash. Call it before any thread starts.
pub fn use_only_builtin_services() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    for (database, services) in [
        (c"passwd", c"files"),
        (c"group", c"files"),
        (c"initgroups", c"files"),
        (c"hosts", c"files dns"),
    ] {
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        crate::threads::assert_alone();
        // SAFETY: both are C strings, and no other thread is looking anything up.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_and_its_number_lead_to_each_other() {
        let root = User::with_id(0).unwrap();
        assert_eq!(group_id(&group_name(root.group).unwrap()), Some(root.group));
        assert_eq!(User::named(&root.name), Some(root));
        assert_eq!((User::named(b"no such user"), group_id(b"a\0b")), (None, None));
    }
}
