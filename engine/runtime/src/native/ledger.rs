//! The one record of what a table holds, and the turns that its editors take.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use skein_api::{Error, Result};
use skein_metastore::{Contents, Metastore, NativeTableId};
use tokio::runtime::Handle;
use tokio::sync::OwnedMutexGuard;

use super::folder::{Files, Folder};
use crate::store::Store;

/// Whoever has it is the only one who may change what is listed. Anyone may add to the end.
pub(super) type Turn = OwnedMutexGuard<()>;

/// There is one for each table that is in use.
pub(super) struct Ledger {
    pub(super) folder: Arc<Folder>,
    store: Store,
    home: Home,
    turns: Arc<tokio::sync::Mutex<()>>,
    pub(super) is_merge_due: AtomicBool,
}

pub(super) enum Home {
    Metastore(NativeTableId),
    /// The encoded columns, and files that are doomed from the start.
    Memory(Mutex<(Vec<u8>, Files)>),
}

impl Ledger {
    pub(super) fn new(folder: Arc<Folder>, store: Store, home: Home) -> Arc<Self> {
        Arc::new(Self { folder, store, home, turns: Arc::default(), is_merge_due: AtomicBool::new(false) })
    }

    pub(super) async fn take_turn(&self) -> Turn {
        Arc::clone(&self.turns).lock_owned().await
    }

    /// The encoded columns and the files, as of one moment.
    pub(super) async fn snapshot(&self) -> Result<(Vec<u8>, Files)> {
        match &self.home {
            Home::Memory(contents) => Ok(contents.lock().clone()),
            &Home::Metastore(id) => {
                let folder = Arc::clone(&self.folder);
                self.store.call(move |store| folder.hold_listed(|| store.contents(id))).await
            }
        }
    }

    /// Makes one atomic change, which lists the `new` files. Once begun, it runs to its end and keeps
    /// the `turn` until then, even if the caller is dropped.
    pub(super) async fn commit(
        self: &Arc<Self>,
        turn: Option<Turn>,
        new: Files,
        change: impl FnOnce(&mut Contents) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (ledger, runtime) = (Arc::clone(self), Handle::current());
        let commit = move |store: &Metastore| {
            ledger.apply(store, new, change)?;
            drop(turn);
            ledger.merge_soon(&runtime);
            Ok(())
        };
        self.store.call(commit).await
    }

    fn apply(
        &self,
        store: &Metastore,
        new: Files,
        change: impl FnOnce(&mut Contents) -> Result<()>,
    ) -> Result<()> {
        match &self.home {
            Home::Memory(kept) => {
                let (columns, files) = &mut *kept.lock();
                let mut contents = Contents { columns: columns.clone(), files: files.list.clone() };
                change(&mut contents)?;
                *columns = contents.columns;
                files.relist(contents.files, new);
                Ok(())
            }
            &Home::Metastore(id) => self.folder.publish(&new, || {
                let mut unlisted = HashSet::new();
                store.change_contents(id, |contents| {
                    unlisted.extend(contents.files.iter().map(|file| file.path.clone()));
                    change(contents)?;
                    contents.files.iter().for_each(|file| _ = unlisted.remove(&file.path));
                    Ok(())
                })?;
                Ok(Vec::from_iter(unlisted))
            }),
        }
    }
}

pub(super) fn altered_meanwhile() -> Error {
    Error::conflict("the table was altered by another statement").with_hint("Run the statement again.")
}
