//! What operators run under, on the server that planned them or on a worker.

use datafusion::error::Result;
use datafusion::execution::SessionState;
use tokio_util::sync::CancellationToken;

use crate::lower::interruptible;
use crate::operators::Plan;
use crate::optimise::{Rules, refine};
use crate::spill::within_memory;

#[derive(Clone)]
pub struct RunContext {
    pub state: SessionState,
    pub rules: Rules,
    pub cancellation: CancellationToken,
}

impl RunContext {
    /// Makes stock operators fast, and then safe. What they share lies in one process, so each stage
    /// is finished where it runs.
    pub fn finish(&self, plan: Plan) -> Result<Plan> {
        self.guard(refine(plan, self.state.config_options(), self.rules)?)
    }

    /// Has a plan stop when it is cancelled, and keep to the memory limit.
    pub(crate) fn guard(&self, plan: Plan) -> Result<Plan> {
        within_memory(interruptible(plan, &self.cancellation)?, self.state.runtime_env().memory_pool.as_ref())
    }
}
