//! jq programs.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| agentbox_jq::fuzz::program(text));
