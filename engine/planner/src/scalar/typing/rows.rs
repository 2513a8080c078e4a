//! The columns of `VALUES`, of `UNION`, and of the joins that other set operations become.

use std::mem;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::coerce_plan_expr_for_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, Join, Union, Values};

use super::common_type::{Operand, Purpose, common_type};
use super::operands::{convert, operand};
use crate::scalar::cast::is_written;

pub(super) fn settle_values(Values { schema, mut values }: Values) -> Result<Values> {
    let empty = DFSchema::empty();
    let mut types = column_types(&schema);
    for (position, data_type) in types.iter_mut().enumerate() {
        let mut column: Vec<_> = values.iter_mut().filter_map(|row| row.get_mut(position)).collect();
        // DataFusion has already cast each value to the type of its own choice.
        for value in &mut column {
            if let Expr::Cast(cast) = value
                && !is_written(cast)
            {
                **value = mem::take(&mut *cast.expr);
            }
        }
        let is_null = |value: &Expr| value.as_literal().is_some_and(|value| value.is_null());
        let operands: Option<Vec<_>> =
            column.iter().filter(|value| !is_null(value)).map(|value| operand(value, &empty)).collect();
        if let Some(common) = operands.and_then(|operands| common_type(&operands, Purpose::Merge)) {
            *data_type = common;
        }
        column.into_iter().for_each(|value| convert(value, data_type, &empty));
    }
    Ok(Values { schema: with_types(&schema, types)?, values })
}

pub(super) fn settle_union(Union { inputs, schema }: Union) -> Result<Union> {
    let input_types: Vec<_> = inputs.iter().map(|input| column_types(input.schema())).collect();
    let common: Vec<_> = (0..schema.fields().len())
        .map(|position| {
            let column =
                input_types.iter().filter_map(|types| types.get(position).cloned().map(Operand::Typed));
            common_type(&column.collect::<Vec<_>>(), Purpose::Merge)
        })
        .collect();
    let settled = |types: &[DataType]| -> Vec<_> {
        types.iter().zip(&common).map(|(own, common)| common.as_ref().unwrap_or(own).clone()).collect()
    };
    let inputs = inputs.into_iter().zip(&input_types).map(|(input, types)| {
        if settled(types) == *types {
            return Ok(input);
        }
        let wanted = with_types(input.schema(), settled(types))?;
        coerce_plan_expr_for_schema(Arc::unwrap_or_clone(input), &wanted).map(Arc::new)
    });
    Ok(Union {
        inputs: inputs.collect::<Result<_>>()?,
        schema: with_types(&schema, settled(&column_types(&schema)))?,
    })
}

pub(super) fn settle_join_keys(mut join: Join) -> Join {
    let (left_schema, right_schema) = (join.left.schema(), join.right.schema());
    for (left, right) in &mut join.on {
        if let (Ok(left_type), Ok(right_type)) = (left.get_type(left_schema), right.get_type(right_schema))
            && let Some(common) = common_type(&[left_type, right_type].map(Operand::Typed), Purpose::Compare)
        {
            convert(left, &common, left_schema);
            convert(right, &common, right_schema);
        }
    }
    join
}

fn column_types(schema: &DFSchema) -> Vec<DataType> {
    schema.fields().iter().map(|field| field.data_type().clone()).collect()
}

fn with_types(schema: &DFSchema, types: Vec<DataType>) -> Result<DFSchemaRef> {
    let fields = schema.iter().zip(types).map(|((qualifier, field), data_type)| {
        (qualifier.cloned(), Arc::new(field.as_ref().clone().with_data_type(data_type)))
    });
    DFSchema::new_with_metadata(fields.collect(), schema.metadata().clone()).map(Arc::new)
}
