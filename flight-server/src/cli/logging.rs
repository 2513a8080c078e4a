//! What is logged, and what never is.

use std::io::IsTerminal;

use skein_runtime::AUDIT_TARGET;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

/// Below a warning, other libraries log headers, URLs and tokens of SQL, with credentials in them.
const MAY_BE_VERBOSE: [&str; 3] = ["skein", "librdkafka", "datafusion"];

/// A server logs its audit lines whatever `SKEIN_LOG` says.
pub(super) fn start(is_server: bool) {
    let default = if is_server { "warn,skein=info" } else { "error" };
    let chosen = EnvFilter::try_from_env("SKEIN_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    let audit = format!("{AUDIT_TARGET}=info").parse().ok().filter(|_| is_server);
    let is_safe = |line: &Metadata<'_>| {
        *line.level() <= Level::WARN || MAY_BE_VERBOSE.iter().any(|name| line.target().starts_with(name))
    };
    // It logs each failure that it also returns, with paths that may be presigned.
    let is_news = |line: &Metadata<'_>| !line.target().starts_with("delta_kernel");
    tracing_subscriber::registry()
        .with(audit.into_iter().fold(chosen, EnvFilter::add_directive))
        .with(filter_fn(is_safe))
        .with(filter_fn(is_news))
        .with(fmt::layer().with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal()))
        .init();
}
