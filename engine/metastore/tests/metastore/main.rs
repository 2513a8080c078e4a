//! The metastore through its public API, on temporary directories.
#![cfg(test)]

mod access;
mod backup;
mod definitions;
mod native_tables;
mod opening;
mod users;

use secrecy::ExposeSecret;
use skein_error::Result;
use skein_metastore::{
    CatalogDefinition, MasterKey, Metastore, StorageDefinition, StorageId, StoredOption, User, Verifier,
};
use tempfile::TempDir;

const CREDENTIAL: &str = "planted-credential";

/// A new metastore with the user `admin`, whose password is [`CREDENTIAL`].
fn fresh() -> (TempDir, Metastore) {
    let directory = TempDir::new().unwrap();
    let store = reopen(&directory);
    let verifier = Verifier::new(CREDENTIAL).unwrap();
    store.create_user(&User { name: "admin".into(), superuser: true, verifier: Some(verifier) }).unwrap();
    (directory, store)
}

fn reopen(directory: &TempDir) -> Metastore {
    Metastore::open(directory.path(), &MasterKey::default()).unwrap()
}

/// The kind and text of the error that a call must give.
#[track_caller]
fn refusal<T: std::fmt::Debug>(result: Result<T>) -> String {
    let error = result.unwrap_err();
    format!("{:?}: {error}", error.kind())
}

fn options() -> Vec<StoredOption> {
    vec![
        StoredOption { key: "region".into(), value: "plain-region".into(), sensitive: false },
        StoredOption { key: "password".into(), value: CREDENTIAL.into(), sensitive: true },
    ]
}

fn exposed(options: &[StoredOption]) -> Vec<(String, String, bool)> {
    options
        .iter()
        .map(|option| (option.key.clone(), option.value.expose_secret().into(), option.sensitive))
        .collect()
}

fn storage(schema: &str, name: &str) -> StorageDefinition {
    StorageDefinition {
        schema: schema.into(),
        name: name.into(),
        owner: "admin".into(),
        kind: "S3".into(),
        options: options(),
    }
}

fn catalog(schema: &str, name: &str, storage: Option<StorageId>) -> CatalogDefinition {
    CatalogDefinition {
        schema: schema.into(),
        name: name.into(),
        owner: "admin".into(),
        kind: "KAFKA".into(),
        storage,
        link: None,
        options: options(),
    }
}
