//! The text of EXPLAIN.

use std::sync::Arc;

use arrow::datatypes::{DataType, Fields, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, ScalarValue};
use datafusion::logical_expr::Expr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::metrics::MetricType;
use skein_api::FieldPath;

use crate::barrier::BarrierExec;
use crate::lower::ScanExec;
use crate::pin::{Pin, Pins};
use crate::spread::FragmentExec;

/// `pins` is `None` if some are behind a barrier, and not the reader's to know of.
pub(crate) fn lines(runs: &[Arc<dyn ExecutionPlan>], pins: Option<&Pins>, with_metrics: bool) -> Vec<String> {
    let mut lines = Vec::new();
    runs.iter().for_each(|plan| add_lines(plan.as_ref(), 0, with_metrics, &mut lines));
    // A count can be answered from statistics, and a false filter needs no rows.
    let unread = pins
        .into_iter()
        .flat_map(Pins::iter)
        .filter(|pin| !runs.iter().any(|plan| reads(plan.as_ref(), pin)));
    lines.extend(unread.map(|unread| format!("Not read {}", self::pins(std::slice::from_ref(unread)))));
    lines
}

fn add_lines(plan: &dyn ExecutionPlan, depth: usize, with_metrics: bool, lines: &mut Vec<String>) {
    let indented = |line: &str| format!("{}{line}", "  ".repeat(depth));
    if let Some(fragment) = plan.downcast_ref::<FragmentExec>() {
        return lines.extend(fragment.assignment.explain().iter().map(|line| indented(line)));
    }
    let display = if with_metrics {
        DisplayableExecutionPlan::with_metrics(plan).set_metric_types(vec![MetricType::Summary])
    } else {
        DisplayableExecutionPlan::new(plan)
    };
    let mut text = display.one_line().to_string().trim_end().to_owned();
    if let Some(bytes @ 1..) = plan.metrics().and_then(|metrics| metrics.spilled_bytes()) {
        text.push_str(&format!(", spilled_bytes={bytes}"));
    }
    lines.extend(text.lines().map(indented));
    if !plan.is::<BarrierExec>() {
        plan.children().iter().for_each(|input| add_lines(input.as_ref(), depth + 1, with_metrics, lines));
    }
}

fn reads(plan: &dyn ExecutionPlan, pin: &Arc<Pin>) -> bool {
    plan.downcast_ref::<ScanExec>().is_some_and(|scan| scan.pins.iter().any(|its| Arc::ptr_eq(its, pin)))
        || plan.downcast_ref::<FragmentExec>().is_some_and(|fragment| reads(fragment.plan.as_ref(), pin))
        || plan.children().iter().any(|child| reads(child.as_ref(), pin))
}

/// Tables that are scanned together have one version.
pub(crate) fn pins(pins: &[Arc<Pin>]) -> String {
    let tables = Vec::from_iter(pins.iter().map(|pin| pin.table.id.to_string())).join(", ");
    format!("{tables}: pinned=[{}]", pins.first().map(|pin| pin.pinned.version()).unwrap_or_default())
}

/// Names each column read, or the fields read of a struct that is not read whole.
pub(crate) fn columns(requested: &Schema, pins: &[Arc<Pin>]) -> Vec<String> {
    fn paths(requested: &Fields, whole: &Fields, prefix: &str) -> Vec<String> {
        let named = requested.iter().flat_map(|field| {
            let path = format!("{prefix}{}", field.name());
            match (field.data_type(), whole.find(field.name()).map(|(_, whole)| whole.data_type())) {
                (DataType::Struct(part), Some(DataType::Struct(whole))) if part != whole => {
                    paths(part, whole, &format!("{path}."))
                }
                _ => vec![path],
            }
        });
        named.collect()
    }
    let whole = pins.first().map(|pin| pin.table.table.schema().fields().clone());
    paths(requested.fields(), &whole.unwrap_or_default(), "")
}

/// A filter much as it would be written: `redpanda.offset >= 5`.
pub(crate) fn filter(filter: &Expr) -> String {
    let verbatim = |text: String| Transformed::yes(Expr::Column(Column::new_unqualified(text)));
    let plain = filter.clone().transform_down(|expr| {
        Ok(match (&expr, FieldPath::of(&expr)) {
            (_, Some(path)) => verbatim(path.0.join(".")),
            (Expr::Literal(value, _), _) => verbatim(literal(value)),
            _ => Transformed::no(expr),
        })
    });
    plain.map_or_else(|_| filter.to_string(), |plain| plain.data.to_string())
}

fn literal(value: &ScalarValue) -> String {
    let text =
        value.to_array().ok().and_then(|array| arrow::util::display::array_value_to_string(&array, 0).ok());
    match text.filter(|_| !value.is_null()) {
        Some(text) if value.data_type().is_numeric() || value.data_type() == DataType::Boolean => text,
        Some(text) => {
            format!("'{}'", text.replace('\'', "''").escape_debug().to_string().replace("\\'", "'"))
        }
        None => "NULL".to_owned(),
    }
}
