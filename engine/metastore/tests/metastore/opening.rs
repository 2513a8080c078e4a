use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use rusqlite::Connection;
use skein_error::{Error, ErrorKind};
use skein_metastore::{MasterKey, Metastore};
use tempfile::TempDir;

use crate::{fresh, reopen};

#[track_caller]
fn check_refused(directory: &TempDir, key: &MasterKey, kind: ErrorKind, cause: &str) -> Error {
    let error = Metastore::open(directory.path(), key).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
    error
}

fn text(key: impl AsRef<str>) -> MasterKey {
    MasterKey::Text(key.as_ref().into())
}

#[test]
fn a_new_directory_and_its_files_are_private() {
    let parent = TempDir::new().unwrap();
    let directory = parent.path().join("new/data");
    let _store = Metastore::open(&directory, &MasterKey::default()).unwrap();
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(&directory), 0o700);
    for file in ["key", "lock", "metastore.db", "metastore.db-shm", "metastore.db-wal"] {
        assert_eq!(mode(&directory.join(file)), 0o600, "{file}");
    }
}

#[test]
fn a_directory_is_open_once_at_a_time() {
    let (directory, store) = fresh();
    check_refused(&directory, &MasterKey::default(), ErrorKind::Conflict, "in use by another Skein process");
    drop(store);
    reopen(&directory);
}

#[test]
fn a_key_is_the_same_in_hex_in_base64_and_in_a_file() {
    let (directory, elsewhere) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let file = elsewhere.path().join("key");
    fs::write(&file, "AB".repeat(32) + "\n").unwrap();
    for key in [text("ab".repeat(32)), text(BASE64_STANDARD.encode([0xab; 32])), MasterKey::File(file)] {
        Metastore::open(directory.path(), &key).unwrap();
    }
    assert!(!directory.path().join("key").exists());
}

#[test]
fn a_wrong_key_is_refused_and_the_right_one_still_works() {
    let (directory, store) = fresh();
    drop(store);
    check_refused(&directory, &text("00".repeat(32)), ErrorKind::Invalid, "The master key is wrong.");
    assert!(reopen(&directory).user("admin").unwrap().is_some());
}

#[test]
fn a_missing_key_is_not_replaced() {
    let (directory, store) = fresh();
    drop(store);
    let file = directory.path().join("key");
    fs::remove_file(&file).unwrap();
    check_refused(&directory, &MasterKey::default(), ErrorKind::NotFound, "The master key is missing.");
    check_refused(&directory, &MasterKey::File(file.clone()), ErrorKind::NotFound, "Could not read key file");
    assert!(!file.exists());
}

#[test]
fn a_malformed_key_is_refused_without_being_shown() {
    let directory = TempDir::new().unwrap();
    for key in ["hunter2".to_owned(), "hunter22".repeat(8), "é".repeat(32), BASE64_STANDARD.encode([7; 16])]
    {
        let error =
            check_refused(&directory, &text(&key), ErrorKind::Invalid, "not 32 bytes in base64 or hex");
        assert!(!error.to_string().contains(&key));
    }
    assert_eq!(reopen(&directory).schema_names().unwrap(), ["public", "staging"]);
}

#[test]
fn a_newer_format_is_refused() {
    let (directory, store) = fresh();
    drop(store);
    Connection::open(directory.path().join("metastore.db"))
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    check_refused(&directory, &MasterKey::default(), ErrorKind::Unsupported, "has format version 999");
}

#[test]
fn a_file_that_is_not_ours_is_refused_and_left_alone() {
    let other_database =
        |path: &Path| Connection::open(path).unwrap().execute_batch("CREATE TABLE t (a)").unwrap();
    let other_file = |path: &Path| fs::write(path, "not a database\n".repeat(100)).unwrap();
    for create in [other_database, other_file] {
        let directory = TempDir::new().unwrap();
        let path = directory.path().join("metastore.db");
        create(&path);
        let before = fs::read(&path).unwrap();
        check_refused(&directory, &MasterKey::default(), ErrorKind::Invalid, "not a Skein metastore");
        assert_eq!(fs::read(&path).unwrap(), before);
    }
}
