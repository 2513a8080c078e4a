//! Merging small files, and rewriting those with many deleted rows, in the background.
//!
//! Only neighbours are merged, so the rows keep their order. A file joins a merge only if what
//! follows it is not much smaller, so each row is rewritten a number of times that grows with the
//! logarithm of the table's size.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use skein_api::{ErrorKind, Result, ScanRequest};
use skein_files::{DataFile, plan_scan, read_in_order};
use tokio::runtime::Handle;

use super::draft::Draft;
use super::ledger::Ledger;
use super::table::data_files;

/// Lets the files of a burst of writes gather.
const DELAY: Duration = Duration::from_millis(100);
/// A file this small is cheap enough to rewrite at any time.
const TINY: u64 = 256 << 10;
const LARGEST_MERGE: u64 = 128 << 20;
/// A file is rewritten once one in this many of its rows is deleted.
const DEAD_SHARE: u64 = 5;

impl Ledger {
    pub(super) fn merge_soon(self: &Arc<Self>, runtime: &Handle) {
        if self.is_merge_due.swap(true, Ordering::SeqCst) {
            return;
        }
        let ledger = Arc::clone(self);
        runtime.spawn(async move {
            tokio::time::sleep(DELAY).await;
            match ledger.merge_once().await {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    tracing::warn!(error = ?error.to_string(), "could not merge the files of a table");
                }
                _ => {}
            }
        });
    }

    /// Its commit asks for the next.
    async fn merge_once(self: Arc<Self>) -> Result<()> {
        let turn = self.take_turn().await;
        self.is_merge_due.store(false, Ordering::SeqCst);
        let mut draft = Draft::with_turn(self, turn).await?;
        draft.merge_from(0).await?;
        draft.commit().await
    }
}

impl Draft {
    /// Rewrites the one run of files, from position `first` on, that is most due, if any is.
    pub(super) async fn merge_from(&mut self, first: usize) -> Result<()> {
        let mut files = data_files(&self.files.list[first..])?;
        let Some(run) = run_to_merge(&files) else { return Ok(()) };
        let (folder, schema) = (&self.ledger.folder, &self.shape.schema);
        let request = ScanRequest::whole(Arc::clone(schema));
        let scan = plan_scan(&self.shape.mapping, files.drain(run.clone()).collect(), &request)?;
        let rows =
            read_in_order(scan, Arc::clone(&folder.storage), request.schema, Arc::clone(&folder.task))?;
        let merged = folder.write(&self.shape, rows).await?;
        self.splice(first + run.start..first + run.end, merged);
        Ok(())
    }
}

/// The newest that there is.
fn run_to_merge(files: &[DataFile]) -> Option<Range<usize>> {
    let mut end = files.len();
    while let Some(last) = end.checked_sub(1) {
        let (mut start, mut size) = (last, files[last].size);
        while let Some(earlier) = files[..start].last()
            && earlier.size <= TINY.max(2 * size)
            && size + earlier.size <= LARGEST_MERGE
        {
            (start, size) = (start - 1, size + earlier.size);
        }
        if start < last || is_wasteful(&files[last]) {
            return Some(start..end);
        }
        end = last;
    }
    None
}

fn is_wasteful(file: &DataFile) -> bool {
    let deleted = file.deleted.count();
    deleted > 0 && (file.size <= TINY || deleted * DEAD_SHARE >= file.rows.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(size: u64) -> DataFile {
        DataFile { size, rows: Some(100), ..DataFile::default() }
    }

    #[test]
    fn a_small_file_does_not_drag_a_large_one_into_its_merge() {
        assert_eq!(run_to_merge(&[10 << 20, 900, 900].map(file)), Some(1..3));
        assert_eq!(run_to_merge(&[10 << 20, 900].map(file)), None);
        assert_eq!(run_to_merge(&[900, 900, 200 << 20, 100 << 20].map(file)), Some(0..2));
    }

    #[test]
    fn a_large_file_is_rewritten_once_a_fifth_of_it_is_deleted() {
        let mut large = file(200 << 20);
        (0..19).for_each(|row| _ = large.deleted.insert(row));
        assert_eq!(run_to_merge(std::slice::from_ref(&large)), None);
        large.deleted.insert(19);
        assert_eq!(run_to_merge(&[large]), Some(0..1));
    }

    #[test]
    fn steady_writes_leave_few_files_and_rewrite_each_byte_a_few_times() {
        let (mut files, mut rewritten) = (Vec::new(), 0);
        for _ in 0..1000 {
            files.push(file(1 << 20));
            while let Some(run) = run_to_merge(&files) {
                let size = files[run.clone()].iter().map(|file| file.size).sum();
                files.splice(run, [file(size)]);
                rewritten += size;
            }
        }
        assert!(files.len() <= 16, "{} files", files.len());
        assert!(rewritten <= 10 * (1000 << 20), "{rewritten} bytes");
    }
}
