//! A table as one statement sees it, and the queries that the planner makes of it.

use std::any::Any;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::logical_expr::Expr;
use skein_api::delegate::{Delegated, Step, column};
use skein_api::{Declaration, Error, FilterSupport, PinnedTable, Result, Scan, ScanRequest, Table};

use crate::catalog::RemoteCatalog;
use crate::column::Description;
use crate::external::External;
use crate::scan::{self, Pages};
use crate::session::Session;
use crate::sql::Select;

pub(crate) enum Columns {
    Found(Description),
    /// The database is not asked until the table is pinned.
    Declared(SchemaRef, Arc<External>),
}

pub(crate) struct RemoteTable {
    catalog: RemoteCatalog,
    schema: SchemaRef,
    columns: Columns,
}

impl RemoteTable {
    pub(crate) fn new(catalog: RemoteCatalog, columns: Columns) -> Self {
        let schema = match &columns {
            Columns::Found(table) => table.schema(),
            Columns::Declared(schema, _) => Arc::clone(schema),
        };
        Self { catalog, schema, columns }
    }
}

#[async_trait]
impl Table for RemoteTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn declaration(&self, name: &str) -> Declaration {
        let Columns::Found(table) = &self.columns else { return Declaration::default() };
        let text_form = table.columns.iter().find(|column| column.name == name).and_then(|its| its.text_form);
        Declaration { sql_type: text_form.map(str::to_owned), default: None }
    }

    async fn pin(&self) -> Result<Arc<dyn PinnedTable>> {
        let session = self.catalog.session();
        let table = {
            let mut leader = session.leader().await?;
            match &self.columns {
                Columns::Found(table) => table.clone(),
                Columns::Declared(_, external) => external.describe(&mut leader).await?,
            }
        };
        let whole = Select::of_table(session.pool.dialect(), &table, "t".to_owned());
        Ok(Arc::new(Pinned { session, schema: self.schema(), table, whole }))
    }
}

const VERSION: &str = "transaction";

struct Pinned {
    session: Arc<Session>,
    schema: SchemaRef,
    table: Description,
    whole: Select,
}

impl Pinned {
    fn by_position(&self, filter: &Expr) -> Option<Expr> {
        let restated = filter.clone().transform(|part| match &part {
            Expr::Column(named) => Ok(Transformed::yes(column(self.schema.index_of(&named.name)?))),
            _ => Ok(Transformed::no(part)),
        });
        restated.data().ok()
    }
}

#[async_trait]
impl PinnedTable for Pinned {
    fn version(&self) -> String {
        VERSION.to_owned()
    }

    fn row_count(&self) -> Precision<usize> {
        self.table.rows.map_or(Precision::Absent, |rows| Precision::Inexact(rows as usize))
    }

    fn filter_support(&self, filter: &Expr) -> FilterSupport {
        match self.by_position(filter) {
            Some(filter) if self.whole.scope().condition(&filter).is_some() => FilterSupport::Exact,
            Some(filter) if self.whole.scope().implied(&filter).is_some() => FilterSupport::Superset,
            _ => FilterSupport::NotTaken,
        }
    }

    fn delegate(&self, mention: usize) -> Option<Arc<dyn Delegated>> {
        let select = Select::of_table(self.session.pool.dialect(), &self.table, format!("t{mention}"));
        Some(Arc::new(Query { session: Arc::clone(&self.session), select }))
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        let narrow = || {
            let filters = request.filters.iter().map(|filter| self.by_position(filter));
            let select = self.whole.narrowed(&filters.collect::<Option<Vec<_>>>()?)?;
            let wanted = request.schema.fields().iter().map(|field| self.schema.index_of(field.name()).ok());
            let select = select.project(&wanted.map(|at| at.map(column)).collect::<Option<Vec<_>>>()?)?;
            match request.limit {
                Some(rows) => select.top(&[], rows),
                None => Some(select),
            }
        };
        let select =
            narrow().ok_or_else(|| Error::internal("a scan asks for what its table did not take"))?;
        let pages = Pages { count: self.table.pages, rows: self.table.rows };
        scan::plan(&self.session, &select, request, request.limit.is_none().then_some(pages)).await
    }
}

struct Query {
    session: Arc<Session>,
    select: Select,
}

impl Delegated for Query {
    fn then(&self, step: Step<'_>) -> Option<Arc<dyn Delegated>> {
        let select = match step {
            Step::Filter(conditions) => self.select.filter(conditions),
            Step::Project(values) => self.select.project(values),
            Step::Aggregate { keys, aggregates } => self.select.aggregate(keys, aggregates),
            Step::Top { order, rows } => self.select.top(order, rows),
            Step::Join { kind, right, on } => {
                let right = (right as &dyn Any).downcast_ref::<Self>();
                let right = right.filter(|right| Arc::ptr_eq(&right.session, &self.session))?;
                self.select.join(kind, &right.select, on)
            }
        };
        Some(Arc::new(Self { session: Arc::clone(&self.session), select: select.filter(Select::is_modest)? }))
    }
}

#[async_trait]
impl PinnedTable for Query {
    fn version(&self) -> String {
        VERSION.to_owned()
    }

    async fn plan_scan(&self, request: &ScanRequest) -> Result<Scan> {
        scan::plan(&self.session, &self.select, request, None).await
    }
}
