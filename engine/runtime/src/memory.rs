//! The memory that statements and the data cache share.

use std::fs;
use std::sync::Arc;

use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use skein_api::{Result, from_datafusion};
use skein_files::ColumnCache;

use crate::EngineConfig;

/// Where the system does not say.
const ASSUMED_MEMORY: usize = 4 << 30;

pub(crate) fn set_up(config: &EngineConfig) -> Result<(Arc<RuntimeEnv>, Option<Arc<ColumnCache>>)> {
    let mut builder = RuntimeEnvBuilder::new();
    if let Some(bytes) = config.memory_limit {
        builder = builder.with_memory_limit(bytes, 1.0);
    }
    if let Some(folder) = &config.spill_dir {
        builder = builder.with_temp_file_path(folder);
    }
    let mut runtime = builder.build().map_err(from_datafusion)?;

    let by_default = || config.memory_limit.map_or_else(|| memory_of_machine() / 4, |limit| limit / 2);
    let capacity = config.data_cache_size.unwrap_or_else(by_default);
    let cache = (capacity > 0).then(|| ColumnCache::new(capacity, Arc::clone(&runtime.memory_pool)));
    if let Some(cache) = &cache {
        runtime.memory_pool = cache.memory_pool();
    }
    Ok((Arc::new(runtime), cache))
}

/// Or of the container, if that has less.
fn memory_of_machine() -> usize {
    let installed = fs::read_to_string("/proc/meminfo").ok().and_then(|text| {
        let kibibytes = text.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
        kibibytes.split_whitespace().next()?.parse::<usize>().ok()?.checked_mul(1024)
    });
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    let limits = limits.into_iter().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    limits.fold(installed.unwrap_or(ASSUMED_MEMORY), usize::min)
}
