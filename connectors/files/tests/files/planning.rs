//! Splits, statistics and limits.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::DataType::Int64;
use arrow::datatypes::Int64Type;
use datafusion::common::stats::Precision;
use futures::TryStreamExt;
use skein_api::{ReadContext, ScanRequest};
use skein_files::{DataFile, plan_scan, reader};

use crate::folder::*;

fn numbers(count: i64) -> RecordBatch {
    columns([("n", Arc::new(Int64Array::from_iter_values(0..count)) as ArrayRef)])
}

#[tokio::test]
async fn the_splits_of_a_large_file_hold_each_row_once() {
    let folder = Folder::new();
    let file = folder.put("large", &numbers(400_000));
    let context = context([field("n", Int64)]);
    let request = ScanRequest { parallelism: 3, ..request(&context.schema) };
    let scan = plan_scan(&flat(&[("n", 1)]), vec![file], &request).unwrap();
    assert!(scan.splits.len() >= 3);

    let reader = reader(&scan.recipe, Arc::clone(&folder.storage)).unwrap();
    let mut seen = Vec::<i64>::new();
    for split in scan.splits {
        let batches: Vec<_> = reader.read(vec![split], context.clone()).unwrap().try_collect().await.unwrap();
        assert!(!batches.is_empty());
        seen.extend(batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values()));
    }
    assert!(seen.into_iter().eq(0..400_000));
}

#[test]
fn the_row_count_is_exact_only_if_every_row_is_known_and_returned() {
    let plan = |rows: &[Option<u64>], limit| {
        let files = rows.iter().map(|&rows| DataFile { rows, size: 100, ..DataFile::default() }).collect();
        let request = ScanRequest { limit, parallelism: 8, ..request(&context([field("n", Int64)]).schema) };
        let scan = plan_scan(&flat(&[("n", 1)]), files, &request).unwrap();
        (scan.statistics.num_rows, scan.splits.len())
    };
    assert_eq!(plan(&[], None), (Precision::Exact(0), 0));
    assert_eq!(plan(&[Some(2), Some(0), Some(3)], None), (Precision::Exact(5), 2));
    assert_eq!(plan(&[Some(2), None], None), (Precision::Absent, 2));
    assert_eq!(plan(&[Some(2), Some(3)], Some(5)), (Precision::Exact(5), 2));
    assert_eq!(plan(&[Some(2), Some(3)], Some(2)), (Precision::Inexact(2), 1));
    assert_eq!(plan(&[None, Some(3), Some(3)], Some(2)), (Precision::Absent, 2));
}

#[tokio::test]
async fn no_column_still_counts_the_rows() {
    let folder = Folder::new();
    let files = vec![folder.put("a", &numbers(2500)); 20];
    assert_eq!(folder.scan(&flat(&[("n", 1)]), &files, &context([])).await.unwrap().num_rows(), 50_000);
}

#[tokio::test]
async fn a_limit_leaves_later_files_unopened() {
    let folder = Folder::new();
    let files = vec![DataFile { rows: None, ..folder.put("a", &numbers(10)) }; 5];
    let context = ReadContext { limit: Some(15), ..context([field("n", Int64)]) };
    assert_eq!(folder.scan(&flat(&[("n", 1)]), &files, &context).await.unwrap().num_rows(), 15);
    assert_eq!(metric(&context, "splits_opened"), 2);
}
