//! The tables of `pg_catalog` that tell of tables, views and their columns.

use std::collections::HashMap;

use futures::FutureExt;
use skein_api::Result;
use skein_dialect::PG_CATALOG;
use skein_metastore::Object;
use skein_planner::NATIVE_CATALOG;

use super::{Definition, Owners, PgType, current_catalog, oid, role_oid, table_oid};
use crate::browse::{ListedTable, TableFilter, TableKind};
use crate::home::Home;
use crate::text_rows::{Row, bigint, flag, int, no_list, row, text};

pub(super) const CLASSES: Definition = Definition {
    schema: PG_CATALOG,
    name: "pg_class",
    columns: &[
        bigint("oid"),
        text("relname"),
        bigint("relnamespace"),
        bigint("relowner"),
        text("relkind"),
        text("relpersistence"),
        // Ours, for `pg_table_is_visible`.
        flag("relisvisible"),
        bigint("relam").always("0"),
        bigint("reloftype").always("0"),
        bigint("reltablespace").always("0"),
        bigint("reltoastrelid").always("0"),
        int("relchecks").always("0"),
        flag("relhasindex").always("false"),
        flag("relhasrules").always("false"),
        flag("relhastriggers").always("false"),
        flag("relispartition").always("false"),
        flag("relrowsecurity").always("false"),
        flag("relforcerowsecurity").always("false"),
        text("relreplident").always("d"),
        no_list("relacl"),
        no_list("reloptions"),
    ],
    rows: |home, _| classes(home).boxed(),
};

pub(super) const ATTRIBUTES: Definition = Definition {
    schema: PG_CATALOG,
    name: "pg_attribute",
    columns: &[
        bigint("attrelid"),
        text("attname"),
        int("attnum"),
        bigint("atttypid"),
        int("atttypmod"),
        flag("attnotnull"),
        flag("atthasdef"),
        flag("attisdropped").always("false"),
        text("attidentity").always(""),
        text("attgenerated").always(""),
        text("attstorage").always("p"),
        text("attcompression").always(""),
        int("attstattarget").always("-1"),
    ],
    rows: |home, filter| attributes(home, filter.oid).boxed(),
};

pub(super) const DEFAULTS: Definition = Definition {
    schema: PG_CATALOG,
    name: "pg_attrdef",
    columns: &[bigint("adrelid"), int("adnum"), text("adbin")],
    rows: |home, filter| defaults(home, filter.oid).boxed(),
};

pub(super) const TABLES: Definition = Definition {
    schema: PG_CATALOG,
    name: "pg_tables",
    columns: &[text("schemaname"), text("tablename"), text("tableowner").nullable()],
    rows: |home, _| tables(home).boxed(),
};

pub(super) const VIEWS: Definition = Definition {
    schema: PG_CATALOG,
    name: "pg_views",
    columns: &[
        text("schemaname"),
        text("viewname"),
        text("viewowner").nullable(),
        text("definition").nullable(),
        // Ours, for `pg_get_viewdef`.
        bigint("oid"),
    ],
    rows: |home, _| views(home).boxed(),
};

async fn list(home: &Home, oid: Option<i64>) -> Result<Vec<ListedTable>> {
    home.tables(&TableFilter { catalog: current_catalog(home), oid, ..TableFilter::default() }).await
}

async fn classes(home: Home) -> Result<Vec<Row>> {
    let (tables, owners) = (list(&home, None).await?, Owners::read(&home).await?);
    // A bare name means a temporary table, or else the first on the search path.
    let rank = |table: &ListedTable| match table.kind() {
        TableKind::Temporary => Some(0),
        _ => {
            home.settings.search_path.iter().position(|schema| *schema == table.schema.name).map(|at| at + 1)
        }
    };
    let mut first = HashMap::new();
    for (name, rank) in tables.iter().filter_map(|table| Some((&table.name, rank(table)?))) {
        first.entry(name).and_modify(|best: &mut usize| *best = rank.min(*best)).or_insert(rank);
    }
    let rows = tables.iter().map(|table| {
        row![
            table_oid(table),
            table.name,
            oid(&[&table.schema.catalog, &table.schema.name]),
            role_oid(owners.of_table(table)),
            if table.is_view { "v" } else { "r" },
            if table.kind() == TableKind::Temporary { "t" } else { "p" },
            rank(table).is_some_and(|rank| first.get(&table.name) == Some(&rank)),
        ]
    });
    Ok(rows.collect())
}

async fn attributes(home: Home, oid: Option<i64>) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for table in home.open_all(list(&home, oid).await?).await? {
        let (oid, columns) =
            (table_oid(&table), table.columns.fields.iter().zip(&table.columns.declarations));
        rows.extend(columns.zip(1_usize..).map(|((field, declared), number)| {
            let (pg_type, has_default) = (PgType::of(field.data_type()), declared.default.is_some());
            row![
                oid,
                field.name(),
                number,
                pg_type.oid(),
                pg_type.modifier,
                !field.is_nullable(),
                has_default
            ]
        }));
    }
    Ok(rows)
}

/// Only native tables have any, so no source is asked.
async fn defaults(home: Home, oid: Option<i64>) -> Result<Vec<Row>> {
    let mut tables =
        if home.settings.catalog == NATIVE_CATALOG { list(&home, oid).await? } else { Vec::new() };
    tables.retain(|table| !table.is_view && !table.is_external && table.kind() != TableKind::System);
    let mut rows = Vec::new();
    for table in home.open_all(tables).await? {
        for (declared, number) in table.columns.declarations.iter().zip(1_usize..) {
            rows.extend(declared.default.as_ref().map(|default| row![table_oid(&table), number, default]));
        }
    }
    Ok(rows)
}

async fn tables(home: Home) -> Result<Vec<Row>> {
    let (tables, owners) = (list(&home, None).await?, Owners::read(&home).await?);
    let rows = tables.iter().filter(|table| !table.is_view).map(|table| {
        row![
            table.schema.name,
            table.name,
            Some(owners.of_table(table)).filter(|owner| home.rights.acts_as(owner))
        ]
    });
    Ok(rows.collect())
}

/// A view's text tells what it hides, so only its owner is shown it.
async fn views(home: Home) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for view in list(&home, None).await?.into_iter().filter(|table| table.is_view) {
        let (schema, name) = (view.schema.name.clone(), view.name.clone());
        let is_owned = home.rights.require_owner(&Object::table(&schema, &name)).is_ok();
        let stored = home.engine.store.call(move |store| store.native_table(&schema, &name)).await?;
        let stored = stored.filter(|_| is_owned).map(|stored| stored.definition);
        let (owner, text) = stored.map(|stored| (stored.owner, stored.view.map(|view| view.query))).unzip();
        rows.push(row![view.schema.name, view.name, owner, text.flatten(), table_oid(&view)]);
    }
    Ok(rows)
}
