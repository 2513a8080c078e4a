//! Enough of PostgreSQL's `pg_catalog` for psql. The catalog that a session is in stands for the database.
//!
//! It is made by the same calls as any other listing, and so shows only what the user may see. Its
//! functions, and the tables that would always be empty, are the dialect's.

mod relations;
mod types;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use futures::FutureExt;
use skein_api::Result;
use skein_dialect::PG_CATALOG;
use skein_metastore::{Metastore, Object, ObjectKind};
use skein_planner::NATIVE_CATALOG;

pub use self::types::{PgScalar, PgType};
use super::Definition;
use crate::access::ADMIN;
use crate::browse::ListedTable;
use crate::home::{Home, TEMP_SCHEMA};
use crate::pattern::Pattern;
use crate::text_rows::{Row, bigint, flag, int, no_list, row, text, time};

pub(super) const TABLES: &[Definition] = &[
    relations::ATTRIBUTES,
    relations::CLASSES,
    relations::DEFAULTS,
    relations::TABLES,
    relations::VIEWS,
    Definition {
        schema: PG_CATALOG,
        name: "pg_am",
        columns: &[bigint("oid"), text("amname")],
        rows: |_, _| async { Ok(Vec::new()) }.boxed(),
    },
    Definition {
        schema: PG_CATALOG,
        name: "pg_database",
        columns: &[
            bigint("oid"),
            text("datname"),
            bigint("datdba"),
            int("encoding").always("6"),
            text("datlocprovider").always("c"),
            text("datcollate").always("C"),
            text("datctype").always("C"),
            flag("datallowconn").always("true"),
            flag("datistemplate").always("false"),
            text("daticulocale").nullable(),
            text("daticurules").nullable(),
            no_list("datacl"),
        ],
        rows: |home, _| databases(home).boxed(),
    },
    Definition {
        schema: PG_CATALOG,
        name: "pg_index",
        columns: &[bigint("indexrelid"), bigint("indrelid")],
        rows: |_, _| async { Ok(Vec::new()) }.boxed(),
    },
    Definition {
        schema: PG_CATALOG,
        name: "pg_namespace",
        columns: &[bigint("oid"), text("nspname"), bigint("nspowner"), no_list("nspacl")],
        rows: |home, _| namespaces(home).boxed(),
    },
    Definition {
        schema: PG_CATALOG,
        name: "pg_roles",
        columns: &[
            bigint("oid"),
            text("rolname"),
            flag("rolsuper"),
            flag("rolcreaterole"),
            flag("rolcanlogin"),
            flag("rolinherit").always("true"),
            flag("rolcreatedb").always("false"),
            flag("rolreplication").always("false"),
            flag("rolbypassrls").always("false"),
            int("rolconnlimit").always("-1"),
            time("rolvaliduntil").nullable(),
        ],
        rows: |home, _| roles(home).boxed(),
    },
    Definition {
        schema: PG_CATALOG,
        name: "pg_type",
        columns: &[
            bigint("oid"),
            text("typname"),
            // Ours, for `format_type`.
            text("typsqlname"),
            int("typlen"),
            bigint("typelem"),
            bigint("typarray"),
            bigint("typnamespace").always("0"),
            text("typtype").always("b"),
            text("typdelim").always(","),
        ],
        rows: |_, _| async { Ok(types()) }.boxed(),
    },
];

/// It follows from the name, so it needs no keeping. PostgreSQL's 32 bits would collide.
fn oid(name: &[&str]) -> i64 {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    (hasher.finish() >> 11) as i64
}

pub(crate) fn table_oid(table: &ListedTable) -> i64 {
    oid(&[&table.schema.catalog, &table.schema.name, &table.name])
}

fn role_oid(name: &str) -> i64 {
    oid(&["", name])
}

fn current_catalog(home: &Home) -> Pattern {
    Pattern::OneOf(vec![home.settings.catalog.clone()])
}

/// Whoever owns a catalog owns all that is in it, and `admin` what is older than any user.
struct Owners {
    caller: String,
    catalogs: HashMap<String, String>,
    native: HashMap<Object, String>,
}

impl Owners {
    async fn read(home: &Home) -> Result<Self> {
        let all = home.engine.store.call(Metastore::owners).await?.into_iter();
        let (catalogs, native): (Vec<_>, Vec<_>) =
            all.partition(|(object, _)| object.kind == ObjectKind::Catalog);
        Ok(Self {
            caller: home.rights.user.clone(),
            catalogs: catalogs.into_iter().map(|(catalog, owner)| (catalog.name, owner)).collect(),
            native: native.into_iter().collect(),
        })
    }

    fn of_catalog(&self, catalog: &str) -> &str {
        self.catalogs.get(catalog).map_or(ADMIN, String::as_str)
    }

    fn of(&self, catalog: &str, object: &Object) -> &str {
        match catalog {
            NATIVE_CATALOG if object.schema == TEMP_SCHEMA => &self.caller,
            NATIVE_CATALOG => self.native.get(object).map_or(ADMIN, String::as_str),
            other => self.of_catalog(other),
        }
    }

    fn of_table(&self, table: &ListedTable) -> &str {
        self.of(&table.schema.catalog, &Object::table(&table.schema.name, &table.name))
    }
}

async fn databases(home: Home) -> Result<Vec<Row>> {
    let (names, owners) = (home.catalogs().await?, Owners::read(&home).await?);
    Ok(names.iter().map(|name| row![oid(&[name]), name, role_oid(owners.of_catalog(name))]).collect())
}

async fn namespaces(home: Home) -> Result<Vec<Row>> {
    let (schemas, owners) =
        (home.schemas(&current_catalog(&home), &Pattern::Any).await?, Owners::read(&home).await?);
    let rows = schemas.iter().map(|schema| {
        let owner = owners.of(&schema.catalog, &Object::schema(&schema.name));
        row![oid(&[&schema.catalog, &schema.name]), schema.name, role_oid(owner)]
    });
    Ok(rows.collect())
}

/// Those of `system.users`.
async fn roles(home: Home) -> Result<Vec<Row>> {
    let users = home.engine.store.call(Metastore::users).await?;
    let seen = users.iter().filter(|user| home.rights.acts_as(&user.name));
    Ok(seen
        .map(|user| {
            row![role_oid(&user.name), user.name, user.superuser, user.superuser, user.verifier.is_some()]
        })
        .collect())
}

fn types() -> Vec<Row> {
    let with_its_array = |scalar: PgScalar| {
        let (oid, facts) = (scalar as u32, scalar.facts());
        [
            row![oid, facts.name, facts.sql_name, facts.size, 0, facts.array_oid],
            row![facts.array_oid, format!("_{}", facts.name), format!("{}[]", facts.sql_name), -1, oid, 0],
        ]
    };
    PgScalar::ALL.into_iter().flat_map(with_its_array).collect()
}
