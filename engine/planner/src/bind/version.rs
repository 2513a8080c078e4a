//! `AT (SNAPSHOT => 42)` and its kin.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{cast, lit};
use datafusion::sql::planner::{PlannerContext, SqlToRel};
use skein_api::{Error, Result, UTC, VersionSelector, from_datafusion};
use skein_dialect::ast::{self, FunctionArg, FunctionArgExpr, TableVersion};

use super::context::Context;

pub(super) fn version_selector(context: &Context<'_>, version: &TableVersion) -> Result<VersionSelector> {
    let invalid = || {
        Error::invalid(format!("invalid table version {version}")).with_hint(
            "Write AT (SNAPSHOT => id), AT (VERSION => n), AT (TIMESTAMP => time) or AT (REF => 'name').",
        )
    };
    let (kind, expr) = match version {
        TableVersion::TimestampAsOf(time) | TableVersion::ForSystemTimeAsOf(time) => {
            ("timestamp".to_owned(), time)
        }
        TableVersion::VersionAsOf(number) => ("version".to_owned(), number),
        TableVersion::Function(call) => at_argument(call).ok_or_else(invalid)?,
        TableVersion::Changes { .. } => return Err(invalid()),
    };
    let value = SqlToRel::new(context)
        .sql_to_expr(expr.clone(), &DFSchema::empty(), &mut PlannerContext::new())
        .and_then(|expr| context.evaluate(expr))
        .map_err(from_datafusion)?;
    match (kind.as_str(), value) {
        ("snapshot", ScalarValue::Int64(Some(id))) => Ok(VersionSelector::Snapshot(id)),
        ("version", ScalarValue::Int64(Some(number))) => Ok(VersionSelector::Version(number)),
        ("ref", name) => {
            Ok(VersionSelector::Reference(name.try_as_str().flatten().ok_or_else(invalid)?.to_owned()))
        }
        ("timestamp", time) if !time.data_type().is_numeric() => {
            let instant = cast(lit(time), DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())));
            match context.evaluate(instant).map_err(from_datafusion)? {
                ScalarValue::TimestampMicrosecond(Some(micros), _) => Ok(VersionSelector::Timestamp(micros)),
                _ => Err(invalid()),
            }
        }
        _ => Err(invalid()),
    }
}

/// The name, in lower case, and the value of `AT (name => value)`.
fn at_argument(call: &ast::Expr) -> Option<(String, &ast::Expr)> {
    let ast::Expr::Function(ast::Function { name, args: ast::FunctionArguments::List(list), .. }) = call
    else {
        return None;
    };
    match list.args.as_slice() {
        _ if !name.to_string().eq_ignore_ascii_case("at") => None,
        [FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. }]
        | [
            FunctionArg::ExprNamed {
                name: ast::Expr::Identifier(name),
                arg: FunctionArgExpr::Expr(value),
                ..
            },
        ] => Some((name.value.to_ascii_lowercase(), value)),
        _ => None,
    }
}
