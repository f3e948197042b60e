//! The `agentbox` binary.

#![forbid(unsafe_code)]

fn main() -> std::process::ExitCode {
    agentbox_sys::users::use_only_builtin_services();
    agentbox::init(agentbox::builtin_tools()).main()
}
