//! A `min` and a `max` that order a group's floats, structs and lists as `ORDER BY` does.
//!
//! DataFusion's let a NaN replace any value and any value replace a NaN, and start from the largest
//! finite number. So floats are handed to them as integers of the same order. They also pass over
//! a NULL within a struct, so that the result would depend on the order of the rows.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, make_comparator};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::common::ScalarValue;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, ReversedUDAF, SetMonotonicity,
    Signature, StatisticsArgs,
};

pub(in crate::scalar) fn functions() -> [Arc<AggregateUDF>; 2] {
    [min_udaf(), max_udaf()].map(|stock| Arc::new(AggregateUDF::new_from_impl(Extreme(stock))))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Extreme(Arc<AggregateUDF>);

impl AggregateUDFImpl for Extreme {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(arguments)
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.0.return_type(arguments)
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        self.0.order_sensitivity()
    }

    fn is_descending(&self) -> Option<bool> {
        self.0.is_descending()
    }

    fn set_monotonicity(&self, data_type: &DataType) -> SetMonotonicity {
        self.0.inner().set_monotonicity(data_type)
    }

    fn value_from_stats(&self, statistics: &StatisticsArgs) -> Option<ScalarValue> {
        self.0.value_from_stats(statistics)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let result = args.return_field.data_type();
        if !result.is_nested() {
            return self.0.accumulator(args);
        }
        let better = if self.is_descending() == Some(true) { Ordering::Greater } else { Ordering::Less };
        Ok(Box::new(OfNested { best: result.try_into()?, better }))
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.0.create_sliding_accumulator(args)
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        !args.return_field.data_type().is_nested() && self.0.groups_accumulator_supported(args)
    }

    fn create_groups_accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        let result = args.return_field.data_type().clone();
        if !result.is_floating() {
            return self.0.create_groups_accumulator(args);
        }
        let return_field = Arc::new(args.return_field.as_ref().clone().with_data_type(DataType::Int64));
        let ranks = self.0.create_groups_accumulator(AccumulatorArgs { return_field, ..args })?;
        Ok(Box::new(ByRank { ranks, result }))
    }
}

/// Its state is its result, so merging is updating.
struct ByRank {
    ranks: Box<dyn GroupsAccumulator>,
    result: DataType,
}

impl ByRank {
    fn rank(arguments: &[ArrayRef]) -> Result<[ArrayRef; 1]> {
        let [values] = take_function_args("min or max", arguments)?;
        let doubles = cast(values, &DataType::Float64)?;
        let rank = |value: f64| mirror_negative(value.to_bits().cast_signed());
        Ok([Arc::new(doubles.as_primitive::<Float64Type>().unary::<_, Int64Type>(rank))])
    }

    fn restore(&self, ranks: &ArrayRef) -> Result<ArrayRef> {
        let value = |rank: i64| f64::from_bits(mirror_negative(rank).cast_unsigned());
        Ok(cast(&ranks.as_primitive::<Int64Type>().unary::<_, Float64Type>(value), &self.result)?)
    }
}

/// The bits of a negative float rise as it falls. This turns them round, and back again.
fn mirror_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

impl GroupsAccumulator for ByRank {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.ranks.update_batch(&Self::rank(values)?, groups, filter, group_count)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.update_batch(states, groups, None, group_count)
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let states = self.ranks.convert_to_state(&Self::rank(values)?, filter)?;
        states.iter().map(|ranks| self.restore(ranks)).collect()
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let ranks = self.ranks.evaluate(emit_to)?;
        self.restore(&ranks)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit_to)?])
    }

    fn size(&self) -> usize {
        self.ranks.size()
    }
}

#[derive(Debug)]
struct OfNested {
    best: ScalarValue,
    better: Ordering,
}

impl Accumulator for OfNested {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        const NULLS_LAST: SortOptions = SortOptions { descending: false, nulls_first: false };
        let [values] = take_function_args("min or max", values)?;
        let order = make_comparator(values, values, NULLS_LAST)?;
        let rows = (0..values.len()).filter(|row| values.is_valid(*row));
        let Some(row) = rows.reduce(|best, row| if order(row, best) == self.better { row } else { best })
        else {
            return Ok(());
        };
        if self.best.is_null()
            || make_comparator(values, &self.best.to_array()?, NULLS_LAST)?(row, 0) == self.better
        {
            self.best = ScalarValue::try_from_array(values, row)?.compacted();
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.best.clone())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.best.clone()])
    }

    fn size(&self) -> usize {
        self.best.size()
    }
}
