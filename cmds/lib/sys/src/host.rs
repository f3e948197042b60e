//! What the C library knows of this machine and of others' names.

use std::ffi::{CStr, CString};

/// See `man 3 gethostid`.
pub fn id() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::gethostid() as u32 }
}

/// How many processors there are, whether or not this process may use them.
pub fn installed_processors() -> u64 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }.max(1) as u64
}

/// The name that the resolver has for a host, if it knows the host.
pub fn canonical_name(host: &str) -> Option<String> {
    let (host, mut found) = (CString::new(host).ok()?, std::ptr::null_mut());
    // SAFETY: zeros are valid hints. On success `found` is a list that is ours to free, and its
    // name is null or a C string.
    unsafe {
        let hints = libc::addrinfo { ai_flags: libc::AI_CANONNAME, ..std::mem::zeroed() };
        if libc::getaddrinfo(host.as_ptr(), std::ptr::null(), &hints, &mut found) != 0 {
            return None;
        }
        let name = Some((*found).ai_canonname).filter(|name| !name.is_null());
        let name = name.map(|name| CStr::from_ptr(name).to_string_lossy().into());
        libc::freeaddrinfo(found);
        name
    }
}
