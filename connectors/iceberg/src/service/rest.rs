//! The Iceberg REST protocol.
//!
//! The client in `iceberg-catalog-rest` is not used, only its request bodies: it does not escape
//! names, follows a catalog to any address that it gives, and reports a status only as text that
//! also quotes the reply, credentials included.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use iceberg::spec::TableMetadata;
use iceberg::{NamespaceIdent, TableIdent};
use iceberg_catalog_rest::{CommitTableRequest, CreateTableRequest};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use skein_api::{Error, Result, TablePath};
use tokio::sync::OnceCell;

use super::http::Http;
use super::{
    Change, Outcome, Service, namespace_exists, namespace_not_empty, no_namespace, no_table, table_exists,
};
use crate::definition::Definition;
use crate::metadata;

const LEVEL_SEPARATOR: &str = "\u{1f}";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const CONCURRENT_LISTINGS: usize = 8;

pub(crate) struct Rest {
    http: Http,
    warehouse: Option<String>,
    /// What the catalog wants before every route: empty, or ending in a slash.
    prefix: OnceCell<String>,
}

#[derive(Deserialize)]
struct Config {
    defaults: Option<HashMap<String, String>>,
    overrides: Option<HashMap<String, String>>,
}

/// A page of either listing. Some catalogs send null for an empty one.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Page {
    namespaces: Option<Vec<Vec<String>>>,
    identifiers: Option<Vec<TableIdent>>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct LoadedTable {
    metadata: Box<RawValue>,
}

impl Rest {
    pub(crate) fn new(uri: &str, warehouse: Option<&str>) -> Result<Self> {
        Ok(Self { http: Http::new(uri)?, warehouse: warehouse.map(str::to_owned), prefix: OnceCell::new() })
    }

    async fn request(&self, method: Method, route: &str) -> Result<RequestBuilder> {
        // Not `get_or_try_init`, which would make callers wait out a dead catalog one after another.
        let prefix = match self.prefix.get() {
            Some(prefix) => prefix,
            None => {
                let prefix = self.fetch_prefix().await?;
                self.prefix.get_or_init(|| async { prefix }).await
            }
        };
        Ok(self.http.request(method, &format!("{prefix}{route}")))
    }

    /// Of all that a catalog may configure, endpoints and credentials among it, only this is taken.
    async fn fetch_prefix(&self) -> Result<String> {
        let request = self.http.request(Method::GET, "config").query(&[("warehouse", &self.warehouse)]);
        let reply = self.http.send(request).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Err(self.http.refusal(&reply).with_hint("Check the options uri and warehouse."));
        }
        let Config { defaults, overrides } = self.http.parse(&reply)?;
        let prefix = [overrides, defaults].into_iter().flatten().find_map(|mut set| set.remove("prefix"));
        Ok(match prefix.as_deref().unwrap_or_default().trim_matches('/') {
            "" => String::new(),
            prefix => format!("{prefix}/"),
        })
    }

    /// Every page of a listing, or `None` if its namespace does not exist.
    async fn pages(&self, route: &str, parent: Option<&str>) -> Result<Option<Vec<Page>>> {
        let mut pages = Vec::new();
        let mut token: Option<String> = None;
        let mut seen = HashSet::new();
        while seen.insert(token.clone()) {
            let query = [("parent", parent), ("pageToken", token.as_deref())];
            let reply = self.http.send(self.request(Method::GET, route).await?.query(&query)).await?;
            if reply.status == StatusCode::NOT_FOUND {
                return Ok(None);
            }
            let mut page: Page = self.http.parse(&reply)?;
            token = page.next_page_token.take().filter(|token| !token.is_empty());
            pages.push(page);
            if token.is_none() {
                return Ok(Some(pages));
            }
        }
        Err(self.http.nonsense("A listing leads back to a page that it has already given."))
    }

    async fn children(&self, parent: Vec<String>) -> Result<Vec<Vec<String>>> {
        let joined = (!parent.is_empty()).then(|| parent.join(LEVEL_SEPARATOR));
        let pages = match self.pages("namespaces", joined.as_deref()).await? {
            Some(pages) => pages,
            None if parent.is_empty() => return Err(self.http.nonsense("It cannot list namespaces.")),
            // It was dropped since it was listed.
            None => Vec::new(),
        };
        // A catalog with one level may ignore `parent`, and give the top level again.
        let is_child = |child: &Vec<String>| child.len() > parent.len() && child.starts_with(&parent);
        Ok(pages.into_iter().filter_map(|page| page.namespaces).flatten().filter(is_child).collect())
    }
}

