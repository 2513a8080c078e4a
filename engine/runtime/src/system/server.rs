//! What the server holds and does at this moment. Others than superusers see only their own statements.

use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use skein_api::Result;

use super::{Definition, SYSTEM};
use crate::engine::Shared;
use crate::figures;
use crate::home::Home;
use crate::pool::cores;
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
        bigint("elapsed_ms"),
        bigint("rows"),
        bigint("bytes"),
        bigint("bytes_read").nullable(),
        text("error").nullable(),
    ],
    rows: |home, _| ready(Ok(queries(&home))).boxed(),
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
    columns: &[
        text("name"),
        text("version").nullable(),
        int("threads").nullable(),
        time("started").nullable(),
        text("state"),
        bigint("memory_limit").nullable(),
        bigint("jobs").nullable(),
        bigint("rows_scanned").nullable(),
        bigint("bytes_sent").nullable(),
        text("error").nullable(),
    ],
    rows: |home, _| for_superusers(&home, nodes),
};

fn for_superusers(home: &Home, rows: fn(&Shared) -> Vec<Row>) -> BoxFuture<'static, Result<Vec<Row>>> {
    ready(Ok(if home.rights.superuser { rows(&home.engine) } else { Vec::new() })).boxed()
}

fn counters(engine: &Shared) -> Vec<Row> {
    let figures = figures::gauges(engine).into_iter().chain(figures::totals());
    let mut rows = Vec::from_iter(figures.map(|(name, value)| row![name, value]));
    rows.sort_unstable();
    rows
}

impl Home {
    /// Whether the statements of `user` may be seen and killed. Anonymous callers share a name, and
    /// nothing else.
    pub(crate) fn may_watch(&self, user: &str) -> bool {
        self.rights.superuser
            || (self.rights.user == user && self.engine.anonymous_user.as_deref() != Some(user))
    }
}

fn queries(home: &Home) -> Vec<Row> {
    let seen = home.engine.activity.summaries().into_iter().filter(|it| home.may_watch(&it.user));
    seen.map(|it| {
        // It would tell of the rows that a view leaves out.
        let bytes_read = home.rights.superuser.then_some(it.bytes_read);
        let elapsed = it.elapsed.as_millis() as u64;
        row![
            it.id, it.user, it.state, it.text, it.started, it.ended, elapsed, it.rows, it.bytes, bytes_read,
            it.error
        ]
    })
    .collect()
}

fn execs(engine: &Shared) -> Vec<Row> {
    let here =
        engine.activity.running().into_iter().map(|record| row![record.id, NODE, record.summary().started]);
    let on_workers = engine.cluster.iter().flat_map(|cluster| cluster.executions());
    here.chain(on_workers.map(|it| row![it.statement, it.worker, it.started])).collect()
}

fn nodes(engine: &Shared) -> Vec<Row> {
    let (version, none) = (env!("CARGO_PKG_VERSION"), None::<u64>);
    let state = if engine.activity.is_draining() { "draining" } else { "ready" };
    let here =
        row![NODE, version, cores(), engine.started, state, engine.memory.limit, none, none, none, none];
    let workers = engine.cluster.iter().flat_map(|cluster| cluster.nodes()).map(|node| {
        let status = node.status.as_ref();
        // One of another version gives no status.
        row![
            node.name,
            status.map(|_| version),
            status.map(|it| it.threads),
            node.started,
            node.state,
            status.map(|it| it.memory_limit),
            status.map(|it| it.running_jobs),
            status.map(|it| it.rows_scanned),
            status.map(|it| it.bytes_sent),
            node.error
        ]
    });
    [here].into_iter().chain(workers).collect()
}
