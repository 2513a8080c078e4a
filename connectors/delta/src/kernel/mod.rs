//! Running `delta_kernel`, which blocks, and does its I/O through an engine of ours.
//!
//! Its default engine would fetch a presigned URL by itself, and would look for a file of another
//! bucket in the table's own. Here every URL becomes a location, and goes to the storage.

mod fetched;
mod readers;

use std::sync::Arc;

use delta_kernel::engine::arrow_expression::ArrowEvaluationHandler;
use delta_kernel::{
    Engine, EvaluationHandler, JsonHandler, KernelError, KernelResult, ParquetHandler, StorageHandler,
};
use skein_api::{Error, Result};
use tokio_util::sync::CancellationToken;

pub(crate) use self::fetched::Fetched;
use self::readers::Readers;
use crate::folder::Folder;
use crate::log::Segment;

pub(crate) const CONCURRENT_READS: usize = 16;

/// Does work that blocks on a segment of the log. Its reads fail once this future is dropped.
pub(crate) async fn run<T: Send + 'static>(
    segment: &Arc<Segment>,
    work: impl FnOnce(&dyn Engine) -> KernelResult<T> + Send + 'static,
) -> Result<T> {
    let abandoned = CancellationToken::new();
    let engine = SegmentEngine {
        listing: Arc::new(Fetched::Listing(segment.files.iter().map(|file| file.meta.clone()).collect())),
        readers: Arc::new(Readers::new(Arc::clone(segment), abandoned.clone())),
    };
    let _guard = abandoned.drop_guard();
    let outcome = off_the_pool(&segment.folder, move || work(&engine)).await?;
    outcome.map_err(|failure| explain(&segment.folder, failure))
}

/// The decoders panic on some damaged files.
pub(crate) async fn off_the_pool<T: Send + 'static>(
    folder: &Folder,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| folder.damaged("It could not be decoded."))
}

fn explain(folder: &Folder, failure: KernelError) -> Error {
    if let Some(ours) = Error::find_in(&failure) {
        return ours.clone();
    }
    match failure {
        KernelError::Backtraced { source, .. } => explain(folder, *source),
        KernelError::MaxCatalogVersion(_) => folder
            .unsupported("the feature catalogManaged")
            .with_detail("Only the catalog that manages it knows its newest commits."),
        KernelError::Unsupported(what) => {
            match what.strip_prefix("Feature '").and_then(|its| its.split_once('\'')) {
                Some((feature, _)) => folder.unsupported(&format!("the feature {feature}")),
                None => folder.unsupported("a part of the protocol").with_detail(sentence(&what)),
            }
        }
        KernelError::InvalidProtocol(why) => {
            folder.unsupported("a protocol of another form").with_detail(sentence(&why))
        }
        KernelError::Schema(why) => folder.unsupported("a kind of schema").with_detail(sentence(&why)),
        other => folder.damaged(sentence(&other.to_string())),
    }
}

/// A decoder's message may quote any byte, and some clients cut an error at a NUL.
fn sentence(message: &str) -> String {
    let message = message.trim_start_matches("Generic delta kernel error: ").trim_end_matches('.');
    format!("{}.", message.replace(char::is_control, "\u{FFFD}"))
}

fn read_only<T>() -> KernelResult<T> {
    Err(KernelError::generic_err(Error::internal("Delta tables are only read")))
}

struct SegmentEngine {
    listing: Arc<Fetched>,
    readers: Arc<Readers>,
}

impl Engine for SegmentEngine {
    fn evaluation_handler(&self) -> Arc<dyn EvaluationHandler> {
        Arc::new(ArrowEvaluationHandler)
    }

    fn storage_handler(&self) -> Arc<dyn StorageHandler> {
        self.listing.clone()
    }

    fn json_handler(&self) -> Arc<dyn JsonHandler> {
        self.readers.clone()
    }

    fn parquet_handler(&self) -> Arc<dyn ParquetHandler> {
        self.readers.clone()
    }
}
