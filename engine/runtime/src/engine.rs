//! What all sessions share.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use chrono::{DateTime, Utc};
use datafusion::prelude::SessionConfig;
use secrecy::SecretString;
use skein_api::{Connector, Result};
use skein_cluster::Cluster;
use skein_metastore::{MasterKey, Metastore};
use skein_planner::Planner;
use skein_storage::Policy;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use crate::access::{ADMIN, Challenge, Credential, Gate, Login, Origin, audit, ensure_admin};
use crate::activity::{Activity, Limits};
use crate::archive::{Archiver, keep_schedule};
use crate::figures;
use crate::memory::{Memory, MemoryConfig};
use crate::native::NativeTables;
use crate::pool::{Pools, cores};
use crate::session::Session;
use crate::sources::Sources;
use crate::store::Store;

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
    /// Whether every storage must be bounded by a `url`.
    pub require_storage_url: bool,
    /// Who a caller that gives no credential acts as.
    pub anonymous_user: Option<String>,
    pub memory: MemoryConfig,
    pub limits: Limits,
    /// How long a listing waits for each answer of a source, before leaving the source out.
    /// Three seconds by default.
    pub listing_timeout: Option<Duration>,
    pub connectors: Vec<Arc<dyn Connector>>,
    /// The workers that queries may be shared among.
    pub cluster: Option<Arc<Cluster>>,
}

/// A handle on one data directory. Cheap to clone.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) store: Store,
    pub(crate) sources: Sources,
    pub(crate) native: NativeTables,
    pub(crate) planner: Planner,
    pub(crate) pools: Pools,
    pub(crate) cluster: Option<Arc<Cluster>>,
    pub(crate) memory: Memory,
    pub(crate) listing_timeout: Duration,
    pub(crate) data_dir: PathBuf,
    pub(crate) activity: Activity,
    pub(crate) archiver: Archiver,
    pub(crate) started: DateTime<Utc>,
    /// Counts the statements that may have taken a right away.
    pub(crate) revocations: AtomicU64,
    pub(crate) anonymous_user: Option<String>,
    gate: Gate,
}

impl Engine {
    /// Blocks. Touches no source, so the engine starts even if they are all down.
    pub fn open(config: EngineConfig) -> Result<Self> {
        let metastore = Metastore::open(&config.data_dir, &config.master_key)?;
        ensure_admin(&metastore, &config.data_dir, config.admin_password.as_ref())?;
        metastore.clear_staging()?;
        let store = Store::new(metastore);

        let mut execution = SessionConfig::new().with_target_partitions(cores());
        let memory = Memory::set_up(&config.memory, &mut execution)?;
        let (planner, pools) = (Planner::new(Arc::clone(&memory.runtime), execution)?, Pools::start()?);
        let native =
            NativeTables::open(store.clone(), &config.data_dir, planner.task(), pools.queries.handle())?;
        let policy = Policy {
            allowed_paths: config.allowed_paths,
            data_dir: Some(config.data_dir.clone()),
            ambient_credentials: config.ambient_credentials,
            require_url: config.require_storage_url,
            ..Policy::default()
        };
        Ok(Self(Arc::new(Shared {
            sources: Sources::new(store.clone(), config.connectors, policy),
            gate: Gate::new(store.clone()),
            store,
            native,
            data_dir: config.data_dir,
            activity: Activity::new(config.limits, pools.timers.handle().clone()),
            archiver: Archiver::default(),
            started: Utc::now(),
            revocations: AtomicU64::new(0),
            anonymous_user: config.anonymous_user,
            listing_timeout: config.listing_timeout.unwrap_or(Duration::from_secs(3)),
            cluster: config.cluster,
            memory,
            planner,
            pools,
        })))
    }

    /// Starts a session for a user's password, or for one of their API tokens in its place. With a
    /// token the user may be left empty. The refusal does not say whether the user exists.
    pub async fn log_in(&self, user: &str, password: SecretString, origin: Origin) -> Result<Session> {
        Ok(self.session(self.0.gate.with_password(user, password, origin).await?, origin))
    }

    /// The first half of a login by SCRAM.
    pub async fn challenge(&self, user: &str) -> Result<Challenge> {
        self.0.gate.challenge(user.to_owned()).await
    }

    /// The second half. `exchange` is SCRAM's `AuthMessage`, whose signature by the server is also given.
    pub async fn log_in_with_proof(
        &self,
        challenge: Challenge,
        exchange: &[u8],
        proof: &[u8],
        origin: Origin,
    ) -> Result<(Session, Vec<u8>)> {
        let (login, signature) = self.0.gate.with_proof(challenge, exchange, proof, origin).await?;
        Ok((self.session(login, origin), signature))
    }

    /// Starts a session, if this is an API token that is still valid.
    pub async fn log_in_with_token(&self, token: &SecretString, origin: Origin) -> Result<Option<Session>> {
        Ok(self.0.gate.with_token(token, origin).await?.map(|login| self.session(login, origin)))
    }

    /// Starts a session for a caller with no credential, if there is an anonymous user.
    pub async fn log_in_anonymously(&self, origin: Origin) -> Result<Option<Session>> {
        let Some(login) = self.anonymous_login() else {
            audit("login_failed", None, origin, "no credential");
            return Ok(None);
        };
        Ok(Some(self.session(self.0.gate.admit(login, origin).await?, origin)))
    }

    pub fn anonymous_user(&self) -> Option<&str> {
        self.0.anonymous_user.as_deref()
    }

    /// Fails if there is to be an anonymous user, and it could not log in.
    pub async fn check_anonymous_user(&self) -> Result<()> {
        let Some(login) = self.anonymous_login() else { return Ok(()) };
        let outcome = self.0.store.call(move |store| login.rights(store).map(drop)).await;
        outcome.map_err(|error| {
            error.with_hint(
                "Name a user who has CONNECT and is not a superuser. An --init file can create one.",
            )
        })
    }

    /// Archives each table that has an `archive_interval`, until the result is dropped.
    pub fn archive_on_schedule(&self) -> impl Sized + use<> {
        AbortOnDropHandle::new(self.0.pools.queries.handle().spawn(keep_schedule(Arc::clone(&self.0))))
    }

    /// Refuses new statements from now on. The future lets the others go on until `deadline`, and then
    /// stops them.
    pub fn drain(&self, deadline: Instant) -> impl Future<Output = ()> + '_ {
        self.0.activity.refuse_new();
        self.0.activity.drain(deadline)
    }

    pub fn is_draining(&self) -> bool {
        self.0.activity.is_draining()
    }

    /// In the OpenMetrics text format.
    pub fn metrics(&self) -> String {
        figures::exposition(figures::gauges(&self.0), [])
    }

    /// A session for the process that opened the data directory, which needs no password.
    pub fn admin_session(&self) -> Session {
        self.session(Login { user: ADMIN.to_owned(), credential: Credential::Process }, Origin::default())
    }

    fn anonymous_login(&self) -> Option<Login> {
        Some(Login { user: self.0.anonymous_user.clone()?, credential: Credential::Anonymous })
    }

    fn session(&self, login: Login, origin: Origin) -> Session {
        Session::new(Arc::clone(&self.0), login, origin)
    }
}
