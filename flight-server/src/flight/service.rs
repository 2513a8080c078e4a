//! The gRPC methods: each finds its caller, decodes the Flight SQL command, and passes it on.
//!
//! This implements Flight itself rather than `FlightSqlService`, which lacks GetSchema and sessions.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::Schema;
use arrow_flight::flight_service_server::FlightService;
use arrow_flight::sql::{Command, DoPutPreparedStatementResult, DoPutUpdateResult};
use arrow_flight::{
    Action, ActionType, CancelFlightInfoRequest, CancelFlightInfoResult, Criteria, Empty, FlightData,
    FlightDescriptor, FlightInfo, HandshakeRequest, HandshakeResponse, PollInfo, PutResult, SchemaResult,
    Ticket,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use skein_api::{Error, Result};
use skein_proto::protocol::{CloseSessionResult, close_session_result};
use skein_runtime::{Origin, Outcome, Rows, unless_it_panics};
use tonic::{Request, Response, Status, Streaming};

use super::caller::Caller;
use super::commands::{command, decode, unsupported};
use super::deadline::Deadline;
use super::encode::{flight_info, messages, schema_message};
use super::frames::{self, RealBody};
use super::metadata::Metadata;
use super::results::Results;
use super::session_options;
use super::statements::{Statements, dataset_schema, rows_written};
use super::status::to_status;
use super::upload::Upload;
use crate::logins::LoginId;
use crate::server::House;

const CANCEL_FLIGHT_INFO: &str = "CancelFlightInfo";
const CLOSE_PREPARED_STATEMENT: &str = "ClosePreparedStatement";
const CLOSE_SESSION: &str = "CloseSession";
const CREATE_PREPARED_STATEMENT: &str = "CreatePreparedStatement";
const GET_SESSION_OPTIONS: &str = "GetSessionOptions";
const SET_SESSION_OPTIONS: &str = "SetSessionOptions";

const ACTIONS: [(&str, &str); 6] = [
    (CANCEL_FLIGHT_INFO, "Stops a query, whether or not it is being fetched."),
    (CLOSE_PREPARED_STATEMENT, "Frees a prepared statement."),
    (CLOSE_SESSION, "Ends the session, and frees all that it holds."),
    (CREATE_PREPARED_STATEMENT, "Describes a statement, and returns a handle to run it by."),
    (GET_SESSION_OPTIONS, "Returns the session's settings."),
    (SET_SESSION_OPTIONS, "Changes the session's settings."),
];

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

pub(super) struct Service {
    house: Arc<House>,
    statements: Statements,
    results: Results,
    metadata: Metadata,
    is_encrypted: bool,
}

impl Service {
    pub(super) fn new(house: Arc<House>, is_encrypted: bool) -> Result<Self> {
        Ok(Self {
            house,
            statements: Statements::new(),
            results: Results::new(),
            metadata: Metadata::new()?,
            is_encrypted,
        })
    }

    pub(super) async fn expire_forever(&self) {
        loop {
            tokio::time::sleep(self.house.logins.idle_timeout.min(Duration::from_secs(10))).await;
            let ended: HashSet<_> = self.house.logins.expire().collect();
            self.expire_handles(|login| ended.contains(&login));
        }
    }

    fn expire_handles(&self, has_ended: impl Fn(LoginId) -> bool) {
        self.statements.expire(&has_ended);
        self.results.expire(&has_ended);
    }

    /// What every call shares: its deadline, its caller, and the code of its error.
    async fn serve<T, U>(
        &self,
        request: Request<T>,
        answer: impl AsyncFnOnce(&Caller, T) -> Result<U>,
    ) -> Result<(Caller, U), Status> {
        let origin =
            Origin { address: request.remote_addr().map(|peer| peer.ip()), is_encrypted: self.is_encrypted };
        let (headers, _, message) = request.into_parts();
        let work = async {
            let caller = Caller::identify(&self.house.logins, &headers, origin).await.map_err(to_status)?;
            let answer = unless_it_panics(answer(&caller, message)).await.map_err(to_status)?;
            Ok((caller, answer))
        };
        Deadline::of(&headers).bound(work).await
    }

    async fn start_flight(&self, caller: &Caller, descriptor: FlightDescriptor) -> Result<FlightInfo> {
        let outcome = match command(&descriptor.cmd)? {
            Command::CommandStatementQuery(statement) => caller.session().run(statement.query).await?,
            Command::CommandPreparedStatementQuery(statement) => {
                self.statements.execute(caller, &statement.prepared_statement_handle, None).await?
            }
            other => return flight_info(&*self.metadata.schema(&other)?, Ticket::new(descriptor.cmd)),
        };
        self.results.offer(caller, outcome)
    }

    /// As [`Service::start_flight`] would give it, with no side effect.
    async fn flight_schema(&self, caller: &Caller, descriptor: FlightDescriptor) -> Result<Schema> {
        match command(&descriptor.cmd)? {
            Command::CommandStatementQuery(statement) => {
                Ok(dataset_schema(caller, &caller.session().prepare(statement.query).await?))
            }
            Command::CommandPreparedStatementQuery(statement) => {
                self.statements.schema(caller, &statement.prepared_statement_handle)
            }
            other => Ok(self.metadata.schema(&other)?.as_ref().clone()),
        }
    }

    async fn fetch(
        &self,
        caller: &Caller,
        ticket: Ticket,
    ) -> Result<BoxStream<'static, Result<frames::Message>>> {
        match command(&ticket.ticket)? {
            Command::TicketStatementQuery(ticket) => {
                caller.session().check_login().await?;
                let rows = self.results.redeem(caller, &ticket)?;
                messages(caller.wire_types.schema(&rows.schema).into(), rows)
            }
            other => {
                let batch = self.metadata.rows(caller, other).await?;
                messages(batch.schema(), Rows::of(batch))
            }
        }
    }

    async fn put(&self, caller: &Caller, upload: Streaming<FlightData>) -> Result<Vec<u8>> {
        let upload = Upload::open(caller.session(), upload).await?;
        let outcome = match command(&upload.descriptor.cmd)? {
            Command::CommandStatementUpdate(statement) if upload.is_stdin => {
                Outcome::Done(upload.copy_in(caller.session(), statement.query).await?)
            }
            Command::CommandStatementUpdate(statement) => caller.session().run(statement.query).await?,
            Command::CommandStatementIngest(ingest) => {
                Outcome::Done(upload.ingest(caller.session(), ingest).await?)
            }
            Command::CommandPreparedStatementUpdate(statement) => {
                self.statements
                    .execute(
                        caller,
                        &statement.prepared_statement_handle,
                        upload.values(caller.session()).await?,
                    )
                    .await?
            }
            Command::CommandPreparedStatementQuery(statement) => {
                let handle = statement.prepared_statement_handle;
                self.statements.bind(caller, &handle, upload.values(caller.session()).await?)?;
                // Given no handle, JDBC goes on with an empty one.
                return Ok(
                    DoPutPreparedStatementResult { prepared_statement_handle: Some(handle) }.encode_to_vec()
                );
            }
            other => return Err(unsupported(&other)),
        };
        Ok(DoPutUpdateResult { record_count: rows_written(outcome).await? }.encode_to_vec())
    }

    /// Flight SQL's actions wrap their messages in `Any`, and Flight's own do not.
    async fn act(&self, caller: &Caller, Action { r#type: name, body }: Action) -> Result<Option<Vec<u8>>> {
        Ok(Some(match name.as_str() {
            CREATE_PREPARED_STATEMENT | CLOSE_PREPARED_STATEMENT => match command(&body)? {
                Command::ActionCreatePreparedStatementRequest(request) => {
                    self.statements.prepare(caller, request.query).await?.encode_to_vec()
                }
                Command::ActionClosePreparedStatementRequest(request) => {
                    return self.statements.close(caller, &request.prepared_statement_handle).map(|()| None);
                }
                other => return Err(unsupported(&other)),
            },
            CANCEL_FLIGHT_INFO => {
                let info = decode::<CancelFlightInfoRequest>(&body)?.info.unwrap_or_default();
                CancelFlightInfoResult::new(self.results.cancel(caller, &info)?).encode_to_vec()
            }
            GET_SESSION_OPTIONS => session_options::get(caller.session()).encode_to_vec(),
            SET_SESSION_OPTIONS => {
                session_options::set(caller.session(), decode(&body)?).await?.encode_to_vec()
            }
            CLOSE_SESSION => {
                self.house.logins.close(&caller.visit);
                self.expire_handles(|login| login == caller.login());
                CloseSessionResult { status: close_session_result::Status::Closed.into() }.encode_to_vec()
            }
            _ => return Err(Error::unsupported(format!("action {name:?} is not supported"))),
        }))
    }
}

#[tonic::async_trait]
impl FlightService for Service {
    type HandshakeStream = Replies<HandshakeResponse>;
    type ListFlightsStream = Replies<FlightInfo>;
    type DoGetStream = Replies<FlightData>;
    type DoPutStream = Replies<PutResult>;
    type DoExchangeStream = Replies<FlightData>;
    type DoActionStream = Replies<arrow_flight::Result>;
    type ListActionsStream = Replies<ActionType>;

    /// The login is in the headers, both ways. ADBC sends no message at all.
    async fn handshake(&self, request: Request<Streaming<HandshakeRequest>>) -> Reply<Self::HandshakeStream> {
        let (mut caller, ()) = self.serve(request, async |_, _| Ok(())).await?;
        // It asks for a token to keep, however the client logged in.
        caller.visit.claim();
        Ok(caller.reply(replies([HandshakeResponse::default()])))
    }

    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        let (caller, info) = self
            .serve(request, async |caller, descriptor| self.start_flight(caller, descriptor).await)
            .await?;
        Ok(caller.reply(info))
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        let describe = async |caller: &Caller, descriptor| {
            schema_message(&self.flight_schema(caller, descriptor).await?)
        };
        let (caller, schema) = self.serve(request, describe).await?;
        Ok(caller.reply(SchemaResult { schema }))
    }

    async fn do_get(&self, request: Request<Ticket>) -> Reply<Self::DoGetStream> {
        let deadline = Deadline::of(request.metadata());
        let (caller, messages) =
            self.serve(request, async |caller, ticket| self.fetch(caller, ticket).await).await?;
        let mut reply = caller.reply(replies([]));
        let messages = messages.map_err(move |error| {
            let _not_idle_while_it_streams = &caller;
            to_status(error)
        });
        reply.extensions_mut().insert(RealBody::of(deadline.bound_stream(messages.boxed())));
        Ok(reply)
    }

    async fn do_put(&self, request: Request<Streaming<FlightData>>) -> Reply<Self::DoPutStream> {
        let (caller, result) =
            self.serve(request, async |caller, upload| self.put(caller, upload).await).await?;
        Ok(caller.reply(replies([PutResult { app_metadata: result.into() }])))
    }

    async fn do_action(&self, request: Request<Action>) -> Reply<Self::DoActionStream> {
        let (caller, body) =
            self.serve(request, async |caller, action| self.act(caller, action).await).await?;
        Ok(caller.reply(replies(body.map(arrow_flight::Result::new))))
    }

    async fn list_actions(&self, request: Request<Empty>) -> Reply<Self::ListActionsStream> {
        let (caller, ()) = self.serve(request, async |_, _| Ok(())).await?;
        let action = |(name, description): (&str, &str)| ActionType {
            r#type: name.to_owned(),
            description: description.to_owned(),
        };
        Ok(caller.reply(replies(ACTIONS.map(action))))
    }

    async fn list_flights(&self, _: Request<Criteria>) -> Reply<Self::ListFlightsStream> {
        Err(Status::unimplemented("this is a Flight SQL server, which has no flights to list"))
    }

    async fn poll_flight_info(&self, _: Request<FlightDescriptor>) -> Reply<PollInfo> {
        Err(Status::unimplemented("PollFlightInfo is not supported"))
    }

    async fn do_exchange(&self, _: Request<Streaming<FlightData>>) -> Reply<Self::DoExchangeStream> {
        Err(Status::unimplemented("DoExchange is not supported"))
    }
}

fn replies<T: Send + 'static>(messages: impl IntoIterator<Item = T, IntoIter: Send + 'static>) -> Replies<T> {
    stream::iter(messages).map(Ok).boxed()
}
