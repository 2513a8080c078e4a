//! Telling apart the keys, aggregates and window functions of a SELECT that differ only by casts.
//!
//! DataFusion names the column of each after its expression, but leaves casts out of the name. So
//! it takes `sum(a)` and `sum(a::int)` for one.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ops::ControlFlow;

use skein_dialect::ast::{self, Expr, GroupByExpr, VisitMut};

use super::syntax;
use crate::scalar::NAMED_CAST;

/// `values` are those of the select list. All three are bound.
pub(super) fn tell_apart(select: &mut ast::Select, mut order_by: Option<&mut ast::OrderBy>, values: &[Expr]) {
    let mut has_cast = false;
    each_expr(select, &mut order_by, |expr| has_cast |= matches!(expr, Expr::Cast { .. }));
    if !has_cast {
        return;
    }
    let mut named = group_keys(&select.group_by, values);
    each_expr(select, &mut order_by, |expr| {
        if matches!(expr, Expr::Function(_)) {
            named.push(expr.clone());
        }
    });
    if has_namesakes(named) {
        each_expr(select, &mut order_by, |expr| {
            if matches!(expr, Expr::Cast { expr: operand, .. } if !matches!(**operand, Expr::Value(_))) {
                *expr = syntax::call(NAMED_CAST, [syntax::take(expr)]);
            }
        });
    }
}

fn group_keys(group_by: &GroupByExpr, values: &[Expr]) -> Vec<Expr> {
    let GroupByExpr::Expressions(keys, _) = group_by else { return Vec::new() };
    let keys = keys.iter().flat_map(|key| match key {
        Expr::Rollup(sets) | Expr::Cube(sets) | Expr::GroupingSets(sets) => sets.iter().flatten().collect(),
        Expr::Tuple(keys) => keys.iter().collect(),
        key => vec![key],
    });
    let by_position = |key: &Expr| values.get(key.to_string().parse::<usize>().ok()?.checked_sub(1)?);
    keys.map(|key| by_position(key).unwrap_or(key).clone()).collect()
}

/// It may find some where DataFusion would not, which does no harm.
fn has_namesakes(named: Vec<Expr>) -> bool {
    let mut spellings = HashMap::new();
    named.into_iter().any(|mut expr| {
        let spelling = expr.to_string();
        bottom_up(&mut expr, |part| {
            if let Expr::Cast { expr: inner, .. } | Expr::Nested(inner) = part {
                *part = syntax::take(inner);
            }
        });
        *spellings.entry(expr.to_string().to_lowercase()).or_insert_with(|| spelling.clone()) != spelling
    })
}

fn each_expr(
    select: &mut ast::Select,
    order_by: &mut Option<&mut ast::OrderBy>,
    mut visit: impl FnMut(&mut Expr),
) {
    bottom_up(select, &mut visit);
    if let Some(order_by) = order_by {
        bottom_up(&mut **order_by, visit);
    }
}

fn bottom_up(syntax: &mut impl VisitMut, mut visit: impl FnMut(&mut Expr)) {
    let ControlFlow::<Infallible>::Continue(()) = ast::visit_expressions_mut(syntax, |expr| {
        visit(expr);
        ControlFlow::Continue(())
    });
}
