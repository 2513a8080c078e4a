//! The functions that tell of the session and the time. Each is a constant within a statement.

use std::sync::Arc;

use arrow::datatypes::DataType;
use chrono::{DateTime, Utc};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use skein_api::UTC;
use skein_dialect::ast::Ident;

use crate::scalar::zone::Zone;
use crate::{Environment, LAST_POSITION};

const MICROS_PER_SECOND: i64 = 1_000_000;

/// Whether it names a function that is called without brackets.
pub(crate) fn is_session_keyword(ident: &Ident) -> bool {
    let keywords = [
        "current_user",
        "current_role",
        "session_user",
        "current_schema",
        "current_catalog",
        "localtimestamp",
    ];
    ident.quote_style.is_none() && keywords.iter().any(|keyword| ident.value.eq_ignore_ascii_case(keyword))
}

pub(in crate::scalar) fn functions(
    environment: &dyn Environment,
    now: DateTime<Utc>,
) -> Result<[ScalarUDF; 7]> {
    let (catalog, schema) = environment.current_schema();
    let now = now.timestamp_micros();
    let local = Zone::named(environment.time_zone())?.local(now, MICROS_PER_SECOND);
    let progress = environment.progress();
    let last_position = move |_: &[ColumnarValue]| Ok(ColumnarValue::Scalar(progress.last_position().into()));
    Ok([
        create_udf(LAST_POSITION, Vec::new(), DataType::Int64, Volatility::Stable, Arc::new(last_position)),
        constant("now", ScalarValue::TimestampMicrosecond(Some(now), Some(UTC.into())))
            .with_aliases(["current_timestamp"]),
        constant("localtimestamp", ScalarValue::TimestampMicrosecond(local, None)),
        constant("current_user", environment.user().into()).with_aliases(["current_role", "session_user"]),
        constant("current_schema", schema.into()),
        constant("current_catalog", catalog.into()).with_aliases(["current_database"]),
        // PostgreSQL's drivers look for its name and a number.
        constant(
            "version",
            concat!("Skein ", env!("CARGO_PKG_VERSION"), " (in the manner of PostgreSQL 16.0)").into(),
        ),
    ])
}

fn constant(name: &str, value: ScalarValue) -> ScalarUDF {
    let data_type = value.data_type();
    create_udf(
        name,
        Vec::new(),
        data_type,
        Volatility::Stable,
        Arc::new(move |_| Ok(ColumnarValue::Scalar(value.clone()))),
    )
}
