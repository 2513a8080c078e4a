//! A fragment's lines in EXPLAIN: what runs here, and then each stage.

use std::sync::Arc;

use super::attempt::Attempt;
use super::stages::{Stage, Stages};
use crate::Plan;
use crate::report::{Operator, operators};

pub(super) fn here(plan: &Plan, reason: &str, with_metrics: bool) -> Vec<String> {
    section(format!("Not distributed: {reason}"), lines(operators(plan), with_metrics))
}

pub(super) fn planned(stages: &Stages, workers: usize) -> Vec<String> {
    let below =
        stages.all.iter().flat_map(|stage| section(title(stage), lines(operators(&stage.plan), false)));
    section(format!("Distributed: workers={workers}"), head(stages, false).into_iter().chain(below))
}

pub(super) fn analysed(attempt: &Attempt, retries: usize) -> Vec<String> {
    let reports = attempt.reports.lock();
    let below = attempt.stages.all.iter().flat_map(|stage| {
        let (mut tasks, mut summed) = (Vec::new(), Vec::<Operator>::new());
        for ((_, number), (worker, operators)) in reports.range((stage.number, 0)..(stage.number + 1, 0)) {
            let scans = operators.iter().filter(|operator| operator.scan.is_some());
            let scanned: usize = scans.map(|scan| scan.sum("output_rows")).sum();
            let received: usize = operators.iter().map(|operator| operator.sum("bytes_transferred")).sum();
            tasks.push(format!(
                "Task {number}: worker={worker}, rows_scanned={scanned}, bytes_received={received}"
            ));
            for (position, operator) in operators.iter().enumerate() {
                match summed.get_mut(position) {
                    Some(sum) => {
                        operator.metrics.iter().for_each(|metric| sum.metrics.push(Arc::clone(metric)))
                    }
                    None => summed.push(operator.clone()),
                }
            }
        }
        section(title(stage), tasks.into_iter().chain(lines(summed, true)))
    });
    let title = format!("Distributed: workers={}, retries={retries}", attempt.crew.len());
    section(title, head(&attempt.stages, true).into_iter().chain(below))
}

fn head(stages: &Stages, with_metrics: bool) -> Vec<String> {
    lines(stages.root.children().into_iter().flat_map(operators).collect(), with_metrics)
}

fn title(stage: &Stage) -> String {
    format!("Stage {}: tasks={}", stage.number, stage.tasks)
}

fn lines(operators: Vec<Operator>, with_metrics: bool) -> Vec<String> {
    operators
        .into_iter()
        .map(|operator| if with_metrics { operator.with_metrics() } else { operator.line })
        .collect()
}

fn section(title: String, lines: impl IntoIterator<Item = String>) -> Vec<String> {
    [title].into_iter().chain(lines.into_iter().map(|line| format!("  {line}"))).collect()
}
