//! Every catalog's names as catalog, schema and table, for clients' trees and `information_schema`.
//!
//! Sources are asked side by side. One that fails or is slow drops out alone, as does a table that
//! cannot be opened.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, stream};
use skein_api::{Catalog, Error, Result, TablePath};
use skein_dialect::{Name, TableName};
use skein_metastore::STAGING_SCHEMA;
use skein_planner::{NATIVE_CATALOG, Privilege, TableColumns, TableId, schema_name};

use crate::environment::StatementEnvironment;
use crate::home::{Home, TEMP_SCHEMA, is_reserved_schema};
use crate::pattern::Pattern;
use crate::system::pg_catalog::table_oid;

const CONCURRENT_CALLS: usize = 32;

#[derive(Clone, Debug, Default)]
pub struct TableFilter {
    pub catalog: Pattern,
    pub schema: Pattern,
    pub table: Pattern,
    /// Its number in `pg_catalog`.
    pub oid: Option<i64>,
    /// Whether to open each table that matches, for its columns.
    pub with_columns: bool,
}

#[derive(Clone)]
pub struct ListedSchema {
    pub catalog: String,
    pub name: String,
    source: Arc<dyn Catalog>,
    namespace: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableKind {
    Ordinary,
    View,
    Temporary,
    System,
}

impl TableKind {
    /// As the standard's `table_type` has it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ordinary => "BASE TABLE",
            Self::View => "VIEW",
            Self::Temporary => "LOCAL TEMPORARY",
            Self::System => "SYSTEM TABLE",
        }
    }
}

pub struct ListedTable {
    pub schema: ListedSchema,
    pub name: String,
    /// Empty unless they were asked for.
    pub columns: TableColumns,
    pub(crate) is_view: bool,
    pub(crate) is_external: bool,
}

impl ListedTable {
    pub fn kind(&self) -> TableKind {
        match self.schema.name.as_str() {
            _ if self.schema.catalog != NATIVE_CATALOG => TableKind::Ordinary,
            _ if self.is_view => TableKind::View,
            STAGING_SCHEMA => TableKind::View,
            TEMP_SCHEMA => TableKind::Temporary,
            schema if is_reserved_schema(schema) => TableKind::System,
            _ => TableKind::Ordinary,
        }
    }

    fn id(&self) -> TableId {
        let path = TablePath { namespace: self.schema.namespace.clone(), name: self.name.clone() };
        TableId { catalog: self.schema.catalog.clone(), path }
    }
}

impl Home {
    /// In order, as are the other listings. Asks no source.
    pub(crate) async fn catalogs(&self) -> Result<Vec<String>> {
        let mut names: Vec<_> =
            self.visible_catalogs().await?.into_iter().map(|catalog| catalog.definition.name).collect();
        names.push(NATIVE_CATALOG.to_owned());
        names.sort();
        Ok(names)
    }

    pub(crate) async fn schemas(&self, catalog: &Pattern, schema: &Pattern) -> Result<Vec<ListedSchema>> {
        let catalogs: Vec<String> =
            self.catalogs().await?.into_iter().filter(|name| catalog.matches(name)).collect();
        let list = |catalog: String| async move {
            let listing = async {
                let source = self.catalog(&Name::exact(&catalog).into()).await?.catalog;
                let listed = |namespace: Vec<String>| ListedSchema {
                    catalog: catalog.clone(),
                    name: schema_name(&namespace),
                    source: Arc::clone(&source),
                    namespace,
                };
                Ok(source.list_namespaces().await?.into_iter().map(listed).collect())
            };
            self.unless_dead(&catalog, catalog != NATIVE_CATALOG, listing).await
        };
        let mut schemas = side_by_side(catalogs.into_iter().map(list)).await?;
        schemas.retain(|listed| schema.matches(&listed.name));
        schemas.sort_by(|a, b| (&a.catalog, &a.name).cmp(&(&b.catalog, &b.name)));
        Ok(schemas)
    }

