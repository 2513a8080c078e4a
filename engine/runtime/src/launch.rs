//! Starting a statement: on which threads, under whose eye, and what stops it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{Error, Result};
use skein_planner::{Parameters, until_cancelled};
use tracing::Instrument;

use crate::access::Needs;
use crate::activity::{Record, deliver};
use crate::environment::StatementEnvironment;
use crate::outcome::{Outcome, Rows};
use crate::pool::unless_it_panics;
use crate::script::{Script, completing, unless_cancelled};
use crate::session::Session;

impl Session {
    /// Runs a script. Dropping the rows that it gives cancels it too.
    pub(crate) async fn launch(&self, script: Arc<Script>, parameters: Parameters) -> Result<Outcome> {
        let (engine, closed) = (&self.state().engine, self.stopped.clone());
        let running = engine.activity.begin(self.user(), script.safe_text.clone(), &closed)?;
        let (record, cancel_on_drop) = (Arc::clone(&running), running.cancellation.clone().drop_guard());
        let (revocations, needs) = (engine.revocations.load(Ordering::SeqCst), Arc::<Needs>::default());

        let pool = if script.only_plans() { &engine.pools.front } else { &engine.pools.queries };
        let (session, recorded) = (self.clone(), Arc::clone(&needs));
        let work = async move {
            let outcome = unless_it_panics(script.run(&session, &parameters, &running, recorded)).await;
            Ok(match outcome.map_err(|error| session.failed(&running, error))? {
                (Outcome::Rows(Rows { schema, batches }), advance) => {
                    let batches = deliver(&session.state().engine.pools, running, batches);
                    (Outcome::Rows(Rows { schema, batches }), advance)
                }
                (Outcome::Done(rows), advance) => {
                    running.succeed(rows);
                    (Outcome::Done(rows), advance)
                }
            })
        };
        let (Rows { schema, batches }, advance) =
            match pool.run_to_end(work.instrument(record.span.clone())).await? {
                (Outcome::Rows(rows), advance) => (rows, advance),
                (done, _) => return Ok(done),
            };

        let (session, auditor, fetched) = (self.clone(), self.clone(), Arc::clone(&record));
        let started = stream::once(async move {
            if session.state().engine.revocations.load(Ordering::SeqCst) != revocations {
                let check = async { needs.check_again(&session.environment(None).await?.home).await };
                check.await.map_err(|error| fetched.fail(error))?;
            }
            Ok::<_, Error>(completing(until_cancelled(batches, closed), advance))
        });
        let batches = started.try_flatten().map_err(move |error| {
            // A query that is too busy to notice that it was dropped looks at its token.
            let _cancels_when_the_rows_are_dropped = &cancel_on_drop;
            auditor.failed(&record, error)
        });
        Ok(Outcome::Rows(Rows { schema, batches: batches.boxed() }))
    }

    /// Runs a write of what the client is sending. `text` stands for it in `system.queries`.
    pub(crate) async fn upload<Write: Future<Output = Result<u64>> + Send>(
        &self,
        text: String,
        write: impl FnOnce(StatementEnvironment, &Arc<Record>) -> Write + Send + 'static,
    ) -> Result<u64> {
        let (engine, session) = (&self.state().engine, self.clone());
        let running = engine.activity.begin(self.user(), text, &self.stopped)?;
        let (span, _cancel_on_drop) = (running.span.clone(), running.cancellation.clone().drop_guard());
        let work = async move {
            let write = async {
                let environment = session.environment(Some(&running)).await?;
                running.start_clock(environment.settings.statement_timeout);
                running.admit().await?;
                session.state().write(write(environment, &running)).await
            };
            let outcome =
                unless_it_panics(unless_cancelled(write, &running, || running.must_be_seen_through(true)));
            outcome
                .await
                .inspect(|rows| running.succeed(*rows))
                .map_err(|error| session.failed(&running, error))
        };
        engine.pools.queries.run_to_end(work.instrument(span)).await
    }

    fn failed(&self, record: &Record, error: Error) -> Error {
        record.span.in_scope(|| self.audit_failure(&error));
        record.fail(error)
    }
}
