//! Running the statements of one call in turn.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{BatchStream, Error, Result};
use skein_dialect::Statement;
use skein_planner::{LAST_POSITION, Parameters};
use tokio_util::sync::CancellationToken;

use crate::access::Needs;
use crate::activity::safe_text;
use crate::outcome::Outcome;
use crate::position::Advance;
use crate::session::Session;
use crate::statements;

pub(crate) struct Script {
    pub(crate) statements: Vec<Statement>,
    /// For `system.queries`.
    pub(crate) safe_text: String,
    may_ask_position: bool,
}

impl Script {
    pub(crate) fn new(sql: &str, statements: Vec<Statement>) -> Arc<Self> {
        let is_function = |word: &[u8]| word.eq_ignore_ascii_case(LAST_POSITION.as_bytes());
        let may_ask_position = sql.as_bytes().windows(LAST_POSITION.len()).any(is_function);
        Arc::new(Self { safe_text: safe_text(sql, &statements), statements, may_ask_position })
    }

    pub(crate) fn parse(sql: &str) -> Result<Arc<Self>> {
        Ok(Self::new(sql, skein_dialect::parse(sql)?))
    }

    /// Stops at the first failure. Each statement is atomic; the script is not. Any rows that it
    /// gives are to be [`completing`] the advance that comes with them.
    pub(crate) async fn run(
        &self,
        session: &Session,
        parameters: &Parameters,
        cancellation: &CancellationToken,
        needs: Arc<Needs>,
    ) -> Result<(Outcome, Arc<Advance>)> {
        let (state, script) = (session.state(), &self.statements);
        refuse_unseen_tokens(script.split_last().map_or(&[], |(_, earlier)| earlier))?;
        let (mut last, mut written) = ((Outcome::Done(0), Arc::default()), 0);
        for (later, statement) in (0..script.len()).rev().zip(script) {
            let advance = Advance::of_run(&state.position);
            let run = async {
                if let (Outcome::Rows(rows), advance) = last {
                    drain(completing(rows.batches, advance)).await?;
                }
                let mut environment = session.environment(cancellation.clone()).await?;
                environment.home.advance = Arc::clone(&advance);
                if later == 0 {
                    environment.home.needs = Arc::clone(&needs);
                }
                if self.may_ask_position {
                    advance.take_turn().await;
                }
                let outcome = statements::run(state, &environment, statement, parameters).await?;
                if matches!(outcome, Outcome::Done(_)) {
                    advance.complete().await;
                }
                Ok(outcome)
            };
            let outcome = unless_cancelled(run, cancellation, &advance).await;
            advance.end_turn();
            // EXPLAIN ANALYZE reads the messages, but gives them to nobody.
            let is_profiled = matches!(statement, Statement::Explain { .. });
            last = (outcome?, if is_profiled { Arc::default() } else { advance });
            if let Outcome::Done(rows) = &mut last.0 {
                written += *rows;
                *rows = written;
            }
        }
        Ok(last)
    }
}

async fn unless_cancelled(
    statement: impl Future<Output = Result<Outcome>>,
    cancellation: &CancellationToken,
    advance: &Advance,
) -> Result<Outcome> {
    let mut statement = Box::pin(statement);
    tokio::select! {
        biased;
        () = cancellation.cancelled() => {}
        outcome = &mut statement => return outcome,
    }
    // Its query fails by itself now. If that had ended, it may be committing, and must be seen through.
    if advance.is_scan_over() {
        statement.await
    } else {
        Err(Error::cancelled("the statement was cancelled"))
    }
}

/// The session moves on only when the last batch has been taken, and none was an error.
pub(crate) fn completing(batches: BatchStream, advance: Arc<Advance>) -> BatchStream {
    stream::try_unfold((batches, advance), |(mut batches, advance)| async move {
        let batch = batches.try_next().await?;
        if batch.is_none() {
            advance.complete().await;
        }
        Ok(batch.map(|batch| (batch, (batches, advance))))
    })
    .boxed()
}

/// For statements whose rows nobody will see.
pub(crate) fn refuse_unseen_tokens(statements: &[Statement]) -> Result<()> {
    if statements.iter().any(|statement| matches!(statement, Statement::CreateToken { .. })) {
        return Err(Error::invalid("the token would never be shown")
            .with_hint("Send CREATE TOKEN by itself, from a client."));
    }
    Ok(())
}

pub(crate) async fn drain(batches: BatchStream) -> Result<()> {
    batches.try_for_each(async |_| Ok(())).await
}
