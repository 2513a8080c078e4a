//! What no client can show yet: a second user, and the files in the data directory.
#![cfg(test)]

use std::path::Path;

use futures::TryStreamExt;
use skein_api::{ErrorKind, Result};
use skein_metastore::{Metastore, User, Verifier};
use skein_runtime::{Engine, EngineConfig, MasterKey, Outcome, Session};
use tempfile::TempDir;

fn open(data_dir: &Path) -> Engine {
    Engine::open(EngineConfig { data_dir: data_dir.to_owned(), ..EngineConfig::default() }).unwrap()
}

async fn run(session: &Session, sql: &str) -> Result<Outcome> {
    session.run(sql.to_owned()).await
}

async fn row_count(outcome: Outcome) -> usize {
    let Outcome::Rows(rows) = outcome else { panic!("the statement returned no rows") };
    rows.batches.try_fold(0, async |count, batch| Ok(count + batch.num_rows())).await.unwrap()
}

fn table_files(data_dir: &Path) -> usize {
    std::fs::read_dir(data_dir.join("tables")).unwrap().count()
}

#[tokio::test]
async fn a_stranger_is_refused_wherever_the_table_is_named_and_whether_or_not_it_exists() {
    let folder = TempDir::new().unwrap();
    let stranger =
        User { name: "stranger".to_owned(), superuser: false, verifier: Verifier::new("secret").unwrap() };
    Metastore::open(folder.path(), &MasterKey::default()).unwrap().create_user(&stranger).unwrap();
    let engine = open(folder.path());
    run(&engine.admin_session(), "CREATE TABLE salaries (n INT)").await.unwrap();
    let session = engine.log_in("stranger", "secret".into()).await.unwrap();

    for sql in [
        "SELECT * FROM salaries",
        "SELECT * FROM missing",
        "SELECT (SELECT max(n) FROM salaries)",
        "WITH unused AS (SELECT * FROM salaries) SELECT 1",
        "EXPLAIN SELECT count(*) FROM salaries",
        "INSERT INTO salaries VALUES (1)",
        "DROP TABLE salaries",
    ] {
        let refusal = run(&session, sql).await.err().map(|error| error.kind());
        assert_eq!(refusal, Some(ErrorKind::PermissionDenied), "{sql}");
    }
    let own_rows = run(&session, "WITH salaries AS (SELECT 1) SELECT * FROM salaries").await.unwrap();
    assert_eq!(row_count(own_rows).await, 1);
}

#[tokio::test]
async fn a_dropped_table_keeps_its_files_until_its_last_reader_is_done() {
    let folder = TempDir::new().unwrap();
    let session = open(folder.path()).admin_session();
    run(&session, "CREATE TABLE t AS SELECT n FROM generate_series(1, 100) n").await.unwrap();
    let unread = run(&session, "SELECT n FROM t").await.unwrap();

    run(&session, "DROP TABLE t").await.unwrap();
    assert_eq!(table_files(folder.path()), 1);
    assert_eq!(row_count(unread).await, 100);
    assert_eq!(table_files(folder.path()), 0);
}

#[tokio::test]
async fn opening_removes_the_files_of_a_write_that_never_committed() {
    let folder = TempDir::new().unwrap();
    run(&open(folder.path()).admin_session(), "CREATE TABLE t AS SELECT 1 AS n").await.unwrap();
    std::fs::write(folder.path().join("tables/abandoned.parquet"), "PAR1").unwrap();

    let session = open(folder.path()).admin_session();
    assert_eq!(table_files(folder.path()), 1);
    assert_eq!(row_count(run(&session, "SELECT n FROM t").await.unwrap()).await, 1);
}
