//! Hides the type of a number that is looked for in a list, until types are settled.
//!
//! DataFusion checks a call before that, and refuses to bring the number to a decimal type.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::internal_err;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::ScalarUDF;

use crate::scalar::kernel::{Arguments, Kernel};

pub(crate) const SOUGHT: &str = "sought value";

/// The functions that look for their second argument in their first.
pub(crate) const LIST_SEARCHES: [&str; 3] = ["array_has", "array_position", "array_positions"];

pub(crate) fn sought() -> Arc<ScalarUDF> {
    Sought.function()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Sought;

impl Kernel for Sought {
    fn name(&self) -> &str {
        SOUGHT
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        let [value] = take_function_args(SOUGHT, arguments)?;
        Ok(if value.is_numeric() { DataType::Null } else { value.clone() })
    }

    fn evaluate(&self, _: &Arguments) -> Result<ArrayRef> {
        internal_err!("the type of a sought value was never settled")
    }
}
