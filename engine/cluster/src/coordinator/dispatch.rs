//! Running a fragment: on the workers, again without one that is lost, or else here.

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;

use datafusion::error::DataFusionError;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::filter::FilterExec;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use parking_lot::Mutex;
use skein_api::metrics::{self, Callee};
use skein_api::{BatchStream, Error, Passport, Result, from_datafusion};
use skein_planner::{Assignment, RunContext, ScanExec};
use skein_proto::cluster::Job;
use uuid::Uuid;

use super::attempt::Attempt;
use super::members::Ready;
use super::stages::Stages;
use super::{Distribution, Offer, explain};
use crate::Plan;
use crate::failure::Failure;

const MOST_ATTEMPTS: usize = 3;
const NOBODY: &str = "no worker is ready";

pub(super) struct Dispatch {
    offer: Offer,
    plan: Plan,
    context: RunContext,
    last_run: Mutex<Option<Run>>,
}

enum Run {
    /// With the number of attempts before it.
    OnWorkers(Arc<Attempt>, usize),
    /// With the reason.
    Here(Plan, String),
}

impl Dispatch {
    pub(super) fn new(offer: Offer, plan: Plan, context: RunContext) -> Self {
        Self { offer, plan, context, last_run: Mutex::default() }
    }

    /// A fragment only reads, so it can be run again for as long as none of its rows has been given.
    async fn start(self: Arc<Self>, filter: Option<Arc<dyn PhysicalExpr>>) -> Result<BatchStream> {
        let Some(passports) = self.passports().await? else {
            return self
                .run_here(self.fresh_plan(filter)?, "a database cannot share its snapshot".to_owned());
        };
        let (cluster, passports, mut losses) =
            (&self.offer.cluster, Arc::new(passports), Vec::<Failure>::new());
        loop {
            let (plan, mut crew) = (self.fresh_plan(filter.clone())?, cluster.members.ready());
            crew.retain(|worker| losses.iter().all(|loss| loss.worker != worker.peer.to_string()));
            if crew.is_empty() && self.offer.distribution == Distribution::Always {
                return Err(losses.pop().map_or_else(|| cluster.nobody(), Error::from));
            }
            let stages = match self.stages(&plan, &crew) {
                Ok(stages) => stages,
                Err(reason) => return self.run_here(plan, reason),
            };
            let attempt = Attempt::new(
                Arc::clone(&self.plan),
                stages,
                crew,
                Arc::clone(&cluster.links),
                self.job(),
                Arc::clone(&passports),
            );
            cluster.record(&attempt);
            *self.last_run.lock() = Some(Run::OnWorkers(Arc::clone(&attempt), losses.len()));
            let mut rows = attempt
                .run(&self.context)
                .map_err(from_datafusion)?
                .try_filter(|batch| ready(batch.num_rows() > 0));
            match rows.try_next().await {
                Ok(None) => return Ok(stream::empty().boxed()),
                Ok(Some(first)) => {
                    return Ok(stream::iter([Ok(first)]).chain(rows).map_err(Error::from).boxed());
                }
                Err(loss) if loss.is_lost && losses.len() + 1 < MOST_ATTEMPTS => {
                    let (qid, reason) = (self.offer.statement, loss.error.detail());
                    tracing::warn!(
                        qid,
                        worker = loss.worker,
                        ?reason,
                        "running a fragment again without a worker"
                    );
                    metrics::retried(Callee::Worker);
                    losses.push(loss);
                }
                Err(failure) => return Err(failure.into()),
            }
        }
    }

    async fn passports(&self) -> Result<Option<HashMap<u64, Passport>>> {
        let mut passports = HashMap::new();
        for scan in ScanExec::all_in(&self.plan) {
            let Some(passport) = scan.lend().await? else { return Ok(None) };
            passports.insert(scan.id(), passport);
        }
        Ok(Some(passports))
    }

    fn fresh_plan(&self, filter: Option<Arc<dyn PhysicalExpr>>) -> Result<Plan> {
        let filtered = |plan| match filter {
            Some(filter) => Ok(Arc::new(FilterExec::try_new(filter, plan)?) as _),
            None => Ok(plan),
        };
        reset_plan_states(Arc::clone(&self.plan)).and_then(filtered).map_err(from_datafusion)
    }

    /// Fails with the reason why there are none.
    fn stages(&self, plan: &Plan, crew: &[Ready]) -> Result<Stages, String> {
        if crew.is_empty() {
            return Err(NOBODY.to_owned());
        }
        Stages::cut(Arc::clone(plan), &self.context, crew.len()).map_err(|error| match error {
            DataFusionError::NotImplemented(reason) => reason,
            other => format!("a worker could not build it: {}", from_datafusion(other).message()),
        })
    }

    fn job(&self) -> Job {
        Job {
            id: Uuid::new_v4().to_string(),
            statement: self.offer.statement,
            time_zone: self.context.state.config_options().execution.time_zone.clone().unwrap_or_default(),
            disabled_rules: self.context.rules.disabled(),
        }
    }

    fn run_here(&self, plan: Plan, reason: String) -> Result<BatchStream> {
        let plan = self.context.finish(plan).map_err(from_datafusion)?;
        *self.last_run.lock() = Some(Run::Here(Arc::clone(&plan), reason));
        Ok(execute_stream(plan, self.context.state.task_ctx())
            .map_err(from_datafusion)?
            .map_err(from_datafusion)
            .boxed())
    }
}

impl Assignment for Dispatch {
    fn run(self: Arc<Self>, filter: Option<Arc<dyn PhysicalExpr>>) -> BatchStream {
        self.start(filter).try_flatten_stream().boxed()
    }

    fn explain(&self) -> Vec<String> {
        match &*self.last_run.lock() {
            Some(Run::OnWorkers(attempt, retries)) => explain::analysed(attempt, *retries),
            Some(Run::Here(plan, reason)) => explain::here(plan, reason, true),
            None => {
                let crew = self.offer.cluster.members.ready();
                match self.stages(&self.plan, &crew) {
                    Ok(stages) => explain::planned(&stages, crew.len()),
                    Err(reason) => explain::here(&self.plan, &reason, false),
                }
            }
        }
    }
}
