//! sed scripts. The first byte chooses the options.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let [choice, text @ ..] = data {
        agentbox_sed::fuzz::script(*choice, text);
    }
});
