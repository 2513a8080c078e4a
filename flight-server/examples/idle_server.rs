//! Answers every query with one row and does nothing else, to show what a client's calls cost by themselves.
//!
//! It prints the address that it listens on.

use std::error::Error;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use arrow::ipc::writer::IpcWriteOptions;
use arrow_flight::flight_service_server::{FlightService, FlightServiceServer};
use arrow_flight::sql::server::FlightSqlService;
use arrow_flight::sql::{
    ActionClosePreparedStatementRequest, ActionCreatePreparedStatementRequest,
    ActionCreatePreparedStatementResult, CommandPreparedStatementQuery, ProstMessageExt, SqlInfo,
    TicketStatementQuery,
};
use arrow_flight::utils::batches_to_flight_data;
use arrow_flight::{
    Action, FlightData, FlightDescriptor, FlightEndpoint, FlightInfo, IpcMessage, SchemaAsIpc, Ticket,
};
use bytes::Bytes;
use futures::{StreamExt, stream};
use prost::Message;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

struct Idle {
    schema: Bytes,
    messages: Vec<FlightData>,
}

#[tonic::async_trait]
impl FlightSqlService for Idle {
    type FlightService = Self;

    async fn do_action_create_prepared_statement(
        &self,
        _: ActionCreatePreparedStatementRequest,
        _: Request<Action>,
    ) -> Result<ActionCreatePreparedStatementResult, Status> {
        let (prepared_statement_handle, dataset_schema) = (Bytes::from("handle"), self.schema.clone());
        Ok(ActionCreatePreparedStatementResult {
            prepared_statement_handle,
            dataset_schema,
            ..Default::default()
        })
    }

    async fn do_action_close_prepared_statement(
        &self,
        _: ActionClosePreparedStatementRequest,
        _: Request<Action>,
    ) -> Result<(), Status> {
        Ok(())
    }

    async fn get_flight_info_prepared_statement(
        &self,
        _: CommandPreparedStatementQuery,
        _: Request<FlightDescriptor>,
    ) -> Result<Response<FlightInfo>, Status> {
        let ticket = Ticket::new(TicketStatementQuery::default().as_any().encode_to_vec());
        let info = FlightInfo { schema: self.schema.clone(), ..FlightInfo::new() };
        Ok(Response::new(info.with_endpoint(FlightEndpoint::new().with_ticket(ticket))))
    }

    async fn do_get_statement(
        &self,
        _: TicketStatementQuery,
        _: Request<Ticket>,
    ) -> Result<Response<<Self as FlightService>::DoGetStream>, Status> {
        Ok(Response::new(stream::iter(self.messages.clone()).map(Ok).boxed()))
    }

    async fn register_sql_info(&self, _: i32, _: &SqlInfo) {}
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let row = RecordBatch::try_from_iter([("one", Arc::new(Int64Array::from(vec![1])) as _)])?;
    let schema = row.schema();
    let idle = Idle {
        schema: IpcMessage::try_from(SchemaAsIpc::new(&schema, &IpcWriteOptions::default()))?.0,
        messages: batches_to_flight_data(&schema, vec![row])?,
    };
    let connections = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?.with_nodelay(Some(true));
    println!("{}", connections.local_addr()?);
    Ok(Server::builder().add_service(FlightServiceServer::new(idle)).serve_with_incoming(connections).await?)
}
