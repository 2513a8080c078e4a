//! Flight SQL's commands and tickets, the handles in them, and the bodies of actions.

use arrow_flight::CancelFlightInfoRequest;
use arrow_flight::sql::Command;
use prost::Message;
use skein_commands::{command, decode, unsupported};
use skein_proto::flight::{ResultHandle, StatementHandle};
use skein_proto::protocol::SessionOptions;

use crate::accepted;

pub fn commands(input: &[u8]) {
    accepted(decode::<SessionOptions>(input));
    accepted(decode::<CancelFlightInfoRequest>(input));
    let Some(command) = accepted(command(input)) else { return };
    drop(unsupported(&command));
    match command {
        Command::TicketStatementQuery(ticket) => handle::<ResultHandle>(&ticket.statement_handle),
        Command::CommandPreparedStatementQuery(query) => {
            handle::<StatementHandle>(&query.prepared_statement_handle);
        }
        _ => {}
    }
}

fn handle<M: Message + Default + PartialEq>(bytes: &[u8]) {
    if let Some(handle) = accepted(decode::<M>(bytes)) {
        assert!(decode::<M>(&handle.encode_to_vec()).unwrap() == handle);
    }
}
