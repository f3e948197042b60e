//! Links the binary so that it starts and forks quickly.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let features = std::env::var("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let is_gnu = std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|env| env == "gnu");
    if is_gnu && !features.contains("crt-static") {
        // At a fixed address. Relocating its pointers costs several times what a small tool does, and
        // leaves a megabyte of dirty pages for each fork to copy.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder inside, which is one library less to load and to map in each fork.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
    }
}
