//! The extended query: statements that are parsed once, and portals that run them with values.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{
    Bind, BindComplete, Close, CloseComplete, Describe, Execute, Parse, ParseComplete,
    TARGET_TYPE_BYTE_PORTAL, TARGET_TYPE_BYTE_STATEMENT,
};
use pgwire::messages::response::EmptyQueryResponse;
use skein_api::Error;
use skein_runtime::{Held, Parsed, Prepared, Role};

use super::cells::Format;
use super::connection::Connection;
use super::failure::{Answer, Failure};
use super::parameters::{self, Parameter};
use super::results::{Columns, Cursor};

/// Of each kind, on one connection.
const MAX_NAMED: usize = 10_000;

/// Each also has one whose name is empty, which the next replaces.
#[derive(Default)]
pub(super) struct Named {
    statements: HashMap<String, Arc<Statement>>,
    portals: HashMap<String, Portal>,
}

struct Statement {
    /// `None` if the text was empty.
    body: Option<(Parsed, Prepared)>,
    sql: String,
    parameters: Vec<Parameter>,
    /// What the client was told, and will read rows as.
    described: OnceLock<Columns>,
    _memory: Held,
}

struct Portal {
    statement: Arc<Statement>,
    values: Option<RecordBatch>,
    formats: Vec<Format>,
    described: Option<Columns>,
    state: State,
    _memory: Held,
}

enum State {
    Bound,
    Reading(Cursor),
    Ended,
}

impl Named {
    pub(super) fn close_portals(&mut self) {
        self.portals.clear();
    }

    /// With no name, all of them.
    pub(super) fn deallocate(&mut self, name: Option<&str>) -> Answer<()> {
        match name {
            Some(name) => _ = self.statements.remove(name).ok_or_else(|| no_statement(name))?,
            None => self.statements.retain(|name, _| name.is_empty()),
        }
        Ok(())
    }

    fn statement(&self, name: &str) -> Answer<Arc<Statement>> {
        self.statements.get(name).cloned().ok_or_else(|| no_statement(name))
    }

    /// It is put back once it has done its step, so a failure closes it.
    fn take_portal(&mut self, name: &str) -> Answer<Portal> {
        let missing = || Failure::new("34000", Error::not_found(format!("portal {name:?} does not exist")));
        self.portals.remove(name).ok_or_else(missing)
    }
}

impl Statement {
    /// The lines of a COPY are no rows to this protocol.
    fn returning_rows(&self) -> Option<(Role<'_>, &Prepared)> {
        let (parsed, prepared) = self.body.as_ref()?;
        (parsed.role() != Role::CopyOut).then(|| (parsed.role(), prepared))
    }
}

