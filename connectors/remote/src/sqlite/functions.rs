//! The functions that Skein adds to SQLite. Each `as_` gives a value as Skein would read it, in a
//! form that has no affinity or collation and sorts rightly, or refuses it as Skein would.

use std::sync::Arc;

use chrono::DateTime;
use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use skein_api::Error;

use super::convert;
use super::dialect::{time_text, timestamp_text};
use crate::values::Fault;

type Conversion = fn(ValueRef) -> Result<Value, Fault>;

const CONVERSIONS: [(&str, Conversion); 8] = [
    ("as_boolean", |value| convert::boolean(value).map(Value::from)),
    ("as_integer", |value| convert::integer(value).map(Value::from)),
    ("as_real", |value| convert::real(value).map(Value::from)),
    ("as_text", |value| {
        let text = String::from_utf8(convert::text(value)?.into_owned());
        text.map(Value::from).map_err(|_| Fault::Unfit("is not valid UTF-8"))
    }),
    ("as_blob", |value| convert::blob(value).map(|bytes| bytes.to_vec().into())),
    ("as_date", |value| convert::date(value).map(|date| date.to_string().into())),
    ("as_time", |value| {
        Ok(time_text(DateTime::from_timestamp_nanos(convert::time(value)? * 1000).time()).into())
    }),
    ("as_timestamp", |value| {
        Ok(timestamp_text(DateTime::from_timestamp_nanos(convert::timestamp(value)?).naive_utc()).into())
    }),
];

/// Keeps a function's error whole, of which SQLite would pass on only the text.
#[derive(Clone, Default)]
pub(super) struct Refusal(Arc<Mutex<Option<Error>>>);

impl Refusal {
    pub(super) fn take(&self) -> Option<Error> {
        self.0.lock().take()
    }

    fn raise(&self, error: Error) -> rusqlite::Error {
        *self.0.lock() = Some(error.clone());
        rusqlite::Error::UserFunctionError(Box::new(error))
    }
}

pub(super) fn register(database: &Connection, refusal: &Refusal) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    for (name, conversion) in CONVERSIONS {
        let refusal = refusal.clone();
        // The second argument is the name of the column.
        database.create_scalar_function(name, 2, flags, move |call| match call.get_raw(0) {
            ValueRef::Null => Ok(Value::Null),
            value => conversion(value).map_err(|fault| {
                refusal.raise(fault.in_column(call.get_raw(1).as_str().unwrap_or_default()))
            }),
        })?;
    }
    // SQLite does not promise the nearest double to a constant's digits.
    database
        .create_scalar_function("real_of", 1, flags, |call| Ok(call.get::<String>(0)?.parse::<f64>().ok()))?;
    database.create_scalar_function("sign_of", 1, flags, |call| {
        Ok(call.get::<Option<f64>>(0)?.map(f64::signum))
    })?;
    database.create_aggregate_function("exact_sum", 1, flags, ExactSum(refusal.clone()))
}

/// SQLite's own sum fails if any running total overflows, which depends on the order of the rows.
struct ExactSum(Refusal);

impl Aggregate<Option<i128>, Option<i64>> for ExactSum {
    fn init(&self, _: &mut Context<'_>) -> rusqlite::Result<Option<i128>> {
        Ok(None)
    }

    fn step(&self, call: &mut Context<'_>, total: &mut Option<i128>) -> rusqlite::Result<()> {
        if let Some(number) = call.get::<Option<i64>>(0)? {
            *total = Some(total.unwrap_or_default() + i128::from(number));
        }
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, total: Option<Option<i128>>) -> rusqlite::Result<Option<i64>> {
        let total = total.flatten().map(i64::try_from).transpose();
        total.map_err(|_| self.0.raise(Error::invalid("value out of range")))
    }
}
