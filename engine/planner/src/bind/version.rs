//! `AT (SNAPSHOT => 42)` and its kin.

use std::fmt::Display;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{cast, lit};
use datafusion::sql::planner::{PlannerContext, SqlToRel};
use skein_api::{Error, Result, UTC, VersionSelector, from_datafusion};
use skein_dialect::ast::{self, FunctionArg, FunctionArgExpr, TableVersion};

use super::context::Context;

pub(super) const SELECTORS: [&str; 4] = ["snapshot", "version", "timestamp", "ref"];

/// A past version, as a statement writes it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct At {
    /// In lower case.
    pub(super) selector: String,
    pub(super) value: Box<ast::Expr>,
}

impl At {
    pub(super) fn of(version: &TableVersion) -> Result<Self> {
        let parts = match version {
            TableVersion::TimestampAsOf(time) | TableVersion::ForSystemTimeAsOf(time) => {
                Some(("timestamp".to_owned(), time))
            }
            TableVersion::VersionAsOf(number) => Some(("version".to_owned(), number)),
            TableVersion::Function(call) => at_argument(call),
            TableVersion::Changes { .. } => None,
        };
        let (selector, value) = parts.ok_or_else(|| invalid(version))?;
        Ok(Self { selector, value: Box::new(value.clone()) })
    }
}

fn invalid(written: impl Display) -> Error {
    Error::invalid(format!("invalid table version {written}")).with_hint(
        "Write AT (SNAPSHOT => id), AT (VERSION => n), AT (TIMESTAMP => time) or AT (REF => 'name').",
    )
}

pub(super) fn version_selector(context: &Context<'_>, at: &At) -> Result<VersionSelector> {
    let invalid = || invalid(format_args!("AT({} => {})", at.selector.to_uppercase(), at.value));
    let value = SqlToRel::new(context)
        .sql_to_expr(*at.value.clone(), &DFSchema::empty(), &mut PlannerContext::new())
        .and_then(|expr| context.evaluate(expr))
        .map_err(from_datafusion)?;
    let number = || value.cast_to(&DataType::Int64).ok().and_then(|number| i64::try_from(number).ok());
    let number = || number().filter(|_| value.data_type().is_integer()).ok_or_else(invalid);
    match (at.selector.as_str(), value.clone()) {
        ("snapshot", _) => number().map(VersionSelector::Snapshot),
        ("version", _) => number().map(VersionSelector::Version),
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
