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
use super::files::{constant, file_request, is_lake_table, key};
use super::version::{At, version_selector};
use crate::composite::named_parts;
use crate::resolve::{OpenTable, OpenView, Opened, Reading, open, open_files};
use crate::{CompositeTypes, Environment, FileRequest, Privilege, TableId};

const MAX_CONCURRENT_OPENS: usize = 32;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Mention {
    Named(TableName, Option<At>, Vec<(String, String)>),
    Files(FileRequest, Option<At>),
}

/// The view whose query is meant, if it is not the statement's own.
type Within = Option<TableId>;

#[derive(Default)]
pub(crate) struct Tables {
    /// Failures are kept, not raised: a name may turn out to mean a CTE.
    opened: HashMap<(Within, Mention), Result<Opened>>,
    /// For the queries that name a type.
    types: HashMap<Within, CompositeTypes>,
    /// Whose rights each query's tables are opened with.
    users: HashMap<Within, String>,
}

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
        for ((within, mention), opened) in &mut self.opened {
            // A path is reached through its user's storages, and plain files are read in its session's zone.
            let route = match mention {
                Mention::Named(..) => None,
                Mention::Files(request, _) if is_lake_table(request) => {
                    Some((request, self.users.get(within)))
                }
                Mention::Files(..) => continue,
            };
            if let Ok(Opened::Table(table)) = opened {
                let key = (table.id.clone(), table.reading.clone(), route);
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
        self.users.insert(within.cloned(), environment.user().to_owned());
        if mentions.names_a_type {
            self.types.insert(within.cloned(), environment.composite_types().await?);
        }
        let mut opening = Vec::new();
        for mention in mentions.tables {
            let (Mention::Named(_, at, _) | Mention::Files(_, at)) = &mention;
            let version = at.as_ref().map(|at| version_selector(&Context::new(state), at)).transpose()?;
            opening.push(async move {
                let opened = match &mention {
                    Mention::Named(name, _, options) => {
                        let reading = Reading { version, options: options.clone() };
                        open(environment, name, reading, Privilege::Select).await
                    }
                    Mention::Files(request, _) => open_files(environment, request, version).await,
                };
                (mention, opened)
            });
        }
        let (mut opening, mut views) =
            (stream::iter(opening).buffer_unordered(MAX_CONCURRENT_OPENS), Vec::new());
        while let Some((mention, opened)) = opening.next().await {
            if let Ok(Opened::View(view)) = &opened {
                views.push(Arc::clone(view));
            }
            self.opened.insert((within.cloned(), mention), opened);
        }
        Ok(views)
    }

    /// Has `name`, and every other mention of the same table, mean `edited`.
    pub(crate) fn editing(mut self, name: &TableName, edited: &Arc<OpenTable>) -> Self {
        let editor = || Ok(Opened::Table(Arc::clone(edited)));
        let is_same = |opened: &&mut Result<Opened>| matches!(opened, Ok(Opened::Table(table)) if table.id == edited.id);
        self.opened.values_mut().filter(is_same).for_each(|opened| *opened = editor());
        self.opened.insert((None, Mention::Named(name.clone(), None, Vec::new())), editor());
        self
    }

    pub(super) fn expand_type(&self, within: Option<&TableId>, data_type: &mut ast::DataType) -> Result<()> {
        self.types.get(&within.cloned()).map_or(Ok(()), |types| types.expand(data_type))
    }

    pub(super) fn get(&self, within: Option<&TableId>, mention: Mention) -> Result<Opened> {
        let opened = self.opened.get(&(within.cloned(), mention)).cloned();
        opened.unwrap_or_else(|| Err(Error::internal("a table was not opened")))
    }
}

#[derive(Default)]
struct Mentions {
    tables: HashSet<Mention>,
    names_a_type: bool,
}

impl Visitor for Mentions {
    type Break = Error;

    fn pre_visit_table_factor(&mut self, factor: &ast::TableFactor) -> ControlFlow<Error> {
        let ast::TableFactor::Table { name, args, version, with_hints, .. } = factor else {
            return ControlFlow::Continue(());
        };
        match Mention::of(name, args.as_ref(), version.as_ref(), with_hints) {
            Ok(mention) => self.tables.extend(mention),
            Err(error) => return ControlFlow::Break(error),
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<Error> {
        if let ast::Expr::Cast { data_type, .. } = expr {
            self.names_a_type |= !named_parts(&mut data_type.clone()).is_empty();
        }
        ControlFlow::Continue(())
    }
}

impl Mention {
    /// `None` for a function that reads no file.
    pub(super) fn of(
        name: &ast::ObjectName,
        arguments: Option<&ast::TableFunctionArgs>,
        version: Option<&ast::TableVersion>,
        options: &[ast::Expr],
    ) -> Result<Option<Self>> {
        Ok(match (file_request(name, arguments)?, arguments) {
            (Some(_), _) if version.is_some() => {
                return Err(Error::unsupported("files keep no past versions").with_hint(
                    "For a Delta or Iceberg table, name one in the call: delta_scan('path', version => 3).",
                ));
            }
            (Some(_), _) if !options.is_empty() => {
                return Err(Error::unsupported("files take no WITH options in a query")
                    .with_hint("Give them to a function: read_csv('path', option => value)."));
            }
            (Some((request, at)), _) => Some(Self::Files(request, at)),
            (None, Some(_)) => None,
            (None, None) => Some(Self::Named(
                TableName::of(name)?,
                version.map(At::of).transpose()?,
                options.iter().map(option).collect::<Result<_>>()?,
            )),
        })
    }
}

/// `key = value`
fn option(written: &ast::Expr) -> Result<(String, String)> {
    let pair = || match written {
        ast::Expr::BinaryOp { left, op: ast::BinaryOperator::Eq, right } => match &**right {
            ast::Expr::Identifier(word) => Some((key(left)?, word.value.clone())),
            value => Some((key(left)?, constant(value)?)),
        },
        _ => None,
    };
    pair().ok_or_else(|| {
        Error::syntax("the options of a table in a query are written WITH (key = 'value', ...)")
    })
}
