//! Runs each `sql/*.slt` file against a server of its own, through Flight SQL.
//!
//! Each `connection` of a file is a session. `${SCRATCH}` is an empty folder that SQL may reach.

mod server;
mod session;

use std::path::Path;
use std::process::ExitCode;

use sqllogictest::harness::{Arguments, Failed, Trial, glob, run};
use sqllogictest::{Runner, strict_column_validator};

use crate::server::Server;
use crate::session::Session;

pub fn run_sql_files(binary: &'static Path) -> ExitCode {
    let files = glob(concat!(env!("CARGO_MANIFEST_DIR"), "/sql/*.slt")).into_iter().flatten().flatten();
    let trials: Vec<Trial> = files
        .map(|file| {
            let name = file.file_name().unwrap_or_default().display().to_string();
            Trial::test(name, move || run_file(binary, &file))
        })
        .collect();
    if trials.is_empty() {
        eprintln!("no SQL files were found");
        return ExitCode::FAILURE;
    }
    run(&Arguments::from_args(), trials).exit_code()
}

/// Goes on after a failure, so that one run shows them all.
fn run_file(binary: &Path, file: &Path) -> Result<(), Failed> {
    let server = Server::start(binary)?;
    let mut runner = Runner::new(|| Session::open(&server));
    runner.with_column_validator(strict_column_validator);
    runner.set_var("SCRATCH".to_owned(), server.scratch().display().to_string());

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut failures = Vec::new();
    for record in sqllogictest::parse_file(file)? {
        failures.extend(runtime.block_on(runner.run_async(record)).err().map(|failure| failure.to_string()));
    }
    if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
}
