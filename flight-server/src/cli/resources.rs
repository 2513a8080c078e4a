//! The flags that a server and a worker both have.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::OptionFuture;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use skein_api::Result;
use skein_runtime::{LinkConfig, MemoryConfig};
use tokio::net::TcpListener;

use super::{logging, secret_variable, units};
use crate::listen;
use crate::tls::{TlsFiles, read_file};

#[derive(clap::Args)]
pub(super) struct Resources {
    /// The server's certificate and any intermediates, in PEM. Turns TLS on. Read again when it changes.
    #[arg(long, env = "SKEIN_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM.
    #[arg(long, env = "SKEIN_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Admit only callers with a certificate signed by one of these, in PEM. A server's clients must still log in.
    #[arg(long, env = "SKEIN_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// Serve an address beyond loopback, or call a worker there, without TLS.
    #[arg(long, env = "SKEIN_ALLOW_PLAINTEXT", value_parser = clap::builder::BoolishValueParser::new())]
    pub(super) allow_plaintext: bool,
    /// Let a storage that has no keys use the server's own cloud credentials.
    #[arg(long, env = "SKEIN_AMBIENT_CREDENTIALS", value_parser = clap::builder::BoolishValueParser::new())]
    pub(super) ambient_credentials: bool,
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
    /// How long running statements may go on after SIGTERM.
    #[arg(long, env = "SKEIN_DRAIN_TIMEOUT", default_value = "25s", value_name = "TIME", value_parser = units::duration)]
    pub(super) drain_timeout: Duration,
    /// The address to serve /metrics and /healthz on, with no login and no TLS.
    #[arg(long, env = "SKEIN_METRICS_LISTEN", value_name = "ADDR", value_parser = units::address)]
    metrics_listen: Option<SocketAddr>,
    /// How log lines are written.
    #[arg(long, env = "SKEIN_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub(super) log_format: logging::Format,
    /// How long a source may stay silent, unless an option of its catalog says otherwise.
    #[arg(long, env = "SKEIN_SOURCE_TIMEOUT", default_value = "30s", value_name = "TIME", value_parser = units::duration)]
    source_timeout: Duration,
    /// The authorities that sign the workers' certificates, in PEM. [default: the system's]
    #[arg(long, env = "SKEIN_WORKER_CA", value_name = "FILE")]
    worker_ca: Option<PathBuf>,
    /// How long a worker, or its coordinator, may stay silent before it is taken for lost.
    #[arg(long, env = "SKEIN_CLUSTER_TIMEOUT", default_value = "10s", value_name = "TIME", value_parser = units::duration)]
    pub(super) cluster_timeout: Duration,
}

impl Resources {
    /// Sets what holds for the whole process, and binds the address of the metrics.
    pub(super) async fn take_up(&self) -> Result<Option<(TcpListener, SocketAddr)>> {
        allow_all_files();
        skein_api::set_source_timeout(self.source_timeout);
        OptionFuture::from(self.metrics_listen.map(|at| listen::bind(at, "--metrics-listen")))
            .await
            .transpose()
    }

    pub(super) fn tls(&self) -> Option<TlsFiles> {
        let (certificate, key) = self.tls_cert.clone().zip(self.tls_key.clone())?;
        Some(TlsFiles { certificate, key, client_ca: self.tls_client_ca.clone() })
    }

    pub(super) fn memory(&self) -> MemoryConfig {
        MemoryConfig {
            limit: self.memory_limit,
            data_cache_size: self.data_cache_size,
            metadata_cache_size: self.metadata_cache_size,
            spill_dir: self.spill_dir.clone(),
            spill_limit: Some(self.spill_limit),
        }
    }

    /// `identity` is the certificate and the key to show to workers.
    pub(super) fn links(&self, identity: Option<(&Path, &Path)>) -> Result<LinkConfig> {
        let read =
            |(certificate, key)| Ok::<_, skein_api::Error>((read_file(certificate)?, read_file(key)?.into()));
        Ok(LinkConfig {
            token: secret_variable("SKEIN_CLUSTER_TOKEN"),
            allow_plaintext: self.allow_plaintext,
            authorities: self.worker_ca.as_deref().map(read_file).transpose()?,
            identity: identity.map(read).transpose()?,
            timeout: self.cluster_timeout,
        })
    }
}

/// Each connection and each spilled part takes one, and the usual allowance is only 1024.
fn allow_all_files() {
    let raised = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
    if let Err(error) = raised {
        tracing::debug!(%error, "could not raise the limit on open files");
    }
}
