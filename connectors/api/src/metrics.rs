//! Totals and times with labels, for Prometheus.

use std::sync::LazyLock;
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::counters::{CATALOG_RETRIES, STORAGE_RETRIES};
use crate::{Error, ErrorKind, Result};

type Labels<const N: usize> = [(&'static str, String); N];
type Totals<const N: usize> = LazyLock<Family<Labels<N>, Counter>>;
type Times<const N: usize> = LazyLock<Family<Labels<N>, Histogram>>;

static STATEMENT_TIMES: Times<1> = LazyLock::new(|| Family::new_with_constructor(times));
static CATALOG_TIMES: Times<2> = LazyLock::new(|| Family::new_with_constructor(times));
static SCANNED: [(&str, &str, Totals<1>); 4] = [
    ("source_rows", "Rows or records that scans gave", LazyLock::new(Family::default)),
    ("source_bytes", "Bytes that scans fetched", LazyLock::new(Family::default)),
    ("source_files", "Data files that scans opened", LazyLock::new(Family::default)),
    ("source_cache_hits", "Column chunks that scans found in the data cache", LazyLock::new(Family::default)),
];
static SCAN_FAILURES: Totals<1> = LazyLock::new(Family::default);
static SOURCE_DENIALS: Totals<1> = LazyLock::new(Family::default);
static RETRIES: Totals<1> = LazyLock::new(Family::default);
static DENIALS: Totals<1> = LazyLock::new(Family::default);
static STORAGE_READS: Totals<1> = LazyLock::new(Family::default);
static STORAGE_BYTES: Totals<1> = LazyLock::new(Family::default);

/// From a millisecond to 17 minutes.
fn times() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 4.0, 11))
}

pub fn register(registry: &mut Registry) {
    registry.register("statement_seconds", "Statements, by how they ended", STATEMENT_TIMES.clone());
    registry.register("catalog_seconds", "The steps of planning that ask a source", CATALOG_TIMES.clone());
    let others = [
        ("source_failures", "Scans that failed", &SCAN_FAILURES),
        ("source_denials", "Steps of planning and scans that were refused access", &SOURCE_DENIALS),
        ("retries", "Calls to a source that were made again", &RETRIES),
        ("denials", "Logins and requests that Skein refused", &DENIALS),
        ("storage_reads", "Reads of objects, metadata included", &STORAGE_READS),
        ("storage_read_bytes", "The bytes of those reads", &STORAGE_BYTES),
    ];
    for (name, help, totals) in
        SCANNED.iter().map(|(name, help, totals)| (*name, *help, totals)).chain(others)
    {
        registry.register(name, help, Family::clone(totals));
    }
}

/// The encoder writes a value as it is, and a catalog's name may hold anything.
fn label(name: &'static str, value: &str) -> (&'static str, String) {
    (name, value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

pub fn statement_ended(state: &'static str, began: Instant) {
    STATEMENT_TIMES.get_or_create(&[label("state", state)]).observe(began.elapsed().as_secs_f64());
}

/// Times one `step` of planning.
pub async fn asking<T>(
    catalog: &str,
    step: &'static str,
    answer: impl Future<Output = Result<T>>,
) -> Result<T> {
    let (began, answer) = (Instant::now(), answer.await);
    let labels = [label("catalog", catalog), label("step", step)];
    CATALOG_TIMES.get_or_create(&labels).observe(began.elapsed().as_secs_f64());
    answer.inspect_err(|error| count_if_denied(catalog, error))
}

fn count_if_denied(catalog: &str, error: &Error) {
    if error.kind() == ErrorKind::PermissionDenied {
        SOURCE_DENIALS.get_or_create(&[label("catalog", catalog)]).inc();
    }
}

/// What a part of a scan has read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scanned {
    pub rows: u64,
    pub bytes: u64,
    pub files: u64,
    pub cache_hits: u64,
}

pub fn scanned(catalog: &str, Scanned { rows, bytes, files, cache_hits }: Scanned) {
    let labels = [label("catalog", catalog)];
    for ((.., totals), amount) in SCANNED.iter().zip([rows, bytes, files, cache_hits]) {
        totals.get_or_create(&labels).inc_by(amount);
    }
}

pub fn scan_failed(catalog: &str, error: &Error) {
    count_if_denied(catalog, error);
    SCAN_FAILURES.get_or_create(&[label("catalog", catalog)]).inc();
}

/// A kind of service that a call may be made to again.
#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Database,
    DuckLake,
    Iceberg,
    Kafka,
    Redpanda,
    Registry,
    Storage,
    Worker,
}

pub fn retried(callee: Callee) {
    let (source, counter) = match callee {
        Callee::Database => ("database", Some(&CATALOG_RETRIES)),
        Callee::DuckLake => ("ducklake", Some(&CATALOG_RETRIES)),
        Callee::Iceberg => ("iceberg", Some(&CATALOG_RETRIES)),
        Callee::Kafka => ("kafka", None),
        Callee::Redpanda => ("redpanda", None),
        Callee::Registry => ("registry", None),
        Callee::Storage => ("storage", Some(&STORAGE_RETRIES)),
        Callee::Worker => ("worker", None),
    };
    if let Some(counter) = counter {
        counter.add(1);
    }
    RETRIES.get_or_create(&[label("source", source)]).inc();
}

/// `event` is that of the audit line.
pub fn denied(event: &'static str) {
    DENIALS.get_or_create(&[label("event", event)]).inc();
}

pub fn storage_read(scheme: &'static str, bytes: u64) {
    let labels = [label("scheme", scheme)];
    STORAGE_READS.get_or_create(&labels).inc();
    STORAGE_BYTES.get_or_create(&labels).inc_by(bytes);
}
