//! Stands for the list in `x = ANY(...)`, and refuses what is none.
//!
//! A literal or a parameter comes with `x` beside it, and is later cast to a list of what `x` is.
//! DataFusion wants a list there before any operand's type is settled.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::internal_err;
use datafusion::error::Result;
use datafusion::logical_expr::ScalarUDF;
use skein_api::{Error, to_datafusion};

use crate::scalar::kernel::{Arguments, Kernel};

pub(crate) const LIST_BESIDE: &str = "list beside";

pub(crate) fn list_beside() -> Arc<ScalarUDF> {
    ListBeside.function()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct ListBeside;

impl Kernel for ListBeside {
    fn name(&self) -> &str {
        LIST_BESIDE
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        match arguments {
            [value, list] if list.is_string() || list.is_null() => {
                Ok(DataType::new_list(item_type(value), true))
            }
            [.., list] if list.is_list() || list.is_null() => Ok(list.clone()),
            _ => Err(to_datafusion(
                Error::invalid("ANY and ALL need a list or a subquery")
                    .with_hint("Write ARRAY[a, b], or cast the value to a list."),
            )),
        }
    }

    fn evaluate(&self, _: &Arguments) -> Result<ArrayRef> {
        internal_err!("the type of a list was never settled")
    }
}

/// The items may be larger or finer than the value that they are compared with.
fn item_type(value: &DataType) -> DataType {
    match value {
        DataType::Null => DataType::Utf8,
        DataType::Decimal128(..) => DataType::Decimal256(76, 38),
        _ if value.is_signed_integer() => DataType::Int64,
        _ => value.clone(),
    }
}
