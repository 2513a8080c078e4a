//! A process that runs other servers' stages, under the same memory limit and on the same kind of threads.

use std::sync::Arc;

use datafusion::prelude::SessionConfig;
use skein_api::{Connector, Result};
use skein_cluster::{LinkConfig, WorkerSetup};
use skein_planner::Planner;

use crate::figures;
use crate::memory::{Memory, MemoryConfig};
use crate::pool::{Pool, cores};

pub struct WorkerConfig {
    pub memory: MemoryConfig,
    /// Whether a source with no keys may use this machine's cloud credentials.
    pub ambient_credentials: bool,
    pub connectors: Vec<Arc<dyn Connector>>,
    pub links: LinkConfig,
}

pub struct Worker {
    pub service: Arc<skein_cluster::Worker>,
    memory: Memory,
    connectors: Vec<Arc<dyn Connector>>,
}

impl Worker {
    /// To be called on the network's threads, and once: its own last as long as the process.
    pub fn start(config: WorkerConfig) -> Result<Self> {
        let WorkerConfig { memory, ambient_credentials, connectors, links } = config;
        let mut execution = SessionConfig::new().with_target_partitions(cores());
        let memory = Memory::set_up(&memory, &mut execution)?;
        // A stream whose task was shut down would look complete to its reader.
        let queries = Box::leak(Box::new(Pool::for_queries()?));
        let service = skein_cluster::Worker::new(WorkerSetup {
            planner: Planner::new(Arc::clone(&memory.runtime), execution)?,
            queries: queries.handle().clone(),
            threads: cores(),
            memory_limit: memory.limit,
            connectors: connectors.clone(),
            ambient_credentials,
            links,
        })?;
        Ok(Self { service, memory, connectors })
    }

    /// In the OpenMetrics text format.
    pub fn metrics(&self) -> String {
        let counted = self
            .connectors
            .iter()
            .flat_map(|connector| connector.gauges())
            .map(|gauge| (gauge.name, gauge.get()));
        let gauges = counted
            .chain([("worker_jobs", self.service.running_jobs())])
            .chain(figures::of_memory(&self.memory));
        figures::exposition(gauges, self.service.totals())
    }
}
