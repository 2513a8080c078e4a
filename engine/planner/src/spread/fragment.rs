//! The leaf whose rows come from workers.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, conjunction_opt, split_conjunction};
use datafusion::physical_expr_common::physical_expr::snapshot_physical_expr;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType};
use datafusion::physical_plan::expressions::Literal;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, apply_expression_roots,
};
use futures::{FutureExt, TryStreamExt};
use skein_api::to_datafusion;

use super::Assignment;
use super::portable::is_portable_expression;
use crate::RunContext;
use crate::operators::{Expression, Plan};

#[derive(Clone)]
pub(crate) struct FragmentExec {
    /// It is never run as it stands.
    pub(crate) plan: Plan,
    pub(crate) assignment: Arc<dyn Assignment>,
    context: Arc<RunContext>,
    runtime_filters: Vec<Expression>,
    properties: Arc<PlanProperties>,
}

impl FragmentExec {
    pub(super) fn of(plan: Plan, assignment: Arc<dyn Assignment>, context: RunContext) -> Plan {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(plan.schema()),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        let properties = Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative));
        Arc::new(Self {
            plan,
            assignment,
            context: Arc::new(context),
            runtime_filters: Vec::new(),
            properties,
        })
    }

    /// Keeps the runtime filters. A plain filter that is still above it could not travel.
    pub(crate) fn with_hints(&self, mut hints: Vec<Expression>) -> Plan {
        hints.retain(|hint| hint.expression_id().is_some());
        Arc::new(Self { runtime_filters: hints, ..self.clone() })
    }

    /// What the runtime filters say by now, as far as that can travel.
    fn filter(&self) -> Option<Expression> {
        let snapshots =
            self.runtime_filters.iter().filter_map(|it| snapshot_physical_expr(Arc::clone(it)).ok());
        let terms = snapshots.flat_map(|it| Vec::from_iter(split_conjunction(&it).into_iter().cloned()));
        conjunction_opt(
            terms.filter(|term| !term.is::<Literal>() && is_portable_expression(term, &self.context.state)),
        )
    }
}

impl ExecutionPlan for FragmentExec {
    fn name(&self) -> &'static str {
        "FragmentExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expression) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(&self.runtime_filters, visit)
    }

    /// A join asks for the first row once it has filled its filter in.
    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let this = self.clone();
        let batches = async move { Arc::clone(&this.assignment).run(this.filter()) }.flatten_stream();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(to_datafusion))))
    }
}

impl DisplayAs for FragmentExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for FragmentExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
