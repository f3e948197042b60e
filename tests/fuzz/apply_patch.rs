//! The input of `apply_patch`.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| agentbox_edit::fuzz::patch(text));
