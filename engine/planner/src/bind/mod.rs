//! Name binding, by PostgreSQL's rules.
//!
//! The binder rewrites a query in place until it has no name left to interpret, then has DataFusion
//! type its expressions:
//!
//! ```text
//! SELECT *, (o.redpanda).offset FROM bus=>orders o JOIN Regions USING (id)
//! SELECT [o].[id], [o].[amount], [regions].[Name], [o].[redpanda]['offset'] AS [offset]
//!   FROM o() JOIN regions() ON [o].[id] = [regions].[ID]
//! ```
//!
//! Each item of a FROM clause is planned first and left behind as a stand-in, with a qualifier that
//! is unique in the statement. So DataFusion meets no table name, CTE, `*` or `USING`, whose
//! handling there differs from ours, and no clause that it would silently ignore.

mod comparison;
mod context;
mod cte;
mod edit;
mod expr;
mod files;
mod from;
mod insert;
mod join;
mod limits;
mod namesakes;
mod query;
mod scope;
mod select;
mod syntax;
mod tables;
mod targets;
mod unnest;
mod version;
mod view;
mod window;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::DFSchema;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::sql::planner::{PlannerContext, SqlToRel};
use skein_api::{Error, Result, from_datafusion};
use skein_dialect::ast;

use self::context::Context;
use self::cte::Cte;
pub(crate) use self::edit::reads_rows;
use self::limits::Spent;
use self::scope::Scope;
pub(crate) use self::tables::Tables;
use self::view::Reads;

pub(crate) struct Binder<'a> {
    context: Context<'a>,
    tables: &'a Tables,
    parameter_types: &'a [DataType],
    /// The FROM clauses in sight, innermost last.
    scopes: Vec<Scope>,
    /// The CTEs in sight, innermost last.
    ctes: Vec<Cte>,
    qualifiers: syntax::UniqueNames,
    reads: Reads,
    spent: Spent,
}

impl<'a> Binder<'a> {
    pub(crate) fn new(state: &'a SessionState, tables: &'a Tables, parameter_types: &'a [DataType]) -> Self {
        Self {
            context: Context::new(state),
            tables,
            parameter_types,
            scopes: Vec::new(),
            ctes: Vec::new(),
            qualifiers: syntax::UniqueNames::default(),
            reads: Reads::default(),
            spent: Spent::default(),
        }
    }

    /// Returns the plan, and its columns' names as the user knows them.
    pub(crate) fn plan_query(&mut self, mut query: ast::Query) -> Result<(LogicalPlan, Vec<String>)> {
        let outputs = self.bind_query(&mut query)?;
        Ok((self.plan_bound_query(query)?, outputs.into_iter().map(|output| output.name).collect()))
    }

    fn plan_bound_query(&mut self, query: ast::Query) -> Result<LogicalPlan> {
        let plan = SqlToRel::new(&self.context)
            .sql_statement_to_plan_with_context(
                ast::Statement::Query(Box::new(query)),
                &mut self.outer(&self.scopes),
            )
            .map_err(from_datafusion)?;
        self.spent.on_plan(&plan)?;
        crate::scalar::settle_types(plan, self.parameter_types).map_err(from_datafusion)
    }

    /// Plans a bound expression in the innermost scope, whose schema it also returns.
    fn plan_bound_expr(&self, expr: ast::Expr) -> Result<(Expr, Arc<DFSchema>)> {
        let (schema, outer) = match self.scopes.split_last() {
            Some((innermost, outer)) => (Arc::clone(&innermost.schema), outer),
            None => (Arc::new(DFSchema::empty()), [].as_slice()),
        };
        let planned = SqlToRel::new(&self.context).sql_to_expr(expr, &schema, &mut self.outer(outer));
        Ok((planned.map_err(from_datafusion)?, schema))
    }

    fn outer(&self, scopes: &[Scope]) -> PlannerContext {
        let typed = |data_type: &DataType| Some(Arc::new(Field::new("", data_type.clone(), true)));
        let mut context = PlannerContext::new()
            .with_prepare_param_data_types(self.parameter_types.iter().map(typed).collect());
        for scope in scopes {
            context.append_outer_query_schema(Arc::clone(&scope.schema));
        }
        context
    }

    /// Runs `bind` with one more scope in sight.
    fn within<T>(&mut self, scope: Scope, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scopes.push(scope);
        let outcome = bind(self);
        self.scopes.pop();
        outcome
    }
}

/// Points an error at a name, unless the binder made that name up.
fn at(error: Error, ident: Option<&ast::Ident>) -> Error {
    match ident.map(|ident| ident.span.start) {
        Some(start) if start.line > 0 => error.at(start.line, start.column),
        _ => error,
    }
}

/// Refuses the first of some clauses that is present.
fn refuse_any(clauses: &[(bool, &str)]) -> Result<()> {
    match clauses.iter().find(|(present, _)| *present) {
        Some((_, clause)) => Err(Error::unsupported(format!("{clause} is not supported"))),
        None => Ok(()),
    }
}