    pub(crate) async fn tables(&self, filter: &TableFilter) -> Result<Vec<ListedTable>> {
        let schemas = self.schemas(&filter.catalog, &filter.schema).await?;
        let mut tables =
            side_by_side(schemas.into_iter().map(|schema| self.tables_in(schema, &filter.table))).await?;
        tables.retain(|table| filter.oid.is_none_or(|oid| oid == table_oid(table)));
        if filter.with_columns { self.open_all(tables).await } else { Ok(tables) }
    }

    /// Finds their columns.
    pub(crate) async fn open_all(&self, tables: Vec<ListedTable>) -> Result<Vec<ListedTable>> {
        side_by_side(tables.into_iter().map(|table| self.with_columns(table))).await
    }

    async fn tables_in(&self, schema: ListedSchema, pattern: &Pattern) -> Result<Vec<ListedTable>> {
        let is_source = schema.catalog != NATIVE_CATALOG;
        let mut names = self
            .unless_dead(&schema.catalog, is_source, schema.source.list_tables(&schema.namespace))
            .await?;
        if names.is_empty() {
            let defined =
                async { Ok(schema.source.list_defined_tables(&schema.namespace).await?.unwrap_or_default()) };
            names = self.unless_dead(&schema.catalog, is_source, defined).await?;
        }
        names.retain(|name| pattern.matches(name));
        names.sort();
        let home = schema.name.clone();
        let (views, external) = if is_source {
            Default::default()
        } else {
            self.engine
                .store
                .call(move |store| Ok((store.view_names(&home)?, store.external_table_names(&home)?)))
                .await?
        };
        let [views, external] = [views, external].map(HashSet::<String>::from_iter);
        let listed = |name| ListedTable {
            schema: schema.clone(),
            is_view: views.contains(&name),
            is_external: external.contains(&name),
            name,
            columns: TableColumns::default(),
        };
        Ok(names.into_iter().map(listed).collect())
    }

    async fn with_columns(&self, listed: ListedTable) -> Result<Vec<ListedTable>> {
        let id = listed.id();
        let asks_source = listed.is_view || listed.is_external || !id.is_native();
        let opening = async {
            let (_, columns) = StatementEnvironment::plain(self.clone()).columns(&id.full_name()).await?;
            Ok(vec![ListedTable { columns, ..listed }])
        };
        self.unless_dead(&id.catalog, asks_source, opening).await
    }

    /// What a source answers in time, or else nothing. Our own tables have no such excuse.
    async fn unless_dead<T>(
        &self,
        catalog: &str,
        asks_source: bool,
        call: impl Future<Output = Result<Vec<T>>>,
    ) -> Result<Vec<T>> {
        let outcome = match asks_source {
            false => call.await,
            true => tokio::time::timeout(self.engine.listing_timeout, call)
                .await
                .unwrap_or_else(|_| Err(Error::unavailable("no answer came in time"))),
        };
        outcome.or_else(|error| match error.kind() {
            skein_api::ErrorKind::Internal if !asks_source => Err(error),
            _ => {
                tracing::warn!(catalog, error = ?error.to_string(), "left something out of a listing");
                Ok(Vec::new())
            }
        })
    }
}

impl StatementEnvironment {
    /// Whoever may read a table or add to it may know its columns.
    pub(crate) async fn columns(&self, table: &TableName) -> Result<(TableId, TableColumns)> {
        let planner = &self.engine().planner;
        match planner.columns(self, table, Privilege::Select).await {
            Err(refusal) if refusal.kind() == skein_api::ErrorKind::PermissionDenied => {
                planner.columns(self, table, Privilege::Insert).await.map_err(|_| refusal)
            }
            outcome => outcome,
        }
    }
}

/// The calls' answers, joined in the calls' order.
async fn side_by_side<T>(
    calls: impl Iterator<Item = impl Future<Output = Result<Vec<T>>>>,
) -> Result<Vec<T>> {
    let mut answers = stream::iter(calls.collect::<Vec<_>>()).buffered(CONCURRENT_CALLS);
    let mut joined = Vec::new();
    while let Some(answer) = answers.next().await {
        joined.extend(answer?);
    }
    Ok(joined)
}
