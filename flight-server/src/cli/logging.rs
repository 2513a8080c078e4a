//! What is logged, and what never is.

use std::backtrace::Backtrace;
use std::io::IsTerminal;

use skein_runtime::AUDIT_TARGET;
use tracing::{Level, Metadata};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

/// Below a warning, other libraries log headers, URLs and tokens of SQL, with credentials in them.
const MAY_BE_VERBOSE: [&str; 3] = ["skein", "librdkafka", "datafusion"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    /// One object a line.
    Json,
}

/// A server logs its audit lines whatever `SKEIN_LOG` says.
pub(super) fn start(is_server: bool, format: Format) {
    let default = if is_server { "warn,skein=info" } else { "error" };
    let chosen = EnvFilter::try_from_env("SKEIN_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    let audit = format!("{AUDIT_TARGET}=info").parse().ok().filter(|_| is_server);
    let is_safe = |line: &Metadata<'_>| {
        *line.level() <= Level::WARN || MAY_BE_VERBOSE.iter().any(|name| line.target().starts_with(name))
    };
    // It logs each failure that it also returns, with paths that may be presigned.
    let is_news = |line: &Metadata<'_>| !line.target().starts_with("delta_kernel");
    let lines = fmt::layer().with_writer(std::io::stderr);
    let lines = match format {
        Format::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
        Format::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry()
        .with(audit.into_iter().fold(chosen, EnvFilter::add_directive))
        .with(filter_fn(is_safe))
        .with(filter_fn(is_news))
        .with(lines)
        .init();
    if is_server {
        // As a line like the others, with the id of the statement that it ends.
        std::panic::set_hook(Box::new(|panic| {
            let (place, trace) = (panic.location().map(ToString::to_string), Backtrace::capture());
            tracing::error!(place, cause = panic.payload_as_str(), trace = ?trace.to_string(), "a fault in Skein");
        }));
    }
}
