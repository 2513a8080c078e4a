//! Makes a field of a NULL struct NULL.
//!
//! Arrow lets the fields of a NULL struct hold anything, and DataFusion's `get_field` returns them
//! as they are. Ours has the same name and arguments, which is all that pushdown goes by.

use std::sync::Arc;

use arrow::array::Array;
use arrow::compute::{is_null, nullif};
use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::Transformed;
use datafusion::error::Result;
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExpressionPlacement, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature,
};

pub(super) fn propagate_nulls(expr: Expr) -> Transformed<Expr> {
    match expr {
        Expr::ScalarFunction(mut call) if call.func.inner().is::<GetFieldFunc>() => {
            call.func = Arc::new(function());
            Transformed::yes(Expr::ScalarFunction(call))
        }
        other => Transformed::no(other),
    }
}

pub(super) fn function() -> ScalarUDF {
    ScalarUDF::new_from_impl(GetField::default())
}

#[derive(Debug, Default, PartialEq, Eq, Hash)]
struct GetField(GetFieldFunc);

impl ScalarUDFImpl for GetField {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn schema_name(&self, args: &[Expr]) -> Result<String> {
        self.0.schema_name(args)
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(args)
    }

    fn placement(&self, args: &[ExpressionPlacement]) -> ExpressionPlacement {
        self.0.placement(args)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let Some((root, path)) = call.args.split_first() else { return self.0.invoke_with_args(call) };
        path.iter().try_fold(root.clone(), |parent, name| {
            let args = vec![parent.clone(), name.clone()];
            let field = self.0.invoke_with_args(ScalarFunctionArgs { args, ..call.clone() })?;
            let is_constant = matches!(parent, ColumnarValue::Scalar(_));
            let parent = parent.into_array(1)?;
            let mut field = field.into_array(parent.len())?;
            if parent.null_count() > 0 && !field.data_type().is_null() {
                field = nullif(&field, &is_null(&parent)?)?;
            }
            Ok(if is_constant {
                ColumnarValue::Scalar(ScalarValue::try_from_array(&field, 0)?)
            } else {
                ColumnarValue::Array(field)
            })
        })
    }
}
