//! All that the kernel sees of a storage: what was fetched for it beforehand.

use bytes::Bytes;
use delta_kernel::{
    FileMeta, FileSlice, KernelError, KernelResult, KernelResultIteratorStatic, StorageHandler,
};
use url::Url;

use super::read_only;

pub(crate) enum Fetched {
    /// The names in a segment of the log, in order. There is no `_last_checkpoint` to read.
    Listing(Vec<FileMeta>),
    /// The one file that will be asked for, whole.
    File(Bytes),
}

impl StorageHandler for Fetched {
    fn list_from(&self, start: &Url) -> KernelResult<KernelResultIteratorStatic<FileMeta>> {
        let Self::Listing(files) = self else { return Err(KernelError::file_not_found(start)) };
        let later = Vec::from_iter(files.iter().filter(|file| file.location > *start).cloned());
        Ok(Box::new(later.into_iter().map(Ok)))
    }

    fn read_files(&self, files: Vec<FileSlice>) -> KernelResult<KernelResultIteratorStatic<Bytes>> {
        let read = |(url, range): FileSlice| match (self, range) {
            (Self::File(bytes), None) => Ok(bytes.clone()),
            _ => Err(KernelError::file_not_found(url)),
        };
        Ok(Box::new(Vec::from_iter(files.into_iter().map(read)).into_iter()))
    }

    fn head(&self, file: &Url) -> KernelResult<FileMeta> {
        Err(KernelError::file_not_found(file))
    }

    fn copy_atomic(&self, _: &Url, _: &Url) -> KernelResult<()> {
        read_only()
    }

    fn put(&self, _: &Url, _: Bytes, _: bool) -> KernelResult<()> {
        read_only()
    }

    fn delete(&self, _: &Url) -> KernelResult<()> {
        read_only()
    }
}
