//! Statements one at a time, for a protocol that answers each of a script's and declares types.

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use skein_api::Result;
use skein_dialect::{CopyFrom, CopyTo, Statement};
use skein_files::ByteStream;
use skein_planner::Parameters;

use crate::files::stdio::{Plain, name_text_format};
use crate::outcome::Outcome;
use crate::script::Script;
use crate::session::{Prepared, Session};

/// One statement, none of whose names has been looked up.
#[derive(Clone)]
pub struct Parsed(Arc<Script>);

/// What a protocol may have to do about a statement, besides running it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role<'a> {
    /// Running it changes nothing, and settles its columns.
    Query,
    /// It is run by [`Session::copy_in_parsed`].
    CopyIn,
    /// Its rows are lines of text. See [`CopyLayout`](crate::CopyLayout).
    CopyOut,
    ManageSecrets,
    /// The protocol is to forget its prepared statement of this name, or all of them.
    Deallocate(Option<&'a str>),
    Other,
}

impl Parsed {
    /// Its first words: `SELECT`, `CREATE TABLE`.
    pub fn kind(&self) -> &'static str {
        self.0.statements.first().map_or("", Statement::kind)
    }

    pub fn role(&self) -> Role<'_> {
        match self.0.statements.first() {
            Some(Statement::Query(_)) => Role::Query,
            Some(Statement::CopyFrom(CopyFrom { path: None, .. })) => Role::CopyIn,
            Some(Statement::CopyTo(CopyTo { path: None, .. })) => Role::CopyOut,
            Some(Statement::CreateSecret(_) | Statement::DropSecret { .. }) => Role::ManageSecrets,
            Some(Statement::Deallocate { name }) => {
                Role::Deallocate(name.as_ref().map(|name| name.text.as_str()))
            }
            _ => Role::Other,
        }
    }
}

impl Session {
    /// A mistake anywhere in the text fails it all.
    pub async fn parse_each(&self, sql: String) -> Result<Vec<Parsed>> {
        let memory = Arc::new(Script::make_room(self, &sql)?);
        let parse = async move {
            let mut statements = skein_dialect::parse(&sql)?;
            statements.iter_mut().for_each(name_text_format);
            let texts = match statements.len() {
                1 => vec![sql.as_str()],
                _ => skein_dialect::split(&sql)?.into_iter().map(|piece| piece.text).collect(),
            };
            let alone = |(text, statement)| Script::new(text, vec![statement], Some(Arc::clone(&memory)));
            Ok(texts.into_iter().zip(statements).map(alone).map(Parsed).collect())
        };
        self.state().engine.pools.front.run(parse).await
    }

    /// As [`Session::run`].
    pub async fn run_parsed(&self, statement: &Parsed) -> Result<Outcome> {
        self.launch(Arc::clone(&statement.0), Parameters::default()).await
    }

    /// As [`Session::prepare`]. A parameter's declared type takes the place of the inferred one.
    pub async fn prepare_parsed(
        &self,
        statement: &Parsed,
        declared: &[Option<DataType>],
    ) -> Result<Prepared> {
        let all = declared.iter().cloned().collect::<Option<_>>().unwrap_or_default();
        let mut prepared = self.prepare_script(Arc::clone(&statement.0), all).await?;
        for (inferred, declared) in prepared.description.parameter_types.iter_mut().zip(declared) {
            *inferred = declared.clone().or(inferred.take());
        }
        Ok(prepared)
    }

    /// The columns of its result if each parameter is sent as text, to be read as its type.
    pub async fn result_columns(&self, prepared: &Prepared) -> Result<Option<SchemaRef>> {
        if prepared.schema().is_none() || prepared.parameter_types().is_empty() {
            return Ok(prepared.schema().cloned());
        }
        let types = prepared.parameter_types().iter().map(|known| known.clone().unwrap_or(DataType::Utf8));
        Ok(self.prepare_script(Arc::clone(&prepared.script), types.collect()).await?.description.schema)
    }

    /// As [`Session::copy_in`], for a client that may send PostgreSQL's text format without saying so.
    /// `data` is called with the number of columns, once the user is known to have the right.
    pub async fn copy_in_parsed(
        &self,
        statement: &Parsed,
        data: impl FnOnce(usize) -> ByteStream + Send + 'static,
    ) -> Result<u64> {
        self.load(Arc::clone(&statement.0), Plain::CsvOrText, data).await
    }
}
