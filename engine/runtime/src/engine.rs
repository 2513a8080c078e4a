//! What all sessions share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use datafusion::execution::memory_pool::MemoryPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use secrecy::{ExposeSecret, SecretString};
use skein_api::{Connector, Error, Result, from_datafusion};
use skein_metastore::{MasterKey, Metastore};
use skein_planner::Planner;
use skein_storage::Policy;

use crate::admin::{ADMIN, ensure_admin};
use crate::native::NativeTables;
use crate::pool::QueryPool;
use crate::session::Session;
use crate::sources::Sources;
use crate::store::Store;
use crate::tokens;

#[derive(Default)]
pub struct EngineConfig {
    /// Created if it does not exist.
    pub data_dir: PathBuf,
    pub master_key: MasterKey,
    /// Used only when the data directory is new.
    pub admin_password: Option<SecretString>,
    /// The local folders that SQL may reach.
    pub allowed_paths: Vec<PathBuf>,
    /// Whether a storage with no keys may use the server's own cloud credentials.
    pub ambient_credentials: bool,
    /// The bytes that all running statements may hold together.
    pub memory_limit: Option<usize>,
    /// Where operators put what does not fit. The system's temporary folder by default.
    pub spill_dir: Option<PathBuf>,
    /// How long a listing waits for each answer of a source, before leaving the source out.
    /// Three seconds by default.
    pub listing_timeout: Option<Duration>,
    pub connectors: Vec<Arc<dyn Connector>>,
}

/// A handle on one data directory. Cheap to clone.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) store: Store,
    pub(crate) sources: Sources,
    pub(crate) native: NativeTables,
    pub(crate) planner: Planner,
    pub(crate) pool: QueryPool,
    pub(crate) memory: Arc<dyn MemoryPool>,
    pub(crate) listing_timeout: Duration,
}

impl Engine {
    /// Blocks. Touches no source, so the engine starts even if they are all down.
    pub fn open(config: EngineConfig) -> Result<Self> {
        let metastore = Metastore::open(&config.data_dir, &config.master_key)?;
        ensure_admin(&metastore, &config.data_dir, config.admin_password.as_ref())?;
        let live_files = metastore.live_paths()?;
        let store = Store::new(metastore);
        let native = NativeTables::open(store.clone(), &config.data_dir, &live_files)?;

        let mut runtime = RuntimeEnvBuilder::new();
        if let Some(bytes) = config.memory_limit {
            runtime = runtime.with_memory_limit(bytes, 1.0);
        }
        if let Some(folder) = config.spill_dir {
            runtime = runtime.with_temp_file_path(folder);
        }
        let runtime = runtime.build_arc().map_err(from_datafusion)?;
        let threads = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let policy = Policy {
            allowed_paths: config.allowed_paths,
            data_dir: Some(config.data_dir),
            ambient_credentials: config.ambient_credentials,
        };
        Ok(Self(Arc::new(Shared {
            sources: Sources::new(store.clone(), config.connectors, policy),
            store,
            native,
            memory: Arc::clone(&runtime.memory_pool),
            listing_timeout: config.listing_timeout.unwrap_or(Duration::from_secs(3)),
            planner: Planner::new(runtime, threads)?,
            pool: QueryPool::start(threads)?,
        })))
    }

    /// Starts a session for a user's password, or for one of their API tokens in its place. With a
    /// token the user may be left empty. The refusal does not say whether the user exists.
    pub async fn log_in(&self, user: &str, password: SecretString) -> Result<Session> {
        if let Some(token) = tokens::find(&self.0.store, &password).await?
            && (user.is_empty() || user == token.user)
        {
            return Ok(Session::new(Arc::clone(&self.0), token.user, Some(token.id)));
        }
        let name = user.to_owned();
        match self.0.store.call(move |store| store.authenticate(&name, password.expose_secret())).await? {
            Some(user) => Ok(Session::new(Arc::clone(&self.0), user.name, None)),
            None => Err(Error::unauthenticated(format!("password authentication failed for user {user:?}"))),
        }
    }

    /// Starts a session, if this is an API token that is still valid.
    pub async fn log_in_with_token(&self, token: &SecretString) -> Result<Option<Session>> {
        let token = tokens::find(&self.0.store, token).await?;
        Ok(token.map(|token| Session::new(Arc::clone(&self.0), token.user, Some(token.id))))
    }

    /// A session for the process that opened the data directory, which needs no password.
    pub fn admin_session(&self) -> Session {
        Session::new(Arc::clone(&self.0), ADMIN.to_owned(), None)
    }
}
