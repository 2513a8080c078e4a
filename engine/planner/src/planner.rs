//! The way in: DataFusion set up to our rules, and the first step of every query.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::prelude::SessionConfig;
use skein_api::{BatchStream, Commit, Declaration, Error, Result, TableWriter, UTC, from_datafusion};
use skein_dialect::{Edit, Name, Span, TableName, ast, parse_expression};

use crate::bind::{Binder, Tables, reads_rows};
use crate::resolve::{OpenTable, Opened, Reading, action, open, open_target};
use crate::{BoundEdit, BoundInsert, BoundQuery, Environment, Privilege, TableId, parameters, scalar};

/// What there is to keep of a query that is to become a view.
pub struct BoundView {
    pub columns: Vec<String>,
    /// Where its text names a table or a view, and which.
    pub tables: Vec<(Span, TableId)>,
    /// The views that it reads, however indirectly.
    pub views: Vec<TableId>,
}

/// The columns that `SELECT *` gives of a table or a view.
#[derive(Clone, Default)]
pub struct TableColumns {
    pub fields: Fields,
    /// One for each field.
    pub declarations: Vec<Declaration>,
}

/// Plans the queries of any number of sessions.
pub struct Planner {
    template: SessionState,
}

impl Planner {
    /// `config` has the number of partitions, and whatever scans are to find in their task.
    pub fn new(runtime: Arc<RuntimeEnv>, mut config: SessionConfig) -> Result<Self> {
        let options = config.options_mut();
        options.catalog.create_default_catalog_and_schema = false;
        options.execution.time_zone = Some(UTC.to_owned());
        // It fails where a logical plan knows that a column has no NULL, and the physical one does not.
        options.execution.skip_physical_aggregate_schema_check = true;
        // A join then finds its rows by position, in at most 4 MiB, if its keys are integers in so short a range.
        options.execution.perfect_hash_join_small_build_threshold = 1 << 20;
        options.optimizer.enable_leaf_expression_pushdown = false;
        // It panics on a key that is NaN.
        options.optimizer.enable_topk_aggregation = false;
        options.sql_parser.parse_float_as_decimal = true;
        // People rely on `SELECT ... FROM (... ORDER BY x)` keeping its order, as in PostgreSQL.
        options.sql_parser.enable_subquery_sort_elimination = false;

        let builder = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(runtime)
            .with_default_features()
            // `optimise` runs them, among its own.
            .with_physical_optimizer_rules(Vec::new());
        Ok(Self { template: scalar::build_state(builder).map_err(from_datafusion)? })
    }

    /// The memory pool and the batch size, for reading outside a plan.
    pub fn task(&self) -> Arc<TaskContext> {
        self.template.task_ctx()
    }

