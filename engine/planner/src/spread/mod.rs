//! Choosing the parts of a plan that workers run.
//!
//! ```text
//! portable   whether an operator means the same in another process
//! fragment   the leaf that stands for a part, in the plan that stays here
//! ```
//!
//! A fragment is as large as it can be: the whole plan, unless that reads something which only this
//! process can. How it is cut into stages is for the [`Workers`] to decide.

mod fragment;
mod portable;

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::replace_children_if_necessary;
use datafusion::physical_plan::sorts::sort::SortExec;
use skein_api::{BatchStream, to_datafusion};

pub(crate) use self::fragment::FragmentExec;
use self::portable::is_portable;
use crate::RunContext;
use crate::lower::ScanExec;
use crate::operators::{Expression, Plan};
use crate::optimise::lay_out;

/// For a scan whose source counts no rows, and so weighs its splits in bytes.
const GUESSED_ROW_BYTES: u64 = 20;

/// Those that one statement may use.
pub trait Workers: Send + Sync {
    fn count(&self) -> usize;

    /// Of each.
    fn threads(&self) -> usize;

    /// Whether they are to run a fragment that reads about this many rows.
    fn take(&self, rows: usize) -> skein_api::Result<bool>;

    /// `plan` has only stock operators. [`RunContext::finish`] makes any part of it ready to run.
    fn assign(&self, plan: Plan, context: RunContext) -> Arc<dyn Assignment>;
}

pub trait Assignment: Send + Sync {
    /// Rows that fail `filter` may be left out.
    fn run(self: Arc<Self>, filter: Option<Expression>) -> BatchStream;

    /// Its lines in EXPLAIN. Once it has run, they say what it did.
    fn explain(&self) -> Vec<String>;
}

/// Puts a [`FragmentExec`] in the place of each part that the workers take.
pub(crate) fn cut(plan: Plan, workers: &dyn Workers, context: &RunContext) -> Result<Plan> {
    let mut context = context.clone();
    // With one partition DataFusion would plan as if that held all the rows.
    context.state.config_mut().options_mut().execution.target_partitions = workers.threads().max(2);
    let cutter = Cutter { workers, context };
    match cutter.cut_below(plan)? {
        (plan, true) => cutter.offer(plan),
        (plan, false) => Ok(plan),
    }
}

struct Cutter<'a> {
    workers: &'a dyn Workers,
    context: RunContext,
}

impl Cutter<'_> {
    /// With whether all of it is portable, and so still whole.
    fn cut_below(&self, node: Plan) -> Result<(Plan, bool)> {
        // It runs its inputs again and again.
        if node.is::<RecursiveQueryExec>() {
            return Ok((node, false));
        }
        let inputs = node.children().into_iter().map(|input| self.cut_below(Arc::clone(input)));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        if inputs.iter().all(|(_, is_whole)| *is_whole) && is_portable(&node, &self.context.state) {
            return Ok((node, true));
        }
        let inputs = inputs
            .into_iter()
            .map(|(input, is_whole)| if is_whole { self.offer_unsorted(input) } else { Ok(input) });
        Ok((replace_children_if_necessary(node, inputs.collect::<Result<_>>()?)?, false))
    }

    /// DataFusion keeps the order of a subquery only if it can see the sort.
    fn offer_unsorted(&self, node: Plan) -> Result<Plan> {
        if !is_sorted(&node) {
            return self.offer(node);
        }
        let inputs = node.children().into_iter().map(|input| self.offer_unsorted(Arc::clone(input)));
        let inputs = inputs.collect::<Result<_>>()?;
        replace_children_if_necessary(node, inputs)
    }

    fn offer(&self, plan: Plan) -> Result<Plan> {
        if !ScanExec::all_in(&plan).iter().any(|scan| scan.split_count() > 1) {
            return Ok(plan);
        }
        let config = self.context.state.config();
        let laid_out = lay_out(
            ScanExec::redeal_all(Arc::clone(&plan), config.target_partitions())?,
            config.options(),
            self.context.rules,
        )?;
        // Statistics may have answered in the place of a scan.
        let scans = ScanExec::all_in(&laid_out);
        let rows =
            scans.iter().map(|scan| scan.rows_to_read(GUESSED_ROW_BYTES)).fold(0, usize::saturating_add);
        if scans.is_empty() || !self.workers.take(rows).map_err(to_datafusion)? {
            return Ok(plan);
        }
        let assignment = self.workers.assign(Arc::clone(&laid_out), self.context.clone());
        Ok(FragmentExec::of(laid_out, assignment, self.context.clone()))
    }
}

fn is_sorted(node: &Plan) -> bool {
    node.is::<SortExec>()
        || matches!((node.children().as_slice(), node.maintains_input_order().as_slice()), ([input], [true]) if is_sorted(input))
}
