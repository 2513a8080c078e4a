//! An ORC file.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::executor::{block_on, block_on_stream};
use skein_error::Result;
use skein_orc::{Fetch, OrcFile};

use crate::{BATCH_ROWS, MOST_BATCHES, accepted, allow_caught_panics, validate_batch};

struct Memory(Bytes);

#[async_trait]
impl Fetch for Memory {
    async fn range(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.0.slice(range.start as usize..range.end as usize))
    }
}

pub fn orc(input: &[u8]) {
    allow_caught_panics();
    let bytes = Arc::new(Memory(Bytes::copy_from_slice(input)));
    let Some(file) = accepted(block_on(OrcFile::open(bytes, input.len() as u64))) else { return };
    let all = (0..file.schema().fields().len()).collect();
    let batches = block_on_stream(file.read(0..u64::MAX, all, BATCH_ROWS));
    batches.take(MOST_BATCHES).map_while(accepted).for_each(|batch| validate_batch(&batch));
}
