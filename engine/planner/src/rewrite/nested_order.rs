//! Makes `<` on structs and lists agree with ORDER BY: a NULL within one is above every value.
//!
//! DataFusion's comparison puts it below. Nor can it order a window by them, or by a duration, with the
//! default frame.

use std::sync::Arc;

use arrow::array::{Array, Int8Array, make_comparator};
use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use datafusion::common::tree_node::Transformed;
use datafusion::common::utils::take_function_args;
use datafusion::common::{DFSchema, plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::binary::comparison_coercion;
use datafusion::logical_expr::{
    Between, BinaryExpr, ColumnarValue, Expr, ExprSchemable, Operator, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, WindowFrameBound, WindowFrameUnits, binary_expr, lit,
};

pub(super) fn order_nested(expr: Expr, input: &DFSchema) -> Result<Transformed<Expr>> {
    use Operator::{Gt, GtEq, Lt, LtEq};
    let is_nested = |operand: &Expr| operand.get_type(input).is_ok_and(|data_type| data_type.is_nested());
    let is_duration = |key: &Expr| matches!(key.get_type(input), Ok(DataType::Duration(_)));
    Ok(match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Lt | LtEq | Gt | GtEq), right })
            if is_nested(&left) =>
        {
            Transformed::yes(compare(*left, op, *right))
        }
        Expr::Between(Between { expr, negated, low, high }) if is_nested(&expr) => {
            let within = compare(*expr.clone(), GtEq, *low).and(compare(*expr, LtEq, *high));
            Transformed::yes(if negated { !within } else { within })
        }
        Expr::WindowFunction(mut call)
            if call.params.window_frame.units == WindowFrameUnits::Range
                && call.params.order_by.iter().any(|key| is_nested(&key.expr) || is_duration(&key.expr)) =>
        {
            let frame = &call.params.window_frame;
            let has_offset =
                |bound: &WindowFrameBound| !bound.is_unbounded() && *bound != WindowFrameBound::CurrentRow;
            if has_offset(&frame.start_bound) || has_offset(&frame.end_bound) {
                return plan_err!(
                    "RANGE with an offset cannot be ordered by a struct, a list or an interval"
                );
            }
            // With no offset, the two mean the same.
            call.params.window_frame.units = WindowFrameUnits::Groups;
            Transformed::yes(Expr::WindowFunction(call))
        }
        other => Transformed::no(other),
    })
}

fn compare(left: Expr, op: Operator, right: Expr) -> Expr {
    binary_expr(function().call(vec![left, right]), op, lit(0_i8))
}

pub(super) fn function() -> ScalarUDF {
    ScalarUDF::new_from_impl(Compare(Signature::user_defined(Volatility::Immutable)))
}

/// -1, 0 or 1, as its first argument is below, equal to or above its second.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Compare(Signature);

impl ScalarUDFImpl for Compare {
    fn name(&self) -> &str {
        "compare"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        let [left, right] = take_function_args(self.name(), types)?;
        let common = comparison_coercion(left, right)
            .ok_or_else(|| plan_datafusion_err!("cannot compare {left} with {right}"))?;
        Ok(vec![common; 2])
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int8)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [left, right] = take_function_args(self.name(), ColumnarValue::values_to_arrays(&call.args)?)?;
        let order = make_comparator(&left, &right, SortOptions { descending: false, nulls_first: false })?;
        let signs = (0..left.len()).map(|row| order(row, row) as i8).collect();
        let nulls = NullBuffer::union(left.nulls(), right.nulls());
        Ok(ColumnarValue::Array(Arc::new(Int8Array::try_new(signs, nulls)?)))
    }
}
