//! The forms in which PostgreSQL's tools ask `pg_catalog`, restated in plain SQL.
//!
//! ```text
//! c.relname OPERATOR(pg_catalog.~) '^t$' COLLATE pg_catalog.default AND pg_catalog.pg_table_is_visible(c.oid)
//! c.relname ~ '^t$' AND c.oid IN (SELECT oid FROM pg_catalog.pg_class WHERE relisvisible)
//! ```
//!
//! No rule knows a whole query, so they hold for any version of psql.

mod absent;
mod functions;

use std::ops::ControlFlow;

use skein_error::{Error, Result};
use sqlparser::ast::{
    ArrayElemTypeDef, BinaryOperator, DataType, Expr, ObjectName, Query, Value, VisitMut, VisitorMut,
};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::Name;
use crate::dialect::SkeinDialect;

pub const PG_CATALOG: &str = "pg_catalog";

pub(crate) fn is_mentioned_by(token: &Token) -> bool {
    let Token::Word(word) = token else { return false };
    word.value.eq_ignore_ascii_case(PG_CATALOG) || functions::is_defined(&word.value)
}

pub(crate) fn restate(syntax: &mut impl VisitMut) -> Result<()> {
    syntax.visit(&mut Restatement).break_value().map_or(Ok(()), Err)
}

struct Restatement;

impl VisitorMut for Restatement {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        flow(absent::empty_out(query))
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        flow(plain(expr).map(|plain| plain.into_iter().for_each(|plain| *expr = plain)))
    }
}

/// Changes a node in place, or gives the one that is to stand for it.
fn plain(expr: &mut Expr) -> Result<Option<Expr>> {
    match expr {
        Expr::BinaryOp { op, .. } => plain_operator(op)?,
        // Both compare by bytes here.
        Expr::Collate { expr, collation }
            if within_catalog(collation).is_some_and(|name| name == "default" || name == "C") =>
        {
            return Ok(Some(std::mem::replace(expr, Expr::value(Value::Null))));
        }
        Expr::Cast { expr, data_type: DataType::Custom(name, _), .. }
            if within_catalog(name).is_some_and(|name| name == "regtype") =>
        {
            return functions::expand("format_type", &[expr, &Expr::value(Value::Null)]);
        }
        Expr::Cast { data_type, .. } => plain_type(data_type)?,
        Expr::Function(call) => return functions::restate(call),
        _ => {}
    }
    Ok(None)
}

fn plain_operator(operator: &mut BinaryOperator) -> Result<()> {
    if let BinaryOperator::PGCustomBinaryOperator(parts) = operator
        && let [schema, symbol] = parts.as_slice()
        && schema.eq_ignore_ascii_case(PG_CATALOG)
        && let Expr::BinaryOp { op, .. } = read(&format!("1 {symbol} 1"), |parser| parser.parse_expr())?
    {
        *operator = op;
    }
    Ok(())
}

fn plain_type(data_type: &mut DataType) -> Result<()> {
    match data_type {
        DataType::Array(ArrayElemTypeDef::SquareBracket(item, _)) => plain_type(item)?,
        DataType::Custom(name, modifiers) if modifiers.is_empty() => {
            *data_type = match within_catalog(name).as_deref() {
                None => return Ok(()),
                Some("oid") => DataType::BigInt(None),
                Some("name") => DataType::Text,
                Some(other) => read(&Name::spelling(other).to_string(), |parser| parser.parse_data_type())?,
            }
        }
        _ => {}
    }
    Ok(())
}

/// The `x` of `pg_catalog.x`.
fn within_catalog(name: &ObjectName) -> Option<String> {
    let [schema, name] = name.0.as_slice() else { return None };
    (Name::from(schema.as_ident()?).text == PG_CATALOG).then_some(Name::from(name.as_ident()?).text)
}

/// Its parts have no place in the statement's text.
fn read<T>(text: &str, rule: impl FnOnce(&mut Parser<'_>) -> Result<T, ParserError>) -> Result<T> {
    let dialect = SkeinDialect::for_statement_of(text.len());
    let tokens = Tokenizer::new(&dialect, text).tokenize().map_err(ParserError::from);
    tokens
        .and_then(|tokens| rule(&mut Parser::new(&dialect).with_tokens(tokens)))
        .map_err(|_| Error::unsupported("this type or operator of pg_catalog is not supported"))
}

fn flow(outcome: Result<()>) -> ControlFlow<Error> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}