#[async_trait]
impl Service for Rest {
    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        let mut found = BTreeSet::new();
        let mut parents = vec![Vec::new()];
        while !parents.is_empty() {
            let listings = stream::iter(parents).map(|parent| self.children(parent));
            parents = listings.buffer_unordered(CONCURRENT_LISTINGS).try_concat().await?;
            parents.retain(|namespace| found.insert(namespace.clone()));
        }
        Ok(found.into_iter().collect())
    }

    async fn create_namespace(
        &self,
        namespace: &[String],
        properties: BTreeMap<String, String>,
    ) -> Result<()> {
        // Nothing is made that could not be named again.
        namespace_route(namespace)?;
        let body = json!({ "namespace": namespace, "properties": properties });
        let reply = self.http.send(self.request(Method::POST, "namespaces").await?.json(&body)).await?;
        match (reply.status, namespace) {
            (StatusCode::CONFLICT, _) => Err(namespace_exists(namespace)),
            (StatusCode::NOT_FOUND, [parent @ .., _]) if !parent.is_empty() => Err(no_namespace(parent)),
            _ => self.http.check(&reply),
        }
    }

    async fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        let reply = self.http.send(self.request(Method::DELETE, &namespace_route(namespace)?).await?).await?;
        match reply.status {
            StatusCode::NOT_FOUND => Err(no_namespace(namespace)),
            StatusCode::CONFLICT => Err(namespace_not_empty(namespace)),
            _ => self.http.check(&reply),
        }
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        let route = format!("{}/tables", namespace_route(namespace)?);
        let pages = self.pages(&route, None).await?.ok_or_else(|| no_namespace(namespace))?;
        Ok(pages.into_iter().filter_map(|page| page.identifiers).flatten().map(|table| table.name).collect())
    }

    async fn load_table(&self, path: &TablePath) -> Result<TableMetadata> {
        let reply = self.http.send(self.request(Method::GET, &table_route(path)?).await?).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Err(match reply.error_field("type").as_deref() {
                Some("NoSuchNamespaceException") => no_namespace(&path.namespace),
                _ => no_table(path),
            });
        }
        let table: LoadedTable = self.http.parse(&reply)?;
        metadata::parse(path, table.metadata.get().as_bytes())
    }

    async fn create_table(&self, path: &TablePath, definition: Definition) -> Result<()> {
        // Some catalogs report success for a name that is taken.
        let existing = self.http.send(self.request(Method::GET, &table_route(path)?).await?).await?;
        if existing.status.is_success() {
            return Err(table_exists(path));
        }
        let route = format!("{}/tables", namespace_route(&path.namespace)?);
        let body = CreateTableRequest {
            name: path.name.clone(),
            location: None,
            schema: definition.schema,
            partition_spec: Some(definition.partitioning.into_unbound()),
            write_order: None,
            stage_create: Some(false),
            properties: definition.properties,
        };
        let reply = self.http.send(self.request(Method::POST, &route).await?.json(&body)).await?;
        match reply.status {
            StatusCode::NOT_FOUND => Err(no_namespace(&path.namespace)),
            StatusCode::CONFLICT => Err(table_exists(path)),
            _ => self.http.check(&reply),
        }
    }

    async fn drop_table(&self, path: &TablePath) -> Result<()> {
        let request = self.request(Method::DELETE, &table_route(path)?).await?;
        let reply = self.http.send(request.query(&[("purgeRequested", "false")])).await?;
        match reply.status {
            StatusCode::NOT_FOUND => Err(no_table(path)),
            _ => self.http.check(&reply),
        }
    }

    async fn commit(&self, path: &TablePath, change: Change) -> Result<Outcome> {
        let namespace = NamespaceIdent::from_vec(path.namespace.clone()).ok();
        let body = CommitTableRequest {
            identifier: namespace.map(|namespace| TableIdent::new(namespace, path.name.clone())),
            requirements: change.requirements,
            updates: change.updates,
        };
        let request = self.request(Method::POST, &table_route(path)?).await?.json(&body);
        let reply = match self.http.send(request).await {
            Ok(reply) => reply,
            Err(error) => return Ok(Outcome::Unknown(error)),
        };
        match reply.status.as_u16() {
            200..300 => Ok(Outcome::Applied),
            404 => Err(no_table(path)),
            409 => Ok(Outcome::Overtaken),
            408 | 500.. => Ok(Outcome::Unknown(self.http.refusal(&reply))),
            _ => Err(self.http.refusal(&reply)),
        }
    }
}

fn namespace_route(namespace: &[String]) -> Result<String> {
    Ok(format!("namespaces/{}", segment(&namespace.join(LEVEL_SEPARATOR))?))
}

fn table_route(path: &TablePath) -> Result<String> {
    Ok(format!("{}/tables/{}", namespace_route(&path.namespace)?, segment(&path.name)?))
}

fn segment(name: &str) -> Result<String> {
    match name {
        // However these are escaped, the URL would name another resource.
        "" | "." | ".." => Err(Error::invalid(format!("{name:?} cannot be a name in a REST catalog"))),
        _ => Ok(utf8_percent_encode(name, ESCAPED).to_string()),
    }
}
