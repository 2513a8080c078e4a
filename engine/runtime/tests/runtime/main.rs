//! What no client on this machine can show: a caller on a network, the files in the data directory, and a panic.
#![cfg(test)]

mod panics;

use std::path::Path;

use futures::TryStreamExt;
use skein_api::Result;
use skein_runtime::{Engine, EngineConfig, Origin, Outcome, Session};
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
async fn a_credential_is_refused_from_a_network_in_the_clear_and_nothing_else_is() {
    let folder = TempDir::new().unwrap();
    let admin = open(folder.path()).admin_session();
    let from = |address: &str, is_encrypted| {
        admin.called_from(Origin { address: Some(address.parse().unwrap()), is_encrypted })
    };
    let exposed = from("192.0.2.1", false);

    for sql in [
        "CREATE USER IF NOT EXISTS ada PASSWORD 'p'",
        "ALTER USER ada PASSWORD 'q'",
        "DROP TOKEN IF EXISTS t; CREATE TOKEN t FOR ada",
        "CREATE OR REPLACE PERSISTENT SECRET s (TYPE S3, KEY_ID 'k', SECRET 's')",
        "CREATE OR ALTER STORAGE inline TYPE = S3 WITH (region = 'r', access_key_id = 'k', secret_access_key = 's')",
        "ALTER STORAGE inline WITH (SECRET_ACCESS_KEY = 't')",
    ] {
        let refusal = run(&exposed, sql).await.err().unwrap();
        assert!(refusal.message().contains("needs TLS"), "{sql}: {refusal}");
        for private in [from("192.0.2.1", true), from("::ffff:127.0.0.1", false)] {
            run(&private, sql).await.map(drop).unwrap();
        }
    }
    let harmless =
        "CREATE ROLE r; GRANT r TO ada; CREATE STORAGE named TYPE = S3 WITH (region = 'r', secret = 's')";
    run(&exposed, harmless).await.map(drop).unwrap();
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
