//! `max_by(value, key)` and `min_by`: the value in the row with the greatest or least key.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{internal_err, not_impl_err, plan_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::function::{AccumulatorArgs, AggregateFunctionSimplification};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Expr, Signature, Volatility};

pub(in crate::scalar) fn functions() -> [Arc<AggregateUDF>; 2] {
    [false, true].map(|least| {
        Arc::new(AggregateUDF::new_from_impl(ValueBy {
            least,
            signature: Signature::any(2, Volatility::Immutable),
        }))
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct ValueBy {
    least: bool,
    signature: Signature,
}

impl AggregateUDFImpl for ValueBy {
    fn name(&self) -> &str {
        if self.least { "min_by" } else { "max_by" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        arguments.first().cloned().map_or_else(|| plan_err!("{} takes a value and a key", self.name()), Ok)
    }

    /// Becomes `first_value(value ORDER BY key) FILTER (WHERE key IS NOT NULL)`.
    fn simplify(&self) -> Option<AggregateFunctionSimplification> {
        let ascending = self.least;
        Some(Box::new(move |call, _| {
            let Ok([value, key]) = <[Expr; 2]>::try_from(call.params.args) else {
                return internal_err!("{} lacks an argument", call.func.name());
            };
            let filter = call
                .params
                .filter
                .into_iter()
                .fold(key.clone().is_not_null(), |has_key, own| has_key.and(*own));
            let order = [key.sort(ascending, false)].into_iter().chain(call.params.order_by).collect();
            let first = AggregateFunction::new_udf(
                first_value_udaf(),
                vec![value],
                false,
                Some(Box::new(filter)),
                order,
                None,
            );
            Ok(Expr::AggregateFunction(first))
        }))
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        not_impl_err!("{} is not supported as a window function", self.name())
    }
}
