//! Running the statements of one call in turn.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use skein_api::{BatchStream, Error, Result};
use skein_dialect::{CreateTable, Statement};
use skein_planner::{LAST_POSITION, Parameters};

use crate::access::Needs;
use crate::activity::Record;
use crate::memory::Held;
use crate::outcome::Outcome;
use crate::position::Advance;
use crate::session::Session;
use crate::statements;

const MAX_SQL_BYTES: usize = 16 << 20;
/// About what a token and its part of the syntax tree take.
const TOKEN_BYTES: usize = 128;
const LONGEST_TEXT: usize = 2000;

pub(crate) struct Script {
    pub(crate) statements: Vec<Statement>,
    /// For `system.queries`.
    pub(crate) safe_text: String,
    may_ask_position: bool,
    _memory: Option<Arc<Held>>,
}

impl Script {
    pub(crate) fn new(sql: &str, statements: Vec<Statement>, memory: Option<Arc<Held>>) -> Arc<Self> {
        let is_function = |word: &[u8]| word.eq_ignore_ascii_case(LAST_POSITION.as_bytes());
        let may_ask_position = sql.as_bytes().windows(LAST_POSITION.len()).any(is_function);
        Arc::new(Self {
            safe_text: safe_text(sql, &statements),
            statements,
            may_ask_position,
            _memory: memory,
        })
    }

    /// Before parsing, which can take a hundred times the size of the text.
    pub(crate) fn make_room(session: &Session, sql: &str) -> Result<Held> {
        if sql.len() > MAX_SQL_BYTES {
            return Err(Error::limit_exceeded("statement is too long")
                .with_detail("The limit is 16 MiB for each call.")
                .with_hint("Send long values as parameters, and many rows by ingest or COPY."));
        }
        let tokens = sql.bytes().filter(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()).count();
        session.hold("the text of a statement", 2 * sql.len() + tokens * TOKEN_BYTES)
    }

    pub(crate) fn parse(sql: &str, memory: Held) -> Result<Arc<Self>> {
        Ok(Self::new(sql, skein_dialect::parse(sql)?, Some(Arc::new(memory))))
    }

    /// Whether running it leaves all the reading of rows to whoever takes its result.
    pub(crate) fn only_plans(&self) -> bool {
        let is_quick = |statement: &Statement| {
            !takes_rows(statement)
                || matches!(statement, Statement::Report(_) | Statement::Explain { analyze: false, .. })
        };
        match self.statements.as_slice() {
            [earlier @ .., Statement::Query(_)] => earlier.iter().all(is_quick),
            all => all.iter().all(is_quick),
        }
    }

    /// Stops at the first failure. Each statement is atomic; the script is not. Any rows that it
    /// gives are to be [`completing`] the advance that comes with them.
    pub(crate) async fn run(
        &self,
        session: &Session,
        parameters: &Parameters,
        record: &Arc<Record>,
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
                let mut environment = session.environment(Some(record)).await?;
                record.start_clock(environment.settings.statement_timeout);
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
            // Its query fails by itself once cancelled. If that had ended, it may be committing.
            let is_committing =
                || advance.is_scan_over() || record.must_be_seen_through(takes_rows(statement));
            let outcome = unless_cancelled(run, record, is_committing).await;
            record.leave_seat();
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

/// Whether it may take long, by reading rows or by asking a source.
fn takes_rows(statement: &Statement) -> bool {
    use Statement::{Archive, CopyFrom, CopyTo, Delete, Explain, Insert, Query, Report, Update};
    matches!(
        statement,
        Query(_)
            | Explain { .. }
            | Report(_)
            | Insert { .. }
            | Update(_)
            | Delete(_)
            | CopyFrom(_)
            | CopyTo(_)
            | Archive { .. }
            | Statement::CreateTable(CreateTable { query: Some(_), .. })
    )
}

/// Only a lone query, INSERT, UPDATE, DELETE, ARCHIVE or KILL is kept as written. Any other text may hold a credential.
fn safe_text(sql: &str, script: &[Statement]) -> String {
    use Statement::{Archive, Delete, Explain, Insert, Kill, Query, Update};
    let whole = match script {
        [
            Query(_) | Explain { .. } | Insert { .. } | Update(_) | Delete(_) | Archive { .. } | Kill { .. },
        ] => sql.trim(),
        _ => &script.iter().map(Statement::kind).collect::<Vec<_>>().join("; "),
    };
    whole.chars().take(LONGEST_TEXT).collect()
}

/// Drops the work when it is cancelled, unless it must be seen through. It never starts after that.
pub(crate) async fn unless_cancelled<T>(
    work: impl Future<Output = Result<T>>,
    record: &Record,
    is_committing: impl FnOnce() -> bool,
) -> Result<T> {
    let mut work = Box::pin(work);
    if !record.cancellation.is_cancelled() {
        tokio::select! {
            biased;
            () = record.cancellation.cancelled() => {}
            outcome = &mut work => return outcome,
        }
        if is_committing() {
            return work.await;
        }
    }
    Err(Error::statement_cancelled())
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
