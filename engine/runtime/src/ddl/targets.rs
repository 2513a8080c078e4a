//! What a `GRANT`, a `REVOKE` or an `OWNER TO` is about. Only superusers come here.

use skein_api::{Error, ErrorKind, Result};
use skein_dialect::{Name, QualifiedName, SourceKind, TableName, Target};
use skein_metastore::{Object, Part};
use skein_planner::{
    Among, Environment, NATIVE_CATALOG, find_namespace, find_table, schema_name, split_name,
};

use super::{no_such_namespace, optional, secrets};
use crate::environment::StatementEnvironment;
use crate::home::is_reserved_schema;

/// Whether a name within a source is looked up there. A grant can be revoked while its source is
/// down, or after its table has gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    FromSource,
    AsWritten,
}

pub(super) async fn resolve(
    environment: &StatementEnvironment,
    target: &Target,
    spelling: Spelling,
) -> Result<(Object, Part)> {
    let whole = |object| (object, Part::Whole);
    match target {
        Target::Server => Ok(whole(Object::SERVER)),
        Target::Database(name) if name.text == NATIVE_CATALOG => Ok(whole(Object::SERVER)),
        Target::Database(name) => Err(Error::not_found(format!("database {:?} does not exist", name.text))
            .with_hint(format!("The one database is {NATIVE_CATALOG:?}."))),
        Target::Secret(name) => secrets::find(environment, name).await.map(whole),
        Target::Schema(names) => schema(environment, names, spelling).await,
        Target::Table(name) => table(environment, name, spelling).await,
        Target::Source { kind, name, pattern } => source(environment, *kind, name, pattern.as_deref()).await,
    }
}

async fn schema(
    environment: &StatementEnvironment,
    names: &[Name],
    spelling: Spelling,
) -> Result<(Object, Part)> {
    let (catalog, levels) = match names {
        [catalog, levels @ ..] if !levels.is_empty() && catalog.text != NATIVE_CATALOG => {
            (QualifiedName::from(catalog.clone()), levels)
        }
        [name] | [_, name] => {
            return Ok((Object::schema(&environment.schema(Some(name)).await?), Part::Whole));
        }
        _ => return Err(Error::invalid("the name of a native schema has one part")),
    };
    let object = environment.home.find_catalog(&catalog).await?.definition.object();
    let namespace = match spelling {
        Spelling::AsWritten => dotted(levels),
        Spelling::FromSource => {
            let found = find_namespace(environment.catalog(&catalog).await?.catalog.as_ref(), levels).await?;
            schema_name(&found.ok_or_else(|| no_such_namespace(&object.name, levels))?)
        }
    };
    Ok((object, Part::Namespace(namespace)))
}

async fn table(
    environment: &StatementEnvironment,
    name: &TableName,
    spelling: Spelling,
) -> Result<(Object, Part)> {
    let (catalog, namespace, last) = split_name(name)?;
    let is_arrow = matches!(name, TableName::Arrow { .. });
    if let Some(catalog) =
        catalog.filter(|catalog| spelling == Spelling::AsWritten && catalog.name.text != NATIVE_CATALOG)
    {
        let path = dotted(namespace.iter().chain([last]));
        let object = environment.home.find_catalog(&catalog).await?.definition.object();
        return Ok((object, if is_arrow { Part::Pattern(path) } else { Part::Table(path) }));
    }
    let id = match (find_table(environment, name, Among::All).await, namespace) {
        // `catalog.table`, where no schema has such a table.
        (Err(missing), [catalog]) if missing.kind() == ErrorKind::NotFound && !is_arrow => {
            let found = optional(environment.home.find_catalog(&catalog.clone().into()).await, true)?;
            let is_two_parts = matches!(name, TableName::Dotted(parts) if parts.len() == 2);
            let object = found.filter(|_| is_two_parts).ok_or(missing)?.definition.object();
            return Ok((object, exactly(last.text.clone())?));
        }
        (found, _) => found?,
    };
    let schema = schema_name(&id.path.namespace);
    if id.is_native() && is_reserved_schema(&schema) {
        return Err(Error::invalid(format!("table {:?} takes no grants and has no owner", id.to_string()))
            .with_detail("It shows each user what is theirs."));
    }
    if id.is_native() {
        return Ok((Object::table(&schema, &id.path.name), Part::Whole));
    }
    let object = environment.home.find_catalog(&Name::exact(&id.catalog).into()).await?.definition.object();
    Ok((
        object,
        if is_arrow {
            exactly(id.path.to_string())?
        } else {
            Part::Table(format!("{schema}.{}", id.path.name))
        },
    ))
}

/// Two names are `schema.source` if there is such a source, and otherwise `source.pattern`.
async fn source(
    environment: &StatementEnvironment,
    kind: Option<SourceKind>,
    names: &[Name],
    pattern: Option<&str>,
) -> Result<(Object, Part)> {
    let part = |rest: &[Name]| match (rest, pattern) {
        ([], None) => Ok(Part::Whole),
        ([], Some(pattern)) => Ok(Part::Pattern(pattern.to_owned())),
        (_, None) => exactly(dotted(rest)),
        _ => Err(Error::invalid("a pattern follows [schema.]source")),
    };
    if let [schema, name, rest @ ..] = names {
        let qualified = QualifiedName { schema: Some(schema.clone()), name: name.clone() };
        let may_be_pattern = kind.is_none() && pattern.is_none();
        if let Some(object) = optional(find_source(environment, kind, &qualified).await, may_be_pattern)? {
            return Ok((object, part(rest)?));
        }
    }
    let (name, rest) = names.split_first().ok_or_else(|| Error::internal("a source has no name"))?;
    Ok((find_source(environment, kind, &name.clone().into()).await?, part(rest)?))
}

async fn find_source(
    environment: &StatementEnvironment,
    kind: Option<SourceKind>,
    name: &QualifiedName,
) -> Result<Object> {
    let catalog = environment.home.find_catalog(name).await.map(|catalog| catalog.definition.object());
    let storage = environment.visible_storage(name).await.map(|storage| storage.definition.object());
    match (kind, catalog, storage) {
        (Some(SourceKind::Catalog), catalog, _) => catalog,
        (Some(SourceKind::Storage), _, storage) => storage,
        (None, Ok(_), Ok(_)) => {
            Err(Error::invalid(format!("both a catalog and a storage are called {:?}", name.name.text))
                .with_hint("Write ON CATALOG or ON STORAGE."))
        }
        (None, catalog, storage) => storage.or(catalog),
    }
}

/// The pattern that matches one name.
fn exactly(name: String) -> Result<Part> {
    if name.contains('*') {
        return Err(Error::invalid(format!("{name:?} would be read as a pattern"))
            .with_hint("Write a pattern in single quotes: ON EXTERNAL SOURCE name => 'pattern'."));
    }
    Ok(Part::Pattern(name))
}

fn dotted<'a>(names: impl IntoIterator<Item = &'a Name>) -> String {
    names.into_iter().map(|name| name.text.as_str()).collect::<Vec<_>>().join(".")
}
