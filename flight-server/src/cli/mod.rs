//! The command line.

mod backup;
mod doors;
mod logging;
mod reset_password;
mod resources;
mod serve;
mod sql;
mod units;
mod worker;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use secrecy::SecretString;
use skein_api::{Error, Result};
use skein_runtime::MasterKey;
use tokio::signal::unix::{SignalKind, signal};

const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";
const DEFAULT_DATA_DIR: &str = "skein-data";

/// One SQL statement across Kafka topics, lake tables and your own, over Arrow Flight SQL.
#[derive(Parser)]
#[command(name = "skein", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server.
    Serve(Box<serve::Arguments>),
    /// Run parts of a server's queries.
    Worker(Box<worker::Arguments>),
    /// Run SQL, at a prompt or from a script.
    Sql(sql::Arguments),
    /// Copy a data directory as it is at one moment. Its server may be running.
    Backup(backup::Arguments),
    /// Give admin a new password, while the server is stopped.
    ResetPassword(reset_password::Arguments),
    /// Serve a live topic, an Iceberg table and a native table, with nothing else installed. Loopback addresses only.
    Demo {
        #[command(flatten)]
        doors: doors::Doors,
        /// Stop after printing the result.
        #[arg(long)]
        exit: bool,
    },
    /// Print a script that lets a shell complete commands and flags.
    Completions { shell: clap_complete::Shell },
}

/// Runs the program with the process's own arguments.
pub fn run() -> ExitCode {
    let command = Arguments::parse().command;
    let format = match &command {
        Command::Serve(arguments) => arguments.resources.log_format,
        Command::Worker(arguments) => arguments.resources.log_format,
        _ => logging::Format::Text,
    };
    logging::start(
        matches!(command, Command::Serve(_) | Command::Worker(_) | Command::ResetPassword(_)),
        format,
    );
    crate::install_tls_provider();
    match block_on(command) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("ERROR: {error}");
            ExitCode::FAILURE
        }
    }
}

fn block_on(command: Command) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .thread_name("skein-network")
        .thread_stack_size(skein_runtime::STACK_SIZE)
        .enable_all()
        .build()
        .map_err(|error| Error::internal("could not start the network threads").with_detail(error))?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Serve(arguments) => serve::run(*arguments).await.map(|()| ExitCode::SUCCESS),
            Command::Worker(arguments) => worker::run(*arguments).await.map(|()| ExitCode::SUCCESS),
            Command::Sql(arguments) => sql::run(arguments).await,
            Command::Backup(arguments) => backup::run(arguments).map(|()| ExitCode::SUCCESS),
            Command::ResetPassword(arguments) => reset_password::run(arguments).map(|()| ExitCode::SUCCESS),
            Command::Demo { doors, exit } => {
                crate::demo::run(doors.addresses(), exit).await.map(|()| ExitCode::SUCCESS)
            }
            Command::Completions { shell } => print_completions(shell).map(|()| ExitCode::SUCCESS),
        }
    });
    // A blocked write to standard output must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "skein", &mut script);
    std::io::stdout()
        .write_all(&script)
        .map_err(|error| Error::invalid("could not print the script").with_detail(error))
}

fn master_key(file: Option<PathBuf>) -> MasterKey {
    file.map(MasterKey::File)
        .or_else(|| secret_variable("SKEIN_KEY").map(MasterKey::Text))
        .unwrap_or_default()
}

/// Secrets come from variables and never from flags, which other users of the machine can read.
pub(crate) fn secret_variable(name: &str) -> Option<SecretString> {
    std::env::var(name).ok().filter(|value| !value.is_empty()).map(SecretString::from)
}

/// Ready once SIGINT or SIGTERM arrives. Listening starts now, not at the first poll.
pub(crate) fn stop_requested() -> Result<impl Future<Output = ()>> {
    let listen = |kind| {
        signal(kind).map_err(|error| Error::internal("could not listen for signals").with_detail(error))
    };
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

fn read_script(path: &std::path::Path) -> Result<String> {
    let text = std::fs::read_to_string(path)
        .map_err(|error| Error::invalid(format!("could not read {path:?}")).with_detail(error))?;
    Ok(text.strip_prefix('\u{feff}').map_or_else(|| text.clone(), str::to_owned))
}
