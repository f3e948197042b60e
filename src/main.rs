//! The `agentbox` binary.

fn main() -> std::process::ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    use_only_builtin_name_services();
    agentbox::init(agentbox::builtin_tools()).main()
}

/// A static glibc would load the host's NSS modules, which belong to another glibc, and crash.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
fn use_only_builtin_name_services() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    let databases = [
        (c"passwd", c"files"),
        (c"group", c"files"),
        (c"initgroups", c"files"),
        (c"hosts", c"files dns"),
    ];
    for (database, services) in databases {
        // SAFETY: both are C strings, and no other thread exists yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
