//! The filters that name catalogs, schemas or tables, so that no others need be asked or opened.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use skein_api::{Comparison, FieldPath, Predicate};

use crate::browse::TableFilter;
use crate::pattern::Pattern;

pub(super) enum Narrowing {
    Names(fn(&mut TableFilter) -> &mut Pattern, Vec<String>),
    Oid(i64),
}

impl Narrowing {
    pub(super) fn of(filter: &Expr) -> Option<Self> {
        let predicate = Predicate::of(filter)?;
        if let Predicate::Compare(FieldPath(column), Comparison::Eq, ScalarValue::Int64(Some(oid))) =
            &predicate
        {
            return matches!(column.first()?.as_str(), "attrelid" | "adrelid").then_some(Self::Oid(*oid));
        }
        let (FieldPath(column), names) = equalities(&predicate)?;
        let part: fn(&mut TableFilter) -> &mut Pattern = match column.first()?.as_str() {
            "catalog_name" | "table_catalog" => |filter| &mut filter.catalog,
            "schema_name" | "table_schema" => |filter| &mut filter.schema,
            "table_name" => |filter| &mut filter.table,
            _ => return None,
        };
        Some(Self::Names(part, names))
    }

    pub(super) fn apply(mut filter: TableFilter, narrowing: Self) -> TableFilter {
        match narrowing {
            Self::Names(part, names) => *part(&mut filter) = Pattern::OneOf(names),
            Self::Oid(oid) => filter.oid = Some(oid),
        }
        filter
    }
}

/// The column, and the texts that it must be one of.
fn equalities(predicate: &Predicate) -> Option<(FieldPath, Vec<String>)> {
    let (column, values) = match predicate {
        Predicate::Compare(column, Comparison::Eq, value) => (column, std::slice::from_ref(value)),
        Predicate::In(column, values) => (column, values.as_slice()),
        Predicate::Or(left, right) => {
            let ((column, mut names), (other, more)) = (equalities(left)?, equalities(right)?);
            names.extend(more);
            return (column == other).then_some((column, names));
        }
        _ => return None,
    };
    Some((
        column.clone(),
        values.iter().map(|value| Some(value.try_as_str()??.to_owned())).collect::<Option<_>>()?,
    ))
}
