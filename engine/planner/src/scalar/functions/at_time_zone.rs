//! `timezone(zone, t)`, which is `t AT TIME ZONE zone`.
//!
//! An instant becomes the time on that zone's clocks, and a time on its clocks becomes the instant.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{internal_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::ScalarUDF;
use skein_api::UTC;

use super::arithmetic::out_of_range;
use crate::scalar::kernel::{Arguments, Kernel};
use crate::scalar::zone::{Zone, from_ticks, per_second, ticks};

pub(in crate::scalar) fn function() -> Arc<ScalarUDF> {
    AtTimeZone.function()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct AtTimeZone;

impl Kernel for AtTimeZone {
    fn name(&self) -> &str {
        "timezone"
    }

    fn coerce(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        let is_text = |given: &DataType| given.is_string() || given.is_null();
        match arguments {
            [zone, moment @ DataType::Timestamp(..)] if is_text(zone) => {
                Ok(vec![DataType::Utf8, moment.clone()])
            }
            [zone, moment] if is_text(zone) && (is_text(moment) || *moment == DataType::Date32) => {
                Ok(vec![DataType::Utf8, DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into()))])
            }
            _ => plan_err!("AT TIME ZONE takes a timestamp and the name of a zone"),
        }
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        match self.coerce(arguments)?.as_slice() {
            [_, DataType::Timestamp(unit, zone)] => {
                Ok(DataType::Timestamp(*unit, zone.is_none().then(|| UTC.into())))
            }
            _ => internal_err!("AT TIME ZONE was not given a timestamp"),
        }
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        let DataType::Timestamp(unit, result_zone) = arguments.return_type() else {
            return internal_err!("AT TIME ZONE does not give a timestamp");
        };
        let convert = if result_zone.is_some() { Zone::instant } else { Zone::local };
        let (names, moments) = (arguments.array(0)?, ticks(&arguments.array(1)?)?);
        let mut last = (UTC, Zone::named(UTC)?);
        let mut converted = Vec::with_capacity(moments.len());
        for row in names.as_string::<i32>().iter().zip(&moments) {
            let (Some(name), Some(moment)) = row else {
                converted.push(None);
                continue;
            };
            if name != last.0 {
                last = (name, Zone::named(name)?);
            }
            converted.push(Some(convert(last.1, moment, per_second(*unit)).ok_or_else(out_of_range)?));
        }
        from_ticks(converted, arguments.return_type())
    }
}
