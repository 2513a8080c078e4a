//! The commands with which a client learns what the server has and can do.
//!
//! Each is its own ticket. Its rows are worked out in DoGet, and its schema is the one that the
//! specification gives it, to the last nullable flag: ADBC compares them.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow_flight::error::FlightError;
use arrow_flight::sql::metadata::{
    GetCatalogsBuilder, GetDbSchemasBuilder, GetTablesBuilder, SqlInfoData, XdbcTypeInfoData,
};
use arrow_flight::sql::{Command, CommandGetDbSchemas, CommandGetTableTypes, CommandGetTables};
use skein_api::{Error, Result};
use skein_runtime::{ListedTable, Pattern, TableFilter, TableKind};

use super::caller::Caller;
use super::columns::{describe_table_column, type_info};
use super::commands::unsupported;
use super::sql_info::sql_info;

/// DBeaver takes a type with `SYSTEM` in it for a system object.
const SYSTEM_TABLE: &str = "SYSTEM TABLE";
const TABLE: &str = "TABLE";
const VIEW: &str = "VIEW";

pub(super) struct Metadata {
    sql_info: SqlInfoData,
    type_info: XdbcTypeInfoData,
}

impl Metadata {
    pub(super) fn new() -> Result<Self> {
        Ok(Self { sql_info: sql_info()?, type_info: type_info().map_err(unbuilt)? })
    }

    pub(super) fn schema(&self, command: &Command) -> Result<SchemaRef> {
        Ok(match command {
            Command::CommandGetSqlInfo(_) => self.sql_info.schema(),
            Command::CommandGetXdbcTypeInfo(_) => self.type_info.schema(),
            Command::CommandGetCatalogs(_) => GetCatalogsBuilder::new().schema(),
            Command::CommandGetDbSchemas(_) => schemas_builder().schema(),
            Command::CommandGetTables(request) => tables_builder(request.include_schema).schema(),
            Command::CommandGetTableTypes(request) => request.into_builder().schema(),
            Command::CommandGetPrimaryKeys(_) => primary_keys(),
            Command::CommandGetImportedKeys(_)
            | Command::CommandGetExportedKeys(_)
            | Command::CommandGetCrossReference(_) => foreign_keys(),
            other => return Err(unsupported(other)),
        })
    }

    pub(super) async fn rows(&self, caller: &Caller, command: Command) -> Result<RecordBatch> {
        let session = caller.session();
        let built = match command {
            Command::CommandGetSqlInfo(request) => request.into_builder(&self.sql_info).build(),
            Command::CommandGetXdbcTypeInfo(request) => request.into_builder(&self.type_info).build(),
            Command::CommandGetCatalogs(_) => {
                let mut builder = GetCatalogsBuilder::new();
                session.catalogs().await?.into_iter().for_each(|catalog| builder.append(catalog));
                builder.build()
            }
            Command::CommandGetDbSchemas(CommandGetDbSchemas { catalog, db_schema_filter_pattern }) => {
                let mut builder = schemas_builder();
                for schema in session.schemas(exactly(catalog), like(db_schema_filter_pattern)).await? {
                    builder.append(schema.catalog, schema.name);
                }
                builder.build()
            }
            Command::CommandGetTables(request) => return tables(caller, request).await,
            Command::CommandGetTableTypes(_) => {
                let mut builder = CommandGetTableTypes {}.into_builder();
                [SYSTEM_TABLE, TABLE, VIEW].iter().for_each(|name| builder.append(name));
                builder.build()
            }
            // No table has keys.
            keys => Ok(RecordBatch::new_empty(self.schema(&keys)?)),
        };
        built.map_err(unbuilt)
    }
}

async fn tables(caller: &Caller, request: CommandGetTables) -> Result<RecordBatch> {
    let filter = TableFilter {
        catalog: exactly(request.catalog),
        schema: like(request.db_schema_filter_pattern),
        table: like(request.table_name_filter_pattern),
        oid: None,
        with_columns: request.include_schema,
    };
    let mut builder = tables_builder(request.include_schema);
    for table in caller.session().tables(filter).await? {
        let table_type = match table.kind() {
            TableKind::System => SYSTEM_TABLE,
            TableKind::View => VIEW,
            TableKind::Ordinary | TableKind::Temporary => TABLE,
        };
        if request.table_types.is_empty()
            || request.table_types.iter().any(|wanted| wanted.eq_ignore_ascii_case(table_type))
        {
            builder
                .append(
                    &table.schema.catalog,
                    &table.schema.name,
                    &table.name,
                    table_type,
                    &columns(caller, &table),
                )
                .map_err(unbuilt)?;
        }
    }
    builder.build().map_err(unbuilt)
}

fn columns(caller: &Caller, table: &ListedTable) -> Schema {
    let sent = caller.wire_types.schema(&Schema::new(table.columns.fields.clone()));
    Schema::new(sent.fields().iter().map(|field| describe_table_column(field, table)).collect::<Vec<_>>())
}

/// The engine does the filtering, so that it asks and opens no more than it must.
fn schemas_builder() -> GetDbSchemasBuilder {
    GetDbSchemasBuilder::new(None::<String>, None::<String>)
}

fn tables_builder(include_schema: bool) -> GetTablesBuilder {
    GetTablesBuilder::new(
        None::<String>,
        None::<String>,
        None::<String>,
        Vec::<String>::new(),
        include_schema,
    )
}

fn exactly(name: Option<String>) -> Pattern {
    name.map_or(Pattern::Any, |name| Pattern::OneOf(vec![name]))
}

fn like(pattern: Option<String>) -> Pattern {
    pattern.map_or(Pattern::Any, Pattern::Like)
}

fn primary_keys() -> SchemaRef {
    let key =
        [Field::new("key_name", DataType::Utf8, true), Field::new("key_sequence", DataType::Int32, false)];
    Arc::new(Schema::new(key_column("").into_iter().chain(key).collect::<Vec<_>>()))
}

fn foreign_keys() -> SchemaRef {
    let key = [
        Field::new("key_sequence", DataType::Int32, false),
        Field::new("fk_key_name", DataType::Utf8, true),
        Field::new("pk_key_name", DataType::Utf8, true),
        Field::new("update_rule", DataType::UInt8, false),
        Field::new("delete_rule", DataType::UInt8, false),
    ];
    Arc::new(Schema::new(
        key_column("pk_").into_iter().chain(key_column("fk_")).chain(key).collect::<Vec<_>>(),
    ))
}

fn key_column(prefix: &str) -> [Field; 4] {
    [("catalog_name", true), ("db_schema_name", true), ("table_name", false), ("column_name", false)]
        .map(|(name, nullable)| Field::new(format!("{prefix}{name}"), DataType::Utf8, nullable))
}

fn unbuilt(error: FlightError) -> Error {
    Error::internal("could not build a listing").with_detail(error)
}
