//! The types that columns were declared with, which say more than Arrow's: `UUID`, `VARCHAR(3)`.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use skein_api::Table;
use uuid::Uuid;

use crate::pin::{Pins, bound_table};
use crate::scalar::{rewrite_expressions, text_form_of};

const UUID: &str = "UUID";

/// Of a column that comes unchanged from a table, or straight from a cast.
pub(crate) fn declared_type(plan: &LogicalPlan, position: usize) -> Option<String> {
    match plan {
        LogicalPlan::TableScan(scan) => {
            bound_table(scan)?.table.declaration(scan.projected_schema.field(position).name()).sql_type
        }
        LogicalPlan::Projection(projection) => type_of(&projection.expr[position], &[&projection.input]),
        LogicalPlan::SubqueryAlias(alias) => declared_type(&alias.input, position),
        LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Distinct(_)
        | LogicalPlan::Join(_)
        | LogicalPlan::Window(_)
        | LogicalPlan::Aggregate(_) => {
            type_of(&Expr::Column(Column::from(plan.schema().qualified_field(position))), &plan.inputs())
        }
        _ => None,
    }
}

fn type_of(expr: &Expr, inputs: &[&LogicalPlan]) -> Option<String> {
    match expr {
        Expr::Alias(alias) => type_of(&alias.expr, inputs),
        Expr::Cast(cast) => text_form_of(cast).map(str::to_owned),
        Expr::Column(column) => inputs
            .iter()
            .find_map(|input| declared_type(input, input.schema().maybe_index_of_column(column)?)),
        _ => None,
    }
}

/// A UUID is kept as text in one spelling, so a constant that it is compared with is given that too.
pub(crate) fn spell_uuids(plan: LogicalPlan, pins: &Pins) -> Result<LogicalPlan> {
    let has_uuid = |table: &dyn Table| {
        table
            .schema()
            .fields()
            .iter()
            .any(|field| table.declaration(field.name()).sql_type.as_deref() == Some(UUID))
    };
    if !pins.iter().any(|pin| has_uuid(pin.table.table.as_ref())) {
        return Ok(plan);
    }
    plan.transform_up_with_subqueries(|node| {
        let inputs: Vec<LogicalPlan> = node.inputs().into_iter().cloned().collect();
        let inputs: Vec<&LogicalPlan> = inputs.iter().collect();
        let is_uuid = |expr: &Expr| type_of(expr, &inputs).is_some_and(|declared| declared == UUID);
        let spell = |mut expr: Expr| {
            match &mut expr {
                Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_equality(*op) => {
                    if is_uuid(left) {
                        as_uuid(right);
                    } else if is_uuid(right) {
                        as_uuid(left);
                    }
                }
                Expr::InList(InList { expr, list, .. }) if is_uuid(expr) => list.iter_mut().for_each(as_uuid),
                _ => {}
            }
            Ok(Transformed::yes(expr))
        };
        rewrite_expressions(node, |expr, _| expr.transform_up(spell).data()).map(Transformed::yes)
    })
    .data()
}

fn is_equality(op: Operator) -> bool {
    matches!(op, Operator::Eq | Operator::NotEq | Operator::IsDistinctFrom | Operator::IsNotDistinctFrom)
}

fn as_uuid(expr: &mut Expr) {
    match expr {
        Expr::Cast(cast) if cast.field.data_type().is_string() => as_uuid(&mut cast.expr),
        Expr::Literal(value, _) if value.data_type().is_string() => {
            let uuid = value.try_as_str().flatten().and_then(|text| Uuid::try_parse(text).ok());
            if let Some(respelt) =
                uuid.and_then(|uuid| ScalarValue::from(uuid.to_string()).cast_to(&value.data_type()).ok())
            {
                *value = respelt;
            }
        }
        _ => {}
    }
}