    /// For a worker, which runs stages that were planned in a session with this zone.
    pub fn worker_state(&self, time_zone: &str) -> SessionState {
        let mut state = self.template.clone();
        state.config_mut().options_mut().execution.time_zone = Some(time_zone.to_owned());
        state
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

    /// For a user with `privilege` on the table.
    pub async fn columns(
        &self,
        environment: &dyn Environment,
        name: &TableName,
        privilege: Privilege,
    ) -> Result<(TableId, TableColumns)> {
        match open(environment, name, Reading::default(), privilege).await? {
            Opened::Table(open) => {
                let schema = open.table.schema();
                let shown = schema.fields().iter().filter(|field| !open.table.is_hidden(field.name()));
                let declarations = shown.clone().map(|field| open.table.declaration(field.name())).collect();
                Ok((open.id.clone(), TableColumns { fields: shown.cloned().collect(), declarations }))
            }
            Opened::View(view) => {
                let state = self.statement_state(environment)?;
                let tables = Tables::open_view(&state, &view).await?;
                let (plan, names) = Binder::new(&state, &tables, &[]).plan_view(&view)?;
                let fields = BoundQuery::new(state, plan, names, 0, environment)?.schema().fields().clone();
                Ok((
                    view.id.clone(),
                    TableColumns { declarations: vec![Declaration::default(); fields.len()], fields },
                ))
            }
        }
    }

    /// For a user who may read the table.
    pub async fn history(&self, environment: &dyn Environment, name: &TableName) -> Result<Vec<Commit>> {
        match open(environment, name, Reading::default(), Privilege::Select).await? {
            Opened::Table(open) => open.table.history().await,
            Opened::View(view) => Err(view.keeps_no_versions()),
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
        let (target, tables) = futures::try_join!(
            open_target(environment, table, Privilege::Insert),
            Tables::open(environment, &state, source)
        )?;
        let writer = writer(&target)?;
        let plan =
            Binder::new(&state, &tables, parameter_types).plan_insert(&target, columns, source.clone())?;
        let plan = scalar::settle_types(plan, parameter_types).map_err(from_datafusion)?;
        let source =
            BoundQuery::new(state, plan, column_names(&target), parameters::count(source)?, environment)?;
        Ok(BoundInsert::new(target.id.clone(), target.table.schema(), writer, vec![source]))
    }

    /// As [`Planner::bind_insert`], for rows that come from outside in `parts`, each with columns of
    /// its own. Those are matched by name.
    pub async fn bind_upload(
        &self,
        environment: &dyn Environment,
        table: &TableName,
        parts: Vec<(SchemaRef, BatchStream)>,
    ) -> Result<BoundInsert> {
        let mut state = self.statement_state(environment)?;
        // The rows keep their order.
        state.config_mut().options_mut().execution.target_partitions = 1;
        let target = open_target(environment, table, Privilege::Insert).await?;
        let writer = writer(&target)?;
        let source = |(schema, rows): (SchemaRef, BatchStream)| {
            let plan = Binder::new(&state, &Tables::default(), &[]).plan_upload(&target, &schema, rows)?;
            BoundQuery::new(state.clone(), plan, column_names(&target), 0, environment)
        };
        let sources = parts.into_iter().map(source).collect::<Result<_>>()?;
        Ok(BoundInsert::new(target.id.clone(), target.table.schema(), writer, sources))
    }

    /// As [`Planner::bind_query`], for an UPDATE or a DELETE.
    pub async fn bind_edit(
        &self,
        environment: &dyn Environment,
        edit: &Edit,
        parameter_types: &[DataType],
    ) -> Result<BoundEdit> {
        let (state, is_update) = (self.statement_state(environment)?, !edit.columns.is_empty());
        let privilege = if is_update { Privilege::Update } else { Privilege::Delete };
        let target = open_target(environment, &edit.table, privilege).await?;
        let editor = target.table.editor().map_err(|reason| cannot(privilege, &target, reason))?;
        if reads_rows(edit) {
            environment.authorise(Privilege::Select, &target.id).await?;
        }
        let (id, catalog) = (target.id.clone(), Arc::clone(&target.catalog));
        let edited =
            Arc::new(OpenTable { id, reading: Reading::default(), catalog, table: Arc::clone(&editor) as _ });
        let tables = Tables::open(environment, &state, &edit.query).await?.editing(&edit.table, &edited);
        let (plan, schema) = Binder::new(&state, &tables, parameter_types).plan_edit(&edited, edit)?;
        let plan = scalar::settle_types(plan, parameter_types).map_err(from_datafusion)?;
        let names = schema.fields().iter().map(|field| field.name().clone()).collect();
        let rows = BoundQuery::new(state, plan, names, parameters::count(&edit.query)?, environment)?;
        Ok(BoundEdit { table: target.id.clone(), editor, schema, rows, is_update })
    }

    /// Checks the text of a default, and returns its value now, unless that differs from row to row.
    pub fn evaluate_default(
        &self,
        environment: &dyn Environment,
        text: &str,
        column: &Field,
    ) -> Result<Option<ScalarValue>> {
        let (state, default) = (self.statement_state(environment)?, parse_expression(text)?);
        let depends = |expr: &ast::Expr| match expr {
            ast::Expr::Subquery(_) | ast::Expr::Exists { .. } | ast::Expr::InSubquery { .. } => {
                ControlFlow::Break(())
            }
            ast::Expr::Value(value) if matches!(value.value, ast::Value::Placeholder(_)) => {
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        };
        if ast::visit_expressions(&default, depends).is_break() {
            return Err(Error::invalid("a default can have neither a subquery nor a parameter"));
        }
        Binder::new(&state, &Tables::default(), &[])
            .evaluate_default(default, column)
            .map_err(Error::without_position)
    }

    /// A copy in which `now()` is this moment, and the user and the time zone are the session's.
    fn statement_state(&self, environment: &dyn Environment) -> Result<SessionState> {
        let mut state = self.template.clone();
        scalar::begin_statement(&mut state, environment).map_err(from_datafusion)?;
        Ok(state)
    }
}

fn writer(target: &OpenTable) -> Result<Arc<dyn TableWriter>> {
    target.table.writer().map_err(|reason| cannot(Privilege::Insert, target, reason))
}

fn cannot(privilege: Privilege, target: &OpenTable, reason: Error) -> Error {
    reason.context(format!("cannot {} table {:?}", action(privilege), target.id.to_string()))
}

fn column_names(target: &OpenTable) -> Vec<String> {
    target.table.schema().fields().iter().map(|field| field.name().clone()).collect()
}
