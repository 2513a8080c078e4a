//! A `sum` that never wraps.
//!
//! DataFusion's accumulators do the adding, in a type too wide to overflow. Only the total is checked
//! against the type of the result, so the order of the rows cannot decide whether it fails.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray};
use arrow::compute::cast_with_options;
use arrow::datatypes::{
    DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType, Decimal128Type, Decimal256Type, FieldRef,
    Int64Type, UInt64Type, i256,
};
use datafusion::common::format::DEFAULT_CAST_OPTIONS;
use datafusion::common::{ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::sum::Sum;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, ReversedUDAF, Signature,
};

use super::arithmetic::out_of_range;

pub(in crate::scalar) fn function() -> Arc<AggregateUDF> {
    Arc::new(AggregateUDF::new_from_impl(CheckedSum(Sum::new())))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct CheckedSum(Sum);

impl AggregateUDFImpl for CheckedSum {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        self.0.reverse_expr()
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        self.0.order_sensitivity()
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let return_field = wide_field(&args.return_field).unwrap_or(args.return_field);
        self.0.state_fields(StateFieldsArgs { return_field, ..args })
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Widened::around(args, |args| self.0.accumulator(args), |widened| Box::new(widened))
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Widened::around(args, |args| self.0.create_sliding_accumulator(args), |widened| Box::new(widened))
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        self.0.groups_accumulator_supported(args)
    }

    fn create_groups_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Widened::around(args, |args| self.0.create_groups_accumulator(args), |widened| Box::new(widened))
    }
}

/// `None` if the result's own type cannot overflow. A decimal's has ten digits to spare, up to the limit.
fn wide_field(result: &FieldRef) -> Option<FieldRef> {
    let wide = match result.data_type() {
        DataType::Int64 | DataType::UInt64 => DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0),
        DataType::Decimal128(DECIMAL128_MAX_PRECISION, scale) => {
            DataType::Decimal256(DECIMAL256_MAX_PRECISION, *scale)
        }
        _ => return None,
    };
    Some(Arc::new(result.as_ref().clone().with_data_type(wide)))
}

#[derive(Debug)]
struct Widened<A> {
    inner: A,
    wide: DataType,
    result: DataType,
}

impl<A> Widened<A> {
    fn around(
        args: AccumulatorArgs,
        create: impl FnOnce(AccumulatorArgs) -> Result<A>,
        boxed: impl FnOnce(Self) -> A,
    ) -> Result<A> {
        let Some(return_field) = wide_field(&args.return_field) else { return create(args) };
        let (wide, result) = (return_field.data_type().clone(), args.return_field.data_type().clone());
        Ok(boxed(Self { inner: create(AccumulatorArgs { return_field, ..args })?, wide, result }))
    }

    fn widen(&self, arguments: &[ArrayRef]) -> Result<[ArrayRef; 1]> {
        let Some(values) = arguments.first() else { return internal_err!("sum lacks its argument") };
        let wide = self.wide.clone();
        Ok([match values.data_type() {
            DataType::Int64 => Arc::new(
                values
                    .as_primitive::<Int64Type>()
                    .unary::<_, Decimal128Type>(i128::from)
                    .with_data_type(wide),
            ),
            DataType::UInt64 => Arc::new(
                values
                    .as_primitive::<UInt64Type>()
                    .unary::<_, Decimal128Type>(i128::from)
                    .with_data_type(wide),
            ),
            DataType::Decimal128(..) => Arc::new(
                values
                    .as_primitive::<Decimal128Type>()
                    .unary::<_, Decimal256Type>(i256::from_i128)
                    .with_data_type(wide),
            ),
            other => return internal_err!("sum cannot widen {other}"),
        }])
    }

    fn narrow(&self, totals: &ArrayRef) -> Result<ArrayRef> {
        cast_with_options(totals, &self.result, &DEFAULT_CAST_OPTIONS).map_err(|_| out_of_range())
    }
}

impl Accumulator for Widened<Box<dyn Accumulator>> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let values = self.widen(values)?;
        self.inner.update_batch(&values)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let values = self.widen(values)?;
        self.inner.retract_batch(&values)
    }

    fn supports_retract_batch(&self) -> bool {
        self.inner.supports_retract_batch()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let total = self.inner.evaluate()?.to_array()?;
        ScalarValue::try_from_array(&self.narrow(&total)?, 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.inner.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.inner.merge_batch(states)
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.inner.size()
    }
}

impl GroupsAccumulator for Widened<Box<dyn GroupsAccumulator>> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        let values = self.widen(values)?;
        self.inner.update_batch(&values, groups, filter, group_count)
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        self.inner.convert_to_state(&self.widen(values)?, filter)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let totals = self.inner.evaluate(emit_to)?;
        self.narrow(&totals)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.inner.state(emit_to)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.inner.merge_batch(states, groups, group_count)
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}
