//! Binding a whole query: its set operations, ORDER BY and LIMIT.

use skein_api::{Error, Result};
use skein_dialect::Name;
use skein_dialect::ast::{self, Expr, OrderByKind, SetExpr, SetOperator, SetQuantifier};

use super::scope::{Column, Scope};
use super::{Binder, limits, refuse_any, syntax};
use crate::names::matches;

/// A column of a query's result.
#[derive(Clone)]
pub(super) struct Output {
    /// As the user knows it.
    pub(super) name: String,
    /// As the plan knows it: no other column of the result has it.
    pub(super) field: String,
}

impl Output {
    pub(super) fn as_column(&self) -> Column {
        Column { name: self.name.clone(), value: Expr::Identifier(syntax::bound(&self.field)), hidden: false }
    }
}

impl Binder<'_> {
    pub(super) fn bind_query(&mut self, query: &mut ast::Query) -> Result<Vec<Output>> {
        refuse_any(&[
            (!query.locks.is_empty(), "FOR UPDATE or FOR SHARE"),
            (query.for_clause.is_some(), "a FOR clause"),
            (query.settings.is_some(), "SETTINGS"),
            (query.format_clause.is_some(), "FORMAT"),
            (!query.pipe_operators.is_empty(), "the pipe operator"),
        ])?;
        let outer_ctes = self.ctes.len();
        if let Some(with) = query.with.take() {
            self.bind_with(with)?;
        }
        let outputs = match query.body.as_mut() {
            SetExpr::Select(select) => self.bind_select(select, query.order_by.as_mut())?,
            body => {
                let outputs = self.bind_set_expr(body)?;
                if let Some(order_by) = &mut query.order_by {
                    let columns: Vec<Column> = outputs.iter().map(Output::as_column).collect();
                    let scope = Scope { outputs: columns.clone(), ..Scope::default() };
                    self.within(scope, |binder| binder.bind_order_by(order_by, &columns))?;
                }
                outputs
            }
        };
        self.bind_limit(query)?;
        self.ctes.truncate(outer_ctes);
        Ok(outputs)
    }

    fn bind_set_expr(&mut self, mut body: &mut SetExpr) -> Result<Vec<Output>> {
        // A long chain of unions leans left, so a loop down that side spares the stack.
        let mut right_sides = Vec::new();
        let outputs = loop {
            match body {
                SetExpr::SetOperation { left, op, set_quantifier, right } => {
                    check_set_operation(*op, *set_quantifier)?;
                    right_sides.push(right);
                    body = left;
                }
                SetExpr::Select(select) => break self.bind_select(select, None)?,
                SetExpr::Query(query) => break self.bind_query(query)?,
                SetExpr::Values(values) => {
                    self.within(Scope::default(), |binder| binder.bind_exprs(values))?;
                    let width = values.rows.first().map_or(0, |row| row.content.len());
                    limits::check_columns(width)?;
                    let names = (1..=width).map(|position| format!("column{position}"));
                    break names.map(|name| Output { field: name.clone(), name }).collect();
                }
                SetExpr::Table(_) => {
                    return Err(
                        Error::unsupported("TABLE is not supported").with_hint("Write SELECT * FROM.")
                    );
                }
                _ => return Err(Error::unsupported("a write within a query is not supported")),
            }
        };
        right_sides.into_iter().rev().try_for_each(|right| self.bind_set_expr(right).map(drop))?;
        Ok(outputs)
    }

    pub(super) fn bind_order_by(&mut self, order_by: &mut ast::OrderBy, outputs: &[Column]) -> Result<()> {
        if let OrderByKind::All(options) = order_by.kind {
            let by_position =
                |position| ast::OrderByExpr { expr: syntax::number(position), options, with_fill: None };
            order_by.kind = OrderByKind::Expressions((1..=outputs.len()).map(by_position).collect());
        }
        if let OrderByKind::Expressions(keys) = &mut order_by.kind {
            limits::check_keys(keys.len())?;
            keys.iter_mut().try_for_each(|key| self.bind_sort_key(&mut key.expr, outputs))?;
        }
        Ok(())
    }

    /// A bare name or a number means a column of the result; anything else is over the input.
    pub(super) fn bind_sort_key(&mut self, key: &mut Expr, outputs: &[Column]) -> Result<()> {
        let output = match &*key {
            Expr::Identifier(ident) => {
                let name = Name::from(ident);
                match matches(&name, outputs, |output| &output.name).as_slice() {
                    [first, rest @ ..] if rest.iter().all(|other| other.value == first.value) => Some(*first),
                    [] => None,
                    _ => return Err(Error::invalid(format!("ORDER BY {:?} is ambiguous", name.text))),
                }
            }
            Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(position, _), .. }) => {
                let output =
                    position.parse::<usize>().ok().and_then(|position| outputs.get(position.checked_sub(1)?));
                Some(output.ok_or_else(|| {
                    Error::invalid(format!("position {position} is not in the select list"))
                })?)
            }
            _ => None,
        };
        match output {
            Some(output) => *key = output.value.clone(),
            None => self.bind_exprs(key)?,
        }
        Ok(())
    }

    fn bind_limit(&mut self, query: &mut ast::Query) -> Result<()> {
        if let Some(fetch) = query.fetch.take() {
            refuse_any(&[(fetch.with_ties, "FETCH ... WITH TIES"), (fetch.percent, "FETCH ... PERCENT")])?;
            let offset = match query.limit_clause.take() {
                None => None,
                Some(ast::LimitClause::LimitOffset { limit: None, offset, .. }) => offset,
                Some(_) => return Err(Error::syntax("a query cannot have both LIMIT and FETCH")),
            };
            let limit = Some(fetch.quantity.unwrap_or_else(|| syntax::number(1)));
            query.limit_clause = Some(ast::LimitClause::LimitOffset { limit, offset, limit_by: Vec::new() });
        }
        self.within(Scope::default(), |binder| binder.bind_exprs(&mut query.limit_clause))
    }
}

fn check_set_operation(operator: SetOperator, quantifier: SetQuantifier) -> Result<()> {
    match quantifier {
        SetQuantifier::None | SetQuantifier::Distinct | SetQuantifier::All => Ok(()),
        _ => Err(Error::unsupported(format!("{operator} {quantifier} is not supported"))),
    }
}
