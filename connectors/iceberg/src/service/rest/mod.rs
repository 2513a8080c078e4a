//! The Iceberg REST protocol.
//!
//! ```text
//! Rest, listing --routes--> client --login--> http, tls
//! ```
//!
//! The client in `iceberg-catalog-rest` is not used, only its request bodies: it does not escape
//! names, follows a catalog to any address that it gives, and reports a status only as text that
//! also quotes the reply, credentials included.

mod client;
mod http;
mod listing;
mod login;
mod routes;
mod tls;
mod vended;

use std::collections::BTreeMap;

use async_trait::async_trait;
use iceberg::spec::TableMetadata;
use iceberg::{NamespaceIdent, TableIdent, TableRequirement, TableUpdate};
use iceberg_catalog_rest::{CommitTableRequest, CreateTableRequest};
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use skein_api::{CatalogConfig, ErrorKind, Result, TablePath};

use self::client::Client;
use self::http::{Answer, Reply};
use self::vended::{Settings, StorageCredential};
use super::{
    Change, LAST_ADDED, Loaded, Outcome, Service, namespace_exists, namespace_not_empty, no_namespace,
    no_table, table_exists,
};
use crate::definition::Definition;
use crate::metadata;
use crate::namespaces::Namespaces;

pub(crate) struct Rest {
    client: Client,
    namespaces: Namespaces,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct LoadResult {
    metadata: Box<RawValue>,
    metadata_location: Option<String>,
    config: Option<Settings>,
    storage_credentials: Option<Vec<StorageCredential>>,
}

impl Rest {
    pub(crate) fn new(config: &CatalogConfig, namespaces: Namespaces) -> Result<Self> {
        Ok(Self { client: Client::new(config)?, namespaces })
    }

    async fn table_url(&self, path: &TablePath) -> Result<String> {
        self.client.routes().await?.table(path)
    }

    fn loaded(&self, path: &TablePath, reply: &Reply) -> Result<Loaded> {
        let LoadResult { metadata, metadata_location, config, storage_credentials } =
            self.client.http.parse(reply)?;
        let keys =
            if self.client.asks_for_keys() { vended::keys(config, storage_credentials) } else { Vec::new() };
        let metadata = metadata::parse(path, metadata.get().as_bytes())?;
        Ok(Loaded { metadata, file: metadata_location.filter(|file| !file.is_empty()), keys })
    }

    async fn create(&self, path: &TablePath, definition: &Definition, is_staged: bool) -> Result<Reply> {
        // Some catalogs report success for a name that is taken. Others deny a look at one that is not.
        match self.client.get(&self.table_url(path).await?).await {
            Ok(existing) if existing.status.is_success() => return Err(table_exists(path)),
            Err(error) if error.kind() != ErrorKind::PermissionDenied => return Err(error),
            _ => {}
        }
        let body = CreateTableRequest {
            name: path.name.clone(),
            location: None,
            schema: definition.schema.clone(),
            partition_spec: Some(definition.partitioning.clone().into_unbound()),
            write_order: None,
            stage_create: Some(is_staged),
            properties: definition.properties.clone(),
        };
        let url = self.client.routes().await?.tables(&path.namespace)?;
        let reply = settled(self.client.post(&url, &body).await?)?;
        match reply.status {
            StatusCode::NOT_FOUND => Err(no_namespace(&path.namespace)),
            StatusCode::CONFLICT => Err(table_exists(path)),
            _ => self.client.http.check(&reply).map(|()| reply),
        }
    }

    async fn delete(&self, path: &TablePath, purge: bool) -> Result<()> {
        let url = format!("{}?purgeRequested={purge}", self.table_url(path).await?);
        let reply = settled(self.client.delete(&url).await?)?;
        match reply.status {
            StatusCode::NOT_FOUND => Err(no_table(path)),
            _ => self.client.http.check(&reply),
        }
    }
}

#[async_trait]
impl Service for Rest {
    async fn greet(&self) -> Result<()> {
        self.client.greet().await
    }

    async fn log_in(&self) -> Result<()> {
        self.client.config().await.map(drop)
    }

    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        listing::namespaces(&self.client, &self.namespaces).await
    }

    async fn create_namespace(
        &self,
        namespace: &[String],
        properties: BTreeMap<String, String>,
    ) -> Result<()> {
        let routes = self.client.routes().await?;
        // Nothing is made that could not be named again.
        routes.namespace(namespace)?;
        let body = json!({ "namespace": namespace, "properties": properties });
        let reply = settled(self.client.post(&routes.namespaces, &body).await?)?;
        match (reply.status, namespace) {
            (StatusCode::CONFLICT, _) => Err(namespace_exists(namespace)),
            (StatusCode::NOT_FOUND, [parent @ .., _]) if !parent.is_empty() => Err(no_namespace(parent)),
            _ => self.client.http.check(&reply),
        }
    }

