//! A client that has logged in: each of its messages in turn.

use std::collections::HashMap;

use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse, ReadyForQuery, TransactionStatus};
use pgwire::messages::startup::ParameterStatus;
use skein_api::{Error, Result};
use skein_runtime::{Outcome, Parsed, Role, Session};
use tokio_util::sync::CancellationToken;

use super::cancel::Key;
use super::extended::Named;
use super::failure::{Answer, Failure};
use super::results::Cursor;
use super::wire::{Frame, Wire, without_nul};
use crate::server::House;

/// The settings that a client is told of without asking, at first and whenever they change.
const REPORTED: [&str; 9] = [
    "application_name",
    "client_encoding",
    "DateStyle",
    "integer_datetimes",
    "IntervalStyle",
    "server_encoding",
    "server_version",
    "standard_conforming_strings",
    "TimeZone",
];
const LONGEST_REPORTED: usize = 63;

pub(super) struct Connection<'a> {
    pub(super) wire: &'a mut Wire,
    pub(super) session: &'a Session,
    pub(super) key: Key,
    pub(super) named: Named,
    reported: HashMap<&'static str, String>,
}

impl<'a> Connection<'a> {
    pub(super) fn new(wire: &'a mut Wire, session: &'a Session, key: Key) -> Self {
        Self { wire, session, key, named: Named::default(), reported: HashMap::new() }
    }

    /// Until the client says goodbye, or something ends the connection.
    pub(super) async fn serve(&mut self, house: &House) -> Answer<()> {
        self.wire.send(&self.key.message())?;
        self.ready().await?;
        // After an error in an extended query, the rest of it is passed over.
        let (mut is_idle, mut is_skipping) = (true, false);
        loop {
            let frame = self.next(house, is_idle).await?;
            let tag = frame.tag();
            match tag {
                b'X' => return Ok(()),
                b'S' => is_skipping = false,
                _ if is_skipping => continue,
                _ => {}
            }
            if is_idle {
                self.key.forget_requests();
            }
            is_idle = matches!(tag, b'Q' | b'F' | b'S');
            match self.answer(frame).await {
                Ok(()) => self.wire.flush_if_full().await?,
                Err(failure) if failure.is_fatal => return Err(failure),
                Err(failure) => {
                    is_skipping = !is_idle;
                    self.wire.send(&failure.response())?;
                    self.wire.flush().await?;
                }
            }
            if is_idle {
                self.ready().await?;
            }
        }
    }

    /// A server that is closing still waits for the rest of an extended query.
    async fn next(&mut self, house: &House, is_idle: bool) -> Answer<Frame> {
        let next = tokio::time::timeout(house.logins.idle_timeout, async {
            loop {
                let frame = self.wire.receive().await?;
                // What a client goes on sending of a COPY that has failed.
                if !matches!(frame.tag(), b'd' | b'c' | b'f') {
                    return Ok(frame);
                }
            }
        });
        let next = if is_idle { house.closing.run_until_cancelled(next).await } else { Some(next.await) };
        match next {
            Some(Ok(frame)) => frame,
            Some(Err(_)) => {
                let error = Error::cancelled("the session was idle for too long");
                Err(Failure::new("57P05", error.with_hint("Connect again, or raise --session-timeout.")))
            }
            None => Err(Failure::new("57P01", Error::unavailable("the server is shutting down"))),
        }
    }

    async fn answer(&mut self, frame: Frame) -> Answer<()> {
        match frame.decode()? {
            Request::Query(query) => {
                self.query(&query.query).await.map_err(|failure| failure.within(&query.query))
            }
            Request::Parse(parse) => self.parse(&parse).await.map_err(|failure| failure.within(&parse.query)),
            Request::Bind(bind) => self.bind(bind),
            Request::Describe(describe) => self.describe(describe).await,
            Request::Execute(execute) => self.execute(execute).await,
            Request::Close(close) => self.close(close),
            Request::Flush(_) => self.wire.flush().await,
            Request::Sync(_) => Ok(()),
            _ => Err(Failure::violation("unexpected message")),
        }
    }

