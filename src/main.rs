//! The `agentbox` binary.

fn main() -> std::process::ExitCode {
    agentbox::init(agentbox::builtin_tools()).main()
}
