//! `skein sql`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use secrecy::SecretString;
use skein_api::{Error, Result};
use skein_runtime::{ADMIN, ADMIN_PASSWORD_FILE};

use super::{DEFAULT_DATA_DIR, read_script, secret_variable};
use crate::Client;
use crate::shell::{Format, run_script};

#[derive(clap::Args)]
#[command(
    after_help = "The password is SKEIN_PASSWORD or, for admin on this machine, the one saved in the data directory. \
    Failing both, it is asked for."
)]
pub(super) struct Arguments {
    /// The server to connect to.
    #[arg(long, env = "SKEIN_URL", default_value = "grpc://127.0.0.1:50051")]
    url: String,
    /// The user to log in as.
    #[arg(long, env = "SKEIN_USER", default_value = ADMIN)]
    user: String,
    /// Where to look for admin's saved password.
    #[arg(long, env = "SKEIN_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The statements to run. Without -c or -f, they are read from standard input.
    #[arg(short, long, value_name = "SQL", conflicts_with = "file", allow_hyphen_values = true)]
    command: Option<String>,
    /// A script to run.
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// How to print results.
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub(super) async fn run(arguments: Arguments) -> Result<()> {
    let mut client = Client::connect(&arguments.url).await?;
    let password = password(&arguments, client.is_local())?;
    client.log_in(&arguments.user, &password).await?;

    let script = match (arguments.command, &arguments.file) {
        (Some(command), _) => command,
        (None, Some(file)) => read_script(file)?,
        (None, None) => read_script(Path::new("/dev/stdin"))?,
    };
    run_script(&mut client, &script, arguments.format).await
}

fn password(arguments: &Arguments, server_is_local: bool) -> Result<SecretString> {
    let file = arguments.data_dir.as_deref().unwrap_or(Path::new(DEFAULT_DATA_DIR)).join(ADMIN_PASSWORD_FILE);
    // The saved password is for the server on this machine, and is sent to no other.
    let saved = || {
        let saved =
            (arguments.user == ADMIN && server_is_local).then(|| std::fs::read_to_string(&file).ok())??;
        Some(saved.trim_end().into())
    };
    if let Some(password) = secret_variable("SKEIN_PASSWORD").or_else(saved) {
        return Ok(password);
    }
    let missing = || {
        Error::unauthenticated(format!("no password was given for user {:?}", arguments.user))
            .with_hint("Set SKEIN_PASSWORD.")
    };
    if !std::io::stderr().is_terminal() {
        return Err(missing());
    }
    rpassword::prompt_password(format!("Password for {}: ", arguments.user))
        .map(SecretString::from)
        .map_err(|_| missing())
}
