//! Shell scripts. The first byte chooses the dialect.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let [choice, text @ ..] = data {
        agentbox_sh::fuzz::script(*choice, text);
    }
});
