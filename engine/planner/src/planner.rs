//! The way in: DataFusion set up to our rules, and the first step of every query.

use std::sync::Arc;

use arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::prelude::SessionConfig;
use skein_api::{BatchStream, Error, Result, TableWriter, UTC, from_datafusion};
use skein_dialect::{Name, Span, TableName, ast};

use crate::bind::{Binder, Tables, plan_upload};
use crate::resolve::{OpenTable, Opened, open, open_target};
use crate::{BoundInsert, BoundQuery, Environment, Privilege, TableId, parameters, scalar};

/// What there is to keep of a query that is to become a view.
pub struct BoundView {
    pub columns: Vec<String>,
    /// Where its text names a table or a view, and which.
    pub tables: Vec<(Span, TableId)>,
    /// The views that it reads, however indirectly.
    pub views: Vec<TableId>,
}

/// Plans the queries of any number of sessions.
pub struct Planner {
    template: SessionState,
}

impl Planner {
    pub fn new(runtime: Arc<RuntimeEnv>, parallelism: usize) -> Result<Self> {
        let mut config = SessionConfig::new().with_target_partitions(parallelism);
        let options = config.options_mut();
        options.catalog.create_default_catalog_and_schema = false;
        options.execution.time_zone = Some(UTC.to_owned());
        options.optimizer.enable_leaf_expression_pushdown = false;
        options.sql_parser.parse_float_as_decimal = true;
        // People rely on `SELECT ... FROM (... ORDER BY x)` keeping its order, as in PostgreSQL.
        options.sql_parser.enable_subquery_sort_elimination = false;

        let builder = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(runtime)
            .with_default_features()
            .with_physical_optimizer_rules(crate::lower::physical_rules());
        Ok(Self { template: scalar::build_state(builder).map_err(from_datafusion)? })
    }

    /// Settles every name in a query and checks the user's rights. No side effect, no data read.
    ///
    /// `parameter_types` are those of the values about to be bound; pass none to have them inferred.
    pub async fn bind_query(
        &self,
        environment: &dyn Environment,
        query: &ast::Query,
        parameter_types: &[DataType],
    ) -> Result<BoundQuery> {
        let state = self.statement_state(environment)?;
        let tables = Tables::open(environment, &state, query).await?;
        let (plan, names) = Binder::new(&state, &tables, parameter_types).plan_query(query.clone())?;
        BoundQuery::new(state, plan, names, parameters::count(query)?, environment)
    }

    pub async fn bind_view(&self, environment: &dyn Environment, query: &ast::Query) -> Result<BoundView> {
        if parameters::count(query)? > 0 {
            return Err(Error::invalid("a view cannot have parameters"));
        }
        let state = self.statement_state(environment)?;
        let opened = Tables::open(environment, &state, query).await?;
        let mut binder = Binder::new(&state, &opened, &[]);
        let (plan, columns) = binder.plan_query(query.clone())?;
        let (tables, views) = binder.into_reads();
        BoundQuery::new(state, plan, columns.clone(), 0, environment)?;
        Ok(BoundView { columns, tables, views })
    }

    /// The columns that `SELECT *` gives of a table or a view, for a user with `privilege` on it.
    pub async fn columns(
        &self,
        environment: &dyn Environment,
        name: &TableName,
        privilege: Privilege,
    ) -> Result<(TableId, SchemaRef)> {
        match open(environment, name, None, privilege).await? {
            Opened::Table(open) => {
                let schema = open.table.schema();
                let shown = schema.fields().iter().filter(|field| !open.table.is_hidden(field.name()));
                Ok((open.id.clone(), Arc::new(Schema::new(shown.cloned().collect::<Fields>()))))
            }
            Opened::View(view) => {
                let state = self.statement_state(environment)?;
                let tables = Tables::open_view(&state, &view).await?;
                let (plan, names) = Binder::new(&state, &tables, &[]).plan_view(&view)?;
                Ok((
                    view.id.clone(),
                    Arc::clone(BoundQuery::new(state, plan, names, 0, environment)?.schema()),
                ))
            }
        }
    }

    /// As [`Planner::bind_query`], for a query whose rows go into `columns` of a table.
    pub async fn bind_insert(
        &self,
        environment: &dyn Environment,
        table: &TableName,
        columns: &[Name],
        source: &ast::Query,
        parameter_types: &[DataType],
    ) -> Result<BoundInsert> {
        let state = self.statement_state(environment)?;
        let (target, tables) =
            futures::try_join!(open_target(environment, table), Tables::open(environment, &state, source))?;
        let writer = writer(&target)?;
        let plan =
            Binder::new(&state, &tables, parameter_types).plan_insert(&target, columns, source.clone())?;
        let plan = scalar::settle_types(plan, parameter_types).map_err(from_datafusion)?;
        let source =
            BoundQuery::new(state, plan, column_names(&target), parameters::count(source)?, environment)?;
        Ok(BoundInsert::new(target.id.clone(), target.table.schema(), writer, source))
    }

    /// As [`Planner::bind_insert`], for rows that a client uploads. Columns are matched by name.
    pub async fn bind_upload(
        &self,
        environment: &dyn Environment,
        table: &TableName,
        schema: &Schema,
        rows: BatchStream,
    ) -> Result<BoundInsert> {
        let mut state = self.statement_state(environment)?;
        // The rows keep their order.
        state.config_mut().options_mut().execution.target_partitions = 1;
        let target = open_target(environment, table).await?;
        let writer = writer(&target)?;
        let plan = plan_upload(&target, schema, rows)?;
        let source = BoundQuery::new(state, plan, column_names(&target), 0, environment)?;
        Ok(BoundInsert::new(target.id.clone(), target.table.schema(), writer, source))
    }

    /// A copy in which `now()` is this moment, and the user and the time zone are the session's.
    fn statement_state(&self, environment: &dyn Environment) -> Result<SessionState> {
        let mut state = self.template.clone();
        scalar::begin_statement(&mut state, environment).map_err(from_datafusion)?;
        Ok(state)
    }
}

fn writer(target: &OpenTable) -> Result<Arc<dyn TableWriter>> {
    target
        .table
        .writer()
        .map_err(|reason| reason.context(format!("cannot insert into table {:?}", target.id.to_string())))
}

fn column_names(target: &OpenTable) -> Vec<String> {
    target.table.schema().fields().iter().map(|field| field.name().clone()).collect()
}
