//! `skein serve`

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::OptionFuture;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use secrecy::SecretString;
use skein_api::{Error, Result};
use skein_dialect::Outside;
use skein_runtime::{Engine, EngineConfig, Limits};

use super::{
    DEFAULT_ADDRESS, DEFAULT_DATA_DIR, logging, master_key, read_script, secret_variable, stop_requested,
    units,
};
use crate::{Server, ServerConfig, TlsFiles, listen, monitor};

#[derive(clap::Args)]
#[command(
    after_help = "SKEIN_ADMIN_PASSWORD sets the first password of admin. Without it a random one is saved in the \
    data directory, as admin-password.\nSKEIN_KEY holds the key that encrypts stored credentials, in place of --key-file."
)]
pub(super) struct Arguments {
    /// The address to serve Flight SQL on.
    #[arg(long, env = "SKEIN_LISTEN", default_value = DEFAULT_ADDRESS, value_name = "ADDR", value_parser = units::address)]
    listen: SocketAddr,
    /// Where definitions and native tables are kept.
    #[arg(long, env = "SKEIN_DATA_DIR", default_value = DEFAULT_DATA_DIR, value_name = "DIR")]
    data_dir: PathBuf,
    /// A script to run as admin at every start, before serving. May be repeated.
    #[arg(long, env = "SKEIN_INIT", value_name = "FILE.sql", value_delimiter = ':')]
    init: Vec<PathBuf>,
    /// A local folder that SQL may reach. May be repeated.
    #[arg(long, env = "SKEIN_ALLOW_PATH", value_name = "DIR", value_delimiter = ':')]
    allow_path: Vec<PathBuf>,
    /// The server's certificate and any intermediates, in PEM. Turns TLS on. Read again when it changes.
    #[arg(long, env = "SKEIN_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM.
    #[arg(long, env = "SKEIN_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Admit only clients with a certificate signed by one of these, in PEM. They must still log in.
    #[arg(long, env = "SKEIN_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// Serve an address beyond loopback without TLS.
    #[arg(long, env = "SKEIN_ALLOW_PLAINTEXT", value_parser = clap::builder::BoolishValueParser::new())]
    allow_plaintext: bool,
    /// A file with the key that encrypts stored credentials: 32 bytes, in base64 or hex.
    /// [default: a key generated in the data directory]
    #[arg(long, env = "SKEIN_KEY_FILE", value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// Let a storage that has no keys use the server's own cloud credentials.
    #[arg(long, env = "SKEIN_AMBIENT_CREDENTIALS", value_parser = clap::builder::BoolishValueParser::new())]
    ambient_credentials: bool,
    /// Refuse any storage that is not bounded by a url.
    #[arg(long, env = "SKEIN_REQUIRE_STORAGE_URL", value_parser = clap::builder::BoolishValueParser::new())]
    require_storage_url: bool,
    /// Let callers that give no login act as this user, who may not be a superuser.
    #[arg(long, env = "SKEIN_ANONYMOUS_USER", value_name = "USER")]
    anonymous_user: Option<String>,
    /// The memory that statements and caches may hold together, such as 4GiB. [default: 60% of the machine's, or the container's]
    #[arg(long, env = "SKEIN_MEMORY_LIMIT", value_name = "SIZE", value_parser = units::bytes)]
    memory_limit: Option<usize>,
    /// The memory for decoded columns of Parquet files, inside --memory-limit. [default: half of that]
    #[arg(long, env = "SKEIN_DATA_CACHE_SIZE", value_name = "SIZE", value_parser = units::bytes_or_zero)]
    data_cache_size: Option<usize>,
    /// The memory for manifests, logs and footers that have been read, inside --memory-limit. [default: an eighth of that, up to 256MiB]
    #[arg(long, env = "SKEIN_METADATA_CACHE_SIZE", value_name = "SIZE", value_parser = units::bytes_or_zero)]
    metadata_cache_size: Option<usize>,
    /// Where sorts, aggregates and joins put what does not fit in memory. [default: the system's temporary folder]
    #[arg(long, env = "SKEIN_SPILL_DIR", value_name = "DIR")]
    spill_dir: Option<PathBuf>,
    /// How much all statements may have in --spill-dir at once.
    #[arg(long, env = "SKEIN_SPILL_LIMIT", default_value = "100GiB", value_name = "SIZE", value_parser = units::bytes)]
    spill_limit: usize,
    /// How many statements may read or write rows at once. [default: twice the cores, and at least 16]
    #[arg(long, env = "SKEIN_MAX_RUNNING_STATEMENTS", value_name = "N")]
    max_running_statements: Option<NonZeroUsize>,
    /// How many more may wait for their turn. Any beyond those are refused.
    #[arg(long, env = "SKEIN_MAX_QUEUED_STATEMENTS", default_value_t = Limits::default().max_queued, value_name = "N")]
    max_queued_statements: usize,
    /// How many sessions each user may have.
    #[arg(long, env = "SKEIN_MAX_SESSIONS", default_value_t = ServerConfig::MAX_SESSIONS, value_name = "N")]
    max_sessions: NonZeroUsize,
    /// How long a statement may take, until its last row is sent. 0 is no limit.
    #[arg(long, env = "SKEIN_STATEMENT_TIMEOUT", default_value = "0", value_name = "TIME", value_parser = units::timeout)]
    statement_timeout: units::Timeout,
    /// How long a client may pause while it reads a result or sends an upload. 0 is no limit.
    #[arg(long, env = "SKEIN_STREAM_IDLE_TIMEOUT", default_value = "10m", value_name = "TIME", value_parser = units::timeout)]
    stream_idle_timeout: units::Timeout,
    /// How long running statements may go on after SIGTERM.
    #[arg(long, env = "SKEIN_DRAIN_TIMEOUT", default_value = "25s", value_name = "TIME", value_parser = units::duration)]
    drain_timeout: Duration,
    /// The address to serve /metrics and /healthz on, with no login and no TLS.
    #[arg(long, env = "SKEIN_METRICS_LISTEN", value_name = "ADDR", value_parser = units::address)]
    metrics_listen: Option<SocketAddr>,
    /// How log lines are written.
    #[arg(long, env = "SKEIN_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub(super) log_format: logging::Format,
    /// How long a session may sit idle before its client must log in again.
    #[arg(long, env = "SKEIN_SESSION_TIMEOUT", default_value = "12h", value_name = "TIME", value_parser = units::duration)]
    session_timeout: Duration,
    /// How long a listing of tables waits for each answer of a source, before leaving the source out.
    #[arg(long, env = "SKEIN_LISTING_TIMEOUT", default_value = "3s", value_name = "TIME", value_parser = units::duration)]
    listing_timeout: Duration,
    /// How long a source may stay silent, unless an option of its catalog says otherwise.
    #[arg(long, env = "SKEIN_SOURCE_TIMEOUT", default_value = "30s", value_name = "TIME", value_parser = units::duration)]
    source_timeout: Duration,
}

