//! The standard's listings, over every catalog. They are made by the same calls as a client's tree.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, StringArray};
use arrow::datatypes::{DataType, FieldRef};
use datafusion::logical_expr::Expr;
use futures::FutureExt;
use skein_api::{Comparison, FieldPath, Predicate, Result};

use super::Definition;
use crate::browse::{ListedTable, Pattern, TableFilter, TableKind};
use crate::home::Home;
use crate::type_name;

const SCHEMA: &str = "information_schema";
const TEXT: DataType = DataType::Utf8;
const INT: DataType = DataType::Int32;

pub(super) const SCHEMATA: Definition = Definition {
    schema: SCHEMA,
    name: "schemata",
    columns: &[("catalog_name", TEXT), ("schema_name", TEXT)],
    rows: |home, filter| schemata(home, filter).boxed(),
};

pub(super) const TABLES: Definition = Definition {
    schema: SCHEMA,
    name: "tables",
    columns: &[("table_catalog", TEXT), ("table_schema", TEXT), ("table_name", TEXT), ("table_type", TEXT)],
    rows: |home, filter| tables(home, filter).boxed(),
};

pub(super) const COLUMNS: Definition = Definition {
    schema: SCHEMA,
    name: "columns",
    columns: &[
        ("table_catalog", TEXT),
        ("table_schema", TEXT),
        ("table_name", TEXT),
        ("column_name", TEXT),
        ("ordinal_position", INT),
        ("column_default", TEXT),
        ("is_nullable", TEXT),
        ("data_type", TEXT),
        ("type_name", TEXT),
        ("numeric_precision", INT),
        ("numeric_scale", INT),
    ],
    rows: |home, filter| columns(home, filter).boxed(),
};

async fn schemata(home: Home, filter: TableFilter) -> Result<Vec<ArrayRef>> {
    let schemas = home.schemas(&filter.catalog, &filter.schema).await?;
    Ok(vec![
        text(schemas.iter().map(|schema| &schema.catalog)),
        text(schemas.iter().map(|schema| &schema.name)),
    ])
}

async fn tables(home: Home, filter: TableFilter) -> Result<Vec<ArrayRef>> {
    let tables = home.tables(&filter).await?;
    let kinds = tables.iter().map(|table| match table.kind() {
        TableKind::Ordinary => "BASE TABLE",
        TableKind::Temporary => "LOCAL TEMPORARY",
        TableKind::System => "SYSTEM TABLE",
    });
    Ok(names(tables.iter()).into_iter().chain([text(kinds)]).collect())
}

async fn columns(home: Home, filter: TableFilter) -> Result<Vec<ArrayRef>> {
    let tables = home.tables(&TableFilter { with_columns: true, ..filter }).await?;
    let mut rows: Vec<(&ListedTable, &FieldRef, i32)> = Vec::new();
    for table in &tables {
        rows.extend(table.columns.fields().iter().zip(1..).map(|(field, position)| (table, field, position)));
    }
    let fields = || rows.iter().map(|(_, field, _)| field);
    let digits = |field: &FieldRef| match field.data_type() {
        DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
            Some((i32::from(*precision), i32::from(*scale)))
        }
        _ => None,
    };
    let details: [ArrayRef; 8] = [
        text(fields().map(|field| field.name())),
        Arc::new(Int32Array::from_iter_values(rows.iter().map(|(.., position)| *position))),
        Arc::new(StringArray::new_null(rows.len())),
        text(fields().map(|field| if field.is_nullable() { "YES" } else { "NO" })),
        // Views are a layout of our own, which no client is sent.
        text(fields().map(|field| match field.data_type() {
            DataType::Utf8View => TEXT.to_string(),
            other => other.to_string(),
        })),
        text(fields().map(|field| type_name(field.data_type()))),
        Arc::new(fields().map(|field| Some(digits(field)?.0)).collect::<Int32Array>()),
        Arc::new(fields().map(|field| Some(digits(field)?.1)).collect::<Int32Array>()),
    ];
    Ok(names(rows.iter().map(|(table, ..)| *table)).into_iter().chain(details).collect())
}

fn names<'a>(tables: impl Iterator<Item = &'a ListedTable> + Clone) -> [ArrayRef; 3] {
    [
        text(tables.clone().map(|table| &table.schema.catalog)),
        text(tables.clone().map(|table| &table.schema.name)),
        text(tables.map(|table| &table.name)),
    ]
}

fn text(values: impl Iterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(values.map(Some).collect::<StringArray>())
}

/// A filter that names catalogs, schemas or tables, so that no others need be asked or opened.
pub(super) struct Narrowing {
    part: fn(&mut TableFilter) -> &mut Pattern,
    names: Vec<String>,
}

impl Narrowing {
    pub(super) fn of(filter: &Expr) -> Option<Self> {
        let (FieldPath(column), names) = equalities(&Predicate::of(filter)?)?;
        let part: fn(&mut TableFilter) -> &mut Pattern = match column.first()?.as_str() {
            "catalog_name" | "table_catalog" => |filter| &mut filter.catalog,
            "schema_name" | "table_schema" => |filter| &mut filter.schema,
            "table_name" => |filter| &mut filter.table,
            _ => return None,
        };
        Some(Self { part, names })
    }

    pub(super) fn apply(mut filter: TableFilter, narrowing: Self) -> TableFilter {
        *(narrowing.part)(&mut filter) = Pattern::OneOf(narrowing.names);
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
