//! Parts, projections and the requests that they make.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch};
use arrow::datatypes::Float64Type;
use async_trait::async_trait;
use bytes::Bytes;
use futures::executor::block_on;
use skein_error::{Error, Result};
use skein_orc::{Compression, Fetch, OrcEncoder, OrcFile};

use crate::{Memory, scan, write};

/// Three columns that each count the rows, in eight bytes a value.
fn counting_file(rows: u32, stripe_bytes: usize) -> Arc<Memory> {
    let counts: ArrayRef = Arc::new(Float64Array::from_iter_values((0..rows).map(f64::from)));
    let batch = RecordBatch::try_from_iter(["a", "b", "c"].map(|name| (name, counts.clone()))).unwrap();
    Memory::new(&write(&[batch], Compression::None, stripe_bytes).unwrap())
}

#[test]
fn each_stripe_is_in_exactly_one_part() {
    let file = counting_file(10_000, 1);
    let size = file.bytes.len() as u64;
    // The first stripe starts at 3.
    for first_cut in [0, 3, 4] {
        for step in [10_000, 49_152, size] {
            let cuts: Vec<_> =
                [0].into_iter().chain((first_cut..size).step_by(step as usize)).chain([size]).collect();
            let batches = cuts
                .windows(2)
                .flat_map(|cut| scan(file.open().unwrap(), cut[0]..cut[1], vec![1], 1000).unwrap());
            let rows =
                batches.flat_map(|batch| batch.column(0).as_primitive::<Float64Type>().values().to_vec());
            assert!(rows.eq((0..10_000).map(f64::from)));
        }
    }
}

#[test]
fn only_the_projected_streams_are_fetched_and_neighbours_together() {
    let file = counting_file(50_000, usize::MAX);
    let large_requests = |columns| {
        let opened = file.open().unwrap();
        file.requests.lock().unwrap().clear();
        scan(opened, 0..u64::MAX, columns, 8192).unwrap();
        let requests = file.requests.lock().unwrap();
        requests.iter().map(|range| range.end - range.start).filter(|&size| size > 1000).collect::<Vec<_>>()
    };
    assert_eq!(large_requests(vec![1]), [400_000]);
    assert_eq!(large_requests(vec![0, 2]), [400_000, 400_000]);
    assert_eq!(large_requests(vec![1, 2]), [800_000]);
}

#[test]
fn rows_are_counted_from_the_footer_alone() {
    let file = counting_file(10_000, 1);
    let batches = scan(file.open().unwrap(), 0..u64::MAX, vec![], 1000).unwrap();
    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 10_000);
    assert_eq!(file.requests.lock().unwrap().len(), 1);
}

#[test]
fn an_error_of_the_source_is_unchanged() {
    struct TailOnly(Arc<Memory>);

    #[async_trait]
    impl Fetch for TailOnly {
        async fn range(&self, range: Range<u64>) -> Result<Bytes> {
            if range.start == 3 { Err(Error::unavailable("gone")) } else { self.0.range(range).await }
        }
    }

    let file = counting_file(10_000, 1);
    let opened = block_on(OrcFile::open(Arc::new(TailOnly(file.clone())), file.bytes.len() as u64)).unwrap();
    assert_eq!(scan(opened, 0..u64::MAX, vec![0], 1000).unwrap_err(), Error::unavailable("gone"));
}

#[test]
fn everything_can_move_between_threads() {
    fn send<T: Send>(_: &T) {}
    fn sync<T: Sync>(_: &T) {}
    let file = counting_file(1, 1);
    send(&OrcFile::open(file.clone(), 0));
    sync(&file.open().unwrap());
    send(&OrcEncoder::new(&file.open().unwrap().schema(), Compression::Zstd));
}
