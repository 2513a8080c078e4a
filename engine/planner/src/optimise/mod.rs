//! From the operators that DataFusion would run to faster ones that give the same rows.
//!
//! ```text
//! joins        their order, and the side that each holds in memory, by estimates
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
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::filter_pushdown::FilterPushdown;
use datafusion::physical_optimizer::join_selection::JoinSelection;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;

pub(crate) use self::rules::Rule;
pub use self::rules::Rules;
use crate::operators::{CompactTextExec, Plan, PreAggregateExec};

/// Less its filter pushdown, for which we have `hints`.
static DATAFUSION_RULES: LazyLock<Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>> = LazyLock::new(|| {
    let replaced = [FilterPushdown::new(), FilterPushdown::new_post_optimization()];
    let mut rules = PhysicalOptimizer::new().rules;
    rules.retain(|rule| replaced.iter().all(|replaced| replaced.name() != rule.name()));
    rules
});

pub(crate) async fn optimise(state: &SessionState, mut plan: Plan, rules: Rules) -> Result<Plan> {
    let config = state.config_options();
    if rules.has(Rule::JoinOrder) {
        plan = joins::order(plan, state).await?;
    }
    plan = padded::forget_padded_constants(plan)?;
    for rule in DATAFUSION_RULES.iter() {
        if !rules.has(Rule::JoinOrder) || rule.name() != JoinSelection::new().name() {
            plan = rule.optimize(plan, config)?;
        }
    }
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
