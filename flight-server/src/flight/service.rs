//! The gRPC methods: each finds its caller, decodes the Flight SQL command, and passes it on.
//!
//! This implements Flight itself rather than `FlightSqlService`, which lacks GetSchema and sessions.

use std::collections::HashSet;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::error::FlightError;
use arrow_flight::flight_service_server::FlightService;
use arrow_flight::sql::metadata::SqlInfoData;
use arrow_flight::sql::{Any, Command, DoPutPreparedStatementResult, DoPutUpdateResult, ProstMessageExt};
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo, HandshakeRequest,
    HandshakeResponse, PollInfo, PutResult, SchemaResult, Ticket,
};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use prost::Message;
use skein_api::{Error, Result};
use skein_runtime::{Engine, Rows};
use tonic::{Request, Response, Status, Streaming};

use super::encode::{flight_info, messages};
use super::login::{Caller, Logins};
use super::sql_info::sql_info;
use super::statements::{Statements, decode, malformed, rows_written};
use super::status::{from_status, to_status};

const EXPIRY_INTERVAL: Duration = Duration::from_secs(10);

const CREATE_PREPARED_STATEMENT: &str = "CreatePreparedStatement";
const CLOSE_PREPARED_STATEMENT: &str = "ClosePreparedStatement";
const CLOSE_SESSION: &str = "CloseSession";

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

pub(super) struct Service {
    logins: Logins,
    statements: Statements,
    sql_info: SqlInfoData,
}

impl Service {
    pub(super) fn new(engine: Engine, session_timeout: Duration) -> Result<Self> {
        Ok(Self {
            logins: Logins::new(engine, session_timeout),
            statements: Statements::new(),
            sql_info: sql_info()?,
        })
    }

    pub(super) async fn expire_forever(&self) {
        loop {
            tokio::time::sleep(EXPIRY_INTERVAL).await;
            let ended: HashSet<_> = self.logins.expire().iter().map(|login| login.id).collect();
            self.statements.expire(|login| ended.contains(&login));
        }
    }

    async fn accept<T>(&self, request: Request<T>) -> Result<(Caller, T), Status> {
        let (headers, _, message) = request.into_parts();
        Ok((self.logins.identify(&headers).await.map_err(to_status)?, message))
    }

    async fn describe_flight(&self, caller: &Caller, descriptor: &FlightDescriptor) -> Result<FlightInfo> {
        let outcome = match command(&descriptor.cmd)? {
            Command::CommandStatementQuery(statement) => caller.session().run(statement.query).await?,
            Command::CommandPreparedStatementQuery(statement) => {
                self.statements.execute(caller, &statement.prepared_statement_handle, None).await?
            }
            Command::CommandGetSqlInfo(_) => {
                return flight_info(&self.sql_info.schema(), Ticket::new(descriptor.cmd.clone()));
            }
            other => return Err(unsupported(&other)),
        };
        self.statements.offer(caller, outcome)
    }

