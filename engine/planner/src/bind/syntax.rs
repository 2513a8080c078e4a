//! The pieces of syntax that the binder writes into a query.

use std::collections::HashMap;

use skein_dialect::ast::helpers::attached_token::AttachedToken;
use skein_dialect::ast::{self, Expr, Ident};

/// Our dialect has no such quote, so it tells the names that are settled from those that are not.
const BOUND: char = '[';

pub(super) fn bound(name: &str) -> Ident {
    Ident::with_quote(BOUND, name)
}

pub(super) fn is_bound(ident: &Ident) -> bool {
    ident.quote_style == Some(BOUND)
}

/// An empty WITH cannot be written, so it tells the queries that are bound from those that are not.
pub(super) fn mark_bound(query: &mut ast::Query) {
    query.with =
        Some(ast::With { with_token: AttachedToken::empty(), recursive: false, cte_tables: Vec::new() });
}

pub(super) fn is_bound_query(query: &ast::Query) -> bool {
    query.with.as_ref().is_some_and(|with| with.cte_tables.is_empty())
}

pub(super) fn is_default(expr: &Expr) -> bool {
    matches!(expr, Expr::Identifier(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("default"))
}

pub(super) fn column(qualifier: &str, name: &str) -> Expr {
    Expr::CompoundIdentifier(vec![bound(qualifier), bound(name)])
}

pub(super) fn number(value: usize) -> Expr {
    Expr::value(ast::Value::Number(value.to_string(), false))
}

pub(super) fn text(value: &str) -> Expr {
    Expr::value(ast::Value::SingleQuotedString(value.to_owned()))
}

pub(super) fn cast(expr: Expr, data_type: ast::DataType) -> Expr {
    Expr::Cast { kind: ast::CastKind::Cast, expr: Box::new(expr), data_type, array: false, format: None }
}

pub(super) fn binary(left: Expr, op: ast::BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op, right: Box::new(right) }
}

pub(super) fn subscript(root: Expr, subscript: ast::Subscript) -> Expr {
    Expr::CompoundFieldAccess {
        root: Box::new(root),
        access_chain: vec![ast::AccessExpr::Subscript(subscript)],
    }
}

pub(super) fn field(root: Expr, name: &str) -> Expr {
    subscript(root, ast::Subscript::Index { index: text(name) })
}

pub(super) fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args = arguments
        .into_iter()
        .map(|expr| ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(expr)))
        .collect();
    Expr::Function(ast::Function {
        name: vec![Ident::new(name)].into(),
        uses_odbc_syntax: false,
        parameters: ast::FunctionArguments::None,
        args: ast::FunctionArguments::List(ast::FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// Takes an expression out of its place.
pub(super) fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::value(ast::Value::Null))
}

/// What is left in a FROM clause for the relation planned under this qualifier.
pub(super) fn stand_in(qualifier: &str) -> ast::TableFactor {
    let name = vec![bound(qualifier)].into();
    ast::TableFactor::Function { lateral: false, name, args: Vec::new(), with_ordinality: false, alias: None }
}

pub(super) fn stand_in_qualifier(factor: &ast::TableFactor) -> Option<&str> {
    let ast::TableFactor::Function { name, .. } = factor else { return None };
    name.0.first()?.as_ident().filter(|ident| is_bound(ident)).map(|ident| ident.value.as_str())
}

pub(super) fn query(body: ast::SetExpr) -> ast::Query {
    ast::Query {
        with: None,
        body: Box::new(body),
        order_by: None,
        limit_clause: None,
        fetch: None,
        locks: Vec::new(),
        for_clause: None,
        settings: None,
        format_clause: None,
        pipe_operators: Vec::new(),
    }
}

/// `SELECT * FROM relation`
pub(super) fn select_all(relation: ast::TableFactor) -> ast::Query {
    query(ast::SetExpr::Select(Box::new(ast::Select {
        select_token: AttachedToken::empty(),
        optimizer_hints: Vec::new(),
        distinct: None,
        select_modifiers: None,
        top: None,
        top_before_distinct: false,
        projection: vec![ast::SelectItem::Wildcard(ast::WildcardAdditionalOptions::default())],
        exclude: None,
        into: None,
        from: vec![ast::TableWithJoins { relation, joins: Vec::new() }],
        lateral_views: Vec::new(),
        prewhere: None,
        selection: None,
        connect_by: Vec::new(),
        group_by: ast::GroupByExpr::Expressions(Vec::new(), Vec::new()),
        cluster_by: Vec::new(),
        distribute_by: Vec::new(),
        sort_by: Vec::new(),
        having: None,
        named_window: Vec::new(),
        qualify: None,
        window_before_qualify: false,
        value_table_mode: None,
        flavor: ast::SelectFlavor::Standard,
    })))
}

/// SQL lets names repeat, and DataFusion does not.
#[derive(Default)]
pub(super) struct UniqueNames(HashMap<String, usize>);

impl UniqueNames {
    /// `name` the first time, then `name#2`, `name#3`, ...
    pub(super) fn claim(&mut self, name: &str) -> String {
        let uses = self.0.entry(name.to_owned()).and_modify(|uses| *uses += 1).or_insert(1);
        match *uses {
            1 => name.to_owned(),
            uses => self.claim(&format!("{name}#{uses}")),
        }
    }
}
