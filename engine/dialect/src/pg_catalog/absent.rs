//! Queries of what Skein has none of: indexes, policies, triggers and the like.
//!
//! They have no rows, so their expressions need not be understood. That spares us the columns of a
//! score of tables, and the arrays and functions that psql applies to them.

use std::ops::ControlFlow;

use skein_error::Result;
use sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, GroupByExpr, Ident, JoinOperator, Query, Select, SelectItem, SetExpr,
    TableFactor, TableWithJoins, Value, Visit, Visitor,
};

use super::{functions, read, within_catalog};

#[rustfmt::skip]
const TABLES: &[&str] = &[
    "pg_collation", "pg_constraint", "pg_description", "pg_extension", "pg_index", "pg_inherits", "pg_policy",
    "pg_proc", "pg_publication", "pg_rewrite", "pg_sequence", "pg_statistic_ext", "pg_trigger",
];
/// No table has any.
const OPTIONS: &str = "reloptions";
/// Known not to aggregate, as are those whose names begin with `pg_`.
const SCALAR_FUNCTIONS: &[&str] = &["array", "array_to_string", "coalesce", "format_type", "obj_description"];

/// Leaves each SELECT that can have no rows with nothing but the names of its columns.
pub(super) fn empty_out(query: &mut Query) -> Result<()> {
    let is_one_select = matches!(*query.body, SetExpr::Select(_));
    let mut bodies = vec![query.body.as_mut()];
    while let Some(body) = bodies.pop() {
        match body {
            SetExpr::SetOperation { left, right, .. } => bodies.extend([left.as_mut(), right.as_mut()]),
            SetExpr::Select(select) if has_no_rows(select) => {
                let Some(projection) = select.projection.iter().map(null_item).collect() else { continue };
                **select =
                    Select { projection, ..read("SELECT 1 WHERE false", |parser| parser.parse_select())? };
                query.order_by.take_if(|_| is_one_select);
            }
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn was_emptied(query: &Query) -> bool {
    let never = Expr::value(Value::Boolean(false));
    query.body.as_select().is_some_and(|select| {
        select.from.is_empty() && select.selection == Some(never) && !may_aggregate(select)
    })
}

fn has_no_rows(select: &Select) -> bool {
    select.from.iter().any(joins_nothing) && !may_aggregate(select)
}

fn joins_nothing(from: &TableWithJoins) -> bool {
    use JoinOperator::{CrossJoin, Inner, Join, Left, LeftOuter};
    from.joins.iter().fold(is_absent(&from.relation), |is_empty, join| match join.join_operator {
        Join(_) | Inner(_) | CrossJoin(_) => is_empty || is_absent(&join.relation),
        Left(_) | LeftOuter(_) => is_empty,
        _ => false,
    })
}

fn is_absent(relation: &TableFactor) -> bool {
    let TableFactor::Table { name, args, .. } = relation else { return false };
    match (within_catalog(name).as_deref(), args.as_ref().map(|call| call.args.as_slice())) {
        (Some(table), None) => TABLES.contains(&table),
        (Some("unnest"), Some([FunctionArg::Unnamed(FunctionArgExpr::Expr(list))])) => {
            last_name(list).is_some_and(|name| name.value == OPTIONS)
        }
        _ => false,
    }
}

/// An aggregate makes one row of none.
fn may_aggregate(select: &Select) -> bool {
    let has_groups = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty());
    has_groups || select.having.is_some() || select.projection.visit(&mut Calls { depth: 0 }).is_break()
}

/// Stops at a call, outside any subquery, that may be of an aggregate.
struct Calls {
    depth: usize,
}

impl Visitor for Calls {
    type Break = ();

    fn pre_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        let is_scalar = |name: String| name.starts_with("pg_") || SCALAR_FUNCTIONS.contains(&name.as_str());
        match expr {
            Expr::Function(call) if self.depth == 0 && !functions::name_of(call).is_some_and(is_scalar) => {
                ControlFlow::Break(())
            }
            _ => ControlFlow::Continue(()),
        }
    }
}

/// `None` for a `*`, whose columns are not known.
fn null_item(item: &SelectItem) -> Option<SelectItem> {
    let alias = match item {
        SelectItem::ExprWithAlias { alias, .. } => alias.clone(),
        SelectItem::UnnamedExpr(expr) => last_name(expr).cloned().unwrap_or_else(|| Ident::new("?column?")),
        _ => return None,
    };
    Some(SelectItem::ExprWithAlias { expr: Expr::value(Value::Null), alias })
}

fn last_name(column: &Expr) -> Option<&Ident> {
    match column {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(parts) => parts.last(),
        _ => None,
    }
}
