//! Asks a scan for only the struct fields that are used.
//!
//! Without this, `max((redpanda)."offset")` would build the key and headers of every record. What is
//! used of each column is traced from the top of the plan down, and the structs then flow up narrower.
//! DataFusion can move field accesses down instead, but loses track of columns in doing so.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};
use skein_api::FieldPath;

use super::PinnedSource;
use crate::barrier::Barrier;
use crate::nodes::own_node;

/// A column, and the fields to follow within it.
#[derive(Clone)]
struct Use {
    column: Column,
    fields: Vec<String>,
}

impl Use {
    fn of(expr: &Expr) -> Option<Self> {
        let fields = FieldPath::of(expr)?.0.split_off(1);
        Some(Self { column: expr.column_refs().into_iter().next()?.clone(), fields })
    }

    fn whole(plan: &LogicalPlan) -> Vec<Self> {
        plan.schema().columns().into_iter().map(|column| Self { column, fields: Vec::new() }).collect()
    }
}

pub(super) fn narrow_structs(plan: LogicalPlan) -> Result<LogicalPlan> {
    let used = Use::whole(&plan);
    narrow(plan, &used).map(|plan| plan.data)
}

/// `used` is what the rest of the query needs of the plan's columns.
fn narrow(plan: LogicalPlan, used: &[Use]) -> Result<Transformed<LogicalPlan>> {
    if let LogicalPlan::TableScan(scan) = &plan {
        let paths = used.iter().map(|used| [std::slice::from_ref(&used.column.name), &used.fields].concat());
        let narrowed = narrow_scan(scan, &paths.map(FieldPath).collect::<Vec<_>>())?;
        return Ok(narrowed.map(LogicalPlan::TableScan).map_or(Transformed::no(plan), Transformed::yes));
    }
    let plan = plan.map_subqueries(|subquery| narrow(subquery, &[]))?;
    let needed = needed_of_inputs(&plan.data, used)?;
    plan.transform_data(|plan| {
        let narrowed = plan.map_children(|input| {
            let is_own = |used: &&Use| input.schema().has_column(&used.column);
            let used = match &needed {
                Some(needed) => needed.iter().filter(is_own).cloned().collect(),
                None => Use::whole(&input),
            };
            narrow(input, &used)
        })?;
        if narrowed.transformed { narrowed.map_data(LogicalPlan::recompute_schema) } else { Ok(narrowed) }
    })
}

/// `None` if the operator needs its inputs whole.
fn needed_of_inputs(plan: &LogicalPlan, used: &[Use]) -> Result<Option<Vec<Use>>> {
    let mut by_position = vec![Vec::new(); plan.schema().fields().len()];
    for Use { column, fields } in used {
        if let Some(position) = plan.schema().maybe_index_of_column(column) {
            by_position[position].push(fields.as_slice());
        }
    }
    let within = |position: usize| by_position.get(position).into_iter().flatten().copied();
    let mut needed = Vec::new();
    match plan {
        LogicalPlan::Projection(select) => {
            for (position, expr) in select.expr.iter().enumerate() {
                match Use::of(&expr.clone().unalias()).filter(|_| within(position).next().is_some()) {
                    Some(Use { column, fields }) => needed.extend(
                        within(position)
                            .map(|rest| Use { column: column.clone(), fields: [&fields, rest].concat() }),
                    ),
                    None => collect_uses(expr, &mut needed)?,
                }
            }
            return Ok(Some(needed));
        }
        LogicalPlan::SubqueryAlias(alias) => {
            for (position, column) in alias.input.schema().columns().into_iter().enumerate() {
                needed.extend(
                    within(position).map(|rest| Use { column: column.clone(), fields: rest.to_vec() }),
                );
            }
        }
        // These pass columns on under their own names.
        LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Window(_)
        | LogicalPlan::Join(_)
        | LogicalPlan::Unnest(_) => needed.extend_from_slice(used),
        _ if own_node::<Barrier>(plan).is_some() => needed.extend_from_slice(used),
        LogicalPlan::Aggregate(_) => {}
        _ => return Ok(None),
    }
    plan.expressions().iter().try_for_each(|expr| collect_uses(expr, &mut needed))?;
    Ok(Some(needed))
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

fn collect_uses(expr: &Expr, used: &mut Vec<Use>) -> Result<()> {
    expr.apply(|expr| {
        Ok(match Use::of(expr) {
            Some(path) => {
                used.push(path);
                TreeNodeRecursion::Jump
            }
            None => TreeNodeRecursion::Continue,
        })
    })
    .map(|_| ())
}
