//! Asks a scan for only the struct fields that are used.
//!
//! Without this, `max((redpanda)."offset")` would build the key and headers of every record.
//! DataFusion has already moved field accesses down to the projection over each scan, so only that
//! projection, and any filter beneath it, can see the struct.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};
use skein_api::FieldPath;

use super::PinnedSource;

pub(super) fn narrow_structs(plan: LogicalPlan) -> Result<LogicalPlan> {
    let narrowed = plan.transform_down_with_subqueries(|node| {
        let LogicalPlan::Projection(mut projection) = node else { return Ok(Transformed::no(node)) };
        let mut used = Vec::new();
        projection.expr.iter().try_for_each(|expr| collect_paths(expr, &mut used))?;
        Ok(match narrow_input(&projection.input, used)? {
            Some(input) => {
                projection.input = Arc::new(input);
                Transformed::yes(LogicalPlan::Projection(projection))
            }
            None => Transformed::no(LogicalPlan::Projection(projection)),
        })
    });
    narrowed.map(|plan| plan.data)
}

/// Follows nodes that pass columns through by name. `None` if they end in no scan worth narrowing.
fn narrow_input(plan: &LogicalPlan, mut used: Vec<FieldPath>) -> Result<Option<LogicalPlan>> {
    let input = match plan {
        LogicalPlan::TableScan(scan) => return Ok(narrow_scan(scan, &used)?.map(LogicalPlan::TableScan)),
        LogicalPlan::Filter(filter) => {
            collect_paths(&filter.predicate, &mut used)?;
            &filter.input
        }
        LogicalPlan::SubqueryAlias(alias) => &alias.input,
        LogicalPlan::Limit(limit) => &limit.input,
        _ => return Ok(None),
    };
    narrow_input(input, used)?.map(|input| plan.with_new_exprs(plan.expressions(), vec![input])).transpose()
}

fn narrow_scan(scan: &TableScan, used: &[FieldPath]) -> Result<Option<TableScan>> {
    let Some(source) = scan.source.downcast_ref::<PinnedSource>().filter(|source| source.pushdown) else {
        return Ok(None);
    };
    let used: Vec<&[String]> = used.iter().map(|path| path.0.as_slice()).collect();
    let columns = source.schema.fields().iter();
    let columns = columns.map(|column| narrow_field(column, &used).unwrap_or_else(|| Arc::clone(column)));
    let schema = Schema::new(columns.collect::<Fields>());
    if schema.fields() == source.schema.fields() {
        return Ok(None);
    }
    let projected = match &scan.projection {
        Some(projection) => schema.project(projection)?,
        None => schema.clone(),
    };
    Ok(Some(TableScan {
        projected_schema: Arc::new(DFSchema::try_from_qualified_schema(scan.table_name.clone(), &projected)?),
        source: Arc::new(PinnedSource { schema: Arc::new(schema), ..source.clone() }),
        ..scan.clone()
    }))
}

/// The part of a field that some paths reach, or `None` if none starts at it.
fn narrow_field(field: &FieldRef, paths: &[&[String]]) -> Option<FieldRef> {
    let within: Vec<&[String]> = paths
        .iter()
        .filter_map(|path| path.split_first())
        .filter(|(first, _)| *first == field.name())
        .map(|(_, rest)| rest)
        .collect();
    match field.data_type() {
        _ if within.is_empty() => None,
        DataType::Struct(members) if within.iter().all(|rest| !rest.is_empty()) => {
            let members = members.iter().filter_map(|member| narrow_field(member, &within)).collect();
            Some(Arc::new(field.as_ref().clone().with_data_type(DataType::Struct(members))))
        }
        _ => Some(Arc::clone(field)),
    }
}

fn collect_paths(expr: &Expr, used: &mut Vec<FieldPath>) -> Result<()> {
    expr.apply(|expr| {
        Ok(match FieldPath::of(expr) {
            Some(path) => {
                used.push(path);
                TreeNodeRecursion::Jump
            }
            None => TreeNodeRecursion::Continue,
        })
    })
    .map(|_| ())
}
