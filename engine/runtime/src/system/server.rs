//! What the server holds and does at this moment. Only superusers get any row.

use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use skein_api::{Result, cache, counters};

use super::{Definition, SYSTEM};
use crate::activity::STATEMENTS;
use crate::engine::Shared;
use crate::home::Home;
use crate::session::SESSIONS;
use crate::text_rows::{Row, bigint, int, row, text, time};

const NODE: &str = "local";

pub(super) const COUNTERS: Definition = Definition {
    schema: SYSTEM,
    name: "counters",
    columns: &[text("name"), bigint("value")],
    rows: |home, _| for_superusers(&home, counters),
};

pub(super) const QUERIES: Definition = Definition {
    schema: SYSTEM,
    name: "queries",
    columns: &[
        bigint("qid"),
        text("user_name"),
        text("state"),
        text("query"),
        time("created"),
        time("finished").nullable(),
    ],
    rows: |home, _| for_superusers(&home, queries),
};

pub(super) const EXECS: Definition = Definition {
    schema: SYSTEM,
    name: "execs",
    columns: &[bigint("qid"), text("node"), time("started")],
    rows: |home, _| for_superusers(&home, execs),
};

pub(super) const NODES: Definition = Definition {
    schema: SYSTEM,
    name: "nodes",
    columns: &[text("name"), text("version"), int("threads"), time("started")],
    rows: |home, _| for_superusers(&home, nodes),
};

fn for_superusers(home: &Home, rows: fn(&Shared) -> Vec<Row>) -> BoxFuture<'static, Result<Vec<Row>>> {
    ready(Ok(if home.rights.superuser { rows(&home.engine) } else { Vec::new() })).boxed()
}

fn counters(engine: &Shared) -> Vec<Row> {
    let gauges = [&SESSIONS, &STATEMENTS].into_iter().chain(engine.sources.gauges());
    let mut rows: Vec<Row> = gauges.map(|gauge| row![gauge.name, gauge.get()]).collect();
    rows.extend(counters::ALL.map(|counter| row![counter.name, counter.get()]));
    rows.push(row!["metadata_cache_bytes", cache::bytes_held()]);
    rows.push(row!["data_cache_bytes", engine.data_cache.as_ref().map_or(0, |cache| cache.bytes_held())]);
    rows.push(row!["reserved_memory_bytes", engine.memory.reserved()]);
    rows.sort_unstable();
    rows
}

fn queries(engine: &Shared) -> Vec<Row> {
    let entries = engine.activity.entries().into_iter();
    entries
        .map(|(id, entry)| {
            let state =
                entry.ended.map_or("running", |_| if entry.has_failed { "failed" } else { "finished" });
            row![id, entry.user, state, entry.text, entry.started, entry.ended]
        })
        .collect()
}

fn execs(engine: &Shared) -> Vec<Row> {
    let running = engine.activity.entries().into_iter().filter(|(_, entry)| entry.ended.is_none());
    running.map(|(id, entry)| row![id, NODE, entry.started]).collect()
}

fn nodes(engine: &Shared) -> Vec<Row> {
    vec![row![NODE, env!("CARGO_PKG_VERSION"), engine.threads, engine.started]]
}
