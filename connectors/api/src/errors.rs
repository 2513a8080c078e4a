//! Carrying our errors through DataFusion, and translating its own.

use std::io;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use crate::Error;

pub fn to_datafusion(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// Recovers an error of ours from however deep it was wrapped, or else classifies DataFusion's.
pub fn from_datafusion(error: DataFusionError) -> Error {
    if let Some(ours) = Error::find_in(&error) {
        return ours.clone();
    }
    let root = error.find_root();
    let message = || without_backtrace(&root.message());
    match root {
        DataFusionError::SQL(..) => Error::syntax(message()),
        DataFusionError::NotImplemented(_) => Error::unsupported(message()),
        DataFusionError::Plan(_)
        | DataFusionError::SchemaError(..)
        | DataFusionError::Configuration(_)
        | DataFusionError::Execution(_) => reword(&message()).unwrap_or_else(|| Error::invalid(message())),
        DataFusionError::ResourcesExhausted(_) => Error::limit_exceeded(message()),
        DataFusionError::IoError(cause) => from_spilling(cause),
        DataFusionError::ArrowError(error, _) => from_arrow(error),
        DataFusionError::ParquetError(_) => Error::bad_data(message()),
        DataFusionError::ObjectStore(_) => Error::unavailable(message()),
        _ => Error::internal(message()),
    }
}

/// DataFusion writes no files but those that it spills.
fn from_spilling(cause: &io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            Error::limit_exceeded("the disk is full")
                .with_detail(cause)
                .with_hint("Free space in --spill-dir.")
        }
        _ if cause.to_string().contains("max_temp_directory_size") => {
            Error::limit_exceeded("the statement does not fit in the spill limit")
                .with_hint("Narrow the statement, or raise --spill-limit.")
        }
        _ => Error::internal(cause.to_string()),
    }
}

/// The commonest mistakes, which DataFusion describes in its own terms.
fn reword(message: &str) -> Option<Error> {
    let between = |start: &str, end: &str| Some(message.split_once(start)?.1.split_once(end)?.0);
    let cast = "Cast the values to types that it takes.";
    if let Some(call) = between("No function matches the given name and argument types '", "'") {
        let error = Error::invalid(format!("function {} does not exist", in_sql_types(call))).with_hint(cast);
        let cause = between("", ". No function matches").filter(|cause| !cause.contains("Internal error"));
        return Some(cause.into_iter().fold(error, |error, cause| {
            error.with_detail(format_args!("{}.", cause.trim_end_matches('.')))
        }));
    }
    if let Some(operation) = between("Cannot coerce arithmetic expression ", " to valid types") {
        return Some(
            Error::invalid(format!("operator does not exist: {}", in_sql_types(operation))).with_hint(cast),
        );
    }
    let column = between("While expanding wildcard, column ", " must appear in the GROUP BY")?;
    Some(Error::invalid(format!(
        "column {column} must appear in the GROUP BY clause or be used in an aggregate function"
    )))
}

fn in_sql_types(text: &str) -> String {
    #[rustfmt::skip]
    const NAMES: [(&str, &str); 10] = [
        ("Utf8", "TEXT"), ("Utf8View", "TEXT"), ("Int32", "INT"), ("Int64", "BIGINT"), ("Float64", "DOUBLE"),
        ("Decimal128", "NUMERIC"), ("Boolean", "BOOLEAN"), ("Date32", "DATE"), ("Binary", "BYTEA"), ("Null", "NULL"),
    ];
    let rename = |piece: &str| {
        let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric());
        NAMES
            .iter()
            .find(|(arrow, _)| *arrow == word)
            .map_or(piece.to_owned(), |(arrow, sql)| piece.replace(arrow, sql))
    };
    text.split_inclusive(|c: char| !c.is_alphanumeric()).map(rename).collect()
}

fn from_arrow(error: &ArrowError) -> Error {
    match error {
        ArrowError::DivideByZero => Error::invalid("division by zero"),
        ArrowError::CastError(message)
        | ArrowError::ParseError(message)
        | ArrowError::ComputeError(message)
        | ArrowError::InvalidArgumentError(message) => Error::invalid(message),
        ArrowError::ArithmeticOverflow(message) => Error::invalid("value out of range").with_detail(message),
        ArrowError::NotYetImplemented(message) => Error::unsupported(message),
        ArrowError::ParquetError(message) => Error::bad_data(message),
        ArrowError::MemoryError(message) => Error::limit_exceeded(message),
        ArrowError::IoError(_, cause) => from_spilling(cause),
        other => Error::internal(other.to_string()),
    }
}

fn without_backtrace(message: &str) -> String {
    message.split(DataFusionError::BACK_TRACE_SEP).next().unwrap_or(message).trim_end().to_owned()
}
