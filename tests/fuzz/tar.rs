//! tar archives.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| agentbox_archive::fuzz_tar::archive(bytes));
