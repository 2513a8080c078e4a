//! The catalog that needs no service: names in the data directory, tables under the storage's root.
//!
//! These entries are durable, so every later release must read them:
//!
//! ```text
//! namespace/sales.emea       its properties, as a JSON object
//! table/sales.emea/orders    the location of its current metadata file
//! ```
//!
//! Within a name, every byte but an ASCII letter, a digit, `-` or `_` is percent-encoded.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use iceberg::TableUpdate;
use iceberg::spec::{FormatVersion, SortOrder, TableMetadata, TableMetadataBuilder};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::json;
use skein_api::counters::catalog_call;
use skein_api::{CatalogState, Error, Result, Storage, TablePath};
use skein_files::remove_files;
use tokio::sync::Mutex;
use uuid::Uuid;

use super::{
    Change, Loaded, Outcome, Service, namespace_exists, namespace_not_empty, no_namespace, no_table,
    table_exists,
};
use crate::definition::Definition;
use crate::{metadata, objects};

const NAMESPACES: &str = "namespace/";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
const MAX_FOLDER_CHARACTERS: usize = 64;

pub(crate) struct Embedded {
    state: Arc<dyn CatalogState>,
    storage: Arc<dyn Storage>,
    root: String,
    /// Held to add to a namespace or to drop one, each of which reads one key and sets another.
    structure: Mutex<()>,
}

impl Embedded {
    pub(crate) fn new(state: Arc<dyn CatalogState>, storage: Arc<dyn Storage>) -> Result<Self> {
        let root = storage.root().map(str::to_owned).ok_or_else(|| {
            Error::invalid(format!("storage {:?} has no url", storage.name()))
                .with_detail("The embedded catalog keeps its tables under the url of its storage.")
        })?;
        Ok(Self { state, storage, root, structure: Mutex::default() })
    }

    async fn namespace_properties(&self, namespace: &[String]) -> Result<String> {
        self.state.get(&namespace_key(namespace)).await?.ok_or_else(|| no_namespace(namespace))
    }

    /// The location of a table's current metadata file.
    async fn pointer(&self, path: &TablePath) -> Result<String> {
        match catalog_call(self.state.get(&table_key(path))).await? {
            Some(location) => Ok(location),
            None => self.namespace_properties(&path.namespace).await.and(Err(no_table(path))),
        }
    }

    /// Makes a staged table exist, unless its name has been taken.
    async fn publish_new(&self, path: &TablePath, table: &TableMetadata) -> Result<Outcome> {
        let _structure = self.structure.lock().await;
        self.namespace_properties(&path.namespace).await?;
        self.publish(path, None, table).await
    }

    /// Writes a metadata file and points the table at it, unless it has moved from `previous`.
    async fn publish(
        &self,
        path: &TablePath,
        previous: Option<&str>,
        new: &TableMetadata,
    ) -> Result<Outcome> {
        let version = previous.and_then(file_version).map_or(0, |version| version.saturating_add(1));
        let location = format!("{}/{version:05}-{}.metadata.json", metadata::folder(new), Uuid::new_v4());
        let bytes = serde_json::to_vec(new)
            .map_err(|error| Error::internal("could not encode table metadata").with_detail(error))?;
        objects::write(&*self.storage, &location, bytes.into()).await?;
        Ok(match self.state.compare_and_set(&table_key(path), previous, Some(&location)).await {
            Ok(true) => Outcome::Applied,
            Ok(false) => {
                remove_files(&*self.storage, &[location]).await;
                Outcome::Overtaken
            }
            Err(error) => Outcome::Unknown(error),
        })
    }

    /// The suffix keeps a table apart from a dropped namesake, and from names that look alike here.
    fn new_location(&self, path: &TablePath) -> String {
        let folders: Vec<_> =
            path.namespace.iter().chain([&path.name]).map(|name| folder_name(name)).collect();
        format!("{}/{}-{}", self.root, folders.join("/"), Uuid::new_v4().simple())
    }
}

#[async_trait]
impl Service for Embedded {
    async fn list_namespaces(&self) -> Result<Vec<Vec<String>>> {
        let entries = self.state.list(NAMESPACES).await?;
        let names = entries.iter().filter_map(|(key, _)| key.strip_prefix(NAMESPACES));
        Ok(names.map(|name| name.split('.').map(decode).collect()).collect())
    }

    async fn create_namespace(
        &self,
        namespace: &[String],
        properties: BTreeMap<String, String>,
    ) -> Result<()> {
        let _structure = self.structure.lock().await;
        for ancestor in (1..namespace.len()).map(|depth| &namespace[..depth]) {
            self.state.compare_and_set(&namespace_key(ancestor), None, Some("{}")).await?;
        }
        let properties = json!(properties).to_string();
        let created = self.state.compare_and_set(&namespace_key(namespace), None, Some(&properties)).await?;
        if created { Ok(()) } else { Err(namespace_exists(namespace)) }
    }

    async fn drop_namespace(&self, namespace: &[String]) -> Result<()> {
        let _structure = self.structure.lock().await;
        let key = namespace_key(namespace);
        let properties = self.namespace_properties(namespace).await?;
        for members in [tables_prefix(namespace), format!("{key}.")] {
            if !self.state.list(&members).await?.is_empty() {
                return Err(namespace_not_empty(namespace));
            }
        }
        let dropped = self.state.compare_and_set(&key, Some(&properties), None).await?;
        if dropped { Ok(()) } else { Err(no_namespace(namespace)) }
    }

