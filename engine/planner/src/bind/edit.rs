//! Binding an UPDATE or a DELETE, as a query of the rows that it changes.
//!
//! ```text
//! UPDATE t SET b = b + 1 WHERE a > 0
//! SELECT t.<key>, t.a, b + 1 FROM t WHERE a > 0
//! ```

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, Fields, Schema, SchemaRef};
use datafusion::logical_expr::LogicalPlan;
use datafusion::logical_expr::planner::ContextProvider;
use skein_api::{Error, Result, from_datafusion};
use skein_dialect::ast::{self, Expr, Ident, SelectItem, Visit, Visitor};
use skein_dialect::{Edit, parse_expression};

use super::context::Context;
use super::targets::Targets;
use super::{Binder, syntax};
use crate::resolve::OpenTable;

impl Binder<'_> {
    /// `table` is the editor. The plan gives its key and, for an UPDATE, its other columns.
    pub(crate) fn plan_edit(&mut self, table: &OpenTable, edit: &Edit) -> Result<(LogicalPlan, SchemaRef)> {
        let (mut query, assigned) = (ast::Query::clone(&edit.query), Targets::new(table, &edit.columns)?);
        let ast::SetExpr::Select(select) = query.body.as_mut() else { return Err(misshapen()) };
        let qualifier = qualifier(select).ok_or_else(misshapen)?;
        let is_given = |field: &&FieldRef| !edit.columns.is_empty() || table.table.is_hidden(field.name());
        let fields: Fields = assigned.fields.iter().filter(is_given).cloned().collect();

        let as_it_is = |field: &FieldRef| {
            Expr::CompoundIdentifier(vec![qualifier.clone(), Ident::with_quote('"', field.name())])
        };
        let mut row: Vec<Expr> = fields.iter().map(as_it_is).collect();
        for (item, &column) in select.projection.drain(..).zip(&assigned.named) {
            let SelectItem::UnnamedExpr(value) = item else { return Err(misshapen()) };
            if value.visit(&mut ManyRows { context: &self.context, depth: 0 }).is_break() {
                return Err(Error::invalid("SET cannot call an aggregate, a window function or UNNEST")
                    .with_hint("Put it in a subquery."));
            }
            row[column] = match table.table.declaration(fields[column].name()).default {
                _ if !syntax::is_default(&value) => value,
                Some(default) => parse_expression(&default)?,
                None => Expr::value(ast::Value::Null),
            };
        }
        select.projection = row.into_iter().map(SelectItem::UnnamedExpr).collect();

        let (targets, (plan, _)) = (Targets::all(fields.clone()), self.plan_query(query)?);
        let plan = targets.project(targets.type_parameters(plan).map_err(from_datafusion)?)?;
        Ok((plan, Arc::new(Schema::new(fields))))
    }
}

/// Finds a call that takes or gives other rows than the one in hand, outside any subquery.
struct ManyRows<'c, 'a> {
    context: &'c Context<'a>,
    depth: usize,
}

impl Visitor for ManyRows<'_, '_> {
    type Break = ();

    fn pre_visit_query(&mut self, _: &ast::Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &ast::Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let (0, Expr::Function(call)) = (self.depth, expr) else { return ControlFlow::Continue(()) };
        let name = call.name.to_string().to_ascii_lowercase();
        if call.over.is_some() || name == "unnest" || self.context.get_aggregate_meta(&name).is_some() {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}

/// Whether the statement could tell anything of the table's rows but their number.
pub(crate) fn reads_rows(edit: &Edit) -> bool {
    struct Reads {
        tables: usize,
    }
    impl Visitor for Reads {
        type Break = ();

        fn pre_visit_table_factor(&mut self, _: &ast::TableFactor) -> ControlFlow<()> {
            self.tables += 1;
            if self.tables > 1 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }

        fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
            match expr {
                _ if syntax::is_default(expr) => ControlFlow::Continue(()),
                Expr::Value(_)
                | Expr::TypedString(_)
                | Expr::Cast { .. }
                | Expr::UnaryOp { .. }
                | Expr::BinaryOp { .. }
                | Expr::Array(_)
                | Expr::Tuple(_)
                | Expr::Dictionary(_)
                | Expr::Interval(_)
                | Expr::Case { .. }
                | Expr::Between { .. }
                | Expr::InList { .. }
                | Expr::IsNull(_)
                | Expr::IsNotNull(_)
                | Expr::Nested(_) => ControlFlow::Continue(()),
                Expr::Function(call) if !call.to_string().contains('*') => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        }
    }
    edit.query.visit(&mut Reads { tables: 0 }).is_break()
}

/// What the statement calls its table.
fn qualifier(select: &ast::Select) -> Option<Ident> {
    match &select.from.first()?.relation {
        ast::TableFactor::Table { alias: Some(alias), .. } => Some(alias.name.clone()),
        ast::TableFactor::Table { name, .. } => name.0.last()?.as_ident().cloned(),
        _ => None,
    }
}

fn misshapen() -> Error {
    Error::internal("the query of an UPDATE or a DELETE has another shape")
}
