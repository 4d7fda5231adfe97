//! The keeper on its own, for programs that embed orch's libraries without the `orch` binary.

fn main() -> std::process::ExitCode {
    orch_process::keeper_main()
}
