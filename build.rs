//! Links the binary at a fixed address.
//!
//! A position-independent one has some 60,000 pointers to relocate at each start, which costs
//! several times what a small tool does, and leaves a megabyte of dirty pages for each fork to copy.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let features = std::env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let is_gnu = std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|env| env == "gnu");
    if is_gnu && !features.contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
