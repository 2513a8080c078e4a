//! Running the fragments of a plan on workers. `datafusion-distributed` cuts the stages, and shuffles.
//!
//! ```text
//!  coordinator                                   worker
//! +------------------------------------+        +-----------------------------------+
//! | members   who is there, and well   |-Status>| gate      token and version       |
//! | stages    a fragment, cut up       |        | job       all of one attempt      |
//! | attempt   one run of those stages  |--Task->| readers   from passports          |<--> its peers
//! | dispatch  again, if a worker goes  |<-rows--| stage     a task's operators      |
//! +------------------------------------+        +-----------------------------------+
//! ```
//!
//! Both sides use `link` to call a worker, `codec` for plans, `failure` for errors and `report` for metrics.

mod address;
mod codec;
mod coordinator;
mod failure;
mod leaf;
mod link;
mod report;
mod worker;

use std::sync::Arc;

use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::physical_plan::ExecutionPlan;

pub use crate::address::Address;
pub use crate::coordinator::{Cluster, Distribution, Execution, Node};
pub use crate::link::LinkConfig;
pub use crate::worker::{Worker, WorkerSetup};

type Plan = Arc<dyn ExecutionPlan>;

/// How much may wait to be read from each partition of a task, before its worker is held up.
fn buffer_bytes(runtime: &RuntimeEnv) -> usize {
    const MOST: usize = 4 << 20;
    match runtime.memory_pool.memory_limit() {
        MemoryLimit::Finite(limit) => MOST.min(limit / 512).max(1),
        _ => MOST,
    }
}
