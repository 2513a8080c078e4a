//! From the operators that DataFusion would run to faster ones that give the same rows.
//!
//! ```text
//! joins        their order, and the side that each holds in memory, by estimates
//! workers      the parts that leave, which go through the remaining steps by themselves
//! DataFusion   partitions, sorts and limits
//! hints        filters, also those that joins supply as they run, carried down to the scans
//! operators    ours in the place of DataFusion's first stage of grouping, and under its joins
//! ```
//!
//! Here a column is a position, so two that share a name cannot be confused.

mod estimate;
mod hints;
mod joins;
mod padded;
mod rules;
mod selectivity;

use std::sync::{Arc, LazyLock};

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_optimizer::join_selection::JoinSelection;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

use self::joins::Threads;
pub use self::padded::PaddedExec;
pub(crate) use self::rules::Rule;
pub use self::rules::Rules;
use crate::operators::{CompactTextExec, Plan, PreAggregateExec};
use crate::{RunContext, Workers, spread};

/// Less its filter pushdown, for which we have `hints`.
static DATAFUSION_RULES: LazyLock<Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>> = LazyLock::new(|| {
    let replaced = [FilterPushdown::new(), FilterPushdown::new_post_optimization()];
    let mut rules = PhysicalOptimizer::new().rules;
    rules.retain(|rule| replaced.iter().all(|replaced| replaced.name() != rule.name()));
    rules
});

pub(crate) async fn optimise(
    mut plan: Plan,
    context: &RunContext,
    workers: Option<&dyn Workers>,
) -> Result<Plan> {
    let (config, rules) = (context.state.config_options(), context.rules);
    if rules.has(Rule::JoinOrder) {
        let here = Threads { each: config.execution.target_partitions, processes: 1 };
        let threads = workers
            .filter(|it| it.count() > 0)
            .map_or(here, |it| Threads { each: it.threads(), processes: it.count() });
        plan = joins::order(plan, &context.state, threads).await?;
    }
    if let Some(workers) = workers {
        plan = spread::cut(plan, workers, context)?;
    }
    refine(lay_out(plan, config, rules)?, config, rules)
}

/// Gives a plan that can be run, and that has only stock operators.
pub(crate) fn lay_out(mut plan: Plan, config: &ConfigOptions, rules: Rules) -> Result<Plan> {
    plan = padded::forget_padded_constants(plan)?;
    for rule in DATAFUSION_RULES.iter() {
        if !rules.has(Rule::JoinOrder) || rule.name() != JoinSelection::new().name() {
            plan = rule.optimize(plan, config)?;
        }
    }
    Ok(plan)
}

pub(crate) fn refine(mut plan: Plan, config: &ConfigOptions, rules: Rules) -> Result<Plan> {
    plan = hints::place(plan, config, rules)?;
    if rules.has(Rule::PreAggregation) {
        plan = replace_each(plan, |node| Ok(PreAggregateExec::in_place_of(node)))?;
    }
    if rules.has(Rule::CompactText) {
        plan = replace_each(plan, CompactTextExec::under)?;
    }
    Ok(plan)
}

fn replace_each(plan: Plan, replacement: impl Fn(&Plan) -> Result<Option<Plan>>) -> Result<Plan> {
    plan.transform_up(|node| Ok(replacement(&node)?.map_or(Transformed::no(node), Transformed::yes))).data()
}
