//! The check that a scalar subquery has no more than one row.

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use skein_api::{Error, to_datafusion};

/// `value`, or an error if `rows` is above one. It is raised only where the value is needed.
pub(super) fn single_value(value: Expr, rows: Expr) -> Expr {
    function().call(vec![value, rows])
}

pub(in crate::rewrite) fn function() -> ScalarUDF {
    ScalarUDF::new_from_impl(SingleValue(Signature::any(2, Volatility::Immutable)))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct SingleValue(Signature);

impl ScalarUDFImpl for SingleValue {
    fn name(&self) -> &str {
        "single_value"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        take_function_args(self.name(), types).map(|[value, _]| value.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [value, rows] = take_function_args(self.name(), call.args)?;
        let rows = rows.into_array(call.number_rows)?;
        if rows.as_primitive_opt::<Int64Type>().and_then(arrow::compute::max).is_some_and(|rows| rows > 1) {
            return Err(to_datafusion(Error::invalid(
                "more than one row returned by a subquery used as an expression",
            )));
        }
        Ok(value)
    }
}
