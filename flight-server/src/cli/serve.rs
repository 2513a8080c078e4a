//! `skein serve`

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use secrecy::SecretString;
use skein_api::{Error, Result};
use skein_dialect::Outside;
use skein_runtime::{Address, Cluster, Engine, EngineConfig, Limits};

use super::doors::Doors;
use super::resources::Resources;
use super::{DEFAULT_DATA_DIR, master_key, read_script, secret_variable, stop_requested, units};
use crate::server::{Server, ServerConfig};
use crate::{allocator, monitor};

#[derive(clap::Args)]
#[command(
    after_help = "SKEIN_ADMIN_PASSWORD sets the first password of admin. Without it a random one is saved in the \
    data directory, as admin-password.\nSKEIN_KEY holds the key that encrypts stored credentials, in place of --key-file.\n\
    SKEIN_CLUSTER_TOKEN holds the secret that the server shares with its workers."
)]
pub(super) struct Arguments {
    #[command(flatten)]
    doors: Doors,
    /// Where definitions and native tables are kept.
    #[arg(long, env = "SKEIN_DATA_DIR", default_value = DEFAULT_DATA_DIR, value_name = "DIR")]
    data_dir: PathBuf,
    /// A script to run as admin at every start, before serving. May be repeated.
    #[arg(long, env = "SKEIN_INIT", value_name = "FILE.sql", value_delimiter = ':')]
    init: Vec<PathBuf>,
    /// A local folder that SQL may reach. May be repeated.
    #[arg(long, env = "SKEIN_ALLOW_PATH", value_name = "DIR", value_delimiter = ':')]
    allow_path: Vec<PathBuf>,
    /// A file with the key that encrypts stored credentials: 32 bytes, in base64 or hex.
    /// [default: a key generated in the data directory]
    #[arg(long, env = "SKEIN_KEY_FILE", value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// Refuse any storage that is not bounded by a url.
    #[arg(long, env = "SKEIN_REQUIRE_STORAGE_URL", value_parser = clap::builder::BoolishValueParser::new())]
    require_storage_url: bool,
    /// Let callers that give no login act as this user, who may not be a superuser.
    #[arg(long, env = "SKEIN_ANONYMOUS_USER", value_name = "USER")]
    anonymous_user: Option<String>,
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
    /// How long a session may sit idle before its client must log in again.
    #[arg(long, env = "SKEIN_SESSION_TIMEOUT", default_value = "12h", value_name = "TIME", value_parser = units::duration)]
    session_timeout: Duration,
    /// How long a listing of tables waits for each answer of a source, before leaving the source out.
    #[arg(long, env = "SKEIN_LISTING_TIMEOUT", default_value = "3s", value_name = "TIME", value_parser = units::duration)]
    listing_timeout: Duration,
    /// The workers to share queries among. A name stands for each address that it has, now or later.
    #[arg(long, env = "SKEIN_WORKERS", value_name = "URL,...", value_delimiter = ',')]
    workers: Vec<Address>,
    /// The certificate to show to workers, in PEM.
    #[arg(long, env = "SKEIN_WORKER_CERT", value_name = "FILE", requires = "worker_key")]
    worker_cert: Option<PathBuf>,
    /// That certificate's private key, in PEM.
    #[arg(long, env = "SKEIN_WORKER_KEY", value_name = "FILE", requires = "worker_cert")]
    worker_key: Option<PathBuf>,
    /// How many rows a query must read for distributed = auto to use the workers.
    #[arg(long, env = "SKEIN_DISTRIBUTED_MIN_ROWS", default_value = "5000000", value_name = "N")]
    distributed_min_rows: usize,
    #[command(flatten)]
    pub(super) resources: Resources,
}

pub(super) async fn run(arguments: Arguments) -> Result<()> {
    let resources = arguments.resources;
    let config = ServerConfig {
        addresses: arguments.doors.addresses(),
        tls: resources.tls(),
        allow_plaintext: resources.allow_plaintext,
        session_timeout: arguments.session_timeout,
        max_sessions: arguments.max_sessions,
        drain_timeout: resources.drain_timeout,
    };
    // First, so that a wrong address leaves no new data directory behind.
    let server = Server::bind(config).await?;
    let metrics = resources.take_up().await?;
    let mut cluster = None;
    if !arguments.workers.is_empty() {
        let links = resources.links(arguments.worker_cert.as_deref().zip(arguments.worker_key.as_deref()))?;
        cluster = Some(Cluster::join(arguments.workers, links, arguments.distributed_min_rows).await?);
    }

    let engine = Engine::open(EngineConfig {
        data_dir: arguments.data_dir,
        master_key: master_key(arguments.key_file),
        require_storage_url: arguments.require_storage_url,
        anonymous_user: arguments.anonymous_user,
        admin_password: secret_variable("SKEIN_ADMIN_PASSWORD"),
        allowed_paths: arguments.allow_path,
        ambient_credentials: resources.ambient_credentials,
        memory: resources.memory(),
        limits: Limits {
            max_running: arguments
                .max_running_statements
                .map_or(Limits::default().max_running, NonZeroUsize::get),
            max_queued: arguments.max_queued_statements,
            statement_timeout: arguments.statement_timeout.0,
            stream_idle_timeout: arguments.stream_idle_timeout.0,
        },
        listing_timeout: Some(arguments.listing_timeout),
        cluster,
        connectors: crate::connectors(),
    })?;
    for script in &arguments.init {
        initialise(&engine, script)
            .await
            .map_err(|error| error.context(format!("could not run {script:?}")))?;
    }
    engine.check_anonymous_user().await.map_err(|error| error.context("could not use --anonymous-user"))?;

    let stop = stop_requested()?;
    let _monitor = metrics.map(|listener| monitor::serve(listener, Arc::new(engine.clone())));
    let _trimming = allocator::keep_trimming();
    // In one write, so that a script which takes the first line and closes the pipe breaks nothing.
    print!("{}", String::from_iter(server.urls().map(|url| format!("listening on {url}\n"))));
    server.serve(engine, stop).await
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