    async fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        let url = self.client.routes().await?.namespace(namespace)?;
        let reply = settled(self.client.delete(&url).await?)?;
        match reply.status {
            StatusCode::NOT_FOUND => Err(no_namespace(namespace)),
            StatusCode::CONFLICT => Err(namespace_not_empty(namespace)),
            // Older catalogs call this a bad request.
            _ if reply.is("NamespaceNotEmptyException") => Err(namespace_not_empty(namespace)),
            _ => self.client.http.check(&reply),
        }
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        listing::tables(&self.client, namespace).await
    }

    async fn load_table(&self, path: &TablePath) -> Result<Loaded> {
        let reply = self.client.get(&self.table_url(path).await?).await?;
        match reply.status {
            StatusCode::NOT_FOUND if reply.is("NoSuchNamespaceException") => {
                Err(no_namespace(&path.namespace))
            }
            StatusCode::NOT_FOUND => Err(no_table(path)),
            _ => self.loaded(path, &reply),
        }
    }

    async fn create_table(&self, path: &TablePath, definition: &Definition) -> Result<()> {
        self.create(path, definition, false).await.map(drop)
    }

    async fn stage_table(&self, path: &TablePath, definition: &Definition) -> Result<Loaded> {
        self.loaded(path, &self.create(path, definition, true).await?)
    }

    async fn drop_table(&self, path: &TablePath) -> Result<()> {
        self.delete(path, false).await
    }

    async fn purge_table(&self, path: &TablePath) -> Result<bool> {
        match self.delete(path, true).await {
            Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Unsupported) => Ok(false),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                Err(error.with_hint("Allow purging in the catalog, or drop the table without PURGE."))
            }
            outcome => outcome.map(|()| true),
        }
    }

    async fn commit(&self, path: &TablePath, change: Change) -> Result<Outcome> {
        let (requirements, updates) = match change {
            Change::Update { requirements, updates } => (requirements, updates),
            Change::Create { staged, updates } => {
                (vec![TableRequirement::NotExist], [recreate(&staged), updates].concat())
            }
        };
        let namespace = NamespaceIdent::from_vec(path.namespace.clone()).ok();
        let identifier = namespace.map(|namespace| TableIdent::new(namespace, path.name.clone()));
        let body = CommitTableRequest { identifier, requirements, updates };
        let reply = match self.client.post(&self.table_url(path).await?, &body).await? {
            Answer::Came(reply) => reply,
            Answer::Lost(error) => return Ok(Outcome::Unknown(error)),
        };
        match reply.status.as_u16() {
            200..300 => Ok(Outcome::Applied),
            404 if reply.is("NoSuchNamespaceException") => Err(no_namespace(&path.namespace)),
            404 => Err(no_table(path)),
            409 => Ok(Outcome::Overtaken),
            408 | 500.. => Ok(Outcome::Unknown(self.client.http.refusal(&reply))),
            _ => Err(self.client.http.refusal(&reply)),
        }
    }
}

/// The reply to a request that is not sent twice.
fn settled(answer: Answer) -> Result<Reply> {
    answer.reply().map_err(|error| error.with_hint("It may have made the change. Look before trying again."))
}

/// A catalog need not remember what it staged, so the commit builds the table from nothing.
fn recreate(staged: &TableMetadata) -> Vec<TableUpdate> {
    vec![
        TableUpdate::AssignUuid { uuid: staged.uuid() },
        TableUpdate::UpgradeFormatVersion { format_version: staged.format_version() },
        TableUpdate::AddSchema { schema: staged.current_schema().as_ref().clone() },
        TableUpdate::SetCurrentSchema { schema_id: LAST_ADDED },
        TableUpdate::AddSpec { spec: staged.default_partition_spec().as_ref().clone().into_unbound() },
        TableUpdate::SetDefaultSpec { spec_id: LAST_ADDED },
        TableUpdate::AddSortOrder { sort_order: staged.default_sort_order().as_ref().clone() },
        TableUpdate::SetDefaultSortOrder { sort_order_id: LAST_ADDED.into() },
        TableUpdate::SetLocation { location: staged.location().to_owned() },
        TableUpdate::SetProperties { updates: staged.properties().clone() },
    ]
}
