//! Changes to a table's files that nobody sees until they are committed together.

use std::ops::Range;
use std::sync::Arc;

use skein_api::{Error, Result};
use skein_files::DeletedRows;
use skein_metastore::{Contents, DataFile};

use super::folder::Files;
use super::ledger::{Ledger, Turn};
use super::shape::Shape;

pub(super) struct Draft {
    pub(super) ledger: Arc<Ledger>,
    turn: Turn,
    /// Encoded. No ALTER can come between, since that takes a turn too.
    pub(super) columns: Vec<u8>,
    pub(super) shape: Shape,
    /// As they were when the draft began.
    base: Files,
    pub(super) files: Files,
}

impl Draft {
    /// Waits for any other draft of the table to end.
    pub(super) async fn begin(ledger: Arc<Ledger>) -> Result<Self> {
        let turn = ledger.take_turn().await;
        Self::with_turn(ledger, turn).await
    }

    pub(super) async fn with_turn(ledger: Arc<Ledger>, turn: Turn) -> Result<Self> {
        let (columns, files) = ledger.snapshot().await?;
        Ok(Self { ledger, turn, shape: Shape::decode(&columns)?, columns, base: files.clone(), files })
    }

    /// Takes what is now deleted of each file. One that has no row left goes.
    pub(super) fn set_deleted(&mut self, deleted: &[DeletedRows]) -> Result<()> {
        let left = self.files.list.iter().zip(deleted).filter(|(file, deleted)| deleted.count() < file.rows);
        let list = left.map(|(file, deleted)| Ok(DataFile { deleted: deleted.encode()?, ..file.clone() }));
        self.files.relist(list.collect::<Result<_>>()?, Files::default());
        Ok(())
    }

    /// Puts `new` files in the place of some of the list.
    pub(super) fn splice(&mut self, old: Range<usize>, new: Files) {
        let mut list = self.files.list.clone();
        list.splice(old, new.list.iter().cloned());
        self.files.relist(list, new);
    }

    /// How many files at the end of the list the draft has written.
    pub(super) fn own_files(&self) -> usize {
        self.files.without(&self.base).list.len()
    }

    /// Rows that were added to the table meanwhile stay, after the draft's.
    pub(super) async fn commit(self) -> Result<()> {
        let Self { ledger, turn, base, files, .. } = self;
        if files.list == base.list {
            return Ok(());
        }
        let new = files.without(&base);
        let change = move |contents: &mut Contents| {
            if !contents.files.starts_with(&base.list) {
                return Err(Error::conflict("the table was changed by another statement"));
            }
            contents.files.splice(..base.list.len(), files.list.iter().cloned());
            Ok(())
        };
        ledger.commit(Some(turn), new, change).await
    }
}