    fn fetch(&self, caller: &Caller, ticket: &Ticket) -> Result<BoxStream<'static, Result<FlightData>>> {
        match command(&ticket.ticket)? {
            Command::TicketStatementQuery(ticket) => {
                let rows = self.statements.redeem(caller, &ticket)?;
                let schema = caller.wire_types.schema(&rows.schema);
                Ok(messages(rows, schema))
            }
            Command::CommandGetSqlInfo(request) => {
                let batch = request.into_builder(&self.sql_info).build().map_err(malformed)?;
                let schema = batch.schema().as_ref().clone();
                Ok(messages(Rows::of(batch), schema))
            }
            other => Err(unsupported(&other)),
        }
    }

    async fn put(&self, caller: &Caller, mut upload: Streaming<FlightData>) -> Result<Bytes> {
        let first =
            upload.message().await.map_err(from_status)?.ok_or_else(|| malformed("The upload is empty."))?;
        let descriptor =
            first.flight_descriptor.clone().ok_or_else(|| malformed("The upload has no descriptor."))?;
        let outcome = match command(&descriptor.cmd)? {
            Command::CommandStatementUpdate(statement) => caller.session().run(statement.query).await?,
            Command::CommandPreparedStatementUpdate(statement) => {
                self.statements
                    .execute(caller, &statement.prepared_statement_handle, values(first, upload).await?)
                    .await?
            }
            Command::CommandPreparedStatementQuery(statement) => {
                self.statements.bind(
                    caller,
                    &statement.prepared_statement_handle,
                    values(first, upload).await?,
                )?;
                // Given no handle, JDBC goes on with an empty one.
                let prepared_statement_handle = Some(statement.prepared_statement_handle);
                return Ok(DoPutPreparedStatementResult { prepared_statement_handle }.encode_to_vec().into());
            }
            other => return Err(unsupported(&other)),
        };
        Ok(DoPutUpdateResult { record_count: rows_written(outcome).await? }.encode_to_vec().into())
    }

    async fn act(&self, caller: &Caller, action: Action) -> Result<Option<Vec<u8>>> {
        match (action.r#type.as_str(), command(&action.body)) {
            (CREATE_PREPARED_STATEMENT, Ok(Command::ActionCreatePreparedStatementRequest(request))) => {
                Ok(Some(self.statements.prepare(caller, request.query).await?.as_any().encode_to_vec()))
            }
            (CLOSE_PREPARED_STATEMENT, Ok(Command::ActionClosePreparedStatementRequest(request))) => {
                self.statements.close(caller, &request.prepared_statement_handle).map(|()| None)
            }
            (CLOSE_SESSION, _) => {
                self.logins.close(&caller.login);
                self.statements.expire(|login| login == caller.login.id);
                Ok(Some(vec![8, 1]))
            }
            (name, _) => {
                Err(Error::unsupported(format!("action {name:?} is not supported, or its body is not valid")))
            }
        }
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
        let (caller, _) = self.accept(request).await?;
        Ok(caller.reply_with(replies([HandshakeResponse::default()]), true))
    }

    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Reply<FlightInfo> {
        let (caller, descriptor) = self.accept(request).await?;
        Ok(caller.reply(self.describe_flight(&caller, &descriptor).await.map_err(to_status)?))
    }

    async fn do_get(&self, request: Request<Ticket>) -> Reply<Self::DoGetStream> {
        let (caller, ticket) = self.accept(request).await?;
        let messages = self.fetch(&caller, &ticket).map_err(to_status)?;
        Ok(caller.reply(()).map(|()| {
            let while_in_a_call = move |error| {
                let _not_idle = &caller;
                to_status(error)
            };
            messages.map_err(while_in_a_call).boxed()
        }))
    }

    async fn do_put(&self, request: Request<Streaming<FlightData>>) -> Reply<Self::DoPutStream> {
        let (caller, upload) = self.accept(request).await?;
        let app_metadata = self.put(&caller, upload).await.map_err(to_status)?;
        Ok(caller.reply(replies([PutResult { app_metadata }])))
    }

    async fn do_action(&self, request: Request<Action>) -> Reply<Self::DoActionStream> {
        let (caller, action) = self.accept(request).await?;
        let body = self.act(&caller, action).await.map_err(to_status)?;
        Ok(caller.reply(replies(body.map(arrow_flight::Result::new))))
    }

    async fn list_actions(&self, request: Request<Empty>) -> Reply<Self::ListActionsStream> {
        let (caller, _) = self.accept(request).await?;
        let action = |name: &str| ActionType { r#type: name.to_owned(), description: String::new() };
        Ok(caller
            .reply(replies([CREATE_PREPARED_STATEMENT, CLOSE_PREPARED_STATEMENT, CLOSE_SESSION].map(action))))
    }

    async fn get_schema(&self, _: Request<FlightDescriptor>) -> Reply<SchemaResult> {
        Err(Status::unimplemented("GetSchema is not supported"))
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

fn command(bytes: &[u8]) -> Result<Command> {
    Command::try_from(decode::<Any>(bytes)?).map_err(malformed)
}

fn unsupported(command: &Command) -> Error {
    let name = command.type_url().rsplit('.').next().unwrap_or_default();
    Error::unsupported(format!("command {name:?} is not supported in this call"))
}

/// The parameter values of an upload, in one batch. It may hold nothing but its descriptor.
async fn values(first: FlightData, rest: Streaming<FlightData>) -> Result<Option<RecordBatch>> {
    let messages = stream::iter([Ok(first)])
        .chain(rest)
        .try_filter(|message| std::future::ready(!message.data_header.is_empty()));
    let mut decoder = FlightRecordBatchStream::new_from_flight_data(messages.map_err(FlightError::from));
    let batches: Vec<RecordBatch> = (&mut decoder).try_collect().await.map_err(malformed)?;
    decoder.schema().map(|schema| concat_batches(schema, &batches).map_err(malformed)).transpose()
}
