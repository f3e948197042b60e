//! jq's input. The first byte chooses between values and events.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let [choice, text @ ..] = data {
        agentbox_jq::fuzz::json(*choice, text);
    }
});
