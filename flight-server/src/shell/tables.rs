//! The tables in sight: how to spell each, and which one a name means.

use futures::TryStreamExt;
use skein_api::{Error, Result};
use skein_dialect::{Name, TableName};
use skein_runtime::Outcome;

use super::{Backend, keywords};
use crate::values::as_text;

const NATIVE_CATALOG: &str = "default";
/// The schema that is listed for a table with no namespace.
const NO_NAMESPACE: &str = "public";
pub(super) const SYSTEM: &str = "SYSTEM TABLE";
pub(super) const TEMPORARY: &str = "LOCAL TEMPORARY";

/// A row of `information_schema.tables`.
pub(super) struct Table {
    pub(super) catalog: String,
    pub(super) schema: String,
    pub(super) name: String,
    pub(super) kind: String,
}

/// Where the session looks for names.
pub(super) struct Scope {
    catalog: String,
    search_path: Vec<String>,
}

impl Scope {
    pub(super) async fn of(backend: &Backend) -> Result<Self> {
        let show =
            async |query| Ok::<_, Error>(text_rows::<1>(backend, query).await?.as_flattened().concat());
        let (catalog, search_path) = (show("SHOW catalog").await?, show("SHOW search_path").await?);
        Ok(Self { catalog, search_path: search_path.split(", ").map(str::to_owned).collect() })
    }

    /// As a statement would name it.
    pub(super) fn spell(&self, table: &Table) -> String {
        let Table { catalog, schema, name, kind } = table;
        let (name, is_current) = (identifier(name), *catalog == self.catalog);
        match catalog.as_str() {
            NATIVE_CATALOG if kind == TEMPORARY => name,
            NATIVE_CATALOG if is_current && self.search_path.first() == Some(schema) => name,
            NATIVE_CATALOG if is_current || kind == SYSTEM => format!("{}.{name}", identifier(schema)),
            _ if schema == NO_NAMESPACE => format!("{}=>{name}", identifier(catalog)),
            _ => format!("{}=>{}.{name}", identifier(catalog), namespace(schema)),
        }
    }

    /// The listed table that a name means.
    pub(super) async fn find(&self, backend: &Backend, name: &TableName) -> Result<Option<Table>> {
        let (catalog, path) = match name {
            TableName::Arrow { catalog, path, .. } => (Some(catalog), path.as_slice()),
            TableName::Dotted(parts) if parts.len() > 2 => (parts.first(), &parts[1..]),
            TableName::Dotted(path) => (None, path.as_slice()),
        };
        let Some((name, levels)) = path.split_last() else { return Ok(None) };
        let schema = Name {
            text: levels.iter().map(|level| level.text.as_str()).collect::<Vec<_>>().join("."),
            quoted: levels.iter().all(|level| level.quoted),
        };
        // How early the server would come upon a table, if at all.
        let rank = |table: &Table| match (catalog, levels) {
            (Some(catalog), _) if !means(catalog, &table.catalog) => None,
            (Some(_), []) => (table.schema == NO_NAMESPACE).then_some(0),
            (None, []) if table.kind == TEMPORARY => Some(0),
            (None, _) if table.catalog != self.catalog && ![SYSTEM, TEMPORARY].contains(&&*table.kind) => {
                None
            }
            (None, []) => self.search_path.iter().position(|schema| *schema == table.schema).map(|at| at + 1),
            _ => means(&schema, &table.schema).then_some(usize::from(schema.text != table.schema)),
        };

        // Other sources are asked only if the catalog is spelt in another case.
        let likely = literal(catalog.map_or(&self.catalog, |catalog| &catalog.text));
        for condition in [&format!("table_catalog IN ({likely}, '{NATIVE_CATALOG}')"), "true"] {
            let listed = list_where(backend, condition).await?.into_iter();
            let ranked = listed.filter(|table| means(name, &table.name) && rank(table).is_some());
            if let Some(table) = ranked.min_by_key(|table| (rank(table), table.name != name.text)) {
                return Ok(Some(table));
            }
        }
        Ok(None)
    }
}

pub(super) async fn list(backend: &Backend) -> Result<Vec<Table>> {
    list_where(backend, "true").await
}

async fn list_where(backend: &Backend, condition: &str) -> Result<Vec<Table>> {
    let query = format!(
        "SELECT table_catalog, table_schema, table_name, table_type FROM information_schema.tables \
         WHERE {condition} ORDER BY 1, 2, 3"
    );
    let rows = text_rows(backend, &query).await?.into_iter();
    Ok(rows.map(|[catalog, schema, name, kind]| Table { catalog, schema, name, kind }).collect())
}

pub(super) async fn text_rows<const N: usize>(backend: &Backend, query: &str) -> Result<Vec<[String; N]>> {
    let mut batches = match backend.run(query).await? {
        Outcome::Rows(rows) if rows.schema.fields().len() == N => rows.batches,
        _ => return Err(Error::bad_data("could not read the server's listing")),
    };
    let mut rows = Vec::new();
    while let Some(batch) = batches.try_next().await? {
        let columns = as_text(&batch)?;
        let row = |row| std::array::from_fn(|column| columns[column].value(row).to_owned());
        rows.extend((0..batch.num_rows()).map(row));
    }
    Ok(rows)
}

fn means(written: &Name, listed: &str) -> bool {
    written.text == listed || (!written.quoted && written.text.to_lowercase() == listed.to_lowercase())
}

/// A listing joins the levels of a namespace with dots.
fn namespace(schema: &str) -> String {
    if schema.split('.').any(str::is_empty) {
        return identifier(schema);
    }
    schema.split('.').map(identifier).collect::<Vec<_>>().join(".")
}

/// In quotes only if it needs them.
pub(super) fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_'))
        && !keywords::is_reserved(name);
    if is_plain { name.to_owned() } else { Name::exact(name).to_string() }
}

pub(super) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
