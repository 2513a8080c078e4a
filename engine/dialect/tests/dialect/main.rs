//! Text in; a statement, written back as canonical SQL, or an error out.

mod access;
mod errors;
mod limits;
mod queries;
mod random;
mod statements;
mod writes;

use std::fmt::Display;

use secrecy::ExposeSecret;
use skein_dialect::{CopyOptions, CreateTable, NamespaceName, Statement, WhenTaken, WithOption, parse};

#[track_caller]
fn check(sql: &str, expected: &str) {
    assert_eq!(outcome(sql), expected, "for {sql}");
}

/// For a statement that is already canonical.
#[track_caller]
fn check_same(sql: &str) {
    check(sql, sql);
}

fn outcome(sql: &str) -> String {
    match parse(sql) {
        Ok(statements) => join(statements.iter().map(render), "; "),
        Err(error) => format!("{:?}: {error}", error.kind()),
    }
}

fn render(statement: &Statement) -> String {
    let unless_exists = |given: &bool| if *given { "IF NOT EXISTS " } else { "" };
    let taken = |given: &WhenTaken| match given {
        WhenTaken::Fail => "",
        WhenTaken::Skip => "IF NOT EXISTS ",
        WhenTaken::Redefine => "OR ALTER ",
    };
    let if_it_exists = |given: &bool| if *given { "IF EXISTS " } else { "" };
    let namespace_name = |name: &NamespaceName| format!("{}=>{}", name.catalog, join(&name.levels, "."));
    match statement {
        Statement::Query(query) => query.to_string(),
        Statement::Explain { analyze, query } => {
            format!("EXPLAIN {}{query}", if *analyze { "ANALYZE " } else { "" })
        }
        Statement::Insert { table, columns, source } => {
            format!("INSERT INTO {table}{} {source}", list("", columns))
        }
        Statement::CreateTable(CreateTable {
            table,
            temporary,
            when_taken,
            columns,
            partition_by,
            options,
            query,
        }) => {
            let columns = columns.iter().map(|column| {
                format!(
                    "{} {}{}",
                    column.name,
                    column.data_type,
                    if column.nullable { "" } else { " NOT NULL" }
                )
            });
            let terms =
                partition_by.iter().map(|term| format!("{:?} {}", term.transform, join(&term.source, ".")));
            format!(
                "CREATE {}TABLE {}{table}{}{}{}{}",
                if *temporary { "TEMP " } else { "" },
                taken(when_taken),
                list("", columns),
                list("PARTITION BY ", terms),
                with(options),
                query.as_ref().map(|query| format!(" AS {query}")).unwrap_or_default(),
            )
        }
        Statement::DropTable { table, if_exists, purge } => {
            format!("DROP TABLE {}{table}{}", if_it_exists(if_exists), if *purge { " PURGE" } else { "" })
        }
        Statement::CreateSchema { name, if_not_exists } => {
            format!("CREATE SCHEMA {}{name}", unless_exists(if_not_exists))
        }
        Statement::DropSchema { name, if_exists, cascade } => {
            format!("DROP SCHEMA {}{name}{}", if_it_exists(if_exists), if *cascade { " CASCADE" } else { "" })
        }
        Statement::Update(edit) | Statement::Delete(edit) => {
            format!("{} {}{}: {}", statement.kind(), edit.table, list("", &edit.columns), edit.query)
        }
        Statement::CopyFrom(copy) => {
            format!(
                "COPY {}{} FROM {:?}{}",
                copy.table,
                list("", &copy.columns),
                copy.path,
                copy_options(&copy.options)
            )
        }
        Statement::CopyTo(copy) => {
            format!("COPY ({}) TO {:?}{}", copy.query, copy.path, copy_options(&copy.options))
        }
        Statement::CreateStorage(storage) => format!(
            "CREATE STORAGE {}{} TYPE = {}{}",
            taken(&storage.when_taken),
            storage.name,
            storage.storage_type.keyword(),
            with(&storage.options),
        ),
        Statement::DropStorage { name, if_exists } => {
            format!("DROP STORAGE {}{name}", if_it_exists(if_exists))
        }
        Statement::CreateCatalog(catalog) => format!(
            "CREATE {} CATALOG {}{}{}{}{}",
            catalog.keyword,
            taken(&catalog.when_taken),
            catalog.name,
            catalog.storage.as_ref().map(|storage| format!(" STORAGE {storage}")).unwrap_or_default(),
            match &catalog.link {
                Some(skein_dialect::Link::To(other)) => format!(" USING CATALOG {other}"),
                Some(skein_dialect::Link::Null) => " USING CATALOG NULL".to_owned(),
                None => String::new(),
            },
            with(&catalog.options),
        ),
        Statement::DropCatalog { keyword, name, if_exists } => {
            format!("DROP {keyword} CATALOG {}{name}", if_it_exists(if_exists))
        }
        Statement::Refresh { table } => format!("REFRESH {table}"),
        Statement::Archive { table, skips_missing } => {
            format!("ARCHIVE {table}{}", if *skips_missing { " SKIP MISSING" } else { "" })
        }
        Statement::CreateNamespace { namespace, if_not_exists, options } => {
            format!(
                "CREATE NAMESPACE {}{}{}",
                unless_exists(if_not_exists),
                namespace_name(namespace),
                with(options)
            )
        }
        Statement::DropNamespace { namespace, if_exists } => {
            format!("DROP NAMESPACE {}{}", if_it_exists(if_exists), namespace_name(namespace))
        }
        Statement::Set { name, value: Some(value) } => format!("SET {name} = '{value}'"),
        Statement::Set { name, value: None } => format!("SET {name} = DEFAULT"),
        Statement::CreateToken { name, user, valid_until } => {
            format!("CREATE TOKEN {name} FOR {user} UNTIL {valid_until:?}")
        }
        Statement::DropToken { name, if_exists } => format!("DROP TOKEN {name}, if it exists: {if_exists}"),
        Statement::Use(names) => format!("USE {}", join(names, ".")),
        Statement::Begin | Statement::Commit | Statement::Rollback => format!("{statement:?}"),
        Statement::Show { name } => format!("SHOW {name}"),
        other => other.kind().to_owned(),
    }
}

fn copy_options(options: &CopyOptions) -> String {
    let credentials =
        options.credentials.as_ref().map(|(kind, keys)| format!(" {}{}", kind.keyword(), with(keys)));
    format!(
        "{}{}{}",
        with(&options.pairs),
        list("BY ", &options.partition_by),
        credentials.unwrap_or_default()
    )
}

fn with(options: &[WithOption]) -> String {
    list("WITH ", options.iter().map(|option| format!("{} = '{}'", option.key, option.value.expose_secret())))
}

/// Nothing at all if there are no items.
fn list(keyword: &str, items: impl IntoIterator<Item = impl Display>) -> String {
    let items = join(items, ", ");
    if items.is_empty() { items } else { format!(" {keyword}({items})") }
}

fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
