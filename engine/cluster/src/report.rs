//! What the operators of a task did.
//!
//! A worker finishes its stage by itself, so its operators are not the coordinator's. Each is sent as
//! a metric that is labelled with its line, followed by its own metrics.

use std::sync::Arc;

use datafusion::physical_plan::displayable;
use datafusion::physical_plan::metrics::{Count, Label, Metric, MetricType, MetricValue, MetricsSet};
use datafusion_distributed::{DistributedLeafExec, NetworkBoundaryExt};
use skein_planner::ScanExec;

use crate::Plan;

/// The label of a metric that starts an operator.
const LINE: &str = "line";
const SCAN: &str = "scan";
const LONGEST_LINE: usize = 10_000;
/// Shown though they are not among the usual few.
const ALSO_SHOWN: [&str; 3] = ["output_rows", "bytes_transferred", "spilled_bytes"];

#[derive(Clone)]
pub(crate) struct Operator {
    /// Indented by its depth.
    pub(crate) line: String,
    /// Its id, if it is one.
    pub(crate) scan: Option<u64>,
    pub(crate) metrics: MetricsSet,
}

/// Those of one stage, from the top down.
pub(crate) fn operators(plan: &Plan) -> Vec<Operator> {
    let mut operators = Vec::new();
    add_operators(plan, 0, &mut operators);
    operators
}

fn add_operators(node: &Plan, depth: usize, operators: &mut Vec<Operator>) {
    let node = node.downcast_ref().map_or(node, DistributedLeafExec::original);
    let text = displayable(node.as_ref()).one_line().to_string();
    let line = format!("{}{}", "  ".repeat(depth), text[..text.floor_char_boundary(LONGEST_LINE)].trim_end());
    let mut metrics = MetricsSet::new();
    for metric in node.metrics().iter().flat_map(MetricsSet::iter) {
        let value = metric.value();
        let is_custom = matches!(value, MetricValue::Custom { .. });
        if (metric.metric_type() == MetricType::Summary && !is_custom)
            || (ALSO_SHOWN.contains(&value.name()) && value.as_usize() > 0)
        {
            let value = if is_custom { count(value.name(), value.as_usize()) } else { value.clone() };
            metrics.push(Arc::new(Metric::new(value, None)));
        }
    }
    operators.push(Operator {
        line,
        scan: node.downcast_ref().map(ScanExec::id),
        metrics: metrics.aggregate_by_name(),
    });
    if !node.is_network_boundary() {
        node.children().into_iter().for_each(|input| add_operators(input, depth + 1, operators));
    }
}

fn count(name: &str, value: usize) -> MetricValue {
    let count = Count::new();
    count.add(value);
    MetricValue::Count { name: name.to_owned().into(), count }
}

pub(crate) fn pack(operators: Vec<Operator>) -> MetricsSet {
    let mut packed = MetricsSet::new();
    for Operator { line, scan, metrics } in operators {
        let labels =
            [Label::new(LINE, line)].into_iter().chain(scan.map(|id| Label::new(SCAN, id.to_string())));
        packed.push(Arc::new(Metric::new_with_labels(count(LINE, 0), None, labels.collect())));
        metrics.iter().for_each(|metric| packed.push(Arc::clone(metric)));
    }
    packed
}

/// Passes over the metrics of what the library has put above the stage.
pub(crate) fn unpack(packed: &[MetricsSet]) -> Vec<Operator> {
    let mut operators = Vec::<Operator>::new();
    for metric in packed.last().into_iter().flat_map(MetricsSet::iter) {
        let label = |name| metric.labels().iter().find(|label| label.name() == name).map(Label::value);
        if let Some(line) = label(LINE) {
            let scan = label(SCAN).and_then(|id| id.parse().ok());
            operators.push(Operator { line: line.to_owned(), scan, metrics: MetricsSet::new() });
        } else if let Some(operator) = operators.last_mut() {
            operator.metrics.push(Arc::clone(metric));
        }
    }
    operators
}

impl Operator {
    pub(crate) fn sum(&self, name: &str) -> usize {
        self.metrics
            .iter()
            .map(|metric| metric.value())
            .filter(|value| value.name() == name)
            .map(MetricValue::as_usize)
            .sum()
    }

    pub(crate) fn with_metrics(&self) -> String {
        format!("{}, metrics=[{}]", self.line, self.metrics.aggregate_by_name().sorted_for_display())
    }
}
