//! Queries. sqlparser reads them, along with much of other systems' syntax, which is refused here.

use std::collections::HashSet;
use std::ops::ControlFlow;

use skein_error::{Error, Result};
use sqlparser::ast::{
    Expr, ObjectName, Query, Select, SelectItem, SetExpr, TableFactor, Value, ValueWithSpan, Visit, VisitMut,
    Visitor,
};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Location;

use crate::cursor::{Cursor, table_name_at};
use crate::lexer::marker;
use crate::name::ARROW;
use crate::rewrite::PARAMETER_FORMS;
use crate::{errors, limits, pg_catalog};

pub(super) fn query(cursor: &mut Cursor<'_>) -> Result<Box<Query>> {
    reviewed(cursor, Parser::parse_query)
}

pub(crate) fn expression(cursor: &mut Cursor<'_>) -> Result<Expr> {
    reviewed(cursor, Parser::parse_expr)
}

pub(super) fn reviewed<'a, T: Visit + VisitMut>(
    cursor: &mut Cursor<'a>,
    parse: impl FnOnce(&mut Parser<'a>) -> Result<T, ParserError>,
) -> Result<T> {
    let start = cursor.index();
    let mut syntax = cursor.delegate(parse)?;
    limits::check_depth(&syntax)?;

    let mut review = Review::default();
    if let ControlFlow::Break(error) = Visit::visit(&syntax, &mut review) {
        return Err(error);
    }
    let arrow = marker(ARROW);
    let stray = cursor
        .tokens(start..cursor.index())
        .find(|token| **token == arrow && !review.table_name_parts.contains(&token.span.start));
    if let Some(token) = stray {
        return Err(errors::syntax(token.span.start, r#"did not expect "=>""#).with_hint(
            "It belongs in a table's name or after an argument's. Greater or equal is written >=.",
        ));
    }
    if cursor.tokens(start..cursor.index()).any(|token| pg_catalog::is_mentioned_by(&token.token)) {
        pg_catalog::restate(&mut syntax)?;
        limits::check_depth(&syntax)?;
    }
    Ok(syntax)
}

#[derive(Default)]
struct Review {
    /// Where each part of each table's name starts.
    table_name_parts: HashSet<Location>,
}

impl Review {
    fn table_name(&mut self, name: &ObjectName) -> ControlFlow<Error> {
        let parts = || name.0.iter().filter_map(|part| part.as_ident());
        refuse([(
            name.0.len() > 1 && parts().any(|part| part.quote_style == Some('\'')),
            "a string as a part of a table's name",
        )])?;
        self.table_name_parts.extend(parts().map(|part| part.span.start));
        let start = parts().next().map_or(Location::empty(), |part| part.span.start);
        table_name_at(start, name).map_or_else(ControlFlow::Break, |_| ControlFlow::Continue(()))
    }
}

/// Stops at the first feature that is present.
fn refuse<const N: usize>(features: [(bool, &str); N]) -> ControlFlow<Error> {
    match features.iter().find(|(present, _)| *present) {
        Some((_, feature)) => ControlFlow::Break(errors::unsupported(feature)),
        None => ControlFlow::Continue(()),
    }
}

impl Visitor for Review {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        for (operand, _) in limits::set_operands(&query.body) {
            refuse([
                (matches!(operand, SetExpr::Insert(_)), "INSERT within a query"),
                (matches!(operand, SetExpr::Update(_)), "UPDATE within a query"),
                (matches!(operand, SetExpr::Delete(_)), "DELETE within a query"),
                (matches!(operand, SetExpr::Merge(_)), "MERGE"),
                (matches!(operand, SetExpr::Table(_)), "TABLE"),
            ])?;
        }
        refuse([
            (!query.locks.is_empty(), "SELECT with FOR UPDATE or FOR SHARE"),
            (query.for_clause.is_some(), "SELECT with FOR XML, FOR JSON or FOR BROWSE"),
        ])
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Error> {
        for item in &select.projection {
            // Otherwise a comma left out between two strings would lose the second.
            if let SelectItem::ExprWithAlias { alias, .. } = item
                && alias.quote_style == Some('\'')
            {
                return ControlFlow::Break(
                    errors::syntax(select.select_token.0.span.start, "this SELECT has a string for an alias")
                        .with_hint("Put an alias in double quotes, and a comma between two values."),
                );
            }
        }
        refuse([
            (select.into.is_some(), "SELECT INTO a table, or within a query,"),
            (select.top.is_some(), "SELECT TOP"),
            (!select.lateral_views.is_empty(), "LATERAL VIEW"),
            (!select.connect_by.is_empty(), "CONNECT BY"),
            (!select.cluster_by.is_empty(), "CLUSTER BY"),
            (!select.distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!select.sort_by.is_empty(), "SORT BY"),
        ])
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Error> {
        match factor {
            TableFactor::Table { name, args, with_hints, with_ordinality, sample, .. } => {
                refuse([
                    (args.is_some() && !with_hints.is_empty(), "WITH options on a table function"),
                    (*with_ordinality, "WITH ORDINALITY"),
                    (sample.is_some(), "TABLESAMPLE"),
                ])?;
                if args.is_none() { self.table_name(name) } else { ControlFlow::Continue(()) }
            }
            _ => refuse([
                (matches!(factor, TableFactor::Derived { sample: Some(_), .. }), "TABLESAMPLE"),
                (matches!(factor, TableFactor::Pivot { .. }), "PIVOT"),
                (matches!(factor, TableFactor::Unpivot { .. }), "UNPIVOT"),
                (matches!(factor, TableFactor::JsonTable { .. }), "JSON_TABLE"),
                (matches!(factor, TableFactor::OpenJsonTable { .. }), "OPENJSON"),
                (matches!(factor, TableFactor::XmlTable { .. }), "XMLTABLE"),
            ]),
        }
    }

    fn pre_visit_value(&mut self, value: &ValueWithSpan) -> ControlFlow<Error> {
        match &value.value {
            Value::Placeholder(text) if !text.starts_with('$') => {
                ControlFlow::Break(errors::syntax(value.span.start, PARAMETER_FORMS))
            }
            _ => ControlFlow::Continue(()),
        }
    }
}
