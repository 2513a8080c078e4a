//! Bytes to text and back, as UTF-8 or as hex.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::ScalarUDF;
use skein_api::{Error, to_datafusion};

use crate::scalar::cast::from_hex;
use crate::scalar::kernel::{Arguments, Kernel, invalid};

pub(in crate::scalar) fn functions() -> [Arc<ScalarUDF>; 5] {
    use Recode::*;
    [ConvertFrom, ConvertTo, FromUtf8, Hex, Unhex].map(Kernel::function)
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Recode {
    ConvertFrom,
    ConvertTo,
    /// Bad UTF-8 becomes U+FFFD.
    FromUtf8,
    Hex,
    Unhex,
}

impl Recode {
    fn names_encoding(&self) -> bool {
        matches!(self, Self::ConvertFrom | Self::ConvertTo)
    }

    fn text<'a>(&self, bytes: &'a [u8]) -> Result<Cow<'a, str>> {
        match self {
            Self::Hex => Ok(bytes
                .iter()
                .fold(String::new(), |mut digits, byte| {
                    let _infallible = write!(digits, "{byte:02X}");
                    digits
                })
                .into()),
            Self::FromUtf8 => Ok(String::from_utf8_lossy(bytes)),
            _ => str::from_utf8(bytes).map(Cow::from).map_err(|fault| {
                let error =
                    Error::invalid(format!("byte {} of a value is not UTF-8", fault.valid_up_to() + 1));
                to_datafusion(error.with_hint("Use from_utf8, which replaces such bytes."))
            }),
        }
    }
}

impl Kernel for Recode {
    fn name(&self) -> &str {
        match self {
            Self::ConvertFrom => "convert_from",
            Self::ConvertTo => "convert_to",
            Self::FromUtf8 => "from_utf8",
            Self::Hex => "hex",
            Self::Unhex => "unhex",
        }
    }

    fn coerce(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        let is_text = |given: &DataType| given.is_string() || given.is_null();
        let is_bytes = |given: &DataType| is_text(given) || given.is_binary();
        match (arguments, self.names_encoding()) {
            ([value], false) if is_bytes(value) => Ok(vec![DataType::Binary]),
            ([value, encoding], true) if is_bytes(value) && is_text(encoding) => {
                Ok(vec![DataType::Binary, DataType::Utf8])
            }
            (_, false) => plan_err!("{} takes one TEXT or BYTEA", self.name()),
            (_, true) => plan_err!("{} takes a TEXT or a BYTEA, and then 'UTF8'", self.name()),
        }
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(if matches!(self, Self::ConvertTo | Self::Unhex) { DataType::Binary } else { DataType::Utf8 })
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        let values = cast(&arguments.array(0)?, &DataType::Binary)?;
        let is_utf8 = |name: &str| name.eq_ignore_ascii_case("utf8") || name.eq_ignore_ascii_case("utf-8");
        if self.names_encoding()
            && !arguments.array(1)?.as_string::<i32>().iter().all(|name| name.is_some_and(is_utf8))
        {
            return Err(invalid(format!("{} knows only the encoding 'UTF8'", self.name())));
        }
        let each = values.as_binary::<i32>().iter();
        Ok(match self {
            Self::ConvertTo => Arc::clone(&values),
            Self::Unhex => {
                let bytes = |digits: &[u8]| {
                    str::from_utf8(digits)
                        .ok()
                        .and_then(from_hex)
                        .ok_or_else(|| invalid("unhex takes pairs of hex digits"))
                };
                Arc::new(each.map(|digits| digits.map(bytes).transpose()).collect::<Result<BinaryArray>>()?)
            }
            _ => Arc::new(
                each.map(|bytes| bytes.map(|bytes| self.text(bytes)).transpose())
                    .collect::<Result<StringArray>>()?,
            ),
        })
    }
}
