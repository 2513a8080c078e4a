//! `skein sql`

use std::io::{IsTerminal, stderr, stdin};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use secrecy::SecretString;
use skein_api::{Error, Result};
use skein_runtime::{ADMIN, ADMIN_PASSWORD_FILE, Engine, EngineConfig};

use super::{DEFAULT_ADDRESS, DEFAULT_DATA_DIR, master_key, read_script, secret_variable};
use crate::Client;
use crate::client::ClientTls;
use crate::shell::{Backend, Format, Login, Shell};

#[derive(clap::Args)]
#[command(
    after_help = "The password is SKEIN_PASSWORD or, for admin on this machine, the one saved in the data directory. \
    Failing both, it is asked for.\nSKEIN_HISTORY names the history file, ~/.skein_history by default. Empty, it keeps none."
)]
pub(super) struct Arguments {
    // Not clap's `env`, with which SKEIN_URL would conflict with --local.
    /// The server, as grpc://host:port or grpc+tls://host:port. [default: SKEIN_URL, or grpc://127.0.0.1:50051]
    #[arg(long)]
    url: Option<String>,
    /// Run the engine in this process, with the current directory allowed.
    #[arg(long, conflicts_with_all = ["url", "tls_ca", "tls_cert", "tls_key"])]
    local: bool,
    /// The user to log in as.
    #[arg(long, env = "SKEIN_USER", default_value = ADMIN)]
    user: String,
    /// Where to look for admin's saved password. With --local, the data directory, which is otherwise temporary.
    #[arg(long, env = "SKEIN_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// With --local, the key of a data directory that does not hold its own.
    #[arg(long, env = "SKEIN_KEY_FILE", value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// The certificate authorities to trust, in place of the system's.
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// A certificate to show to a server that asks for one.
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The key of that certificate.
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The statements to run. Without -c or -f, they are read from standard input, or at a prompt.
    #[arg(short, long, value_name = "SQL", conflicts_with = "file", allow_hyphen_values = true)]
    command: Option<String>,
    /// A script to run.
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// How to print results.
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Say how long each statement of a script took, on standard error.
    #[arg(long)]
    timing: bool,
}

pub(super) async fn run(arguments: Arguments) -> Result<ExitCode> {
    let script = script(&arguments)?;
    let is_stdin = arguments.command.is_none() && arguments.file.as_deref().is_none_or(|file| file == "-");
    let backend = if arguments.local { local(&arguments)? } else { remote(&arguments).await? };
    let shell = Shell::new(backend, arguments.format, arguments.timing || script.is_none());
    match script {
        Some(script) => shell.run_script(&script, is_stdin).await,
        None => shell.converse().await,
    }
}

/// `None` if a person is to type the statements.
fn script(arguments: &Arguments) -> Result<Option<String>> {
    match (&arguments.command, &arguments.file) {
        (Some(command), _) => Ok(Some(command.clone())),
        (None, Some(file)) if file != Path::new("-") => read_script(file).map(Some),
        (None, None) if stdin().is_terminal() => Ok(None),
        (None, _) => std::io::read_to_string(stdin())
            .map(Some)
            .map_err(|error| Error::invalid("could not read standard input").with_detail(error)),
    }
}

fn local(arguments: &Arguments) -> Result<Backend> {
    let here = std::env::current_dir()
        .map_err(|error| Error::invalid("could not find the current directory").with_detail(error))?;
    let (data_dir, scratch) = match &arguments.data_dir {
        Some(data_dir) => (data_dir.clone(), None),
        None => {
            let scratch = tempfile::Builder::new().prefix("skein-sql-").tempdir();
            let scratch = scratch
                .map_err(|error| Error::internal("could not create a temporary folder").with_detail(error))?;
            (scratch.path().join("data"), Some(scratch))
        }
    };
    let engine = Engine::open(EngineConfig {
        data_dir,
        master_key: master_key(arguments.key_file.clone()),
        admin_password: secret_variable("SKEIN_ADMIN_PASSWORD"),
        allowed_paths: vec![here],
        connectors: crate::connectors(),
        ..EngineConfig::default()
    })?;
    Ok(Backend::local(engine.admin_session(), scratch))
}

async fn remote(arguments: &Arguments) -> Result<Backend> {
    let url = arguments.url.clone().or_else(|| std::env::var("SKEIN_URL").ok());
    let url = url.unwrap_or_else(|| format!("grpc://{DEFAULT_ADDRESS}"));
    let tls = ClientTls {
        ca: arguments.tls_ca.clone(),
        identity: arguments.tls_cert.clone().zip(arguments.tls_key.clone()),
    };
    // First, so that nobody types a password for a server that is not there.
    let mut client = Client::connect_with(&url, &tls).await?;
    let password = password(arguments, client.is_local())?;
    client.log_in(&arguments.user, &password).await?;
    Ok(Backend::remote(client, Login { url, tls, user: arguments.user.clone(), password }))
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
    if !stderr().is_terminal() {
        return Err(missing());
    }
    rpassword::prompt_password(format!("Password for {}: ", arguments.user))
        .map(SecretString::from)
        .map_err(|_| missing())
}
