//! The functions of `pg_catalog`, each as the expression that it stands for.

use std::ops::ControlFlow;

use skein_error::{Error, Result};
use sqlparser::ast::{
    Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Value, visit_expressions,
    visit_expressions_mut,
};

use super::{absent, read, within_catalog};
use crate::Name;

const NO_TEXT: &str = "NULL::TEXT";

/// Each has the fewest arguments that it takes. Within a subquery, columns have names that no
/// argument would use.
const DEFINITIONS: &[(&str, usize, &str)] = &[
    ("col_description", 2, NO_TEXT),
    (
        "format_type",
        2,
        // A correlated subquery would become a join, and `\gdesc` counts on its VALUES staying in order.
        r#"(replace(
            array_element(
                (SELECT array_agg(typsqlname ORDER BY oid) FROM pg_catalog.pg_type),
                array_position((SELECT array_agg(oid ORDER BY oid) FROM pg_catalog.pg_type), $1::BIGINT)::BIGINT),
            'numeric',
            'numeric' || coalesce('(' || (nullif($2::INT, -1) - 4) / 65536 || ',' || ($2::INT - 4) % 65536 || ')', '')))"#,
    ),
    ("obj_description", 1, NO_TEXT),
    ("pg_encoding_to_char", 1, "CASE $1 WHEN 6 THEN 'UTF8' END"),
    // An expression is kept as its text.
    ("pg_get_expr", 2, "$1"),
    (
        "pg_get_userbyid",
        1,
        r#"(SELECT max("the name") FROM (SELECT oid, rolname FROM pg_catalog.pg_roles) AS "the role" ("the oid", "the name")
            WHERE "the oid" = $1)"#,
    ),
    (
        "pg_get_viewdef",
        1,
        r#"(SELECT max("the text") FROM (SELECT oid, definition FROM pg_catalog.pg_views) AS "the view" ("the oid", "the text")
            WHERE "the oid" = $1)"#,
    ),
    ("pg_size_pretty", 1, "($1::BIGINT || ' bytes')"),
    ("pg_table_is_visible", 1, "($1 IN (SELECT oid FROM pg_catalog.pg_class WHERE relisvisible))"),
    // Not known, as most tables lie elsewhere.
    ("pg_table_size", 1, "NULL::BIGINT"),
    ("shobj_description", 2, NO_TEXT),
];

pub(super) fn is_defined(word: &str) -> bool {
    DEFINITIONS.iter().any(|(name, ..)| name.eq_ignore_ascii_case(word))
}

/// With no schema, or that of `pg_catalog`.
pub(super) fn name_of(call: &Function) -> Option<String> {
    match call.name.0.as_slice() {
        [name] => Some(Name::from(name.as_ident()?).text),
        _ => within_catalog(&call.name),
    }
}

/// Gives what a call stands for, or else takes the schema off its name.
pub(super) fn restate(call: &mut Function) -> Result<Option<Expr>> {
    let Some(name) = name_of(call) else { return Ok(None) };
    call.name.0.drain(..call.name.0.len() - 1);
    match &call.args {
        FunctionArguments::Subquery(query) if name == "array" && absent::was_emptied(query) => {
            read("NULL::TEXT[]", |parser| parser.parse_expr()).map(Some)
        }
        FunctionArguments::List(list) => {
            let arguments = list.args.iter().map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => Some(argument),
                _ => None,
            });
            arguments.collect::<Option<Vec<_>>>().map_or(Ok(None), |arguments| expand(&name, &arguments))
        }
        _ => Ok(None),
    }
}

pub(super) fn expand(name: &str, arguments: &[&Expr]) -> Result<Option<Expr>> {
    let Some((_, fewest, definition)) = DEFINITIONS.iter().find(|(defined, ..)| *defined == name) else {
        return Ok(None);
    };
    if arguments.len() < *fewest {
        return Err(Error::invalid(format!("function {name:?} needs {fewest} argument(s)")));
    }
    // It is written out twice, so calls within calls would double at each level.
    if name == "format_type" && arguments.iter().skip(1).any(|modifier| has_subquery(modifier)) {
        return Err(Error::unsupported("a subquery as the modifier of format_type is not supported"));
    }
    let mut body = read(definition, |parser| parser.parse_expr())?;
    let _ = visit_expressions_mut(&mut body, |expr| {
        if let Expr::Value(value) = expr
            && let Value::Placeholder(place) = &value.value
            && let Some(argument) = arguments.get(usize::from(place == "$2"))
        {
            *expr = Expr::Nested(Box::new(Expr::clone(argument)));
        }
        ControlFlow::<()>::Continue(())
    });
    Ok(Some(body))
}

fn has_subquery(expr: &Expr) -> bool {
    let stop_at_one = |expr: &Expr| match expr {
        Expr::Subquery(_) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    visit_expressions(expr, stop_at_one).is_break()
}