    async fn ready(&mut self) -> Answer<()> {
        for name in REPORTED {
            let value = self.session.setting(&name.to_lowercase())?;
            let value = without_nul(&value[..value.floor_char_boundary(LONGEST_REPORTED)]);
            if self.reported.insert(name, value.clone()).as_ref() != Some(&value) {
                self.wire.send(&ParameterStatus::new(name.to_owned(), value))?;
            }
        }
        // Never `Error`: a failure undoes its own statement, and the next may go ahead.
        let status = if self.session.is_in_transaction() {
            TransactionStatus::Transaction
        } else {
            self.named.close_portals();
            TransactionStatus::Idle
        };
        self.wire.send(&ReadyForQuery::new(status))?;
        self.wire.flush().await
    }

    /// The simple query: any number of statements, each with its own answer.
    async fn query(&mut self, sql: &str) -> Answer<()> {
        let session = self.session;
        let statements = self.look_up(session.parse_each(sql.to_owned())).await?;
        if statements.is_empty() {
            return self.wire.send(&EmptyQueryResponse::new());
        }
        for statement in &statements {
            if let Some(mut cursor) =
                self.start(statement, |session| async move { session.run_parsed(statement).await }).await?
            {
                self.wire.send(&cursor.columns.description(&[])?)?;
                self.send_rows(&mut cursor, &[], None).await?;
            }
            self.wire.flush_if_full().await?;
        }
        Ok(())
    }

    /// Runs a statement and answers for it, unless it has rows for the caller to send.
    pub(super) async fn start<Run: Future<Output = Result<Outcome>>>(
        &mut self,
        statement: &Parsed,
        run: impl FnOnce(Session) -> Run,
    ) -> Answer<Option<Cursor>> {
        let (session, stop) = self.session.cancellable();
        let rows = if statement.role() == Role::CopyIn {
            self.copy_in(&session, statement, &stop).await?
        } else {
            match self.attend(run(session), &stop).await? {
                Outcome::Rows(rows) if statement.role() == Role::CopyOut => {
                    self.copy_out(rows, &stop).await?
                }
                Outcome::Rows(rows) => return Ok(Some(Cursor::new(rows, stop, self.zone()?))),
                Outcome::Done(rows) => rows,
            }
        };
        if let Role::Deallocate(name) = statement.role() {
            self.named.deallocate(name)?;
        }
        self.complete(statement.kind(), rows).map(|()| None)
    }

    /// Drivers read the number of rows from the tag, and know only PostgreSQL's.
    pub(super) fn complete(&mut self, kind: &str, rows: u64) -> Answer<()> {
        let tag = match kind {
            "INSERT" => format!("INSERT 0 {rows}"),
            "SELECT" | "UPDATE" | "DELETE" => format!("{kind} {rows}"),
            "COPY FROM" | "COPY TO" => format!("COPY {rows}"),
            "CREATE TABLE" if rows > 0 => format!("SELECT {rows}"),
            "TRUNCATE" => "TRUNCATE TABLE".to_owned(),
            _ => kind.to_owned(),
        };
        self.wire.send(&CommandComplete::new(tag))
    }

    /// Waits for a step of the statement that `stop` cancels, with an ear to the client.
    pub(super) async fn attend<T>(
        &mut self,
        step: impl Future<Output = Result<T>>,
        stop: &CancellationToken,
    ) -> Answer<T> {
        tokio::select! {
            biased;
            never = self.key.relay(stop) => match never {},
            outcome = step => Ok(outcome?),
            gone = self.wire.hung_up() => Err(gone),
        }
    }

    /// As [`Self::attend`], for a step that changes nothing.
    pub(super) async fn look_up<T>(&mut self, step: impl Future<Output = Result<T>>) -> Answer<T> {
        let stop = CancellationToken::new();
        let step = async { stop.run_until_cancelled(step).await.ok_or_else(Error::statement_cancelled)? };
        self.attend(step, &stop).await
    }

    pub(super) fn zone(&self) -> Result<String> {
        self.session.setting("timezone")
    }
}