    async fn list_tables(&self, namespace: &[String]) -> Result<Vec<String>> {
        self.namespace_properties(namespace).await?;
        let prefix = tables_prefix(namespace);
        let entries = self.state.list(&prefix).await?;
        Ok(entries.iter().filter_map(|(key, _)| key.strip_prefix(&prefix)).map(decode).collect())
    }

    async fn load_table(&self, path: &TablePath) -> Result<Loaded> {
        let file = self.pointer(path).await?;
        let metadata = metadata::parse(path, &objects::read(&*self.storage, &file).await?)?;
        Ok(Loaded { metadata, file: Some(file), keys: Vec::new() })
    }

    async fn stage_table(&self, path: &TablePath, definition: &Definition) -> Result<Loaded> {
        let Definition { schema, partitioning, mut properties } = definition.clone();
        let version = format_version(properties.remove("format-version").as_deref())?;
        let (order, location) = (SortOrder::unsorted_order(), self.new_location(path));
        let built = TableMetadataBuilder::new(schema, partitioning, order, location, version, properties)
            .and_then(TableMetadataBuilder::build)
            .map_err(|error| {
                Error::invalid("invalid Iceberg table definition").with_detail(error.message())
            })?;
        self.namespace_properties(&path.namespace).await?;
        if self.state.get(&table_key(path)).await?.is_some() {
            return Err(table_exists(path));
        }
        Ok(Loaded { metadata: built.metadata.into(), file: None, keys: Vec::new() })
    }

    async fn create_table(&self, path: &TablePath, definition: &Definition) -> Result<()> {
        let staged = self.stage_table(path, definition).await?;
        match self.publish_new(path, &staged.metadata).await? {
            Outcome::Applied => Ok(()),
            Outcome::Overtaken => Err(table_exists(path)),
            Outcome::Unknown(error) => Err(error),
        }
    }

    async fn drop_table(&self, path: &TablePath) -> Result<()> {
        loop {
            let location = self.pointer(path).await?;
            if self.state.compare_and_set(&table_key(path), Some(&location), None).await? {
                return Ok(());
            }
        }
    }

    async fn commit(&self, path: &TablePath, change: Change) -> Result<Outcome> {
        let (requirements, updates) = match change {
            Change::Update { requirements, updates } => (requirements, updates),
            Change::Create { staged, updates } => {
                return self.publish_new(path, &apply(path, staged.into_builder(None), updates)?).await;
            }
        };
        let Loaded { metadata: current, file, .. } = self.load_table(path).await?;
        if requirements.iter().any(|requirement| requirement.check(Some(&current)).is_err()) {
            return Ok(Outcome::Overtaken);
        }
        let updated = apply(path, current.model.into_builder(file.clone()), updates)?;
        self.publish(path, file.as_deref(), &updated).await
    }
}

fn apply(path: &TablePath, table: TableMetadataBuilder, updates: Vec<TableUpdate>) -> Result<TableMetadata> {
    let updated = updates.into_iter().try_fold(table, |table, update| update.apply(table));
    updated.and_then(TableMetadataBuilder::build).map(|built| built.metadata).map_err(|error| {
        Error::conflict(format!("could not commit to table {:?}", path.to_string()))
            .with_detail(error.message())
    })
}

fn format_version(property: Option<&str>) -> Result<FormatVersion> {
    match property {
        Some("1") => Ok(FormatVersion::V1),
        None | Some("2") => Ok(FormatVersion::V2),
        Some("3") => Ok(FormatVersion::V3),
        Some(other) => Err(Error::unsupported(format!("cannot create a table of format version {other:?}"))
            .with_hint("Use 1, 2 or 3.")),
    }
}

/// The 7 of `.../00007-<uuid>.metadata.json`.
fn file_version(location: &str) -> Option<u64> {
    location.rsplit_once('/')?.1.split_once('-')?.0.parse().ok()
}

fn folder_name(name: &str) -> String {
    let safe = |character: char| if character.is_ascii_alphanumeric() { character } else { '_' };
    name.chars().take(MAX_FOLDER_CHARACTERS).map(safe).collect()
}

fn namespace_key(namespace: &[String]) -> String {
    format!("{NAMESPACES}{}", encode_levels(namespace))
}

fn tables_prefix(namespace: &[String]) -> String {
    format!("table/{}/", encode_levels(namespace))
}

fn table_key(path: &TablePath) -> String {
    tables_prefix(&path.namespace) + &encode(&path.name)
}

fn encode_levels(namespace: &[String]) -> String {
    namespace.iter().map(|level| encode(level)).collect::<Vec<_>>().join(".")
}

fn encode(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}

fn decode(name: &str) -> String {
    percent_decode_str(name).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_keys_never_change() {
        let path = TablePath { namespace: vec!["a.b".into(), "Eu-1".into()], name: "x/é_%".into() };
        assert_eq!(namespace_key(&path.namespace), "namespace/a%2Eb.Eu-1");
        assert_eq!(table_key(&path), "table/a%2Eb.Eu-1/x%2F%C3%A9_%25");
    }
}
