//! Choosing the storage through which a user reaches a path.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use skein_api::{Error, Options, Result, Storage};
use skein_dialect::Privilege;
use skein_metastore::{self as stored, Metastore, Object, StorageDefinition, StorageId};
use skein_storage::{Allowance, Place, StorageType};

use super::secrets::{UsedSecrets, complete};
use super::{ReadyStorage, Sources, load_options, serves_paths, store_options};
use crate::access::{Rights, denied};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Intent {
    Read,
    Write,
}

/// Where a statement says that its credentials are.
pub(crate) enum Route {
    /// In whatever covers the path most closely.
    Nearest,
    Storage(Box<stored::Storage>),
    /// The options of a storage that lasts for the one statement.
    Inline(&'static StorageType, Options),
}

/// The handles hold connections, so each is kept for as long as all that it was made from stands.
#[derive(Default)]
pub(super) struct OpenStorages(Mutex<HashMap<Use, Handle>>);

type Handle = (Stamp, Arc<dyn Storage>);

/// A storage, what for, and by whom.
type Use = (StorageId, Intent, String);

/// The revision, the secret's version, what the user is allowed, and whether the owner is a superuser.
type Stamp = (i64, UsedSecrets, Allowance, bool);

impl Sources {
    /// A storage that has `location` in its scope, held to what the user may do. Dials nothing.
    pub(crate) async fn storage_for(
        &self,
        rights: &Arc<Rights>,
        location: &str,
        route: Route,
        intent: Intent,
    ) -> Result<Arc<dyn Storage>> {
        let storage = match route {
            Route::Nearest => self.nearest(rights, location, intent).await?,
            Route::Storage(storage) => self.granted(rights, *storage, intent).await?,
            Route::Inline(kind, options) => self.inline(rights, kind, &options).await?,
        };
        storage.locate(location).map(|_| storage)
    }

    async fn nearest(
        &self,
        rights: &Arc<Rights>,
        location: &str,
        intent: Intent,
    ) -> Result<Arc<dyn Storage>> {
        let (place, user) = (Arc::new(Place::of(location)?), Arc::clone(rights));
        let covered = Arc::clone(&place);
        let covering = move |store: &Metastore| {
            let all = store.storages()?;
            Ok((
                all.iter().map(|storage| storage.id).collect::<Vec<_>>(),
                covering_storages(store, all, &user, &covered)?,
            ))
        };
        let (ids, covering) = self.store.call(covering).await?;
        self.storages.0.lock().retain(|(id, ..), _| ids.contains(id));

        let mut refusal = None;
        for equally_near in covering.into_values().rev() {
            let mut usable = Vec::new();
            for storage in equally_near {
                match allowance(rights, &storage, intent) {
                    Err(error) => refusal = refusal.or(Some(error)),
                    // One that cannot be opened is not passed over: that would use other credentials.
                    Ok(_) => {
                        let open = self.granted(rights, storage, intent).await?;
                        match open.locate(location) {
                            Ok(_) => usable.push(open),
                            Err(error) => refusal = refusal.or(Some(error)),
                        }
                    }
                }
            }
            match usable.as_slice() {
                [] => {}
                [one] => return Ok(Arc::clone(one)),
                [one, other, ..] => return Err(tie("storage", one.name(), other.name(), location)),
            }
        }
        if !rights.holds(Privilege::SourceAdmin, &Object::SERVER) {
            return Err(refusal.unwrap_or_else(|| {
                Error::permission_denied(format!("permission denied for path {location:?}")).with_detail(
                    format_args!("User {:?} has been granted no storage that covers it.", rights.user),
                )
            }));
        }
        if place.is_local() {
            return skein_storage::allowed_folder(location, &self.policy);
        }
        let (kind, user, wanted) = (place.kind, Arc::clone(rights), location.to_owned());
        match self.store.call(move |store| nearest_secret(store, &user, &place, &wanted)).await? {
            Some(options) => self.inline(rights, kind, &options).await,
            None => Err(refusal.unwrap_or_else(|| {
                Error::invalid(format!("no storage covers path {location:?}")).with_hint(format!(
                    "Make one with CREATE STORAGE name TYPE = {} WITH (...).",
                    kind.keyword
                ))
            })),
        }
    }

