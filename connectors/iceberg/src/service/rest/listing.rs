//! Listings of a REST catalog, over all their pages and levels.

use std::collections::{BTreeSet, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use reqwest::StatusCode;
use serde::Deserialize;
use skein_api::Result;

use super::client::Client;
use super::routes::query;
use crate::namespaces::Namespaces;
use crate::service::no_namespace;

const CONCURRENT_LISTINGS: usize = 8;

/// A page of either listing. Some catalogs send null for an empty one.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Page {
    namespaces: Option<Vec<Vec<String>>>,
    identifiers: Option<Vec<Identifier>>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct Identifier {
    name: String,
}

/// Asks nothing about what is not allowed, since the login may have no right to it.
pub(super) async fn namespaces(client: &Client, usable: &Namespaces) -> Result<Vec<Vec<String>>> {
    let mut level = match &usable.allowed {
        Some(roots) => for_each(roots.clone(), |root| if_it_exists(client, root)).await?,
        None => children(client, Vec::new()).await?,
    };
    let mut found = BTreeSet::new();
    loop {
        level.retain(|namespace| found.insert(namespace.clone()));
        if level.is_empty() || usable.is_flat {
            return Ok(found.into_iter().collect());
        }
        level = for_each(level, |parent| children(client, parent)).await?;
    }
}

pub(super) async fn tables(client: &Client, namespace: &[String]) -> Result<Vec<String>> {
    let url = client.routes().await?.tables(namespace)?;
    let pages = pages(client, &url, None).await?.ok_or_else(|| no_namespace(namespace))?;
    Ok(pages.into_iter().filter_map(|page| page.identifiers).flatten().map(|table| table.name).collect())
}

async fn for_each<F: Future<Output = Result<Vec<Vec<String>>>>>(
    namespaces: Vec<Vec<String>>,
    list: impl Fn(Vec<String>) -> F,
) -> Result<Vec<Vec<String>>> {
    stream::iter(namespaces).map(list).buffer_unordered(CONCURRENT_LISTINGS).try_concat().await
}

async fn if_it_exists(client: &Client, namespace: Vec<String>) -> Result<Vec<Vec<String>>> {
    let reply = client.get(&client.routes().await?.namespace(&namespace)?).await?;
    match reply.status {
        StatusCode::NOT_FOUND => Ok(Vec::new()),
        _ => client.http.check(&reply).map(|()| vec![namespace]),
    }
}

async fn children(client: &Client, parent: Vec<String>) -> Result<Vec<Vec<String>>> {
    let routes = client.routes().await?;
    let joined = (!parent.is_empty()).then(|| routes.parent(&parent));
    let pages = match pages(client, &routes.namespaces, joined.as_deref()).await? {
        Some(pages) => pages,
        None if parent.is_empty() => return Err(client.http.nonsense("It cannot list namespaces.")),
        // It was dropped since it was listed.
        None => Vec::new(),
    };
    // A catalog with one level may ignore `parent`, and give the top level again.
    let is_child = |child: &Vec<String>| child.len() > parent.len() && child.starts_with(&parent);
    let listed = pages.into_iter().filter_map(|page| page.namespaces).flatten();
    Ok(listed.filter(|child| is_child(child) && routes.namespace(child).is_ok()).collect())
}

/// Every page of a listing, or `None` if its namespace does not exist.
async fn pages(client: &Client, url: &str, parent: Option<&str>) -> Result<Option<Vec<Page>>> {
    let mut pages = Vec::new();
    let mut token: Option<String> = None;
    let mut seen = HashSet::new();
    while seen.insert(token.clone()) {
        let query = query(&[("parent", parent), ("pageToken", token.as_deref())]);
        let reply = client.get(&format!("{url}{query}")).await?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let mut page: Page = client.http.parse(&reply)?;
        token = page.next_page_token.take().filter(|token| !token.is_empty());
        pages.push(page);
        if token.is_none() {
            return Ok(Some(pages));
        }
    }
    Err(client.http.nonsense("A listing leads back to a page that it has already given."))
}
