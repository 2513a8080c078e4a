//! The standard's listings, over every catalog. They are made by the same calls as a client's tree.

use arrow::datatypes::DataType;
use futures::FutureExt;
use skein_api::Result;

use super::{Definition, INFORMATION_SCHEMA};
use crate::browse::{ListedTable, TableFilter};
use crate::home::Home;
use crate::text_rows::{Row, int, row, text};
use crate::type_name;

pub(super) const SCHEMATA: Definition = Definition {
    schema: INFORMATION_SCHEMA,
    name: "schemata",
    columns: &[text("catalog_name"), text("schema_name")],
    rows: |home, filter| schemata(home, filter).boxed(),
};

pub(super) const TABLES: Definition = Definition {
    schema: INFORMATION_SCHEMA,
    name: "tables",
    columns: &[text("table_catalog"), text("table_schema"), text("table_name"), text("table_type")],
    rows: |home, filter| tables(home, filter).boxed(),
};

pub(super) const COLUMNS: Definition = Definition {
    schema: INFORMATION_SCHEMA,
    name: "columns",
    columns: &[
        text("table_catalog"),
        text("table_schema"),
        text("table_name"),
        text("column_name"),
        int("ordinal_position"),
        text("column_default").nullable(),
        text("is_nullable"),
        text("data_type"),
        text("type_name"),
        int("numeric_precision").nullable(),
        int("numeric_scale").nullable(),
    ],
    rows: |home, filter| columns(home, filter).boxed(),
};

pub(crate) async fn schemata(home: Home, filter: TableFilter) -> Result<Vec<Row>> {
    Ok(home
        .schemas(&filter.catalog, &filter.schema)
        .await?
        .iter()
        .map(|schema| row![schema.catalog, schema.name])
        .collect())
}

async fn tables(home: Home, filter: TableFilter) -> Result<Vec<Row>> {
    let describe =
        |table: &ListedTable| row![table.schema.catalog, table.schema.name, table.name, table.kind().name()];
    Ok(home.tables(&filter).await?.iter().map(describe).collect())
}

async fn columns(home: Home, filter: TableFilter) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for ListedTable { schema, name, columns, .. } in
        home.tables(&TableFilter { with_columns: true, ..filter }).await?
    {
        for ((field, declared), position) in columns.fields.iter().zip(&columns.declarations).zip(1_usize..) {
            let (precision, scale) = match field.data_type() {
                DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
                    (Some(precision), Some(scale))
                }
                _ => (None, None),
            };
            // Views are a layout of our own, which no client is sent.
            let sent =
                if *field.data_type() == DataType::Utf8View { &DataType::Utf8 } else { field.data_type() };
            rows.push(row![
                schema.catalog,
                schema.name,
                name,
                field.name(),
                position,
                declared.default.as_deref(),
                if field.is_nullable() { "YES" } else { "NO" },
                sent.to_string(),
                type_name(field.data_type()),
                precision,
                scale,
            ]);
        }
    }
    Ok(rows)
}
