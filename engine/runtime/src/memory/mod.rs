//! The memory that statements and the caches share.

mod held;
mod pool;
mod spill_folder;

use std::fs;
use std::path::PathBuf;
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
use self::spill_folder::SpillFolder;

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

#[derive(Default)]
pub struct MemoryConfig {
    /// The bytes that statements and caches may hold together. By default a share of the machine's.
    pub limit: Option<usize>,
    /// The most that decoded columns may hold of what statements leave. By default half of the limit.
    pub data_cache_size: Option<usize>,
    /// For the whole process: only the first engine to open has a say.
    pub metadata_cache_size: Option<usize>,
    /// Where operators put what does not fit. The system's temporary folder by default.
    pub spill_dir: Option<PathBuf>,
    /// The bytes that may be there at once. 100 GiB by default.
    pub spill_limit: Option<usize>,
}

pub(crate) struct Memory {
    pub(crate) limit: usize,
    pub(crate) runtime: Arc<RuntimeEnv>,
    pub(crate) data_cache: Option<Arc<ColumnCache>>,
    pub(crate) holdings: Holdings,
    _spill_folder: Option<SpillFolder>,
}

impl Memory {
    pub(crate) fn set_up(config: &MemoryConfig, execution: &mut SessionConfig) -> Result<Self> {
        let limit = config.limit.unwrap_or_else(|| memory_of_machine() / 100 * PERCENT_OF_MACHINE);
        let for_metadata = config.metadata_cache_size.unwrap_or(METADATA_CACHE_SIZE.min(limit / 8));
        cache::set_capacity(for_metadata.min(limit / 2) as u64);

        let spill_folder = config.spill_dir.as_deref().map(SpillFolder::within).transpose()?;
        let folder =
            spill_folder.as_ref().map(|folder| DiskManagerMode::Directories(vec![folder.path.clone()]));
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
        Ok(Self { limit, runtime: Arc::new(runtime), data_cache, holdings, _spill_folder: spill_folder })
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
