//! Opening the tables that a query names, all at once, before it is bound.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::execution::SessionState;
use futures::{StreamExt, stream};
use skein_api::{Error, Result};
use skein_dialect::TableName;
use skein_dialect::ast::{self, Visit, Visitor};

use super::context::Context;
use super::version::version_selector;
use crate::resolve::{OpenTable, open_table};
use crate::{Environment, Privilege};

const MAX_CONCURRENT_OPENS: usize = 32;

type Mention = (TableName, Option<ast::TableVersion>);

/// Failures are kept, not raised: a name may turn out to mean a CTE.
pub(crate) struct Tables(HashMap<Mention, Result<Arc<OpenTable>>>);

impl Tables {
    pub(crate) async fn open(
        environment: &dyn Environment,
        state: &SessionState,
        query: &ast::Query,
    ) -> Result<Self> {
        let mut mentions = Mentions::default();
        if let ControlFlow::Break(error) = query.visit(&mut mentions) {
            return Err(error);
        }
        let mut opening = Vec::new();
        for mention in mentions.0 {
            let version = mention
                .1
                .as_ref()
                .map(|version| version_selector(&Context::new(state), version))
                .transpose()?;
            opening.push(async move {
                let table = open_table(environment, &mention.0, version, Privilege::Select).await;
                (mention, table)
            });
        }
        let opened: Vec<_> = stream::iter(opening).buffer_unordered(MAX_CONCURRENT_OPENS).collect().await;

        // Two spellings of one table share a handle, and so a pin.
        let mut distinct = HashMap::new();
        let mut share = |table: OpenTable| {
            Arc::clone(
                distinct.entry((table.id.clone(), table.version.clone())).or_insert_with(|| Arc::new(table)),
            )
        };
        Ok(Self(opened.into_iter().map(|(mention, table)| (mention, table.map(&mut share))).collect()))
    }

    pub(super) fn get(&self, name: TableName, version: Option<ast::TableVersion>) -> Result<Arc<OpenTable>> {
        self.0
            .get(&(name, version))
            .cloned()
            .unwrap_or_else(|| Err(Error::internal("a table was not opened")))
    }
}

#[derive(Default)]
struct Mentions(HashSet<Mention>);

impl Visitor for Mentions {
    type Break = Error;

    fn pre_visit_table_factor(&mut self, factor: &ast::TableFactor) -> ControlFlow<Error> {
        if let ast::TableFactor::Table { name, args: None, version, .. } = factor {
            match TableName::of(name) {
                Ok(name) => self.0.insert((name, version.clone())),
                Err(error) => return ControlFlow::Break(error),
            };
        }
        ControlFlow::Continue(())
    }
}
