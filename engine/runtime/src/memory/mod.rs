//! The memory that statements and the caches share.

mod held;
mod pool;

use std::fs;
use std::sync::Arc;

use datafusion::execution::disk_manager::{
    DEFAULT_MAX_TEMP_DIRECTORY_SIZE, DiskManagerBuilder, DiskManagerMode,
};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::prelude::SessionConfig;
use skein_api::{Result, cache, from_datafusion};
use skein_files::ColumnCache;

pub use self::held::Held;
use self::held::Holdings;
use self::pool::SharingPool;
use crate::EngineConfig;

/// Where the system does not say.
const ASSUMED_MEMORY: usize = 4 << 30;
/// The rest is for what is not counted: batches between operators, plans, and the allocator's slack.
const PERCENT_OF_MACHINE: usize = 60;
const METADATA_CACHE_SIZE: usize = 256 << 20;
/// A core with less than 64 MiB works in smaller batches.
const BYTES_PER_BATCH_ROW: usize = 8 << 10;
const FEWEST_BATCH_ROWS: usize = 512;
/// How many spilled runs a sort merges at once. It takes memory that cannot spill for each.
const MERGED_AT_ONCE: usize = 16;

pub(crate) struct Memory {
    pub(crate) limit: usize,
    pub(crate) runtime: Arc<RuntimeEnv>,
    pub(crate) data_cache: Option<Arc<ColumnCache>>,
    pub(crate) holdings: Holdings,
}

impl Memory {
    pub(crate) fn set_up(config: &EngineConfig, execution: &mut SessionConfig) -> Result<Self> {
        let limit = config.memory_limit.unwrap_or_else(|| memory_of_machine() / 100 * PERCENT_OF_MACHINE);
        let for_metadata = config.metadata_cache_size.unwrap_or(METADATA_CACHE_SIZE.min(limit / 8));
        cache::set_capacity(for_metadata.min(limit / 2) as u64);

        let folder = config.spill_dir.clone().map(|folder| DiskManagerMode::Directories(vec![folder]));
        let disk = DiskManagerBuilder::default()
            .with_mode(folder.unwrap_or_default())
            .with_max_temp_directory_size(
                config.spill_limit.map_or(DEFAULT_MAX_TEMP_DIRECTORY_SIZE, |bytes| bytes as u64),
            )
            .with_max_spill_merge_fan_in(MERGED_AT_ONCE);
        let builder = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(SharingPool::new(limit, crate::pool::cores())));
        let mut runtime = builder.with_disk_manager_builder(disk).build().map_err(from_datafusion)?;

        let capacity = config.data_cache_size.unwrap_or(limit / 2);
        let data_cache = (capacity > 0).then(|| ColumnCache::new(capacity, Arc::clone(&runtime.memory_pool)));
        if let Some(cache) = &data_cache {
            runtime.memory_pool = cache.memory_pool();
            execution.set_extension(Arc::clone(cache));
        }
        skein_files::count_writers_against(Arc::clone(&runtime.memory_pool));

        let (options, for_each_core) = (&mut execution.options_mut().execution, limit / crate::pool::cores());
        // Every partition of every sort sets this aside, however few its rows.
        options.sort_spill_reservation_bytes = options.sort_spill_reservation_bytes.min(for_each_core / 128);
        // An operator that spills still needs room for several batches.
        let rows = (for_each_core / BYTES_PER_BATCH_ROW).max(FEWEST_BATCH_ROWS).min(execution.batch_size());
        *execution = execution.clone().with_batch_size(rows);
        let holdings = Holdings::new(Arc::clone(&runtime.memory_pool), limit);
        Ok(Self { limit, runtime: Arc::new(runtime), data_cache, holdings })
    }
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
