//! Carrying our errors through DataFusion, and translating its own.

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
        | DataFusionError::Execution(_) => Error::invalid(message()),
        DataFusionError::ResourcesExhausted(_) => Error::limit_exceeded(message()),
        DataFusionError::ArrowError(error, _) => from_arrow(error),
        DataFusionError::ParquetError(_) => Error::bad_data(message()),
        DataFusionError::ObjectStore(_) => Error::unavailable(message()),
        _ => Error::internal(message()),
    }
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
        other => Error::internal(other.to_string()),
    }
}

fn without_backtrace(message: &str) -> String {
    message.split(DataFusionError::BACK_TRACE_SEP).next().unwrap_or(message).trim_end().to_owned()
}
