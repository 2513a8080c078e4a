//! From a table's name, as written, to the authorised and opened table.

use std::sync::Arc;

use skein_api::metrics::asking;
use skein_api::{Catalog, Error, ErrorKind, Result, Table, TablePath, TableRequest, VersionSelector};
use skein_dialect::{Name, QualifiedName, TableName};

use crate::{Environment, FileRequest, NamedCatalog, Privilege, TableId, View, pick};

pub(crate) struct OpenTable {
    pub(crate) id: TableId,
    pub(crate) reading: Reading,
    pub(crate) catalog: Arc<dyn Catalog>,
    pub(crate) table: Arc<dyn Table>,
}

/// What a statement says of a table besides its name.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Reading {
    pub(crate) version: Option<VersionSelector>,
    pub(crate) options: Vec<(String, String)>,
}

pub(crate) struct OpenView {
    pub(crate) id: TableId,
    pub(crate) view: View,
}

impl OpenView {
    pub(crate) fn keeps_no_versions(&self) -> Error {
        Error::unsupported(format!("view {:?} keeps no past versions", self.id.to_string()))
    }
}

/// What a name in FROM can mean.
#[derive(Clone)]
pub(crate) enum Opened {
    Table(Arc<OpenTable>),
    View(Arc<OpenView>),
}

/// Which of a catalog's tables a name may mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Among {
    All,
    /// Not those that it only discovers, such as the topics that no table was created for.
    Defined,
}

/// Where a name says to look.
struct Address {
    source: NamedCatalog,
    /// Several only for a bare name, which is looked for along the search path.
    namespaces: Vec<Vec<Name>>,
    name: Name,
}

impl Address {
    async fn of(environment: &dyn Environment, table: &TableName) -> Result<Self> {
        let (catalog, namespace, name) = split_name(table)?;
        let (catalog, namespaces) = match catalog {
            Some(catalog) => (catalog, vec![namespace.to_vec()]),
            None => environment.search_path(namespace, name),
        };
        Ok(Self { source: environment.catalog(&catalog).await?, namespaces, name: name.clone() })
    }

    fn id(&self, namespace: Vec<String>, name: &str) -> TableId {
        TableId { catalog: self.source.name.clone(), path: TablePath { namespace, name: name.to_owned() } }
    }

    fn as_written(&self) -> Option<TableId> {
        let namespace = self.namespaces.first()?.iter().map(|level| level.text.clone()).collect();
        Some(self.id(namespace, &self.name.text))
    }

    /// Hints at the nearest of `tables` or, if the namespace had none, at the nearest namespace.
    async fn suggest(&self, error: Error, tables: Vec<String>) -> Error {
        let Some(written) = self.as_written().filter(|_| tables.is_empty()) else {
            return error.suggest(&self.name.text, tables);
        };
        let wanted = schema_name(&written.path.namespace);
        let listed = self.source.catalog.list_namespaces().await.unwrap_or_default();
        let names: Vec<_> = listed.iter().map(|namespace| schema_name(namespace)).collect();
        if names.contains(&wanted) { error } else { error.suggest(&wanted, names) }
    }

    /// Looks through the catalog's listings. `Err(names)` inside holds the tables that it does have.
    async fn search(&self, among: Among) -> Result<Result<TableId, Vec<String>>> {
        let catalog = self.source.catalog.as_ref();
        let mut seen = Vec::new();
        for levels in &self.namespaces {
            let Some(namespace) = find_namespace(catalog, levels).await? else { continue };
            let names = match catalog.list_defined_tables(&namespace).await? {
                Some(defined) if among == Among::Defined => defined,
                // A definition wins over what the source offers, and is found while that is down.
                Some(defined) if pick("table", &self.name, &defined, |name| name)?.is_some() => defined,
                _ => catalog.list_tables(&namespace).await?,
            };
            if let Some(name) = pick("table", &self.name, &names, |name| name)? {
                return Ok(Ok(self.id(namespace, name)));
            }
            seen.extend(names);
        }
        Ok(Err(seen))
    }
}

/// A name's catalog, namespace and last part. A dotted name has a catalog only from three parts on.
pub fn split_name(table: &TableName) -> Result<(Option<QualifiedName>, &[Name], &Name)> {
    let (catalog, path) = match table {
        TableName::Arrow { schema, catalog, path } => {
            (Some(QualifiedName { schema: schema.clone(), name: catalog.clone() }), path.as_slice())
        }
        TableName::Dotted(parts) => match parts.as_slice() {
            [catalog, path @ ..] if path.len() >= 2 => {
                (Some(QualifiedName { schema: None, name: catalog.clone() }), path)
            }
            path => (None, path),
        },
    };
    let (name, namespace) = path.split_last().ok_or_else(|| Error::internal("a table name has no parts"))?;
    Ok((catalog, namespace, name))
}

/// A namespace as one name, for clients that know only `catalog.schema.table`.
pub fn schema_name(namespace: &[String]) -> String {
    if namespace.is_empty() { "public".to_owned() } else { namespace.join(".") }
}

