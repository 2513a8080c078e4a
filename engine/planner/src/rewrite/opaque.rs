//! A function that returns its argument, to hide it from a simplification that would be wrong.

use arrow::datatypes::DataType;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::build::Names;

pub(super) const STEM: &str = "opaque";

/// The same value, of which DataFusion knows only its type and that it may be NULL. No two are alike.
pub(super) fn opaque(value: Expr, names: &Names) -> Expr {
    function(names.fresh(STEM)).call(vec![value])
}

pub(super) fn function(name: String) -> ScalarUDF {
    ScalarUDF::new_from_impl(Opaque { name, signature: Signature::any(1, Volatility::Immutable) })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Opaque {
    name: String,
    signature: Signature,
}

impl ScalarUDFImpl for Opaque {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        take_function_args(self.name(), types).map(|[value]| value.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        take_function_args(self.name(), call.args).map(|[value]| value)
    }
}
