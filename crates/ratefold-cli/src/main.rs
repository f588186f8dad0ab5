//! The `ratefold` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    ratefold_cli::run_as_program(std::env::args_os()).into()
}
