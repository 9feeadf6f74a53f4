//! The `agui` command.

fn main() -> std::process::ExitCode {
    agui_testkit::command::main()
}
