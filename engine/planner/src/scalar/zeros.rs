//! Makes `-0.0` equal `0.0` where DataFusion goes by a float's bits: in `IN` lists, `CASE x WHEN`,
//! `nullif` and `DISTINCT` aggregates. Its comparisons, joins and groups need no help.

use std::mem;

use arrow::array::ArrayRef;
use arrow::compute::kernels::numeric;
use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Case, Cast, Expr, ExprSchemable, lit};
use serde::{Deserialize, Serialize};

use super::kernel::{Arguments, Kernel};

/// Looks at one node, whose operands are coerced. Doing this twice changes nothing.
pub(super) fn equate_zeros(expr: &mut Expr, schema: &DFSchema) -> Result<()> {
    let is_float = |value: &Expr| value.get_type(schema).is_ok_and(|given| given.is_floating());
    match expr {
        Expr::InList(InList { expr, list, .. }) if is_float(expr) => {
            match list.iter().map(constant).collect::<Option<Vec<_>>>() {
                // The subject stays as it is, so that a source can take the filter.
                Some(constants) => list.extend(missing_zero(&constants, &expr.get_type(schema)?)?),
                None => list.iter_mut().chain([&mut **expr]).for_each(drop_sign),
            }
        }
        Expr::Case(Case { expr: Some(subject), when_then_expr, .. }) if is_float(subject) => {
            drop_sign(subject);
            when_then_expr.iter_mut().for_each(|(when, _)| drop_sign(when));
        }
        Expr::ScalarFunction(call) if call.name() == "nullif" && call.args.iter().all(is_float) => {
            call.args.iter_mut().for_each(drop_sign);
        }
        Expr::AggregateFunction(call) if call.params.distinct && call.params.order_by.is_empty() => {
            call.params.args.iter_mut().filter(|value| is_float(value)).for_each(drop_sign);
        }
        _ => {}
    }
    Ok(())
}

fn constant(expr: &Expr) -> Option<ScalarValue> {
    match expr {
        Expr::Literal(value, _) => Some(value.clone()),
        Expr::Cast(Cast { expr, field }) if field.data_type().is_floating() => {
            constant(expr)?.cast_to(field.data_type()).ok()
        }
        _ => None,
    }
}

/// The other zero, if a list has just one of the two.
fn missing_zero(constants: &[ScalarValue], data_type: &DataType) -> Result<Option<Expr>> {
    let positive = ScalarValue::new_zero(data_type)?;
    let negative = positive.arithmetic_negate()?;
    Ok(match (constants.contains(&positive), constants.contains(&negative)) {
        (true, false) => Some(lit(negative)),
        (false, true) => Some(lit(positive)),
        _ => None,
    })
}

fn drop_sign(value: &mut Expr) {
    if !matches!(value, Expr::ScalarFunction(call) if call.name() == UnsignedZero.name()) {
        *value = UnsignedZero.call(vec![mem::take(value)]);
    }
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct UnsignedZero;

impl Kernel for UnsignedZero {
    fn name(&self) -> &str {
        "unsigned_zero"
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments.first().cloned().unwrap_or(DataType::Null))
    }

    /// Adding `0.0` changes no other value.
    fn evaluate(&self, arguments: &Arguments) -> Result<ArrayRef> {
        let zero = ScalarValue::new_zero(arguments.return_type())?.to_scalar()?;
        Ok(numeric::add(&arguments.array(0)?, &zero)?)
    }
}
