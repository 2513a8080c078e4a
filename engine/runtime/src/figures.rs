//! What the server holds now and has done so far, for `system.counters` and for Prometheus.

use std::fs;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use skein_api::{cache, counters, metrics};

use crate::activity::{QUEUED, STATEMENTS};
use crate::engine::Shared;
use crate::memory::Memory;
use crate::session::SESSIONS;

type Figure = (&'static str, u64);

pub(crate) fn gauges(engine: &Shared) -> Vec<Figure> {
    let counted = [&SESSIONS, &STATEMENTS, &QUEUED].into_iter().chain(engine.sources.gauges());
    let workers = engine.cluster.as_ref().map(|cluster| ("ready_workers", cluster.ready_count() as u64));
    counted.map(|gauge| (gauge.name, gauge.get())).chain(workers).chain(of_memory(&engine.memory)).collect()
}

pub(crate) fn of_memory(memory: &Memory) -> [Figure; 6] {
    let by_sessions = memory.holdings.total();
    let by_statements = memory.runtime.memory_pool.reserved().saturating_sub(by_sessions);
    [
        ("memory_limit_bytes", memory.limit as u64),
        ("reserved_memory_bytes", by_statements as u64),
        ("session_memory_bytes", by_sessions as u64),
        ("data_cache_bytes", memory.data_cache.as_ref().map_or(0, |cache| cache.bytes_held()) as u64),
        ("metadata_cache_bytes", cache::bytes_held()),
        ("spilled_bytes", memory.runtime.disk_manager.used_disk_space()),
    ]
}

pub(crate) fn totals() -> impl Iterator<Item = Figure> {
    counters::ALL.into_iter().map(|counter| (counter.name, counter.get()))
}

/// Where the system has `/proc`.
fn of_process() -> impl Iterator<Item = Figure> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let number = |key: &str| -> Option<u64> {
        status.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
    };
    let figures = [
        ("resident_memory_bytes", number("VmRSS:").map(|kibibytes| kibibytes << 10)),
        ("threads", number("Threads:")),
        ("open_files", fs::read_dir("/proc/self/fd").ok().map(|files| files.count() as u64)),
    ];
    figures.into_iter().filter_map(|(name, value)| Some((name, value?)))
}

/// In the OpenMetrics text format.
pub(crate) fn exposition(
    gauges: impl IntoIterator<Item = Figure>,
    own_totals: impl IntoIterator<Item = Figure>,
) -> String {
    let mut registry = Registry::with_prefix("skein");
    for (name, value) in gauges.into_iter().chain(of_process()) {
        registry.register(name, "As it is now", ConstGauge::new(value));
    }
    for (name, value) in totals().chain(own_totals) {
        registry.register(name, "Since the server started", ConstCounter::new(value));
    }
    metrics::register(&mut registry);
    let mut text = String::new();
    // Writing to a string cannot fail.
    _ = encode(&mut text, &registry);
    text
}
