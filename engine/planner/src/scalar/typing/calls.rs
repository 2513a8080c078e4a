//! The arguments of functions.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{Expr, ExprSchemable};

use super::common_type::{Operand, Purpose, common_type};
use super::operands::{convert, is_untyped, unify};
use crate::scalar::LIST_SEARCHES;
use crate::scalar::functions::byte_length::ByteLength;
use crate::scalar::kernel::Kernel;

const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

pub(super) fn settle(call: &mut ScalarFunction, schema: &DFSchema) {
    let ScalarFunction { func, args } = call;
    match (func.name(), args.as_mut_slice()) {
        ("coalesce" | "greatest" | "least" | "nullif" | "make_array", values)
        | ("nvl2", [_, values @ ..]) => {
            unify(values, Purpose::Merge, schema);
        }
        ("date_trunc" | "date_part", [_, moment]) => {
            let needs_timestamp = |given: DataType| {
                given.is_string()
                    || given.is_null()
                    || (given == DataType::Date32 && func.name() == "date_trunc")
            };
            if moment.get_type(schema).is_ok_and(needs_timestamp) {
                convert(moment, &TIMESTAMP, schema);
            }
        }
        ("round" | "trunc", [_, digits]) if is_untyped(digits) => convert(digits, &DataType::Int32, schema),
        // A decimal's scale follows a literal. Behind a cast, it would change once that is folded.
        ("round", [_, Expr::Literal(digits @ ScalarValue::Int64(_), _)]) => {
            if let Ok(narrow) = digits.cast_to(&DataType::Int32) {
                *digits = narrow;
            }
        }
        ("character_length", [value]) if value.get_type(schema).is_ok_and(|given| given.is_binary()) => {
            *func = ByteLength.function();
        }
        (name, [list, value, ..]) if LIST_SEARCHES.contains(&name) => unify_with_items(value, list, schema),
        (name, values) if name.starts_with("array_") => decimals_to_doubles(values, schema),
        _ => {}
    }
    type_parameters(call, schema);
}

/// Numbers meet in the type that `=` would give them.
fn unify_with_items(value: &mut Expr, list: &mut Expr, schema: &DFSchema) {
    let (Ok(sought), Ok(searched)) = (value.get_type(schema), list.get_type(schema)) else { return };
    let elements = [element(&sought), element(&searched)];
    if elements.iter().all(|given| given.is_numeric())
        && elements.iter().any(|given| given.is_decimal())
        && let Some(common) =
            common_type(&elements.map(|given| Operand::Typed(given.clone())), Purpose::Compare)
    {
        convert(value, &with_element(&sought, &common), schema);
        convert(list, &with_element(&searched, &common), schema);
    }
}

/// A function of lists compares or merges elements, so decimals must give way to floats there too.
fn decimals_to_doubles(values: &mut [Expr], schema: &DFSchema) {
    let types: Vec<_> = values.iter().map(|value| value.get_type(schema).unwrap_or(DataType::Null)).collect();
    if types.iter().any(|given| element(given).is_floating()) {
        for (value, given) in values.iter_mut().zip(&types).filter(|(_, given)| element(given).is_decimal()) {
            convert(value, &with_element(given, &DataType::Float64), schema);
        }
    }
}

fn element(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::List(item) => element(item.data_type()),
        other => other,
    }
}

fn with_element(data_type: &DataType, element: &DataType) -> DataType {
    match data_type {
        DataType::List(item) => DataType::new_list(with_element(item.data_type(), element), true),
        _ => element.clone(),
    }
}

/// Gives each untyped parameter the first everyday type that the function takes there as it is.
fn type_parameters(call: &mut ScalarFunction, schema: &DFSchema) {
    if !call.args.iter().any(is_untyped) {
        return;
    }
    let field = |data_type| Arc::new(Field::new("", data_type, true));
    let mut fields: Vec<_> =
        call.args.iter().map(|value| field(value.get_type(schema).unwrap_or(DataType::Null))).collect();
    for (position, value) in call.args.iter_mut().enumerate().filter(|(_, value)| is_untyped(value)) {
        let is_taken = |candidate: &DataType| {
            let mut trial = fields.clone();
            trial[position] = field(candidate.clone());
            let is_same = |taken: &DataType| taken == candidate || taken.is_string() && candidate.is_string();
            fields_with_udf(&trial, call.func.as_ref())
                .is_ok_and(|taken| taken.get(position).is_some_and(|taken| is_same(taken.data_type())))
        };
        if let Some(wanted) = [DataType::Utf8, DataType::Float64, DataType::Int64].into_iter().find(is_taken)
        {
            convert(value, &wanted, schema);
            fields[position] = field(wanted);
        }
    }
}
