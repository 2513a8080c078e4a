//! Casting the operands of one operation to their common type.

use std::mem;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::expr_schema::cast_subquery;
use datafusion::logical_expr::{Expr, ExprSchemable, Subquery, cast};

use super::common_type::{INTERVAL, Operand, Purpose, common_type};

pub(super) fn operand<'a>(expr: &'a Expr, schema: &DFSchema) -> Option<Operand<'a>> {
    let data_type = expr.get_type(schema).ok()?;
    Some(match expr {
        Expr::Literal(value, _) if data_type.is_string() => Operand::Quoted(value.try_as_str().flatten()),
        Expr::Placeholder(_) if data_type.is_string() => Operand::Quoted(None),
        _ => Operand::Typed(data_type),
    })
}

/// Whether it is a parameter whose type nothing has told yet.
pub(super) fn is_untyped(expr: &Expr) -> bool {
    matches!(expr, Expr::Placeholder(placeholder) if placeholder.field.as_ref().is_none_or(|field| field.data_type().is_null()))
}

pub(super) fn convert(expr: &mut Expr, to: &DataType, schema: &DFSchema) {
    let Ok(from) = expr.get_type(schema) else { return };
    match expr {
        _ if from == *to => {}
        Expr::Placeholder(placeholder) if from.is_null() => {
            placeholder.field = Some(Arc::new(Field::new("", to.clone(), true)));
        }
        // Only an interval can be read from text.
        _ if from.is_string() && matches!(to, DataType::Duration(_)) => {
            *expr = cast(cast(mem::take(expr), INTERVAL), to.clone());
        }
        _ => *expr = cast(mem::take(expr), to.clone()),
    }
}

pub(super) fn unify<'a>(exprs: impl IntoIterator<Item = &'a mut Expr>, purpose: Purpose, schema: &DFSchema) {
    let exprs: Vec<_> = exprs.into_iter().collect();
    let operands: Option<Vec<_>> = exprs.iter().map(|expr| operand(expr, schema)).collect();
    if let Some(common) = operands.and_then(|operands| common_type(&operands, purpose)) {
        exprs.into_iter().for_each(|expr| convert(expr, &common, schema));
    }
}

pub(super) fn unify_with_subquery(expr: &mut Expr, subquery: &mut Subquery, schema: &DFSchema) -> Result<()> {
    if let [column] = subquery.subquery.schema().fields().as_ref()
        && let Some(value) = operand(expr, schema)
        && let Some(common) =
            common_type(&[value, Operand::Typed(column.data_type().clone())], Purpose::Compare)
    {
        convert(expr, &common, schema);
        *subquery = cast_subquery(subquery.clone(), &common)?;
    }
    Ok(())
}

pub(super) fn as_condition(expr: &mut Expr, schema: &DFSchema) {
    if is_untyped(expr) {
        convert(expr, &DataType::Boolean, schema);
    }
}
