//! Users, grants, secrets and views.
#![cfg(test)]

use secrecy::ExposeSecret;
use skein_dialect::{Grant, Name, Outside, Privilege, Statement, TableName, Target, parse, parse_with};

use super::outcome;

fn one(sql: &str) -> Statement {
    parse(sql).unwrap().pop().unwrap()
}

fn name(text: &str) -> Name {
    Name { text: text.to_owned(), quoted: false }
}

#[test]
fn the_word_for_a_kind_of_target_may_be_a_name() {
    let target = |on: &str| match one(&format!("GRANT SELECT ON {on} TO ROLE r, u")) {
        Statement::Grant(Grant { privileges, target, grantees }) => {
            assert_eq!((privileges, grantees), (vec![Privilege::Select], vec![name("r"), name("u")]));
            target
        }
        other => panic!("{other:?}"),
    };
    assert_eq!(target("catalog"), Target::Table(TableName::Dotted(vec![name("catalog")])));
    assert_eq!(target("schema.t"), Target::Table(TableName::Dotted(vec![name("schema"), name("t")])));
    assert_eq!(
        target("EXTERNAL SOURCE s.c => 'Orders_*'"),
        Target::Source { kind: None, name: vec![name("s"), name("c")], pattern: Some("Orders_*".to_owned()) }
    );
}

#[test]
fn a_grant_with_no_target_is_of_a_role_or_a_server_wide_privilege() {
    assert_eq!(outcome("GRANT analysts TO u; REVOKE a, b FROM u"), "GRANT ROLE; REVOKE ROLE");
    assert!(matches!(
        one("GRANT secret_admin, SOURCE_ADMIN TO u"),
        Statement::Grant(Grant { target: Target::Server, .. })
    ));
    assert!(outcome("GRANT SELECT TO u").contains("expected ON"));
    assert!(outcome("GRANT SELCT ON t TO u").ends_with("Did you mean \"SELECT\"?"));
}

#[test]
fn no_error_repeats_what_may_be_a_password() {
    for sql in [
        "CREATE USER u hunter2",
        "CREATE USER u PASSWORD hunter2",
        "ALTER USER u WITH PASSWORD 'a'hunter2'b'",
        "CREATE PERSISTENT SECRET s (TYPE S3, SECRET 'a' hunter2)",
        "CREATE PERSISTENT SECRET s (TYPE S3, SECRET = hunter2)",
        "CREATE PERSISTENT SECRET s hunter2",
        "CREATE PERSISTENT SECRET s (TYPE S3, PROVIDER hunter2)",
        "ALTER STORAGE s WITH (account_key = 'a' hunter2)",
    ] {
        let error = parse(sql).unwrap_err().to_string();
        assert!(!error.to_lowercase().contains("hunter2"), "{sql}: {error}");
    }
}

#[test]
fn values_come_from_outside_only_where_the_caller_fetches_them() {
    let sql =
        "CREATE USER u PASSWORD env('P'); CREATE STORAGE s TYPE = GCS WITH (k = FILE('f'), plain = env)";
    assert!(parse(sql).unwrap_err().message().contains("--init"));

    let fetch = |outside: Outside<'_>| Ok(format!("{outside:?}").into());
    let [Statement::CreateUser { attributes, .. }, Statement::CreateStorage(storage)] =
        &parse_with(sql, &fetch).unwrap()[..]
    else {
        panic!("other statements came back");
    };
    let values = attributes.password.iter().chain(storage.options.iter().map(|option| &option.value));
    assert_eq!(
        values.map(ExposeSecret::expose_secret).collect::<Vec<_>>(),
        ["Variable(\"P\")", "File(\"f\")", "env"]
    );
}

#[test]
fn a_view_keeps_the_text_of_its_query_alone() {
    let Statement::CreateView(view) = one("SELECT 'é';\nCREATE VIEW v (a) AS\n  SELECT /* é */ 1 -- done\n;")
    else {
        panic!("another statement came back");
    };
    assert_eq!(view.text.renaming(Vec::new()), "SELECT /* é */ 1");
}
