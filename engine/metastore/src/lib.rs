//! Everything that Skein remembers, in one SQLite database in the data directory.
//!
//! Each method of [`Metastore`] is one transaction, durable when it returns. Every call blocks, so
//! none may run on an async pool. Names are exact: the engine folds case, and looks through the
//! name listings for another spelling.
//!
//! An object is found by its name and then changed by its id. Ids are never reused, so a statement
//! cannot touch an object that took the name after the statement was authorised.

mod backup;
mod catalog_state;
mod catalogs;
mod database;
mod directory;
mod external_tables;
mod failure;
mod format;
mod grants;
mod key;
mod native_files;
mod native_tables;
mod noted_tables;
mod objects;
mod options;
mod registered_tables;
mod roles;
mod schemas;
mod secrets;
mod snapshot;
mod storages;
mod tokens;
mod types;
mod users;
mod verifier;
mod views;

pub use crate::backup::Backup;
pub use crate::catalogs::{Catalog, CatalogDefinition, CatalogId};
pub use crate::database::Metastore;
pub use crate::grants::{Grant, Holdings, Part};
pub use crate::key::MasterKey;
pub use crate::native_files::{Contents, DataFile};
pub use crate::native_tables::{NativeTable, NativeTableDefinition, NativeTableId};
pub use crate::objects::{Object, ObjectKind};
pub use crate::options::StoredOption;
pub use crate::registered_tables::{RegisteredTable, RegisteredTableDefinition, RegisteredTableId};
pub use crate::schemas::{PUBLIC_SCHEMA, STAGING_SCHEMA, Schema};
pub use crate::secrets::Secret;
pub use crate::storages::{Storage, StorageDefinition, StorageId};
pub use crate::tokens::{Token, TokenId};
pub use crate::types::CompositeType;
pub use crate::users::User;
pub use crate::verifier::Verifier;
pub use crate::views::View;