pub(super) async fn run(arguments: Arguments) -> Result<()> {
    let client_ca = arguments.tls_client_ca;
    let config = ServerConfig {
        listen: arguments.listen,
        tls: arguments.tls_cert.zip(arguments.tls_key).map(|(certificate, key)| TlsFiles {
            certificate,
            key,
            client_ca,
        }),
        allow_plaintext: arguments.allow_plaintext,
        session_timeout: arguments.session_timeout,
        max_sessions: arguments.max_sessions,
        drain_timeout: arguments.drain_timeout,
    };
    // First, so that a wrong address leaves no new data directory behind.
    let server = Server::bind(config).await?;
    let metrics = OptionFuture::from(arguments.metrics_listen.map(|at| listen::bind(at, "--metrics-listen")));
    let metrics = metrics.await.transpose()?;
    allow_all_files();

    skein_api::set_source_timeout(arguments.source_timeout);
    let engine = Engine::open(EngineConfig {
        data_dir: arguments.data_dir,
        master_key: master_key(arguments.key_file),
        require_storage_url: arguments.require_storage_url,
        anonymous_user: arguments.anonymous_user,
        admin_password: secret_variable("SKEIN_ADMIN_PASSWORD"),
        allowed_paths: arguments.allow_path,
        ambient_credentials: arguments.ambient_credentials,
        memory_limit: arguments.memory_limit,
        data_cache_size: arguments.data_cache_size,
        metadata_cache_size: arguments.metadata_cache_size,
        limits: Limits {
            max_running: arguments
                .max_running_statements
                .map_or(Limits::default().max_running, NonZeroUsize::get),
            max_queued: arguments.max_queued_statements,
            statement_timeout: arguments.statement_timeout.0,
            stream_idle_timeout: arguments.stream_idle_timeout.0,
        },
        listing_timeout: Some(arguments.listing_timeout),
        spill_dir: arguments.spill_dir,
        spill_limit: Some(arguments.spill_limit),
        connectors: crate::connectors(),
    })?;
    for script in &arguments.init {
        initialise(&engine, script)
            .await
            .map_err(|error| error.context(format!("could not run {script:?}")))?;
    }
    engine.check_anonymous_user().await.map_err(|error| error.context("could not use --anonymous-user"))?;

    let stop = stop_requested()?;
    let _monitor = metrics.map(|listener| monitor::serve(listener, engine.clone()));
    println!("listening on {}", server.url());
    server.serve(engine, stop).await
}

/// Each connection and each spilled part takes one, and the usual allowance is only 1024.
fn allow_all_files() {
    let raised = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    if let Err(error) = raised {
        tracing::debug!(%error, "could not raise the limit on open files");
    }
}

async fn initialise(engine: &Engine, script: &Path) -> Result<()> {
    engine.admin_session().run_configuration(&read_script(script)?, &fetch).await
}

fn fetch(value: Outside<'_>) -> Result<SecretString> {
    match value {
        Outside::Variable(name) => std::env::var(name)
            .map(SecretString::from)
            .map_err(|_| Error::invalid(format!("environment variable {name:?} is not set, or is not text"))),
        // Editors and `echo` end a file with a line break that is no part of a password.
        Outside::File(path) => Ok(read_script(Path::new(path))?.trim_end_matches(['\r', '\n']).into()),
    }
}
