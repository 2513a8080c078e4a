//! Stands for the text or the parameter in `x = ANY(...)`, until it is cast to a list of what `x` is.
//!
//! DataFusion wants a list there before any operand's type is settled.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::internal_err;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::ScalarUDF;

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
        Ok(match take_function_args(LIST_BESIDE, arguments)? {
            [_, list] if !list.is_string() && !list.is_null() => list.clone(),
            [DataType::Null, _] => DataType::new_list(DataType::Utf8, true),
            // The items may be larger or finer than the value that they are compared with.
            [value, _] if value.is_signed_integer() => DataType::new_list(DataType::Int64, true),
            [DataType::Decimal128(..), _] => DataType::new_list(DataType::Decimal256(76, 38), true),
            [value, _] => DataType::new_list(value.clone(), true),
        })
    }

    fn evaluate(&self, _: &Arguments) -> Result<ArrayRef> {
        internal_err!("the type of a list was never settled")
    }
}
