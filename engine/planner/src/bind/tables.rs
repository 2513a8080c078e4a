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
use crate::resolve::{OpenView, Opened, open};
use crate::{Environment, Privilege, TableId};

const MAX_CONCURRENT_OPENS: usize = 32;

type Mention = (TableName, Option<ast::TableVersion>);

/// By the view whose query has the mention, if it is not the statement's own.
///
/// Failures are kept, not raised: a name may turn out to mean a CTE.
#[derive(Default)]
pub(crate) struct Tables(HashMap<(Option<TableId>, Mention), Result<Opened>>);

impl Tables {
    pub(crate) async fn open(
        environment: &dyn Environment,
        state: &SessionState,
        query: &ast::Query,
    ) -> Result<Self> {
        let mut tables = Self::default();
        let views = tables.add(None, environment, state, query).await?;
        tables.with_views(state, views).await
    }

    pub(crate) async fn open_view(state: &SessionState, view: &Arc<OpenView>) -> Result<Self> {
        Self::default().with_views(state, vec![Arc::clone(view)]).await
    }

    /// Opens what the views read, as their owners, and so on down.
    async fn with_views(mut self, state: &SessionState, mut waiting: Vec<Arc<OpenView>>) -> Result<Self> {
        let mut seen = HashSet::new();
        while let Some(open) = waiting.pop() {
            if seen.insert(open.id.clone()) {
                waiting.extend(
                    self.add(Some(&open.id), open.view.owner.as_ref(), state, &open.view.query).await?,
                );
            }
        }
        // Two spellings of one table share a handle, and so a pin.
        let mut distinct = HashMap::new();
        for opened in self.0.values_mut() {
            if let Ok(Opened::Table(table)) = opened {
                let key = (table.id.clone(), table.version.clone());
                *table = Arc::clone(distinct.entry(key).or_insert_with(|| Arc::clone(table)));
            }
        }
        Ok(self)
    }

    /// Returns the views among them.
    async fn add(
        &mut self,
        within: Option<&TableId>,
        environment: &dyn Environment,
        state: &SessionState,
        query: &ast::Query,
    ) -> Result<Vec<Arc<OpenView>>> {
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
                let opened = open(environment, &mention.0, version, Privilege::Select).await;
                (mention, opened)
            });
        }
        let (mut opening, mut views) =
            (stream::iter(opening).buffer_unordered(MAX_CONCURRENT_OPENS), Vec::new());
        while let Some((mention, opened)) = opening.next().await {
            if let Ok(Opened::View(view)) = &opened {
                views.push(Arc::clone(view));
            }
            self.0.insert((within.cloned(), mention), opened);
        }
        Ok(views)
    }

    pub(super) fn get(&self, within: Option<&TableId>, mention: Mention) -> Result<Opened> {
        let opened = self.0.get(&(within.cloned(), mention)).cloned();
        opened.unwrap_or_else(|| Err(Error::internal("a table was not opened")))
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
