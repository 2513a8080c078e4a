//! A storage on its way to a worker, with the scope that it has here.

use std::sync::Arc;

use prost::Message;
use skein_api::{Error, Options, Result, Storage, StorageIdentity, StoragePassport};
use skein_proto::cluster::Grant;

use crate::{Allowance, Policy, StorageType};

pub(crate) fn of(name: &str, subject: &str, options: &Options, policy: &Policy) -> Result<StoragePassport> {
    let kind = StorageType::ALL.iter().find(|kind| kind.subject == subject);
    let kind = kind.ok_or_else(|| Error::internal("a storage is of no known type"))?;
    let grant = match &policy.allowance {
        Allowance::Whole => None,
        Allowance::Granted { user, read, .. } => Some(Grant { user: user.clone(), patterns: read.clone() }),
    };
    Ok(StoragePassport {
        name: name.to_owned(),
        kind: kind.keyword.to_owned(),
        options: options.to_settings(),
        grant,
        trusts_endpoint: policy.trusts_endpoint,
    })
}

/// Opens it on a worker. What was cached under an equal passport is found again, so the worker need
/// keep no credential between statements.
pub fn admit(passport: &StoragePassport, ambient_credentials: bool) -> Result<Arc<dyn Storage>> {
    let kind = StorageType::named(&passport.kind)?;
    let granted = |Grant { user, patterns }| Allowance::Granted { user, read: patterns, write: Vec::new() };
    let policy = Policy {
        ambient_credentials,
        trusts_endpoint: passport.trusts_endpoint,
        allowance: passport.grant.clone().map(granted).unwrap_or_default(),
        identity: Some(StorageIdentity::of(passport.encode_to_vec())),
        ..Policy::default()
    };
    crate::open(&passport.name, kind, Options::from_settings(kind.options, &passport.options)?, &policy)
}
