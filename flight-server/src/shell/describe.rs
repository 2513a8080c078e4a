//! The answers to `\d`.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::DataType;
use skein_api::Result;
use skein_dialect::TableName;
use skein_runtime::{Rows, type_name};

use super::Backend;
use super::tables::{self, SYSTEM, Scope, TEMPORARY, identifier, literal, text_rows};
use crate::values::unprintable;

pub(super) async fn describe(backend: &Backend, table: Option<TableName>) -> Result<Rows> {
    match table {
        Some(table) => columns_of(backend, &table).await,
        None => all_tables(backend).await,
    }
}

async fn all_tables(backend: &Backend) -> Result<Rows> {
    let (scope, tables) = (Scope::of(backend).await?, tables::list(backend).await?);
    let rows = tables.iter().filter(|table| table.kind != SYSTEM).map(|table| {
        let kind = match table.kind.as_str() {
            "BASE TABLE" => "table",
            TEMPORARY => "temporary table",
            other => other,
        };
        [scope.spell(table), kind.to_lowercase()]
    });
    rows_of(["name", "kind"], &rows.collect::<Vec<_>>())
}

/// A listing is silent about a table that cannot be opened, and about the fields of a struct. So the
/// columns are those of a query, whose error says what is wrong or suggests a name.
async fn columns_of(backend: &Backend, table: &TableName) -> Result<Rows> {
    let schema = backend.describe(&format!("SELECT * FROM {table}")).await?;
    let nullable = nullability(backend, table).await?;
    let rows = schema.fields().iter().map(|field| {
        let nullable = nullable.get(field.name()).map(|answer| answer.to_lowercase());
        [field.name().clone(), full_type_name(field.data_type()), nullable.unwrap_or_default()]
    });
    rows_of(["column", "type", "nullable"], &rows.collect::<Vec<_>>())
}

/// `YES` or `NO` for each column. A query cannot tell, since all of its columns are nullable.
async fn nullability(backend: &Backend, table: &TableName) -> Result<HashMap<String, String>> {
    let Some(table) = Scope::of(backend).await?.find(backend, table).await? else {
        return Ok(HashMap::new());
    };
    let [catalog, schema, name] = [table.catalog, table.schema, table.name].map(|part| literal(&part));
    let query = format!(
        "SELECT column_name, is_nullable FROM information_schema.columns \
         WHERE table_catalog = {catalog} AND table_schema = {schema} AND table_name = {name}"
    );
    Ok(text_rows(backend, &query).await?.into_iter().map(|[column, answer]| (column, answer)).collect())
}

/// With digits and fields, which [`type_name`] leaves out.
fn full_type_name(data_type: &DataType) -> String {
    use DataType::*;
    match data_type {
        Decimal32(precision, scale)
        | Decimal64(precision, scale)
        | Decimal128(precision, scale)
        | Decimal256(precision, scale) => format!("NUMERIC({precision}, {scale})"),
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            format!("{}[]", full_type_name(item.data_type()))
        }
        Struct(fields) => {
            let fields = fields
                .iter()
                .map(|field| format!("{} {}", identifier(field.name()), full_type_name(field.data_type())));
            format!("STRUCT<{}>", fields.collect::<Vec<_>>().join(", "))
        }
        other => type_name(other),
    }
}

fn rows_of<const N: usize>(names: [&str; N], rows: &[[String; N]]) -> Result<Rows> {
    let columns = names.into_iter().enumerate().map(|(column, name)| {
        (name, Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row[column]))) as ArrayRef)
    });
    RecordBatch::try_from_iter(columns).map(Rows::of).map_err(unprintable)
}
