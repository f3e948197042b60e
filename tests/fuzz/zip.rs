//! zip archives.

#![no_main]

use std::fs::File;
use std::io::Write;

use rustix::fs::{MemfdFlags, memfd_create};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut file = File::from(memfd_create("archive", MemfdFlags::CLOEXEC).unwrap());
    file.write_all(bytes).unwrap();
    agentbox_archive::fuzz_zip::archive(file);
});