impl Connection<'_> {
    pub(super) async fn parse(&mut self, parse: &Parse) -> Answer<()> {
        let (session, name) = (self.session, parse.name.clone().unwrap_or_default());
        make_room(&mut self.named.statements, &name, "prepared statement", "42P05")?;
        let bytes = name.len() + parse.query.len() + parse.type_oids.len() * size_of::<Parameter>();
        let memory = session.hold("a prepared statement", bytes)?;

        let mut statements = self.look_up(session.parse_each(parse.query.clone())).await?;
        let body = match statements.pop() {
            Some(_) if !statements.is_empty() => {
                return Err(Error::syntax("a prepared statement cannot hold several statements").into());
            }
            Some(parsed) if parsed.role() == Role::ManageSecrets => {
                let error = Error::unsupported(format!("{} runs only as a simple query", parsed.kind()));
                return Err(error
                    .with_hint("Send it from psql, or with no parameters and unprepared.")
                    .into());
            }
            Some(parsed) => {
                let declared =
                    Vec::from_iter(parse.type_oids.iter().map(|oid| parameters::declared_type(*oid)));
                let prepared = self.look_up(session.prepare_parsed(&parsed, &declared)).await?;
                Some((parsed, prepared))
            }
            None => None,
        };
        let wanted = body.as_ref().map_or(&[][..], |(_, prepared)| prepared.parameter_types());
        let parameters = Parameter::all(&parse.type_oids, wanted);
        let statement = Statement {
            body,
            sql: parse.query.clone(),
            parameters,
            described: OnceLock::new(),
            _memory: memory,
        };
        self.named.statements.insert(name, Arc::new(statement));
        self.wire.send(&ParseComplete::new())
    }

    pub(super) fn bind(&mut self, bind: Bind) -> Answer<()> {
        let name = bind.portal_name.unwrap_or_default();
        make_room(&mut self.named.portals, &name, "portal", "42P03")?;
        let statement = self.named.statement(&bind.statement_name.unwrap_or_default())?;
        let bytes: usize = bind.parameters.iter().flatten().map(|value| value.len()).sum();
        let memory = self
            .session
            .hold("parameter values", name.len() + bytes + bind.result_column_format_codes.len())?;
        let given = Format::all(&bind.parameter_format_codes)?;
        let portal = Portal {
            values: parameters::values(&statement.parameters, &bind.parameters, &given, &self.zone()?)?,
            formats: Format::all(&bind.result_column_format_codes)?,
            described: statement.described.get().cloned(),
            statement,
            state: State::Bound,
            _memory: memory,
        };
        self.named.portals.insert(name, portal);
        self.wire.send(&BindComplete::new())
    }

    pub(super) async fn describe(&mut self, describe: Describe) -> Answer<()> {
        let name = describe.name.unwrap_or_default();
        match describe.target_type {
            TARGET_TYPE_BYTE_STATEMENT => self.describe_statement(&*self.named.statement(&name)?).await,
            TARGET_TYPE_BYTE_PORTAL => {
                let mut portal = self.named.take_portal(&name)?;
                self.describe_portal(&mut portal)
                    .await
                    .map_err(|failure| failure.within(&portal.statement.sql))?;
                self.named.portals.insert(name, portal);
                Ok(())
            }
            _ => Err(Failure::violation("only a statement or a portal can be described")),
        }
    }

    pub(super) async fn execute(&mut self, execute: Execute) -> Answer<()> {
        let name = execute.name.unwrap_or_default();
        let most = usize::try_from(execute.max_rows).ok().filter(|most| *most > 0);
        let mut portal = self.named.take_portal(&name)?;
        self.run_portal(&mut portal, most).await.map_err(|failure| failure.within(&portal.statement.sql))?;
        self.named.portals.insert(name, portal);
        Ok(())
    }

    pub(super) fn close(&mut self, close: Close) -> Answer<()> {
        let name = close.name.unwrap_or_default();
        match close.target_type {
            TARGET_TYPE_BYTE_STATEMENT => drop(self.named.statements.remove(&name)),
            TARGET_TYPE_BYTE_PORTAL => drop(self.named.portals.remove(&name)),
            _ => return Err(Failure::violation("only a statement or a portal can be closed")),
        }
        self.wire.send(&CloseComplete::new())
    }

    async fn describe_statement(&mut self, statement: &Statement) -> Answer<()> {
        let session = self.session;
        let schema = match statement.returning_rows() {
            Some((_, prepared)) => self.look_up(session.result_columns(prepared)).await?,
            None => None,
        };
        self.wire.send(&ParameterDescription::new(statement.parameters.iter().map(|it| it.oid).collect()))?;
        match schema {
            Some(schema) => {
                self.wire.send(&statement.described.get_or_init(|| Columns(schema)).description(&[])?)
            }
            None => self.wire.send(&NoData::new()),
        }
    }

    /// A query is started, since its values and its sources as they are now settle its columns.
    async fn describe_portal(&mut self, portal: &mut Portal) -> Answer<()> {
        let statement = Arc::clone(&portal.statement);
        if matches!((statement.returning_rows(), &portal.state), (Some((Role::Query, _)), State::Bound)) {
            self.start_portal(portal).await?;
        }
        let foreseen = || Some(Columns(SchemaRef::clone(statement.returning_rows()?.1.schema()?)));
        portal.described = match &portal.state {
            State::Reading(cursor) => Some(cursor.columns.clone()),
            _ => foreseen(),
        };
        match &portal.described {
            Some(columns) => self.wire.send(&columns.description(&portal.formats)?),
            None => self.wire.send(&NoData::new()),
        }
    }

    async fn run_portal(&mut self, portal: &mut Portal, most: Option<usize>) -> Answer<()> {
        match portal.state {
            State::Bound => self.start_portal(portal).await?,
            State::Reading(_) => {}
            State::Ended => return Err(Error::conflict("the portal has been run already").into()),
        }
        let State::Reading(cursor) = &mut portal.state else { return Ok(()) };
        if portal.described.as_ref().is_some_and(|described| !described.have_same_types(&cursor.columns)) {
            // Drivers know these words, and answer them by preparing again.
            let error = Error::unsupported("cached plan must not change result type");
            return Err(error.with_hint("Prepare the statement again.").into());
        }
        self.send_rows(cursor, &portal.formats, most).await
    }

    async fn start_portal(&mut self, portal: &mut Portal) -> Answer<()> {
        let Some((parsed, prepared)) = &portal.statement.body else {
            return self.wire.send(&EmptyQueryResponse::new());
        };
        let values = portal.values.as_ref();
        let cursor =
            self.start(parsed, |session| async move { session.execute(prepared, values).await }).await?;
        portal.state = cursor.map_or(State::Ended, State::Reading);
        Ok(())
    }
}

fn make_room<T>(
    named: &mut HashMap<String, T>,
    name: &str,
    kind: &str,
    code_if_taken: &'static str,
) -> Answer<()> {
    if name.is_empty() {
        named.remove(name);
    } else if named.contains_key(name) {
        return Err(Failure::new(
            code_if_taken,
            Error::already_exists(format!("{kind} {name:?} already exists")),
        ));
    } else if named.len() >= MAX_NAMED {
        let error = Error::limit_exceeded(format!("a connection can have at most {MAX_NAMED} open {kind}s"));
        return Err(error.with_hint("Close those that are finished with.").into());
    }
    Ok(())
}

fn no_statement(name: &str) -> Failure {
    Failure::new("26000", Error::not_found(format!("prepared statement {name:?} does not exist")))
}