    async fn granted(
        &self,
        rights: &Rights,
        storage: stored::Storage,
        intent: Intent,
    ) -> Result<Arc<dyn Storage>> {
        let allowance = allowance(rights, &storage, intent)?;
        let stored::Storage { id, revision, definition } = storage;
        let name = definition.name.clone();
        let unusable = |error: Error| error.context(format!("could not open storage {name:?}"));
        let ready = self
            .store
            .call(move |store| ReadyStorage::load(store, &definition, allowance))
            .await
            .map_err(unusable)?;
        let (key, stamp) = (
            (id, intent, rights.user.clone()),
            (revision, ready.options.secrets.clone(), ready.allowance.clone(), ready.is_superusers),
        );
        if let Some((_, open)) = self.storages.0.lock().get(&key).filter(|(opened, _)| *opened == stamp) {
            return Ok(Arc::clone(open));
        }
        let open = ready.open(&self.policy).map_err(unusable)?;
        self.storages.0.lock().insert(key, (stamp, Arc::clone(&open)));
        Ok(open)
    }

    async fn inline(
        &self,
        rights: &Rights,
        kind: &StorageType,
        options: &Options,
    ) -> Result<Arc<dyn Storage>> {
        rights.require(Privilege::SourceAdmin, &Object::SERVER)?;
        let name = options.text("secret").unwrap_or("inline credentials").to_owned();
        let (owner, kind, options) = (rights.user.clone(), kind.keyword.to_owned(), store_options(options));
        self.open_storage(StorageDefinition { schema: String::new(), name, owner, kind, options }).await
    }
}

/// To write to a folder is to list it too. Nothing is read through a handle for writing.
fn allowance(rights: &Rights, storage: &stored::Storage, intent: Intent) -> Result<Allowance> {
    let object = storage.definition.object();
    let Allowance::Granted { user, read, write } = rights.allowance(&object)? else {
        return Ok(Allowance::Whole);
    };
    match intent {
        Intent::Read if read.is_empty() => Err(denied(&user, Privilege::Select, object)),
        Intent::Read => Ok(Allowance::Granted { user, read, write: Vec::new() }),
        Intent::Write if write.is_empty() => Err(denied(&user, Privilege::Insert, object)),
        Intent::Write => Ok(Allowance::Granted { user, read: write.clone(), write }),
    }
}

/// Those that the user knows of and that cover a place, by how closely.
fn covering_storages(
    store: &Metastore,
    all: Vec<stored::Storage>,
    rights: &Rights,
    place: &Place,
) -> Result<BTreeMap<usize, Vec<stored::Storage>>> {
    let mut covering = BTreeMap::<_, Vec<_>>::new();
    for storage in all {
        let definition = &storage.definition;
        if definition.kind == place.kind.keyword && rights.sees(&definition.object()) {
            let own = load_options(place.kind.options, &definition.options)?;
            // Its secret may give it a url.
            let options = complete(store, own.clone(), &Rights::of(store, &definition.owner)?)
                .map_or(own, |whole| whole.options);
            if let Some(closeness) = place.covered_by(&options) {
                covering.entry(closeness).or_default().push(storage);
            }
        }
    }
    Ok(covering)
}

/// The options of a storage made from the secret whose SCOPE covers a place most closely.
fn nearest_secret(
    store: &Metastore,
    rights: &Rights,
    place: &Place,
    location: &str,
) -> Result<Option<Options>> {
    let mut covering = Vec::new();
    for secret in store.secrets()? {
        let options = place.kind.check([("secret", secret.name.as_str())])?;
        // This passes over those of other types, and those that the user may not use.
        if let Ok(whole) = complete(store, options.clone(), rights)
            && let Some(closeness @ 1..) = place.covered_by(&whole.options)
            && secret.owner.is_some_and(|owner| serves_paths(store, &owner))
        {
            covering.push((closeness, secret.name, options));
        }
    }
    covering.sort_by_key(|(closeness, ..)| *closeness);
    match covering.as_slice() {
        [.., (near, one, _), (nearest, other, _)] if near == nearest => {
            Err(tie("secret", one, other, location))
        }
        _ => Ok(covering.pop().map(|(.., options)| options)),
    }
}

fn tie(kind: &str, one: &str, other: &str, location: &str) -> Error {
    Error::invalid(format!("{kind}s {one:?} and {other:?} cover path {location:?} equally"))
        .with_hint(format!("Choose one with option {kind}."))
}