/// The namespace that `levels` mean. Its levels may also be written as one name, joined by dots.
pub async fn find_namespace(catalog: &dyn Catalog, levels: &[Name]) -> Result<Option<Vec<String>>> {
    if levels.is_empty()
        && let Some(default) = catalog.default_namespace().await?
    {
        return Ok(Some(default));
    }
    let wanted = Name {
        text: schema_name(&levels.iter().map(|level| level.text.clone()).collect::<Vec<_>>()),
        quoted: levels.iter().all(|level| level.quoted),
    };
    let listed = catalog.list_namespaces().await?;
    if let Some(exact) = listed.iter().find(|listed| listed.iter().eq(levels.iter().map(|level| &level.text)))
    {
        return Ok(Some(exact.clone()));
    }
    let spelt = listed.into_iter().map(|levels| (schema_name(&levels), levels));
    Ok(pick("namespace", &wanted, spelt, |(name, _)| name)?.map(|(_, levels)| levels))
}

/// Finds a table without opening it, so that one that cannot be opened can still be dropped.
pub async fn find_table(environment: &dyn Environment, name: &TableName, among: Among) -> Result<TableId> {
    let address = Address::of(environment, name).await?;
    let others = match address.search(among).await? {
        Ok(id) => return Ok(id),
        Err(others) => others,
    };
    // The listings leave out what the user may not see, which is not the same as missing.
    if let Some(written) = address.as_written()
        && let Err(refusal) = environment.authorise(Privilege::Select, &written).await
        && refusal.kind() != ErrorKind::NotFound
    {
        return Err(refusal);
    }
    Err(address.suggest(no_such_table(name), others).await)
}

pub(crate) async fn open(
    environment: &dyn Environment,
    name: &TableName,
    reading: Reading,
    privilege: Privilege,
) -> Result<Opened> {
    let address = Address::of(environment, name).await?;
    let open = async |id: TableId| {
        environment.authorise(privilege, &id).await?;
        let Reading { version, options } = reading.clone();
        if id.is_native() && !options.is_empty() {
            return Err(Error::unsupported(format!(
                "table {:?} takes no options in a query",
                id.to_string()
            )));
        }
        if let Some(view) = environment.view(&id).await? {
            let view = OpenView { id, view };
            return if version.is_some() {
                Err(view.keeps_no_versions())
            } else {
                Ok(Opened::View(Arc::new(view)))
            };
        }
        let catalog = environment.external(&id).await?.unwrap_or_else(|| Arc::clone(&address.source.catalog));
        let request = TableRequest { path: id.path.clone(), registered: None, version, options };
        let table = asking(id.source(), "open", catalog.open_table(request)).await?;
        Ok(Opened::Table(Arc::new(OpenTable { id, reading: reading.clone(), catalog, table })))
    };

    // Most names are spelt right, and then no listing is needed.
    let written = address.as_written().ok_or_else(|| no_such_table(name))?;
    let failure = match open(written.clone()).await {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => error,
        // Listings join a namespace's levels with dots, which a catalog may refuse within one level.
        Err(error)
            if error.kind() == ErrorKind::Invalid
                && written.path.namespace.iter().any(|it| it.contains('.')) =>
        {
            error
        }
        outcome => return outcome,
    };
    match address.search(Among::All).await {
        Ok(Ok(id)) if id != written => open(id).await,
        _ if failure.kind() != ErrorKind::NotFound => Err(failure),
        // The table is there, so what is missing is a part of it.
        Ok(Ok(_)) => Err(failure),
        Ok(Err(others)) => {
            let error = failure.hint().into_iter().fold(no_such_table(name), Error::with_hint);
            Err(address.suggest(error, others).await)
        }
        Err(error) => Err(error),
    }
}

pub(crate) async fn open_files(
    environment: &dyn Environment,
    request: &FileRequest,
    version: Option<VersionSelector>,
) -> Result<Opened> {
    let (id, catalog) = (TableId::of_files(&request.location), environment.files(request).await?);
    let request = TableRequest { version: version.clone(), ..TableRequest::of(id.path.clone()) };
    let table = asking(id.source(), "open", catalog.open_table(request)).await?;
    let reading = Reading { version, options: Vec::new() };
    Ok(Opened::Table(Arc::new(OpenTable { id, reading, catalog, table })))
}

/// A table to write to, in the way that `privilege` allows.
pub(crate) async fn open_target(
    environment: &dyn Environment,
    name: &TableName,
    privilege: Privilege,
) -> Result<Arc<OpenTable>> {
    match open(environment, name, Reading::default(), privilege).await? {
        Opened::Table(table) => Ok(table),
        Opened::View(view) => {
            Err(Error::unsupported(format!("cannot {} view {:?}", action(privilege), view.id.to_string())))
        }
    }
}

/// Completes "cannot ... a table".
pub(crate) fn action(privilege: Privilege) -> &'static str {
    match privilege {
        Privilege::Update => "update",
        Privilege::Delete => "delete from",
        _ => "insert into",
    }
}

fn no_such_table(name: &TableName) -> Error {
    Error::not_found(format!("table {:?} does not exist", name.to_string().replace('"', "")))
}
