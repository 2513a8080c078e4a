//! A function around a cast, whose only work is to put that cast in the name of a column.
//!
//! The binder writes it, and it is removed as soon as types are settled.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ScalarUDF};

use crate::scalar::kernel::{Arguments, Kernel};

/// It is not registered, so no statement can call it.
pub(crate) const NAMED_CAST: &str = "named cast";

pub(crate) fn named_cast() -> Arc<ScalarUDF> {
    NamedCast.function()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct NamedCast;

impl Kernel for NamedCast {
    fn name(&self) -> &str {
        NAMED_CAST
    }

    fn column_name(&self, arguments: &[Expr]) -> String {
        arguments.iter().map(Expr::to_string).collect()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        take_function_args(NAMED_CAST, arguments).map(|[cast]| cast.clone())
    }

    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        arguments.array(0)
    }
}
