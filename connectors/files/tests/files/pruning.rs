//! Hints skip work, and never a matching row.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, Float64Array, Int32Array, RecordBatch, StringArray, TimestampMillisecondArray,
};
use arrow::compute::filter_record_batch;
use arrow::datatypes::DataType::*;
use arrow::datatypes::{Field, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::prelude::{Expr, col, lit};
use futures::TryStreamExt;
use skein_api::ReadContext;
use skein_files::{DataFile, Mapping};

use crate::folder::*;

const ROWS: i32 = 5000;

/// Since the file was written, `a` and `b` have traded names and `a` has been widened.
fn table(folder: &Folder) -> (Mapping, DataFile, Vec<Field>) {
    let floats = (0..ROWS).map(|n| if n == 7 { f64::NAN } else { 0.5 });
    let batch = columns([
        ("a", Arc::new(Int32Array::from_iter_values((0..ROWS).rev())) as ArrayRef),
        ("b", Arc::new(Int32Array::from_iter_values(0..ROWS))),
        ("text", Arc::new(StringArray::from_iter_values((0..ROWS).map(|n| format!("{n:04}"))))),
        ("float", Arc::new(Float64Array::from_iter_values(floats))),
        ("at", Arc::new(TimestampMillisecondArray::from_iter_values(1..=ROWS.into()))),
    ]);
    let file = DataFile { constants: vec![(7, "north".into())], ..folder.put("file", &batch) };
    let ids = [("a", 2), ("b", 1), ("text", 3), ("float", 4), ("at", 5), ("added", 6), ("region", 7)];
    let types = [Int64, Int32, Utf8View, Float64, Timestamp(TimeUnit::Microsecond, None), Int32, Utf8View];
    (flat(&ids), file, ids.iter().zip(types).map(|((name, _), data_type)| field(name, data_type)).collect())
}

/// How many rows are read under a hint, having checked that all the matching ones are among them.
async fn read_under(filter: Expr) -> (usize, ReadContext) {
    let folder = Folder::new();
    let (mapping, file, fields) = table(&folder);
    let (files, plain) = ([file], context(fields.clone()));
    let hint = physical(filter, &plain);
    let hinted = ReadContext { hints: vec![Arc::clone(&hint)], ..context(fields) };

    let matching = |batch| {
        let matches = hint.evaluate(batch).unwrap().into_array(RecordBatch::num_rows(batch)).unwrap();
        filter_record_batch(batch, matches.as_boolean()).unwrap()
    };
    let all = folder.scan(&mapping, &files, &plain).await.unwrap();
    let pruned = folder.scan(&mapping, &files, &hinted).await.unwrap();
    assert_eq!(matching(&pruned), matching(&all), "{hint}");
    (pruned.num_rows(), hinted)
}

#[tokio::test]
async fn row_groups_and_pages_are_pruned_by_the_column_that_has_the_id() {
    for filter in [col("a").eq(lit(1234_i64)), col("b").lt(lit(10)), col("text").eq(lit("4321"))] {
        let (rows, context) = read_under(filter).await;
        assert_eq!(rows, ROWS_PER_PAGE);
        assert_eq!((metric(&context, "row_groups"), metric(&context, "row_groups_pruned")), (5, 4));
        assert_eq!(metric(&context, "rows_pruned_by_page"), ROWS_PER_GROUP - ROWS_PER_PAGE);
    }
}

#[tokio::test]
async fn constants_and_missing_columns_decide_for_the_whole_file() {
    assert_eq!(read_under(col("region").eq(lit("south"))).await.0, 0);
    assert_eq!(read_under(col("added").is_not_null()).await.0, 0);
    assert_eq!(read_under(col("added").is_null().and(col("region").eq(lit("north")))).await.0, ROWS as usize);
}

#[tokio::test]
async fn nan_is_not_lost_though_bounds_leave_it_out() {
    let large = || col("float").gt(lit(1.0));
    assert_eq!(read_under(large()).await.0, ROWS as usize);
    assert_eq!(read_under(large().or(col("b").lt(lit(10)))).await.0, ROWS as usize);
    assert_eq!(read_under(large().and(col("a").lt(lit(10_i64)))).await.0, ROWS_PER_PAGE);
}

#[tokio::test]
async fn an_instant_between_two_of_the_files_units_is_not_rounded() {
    let (rows, _) = read_under(col("at").lt(lit(ScalarValue::TimestampMicrosecond(Some(1500), None)))).await;
    assert!(rows >= 1);
}

#[tokio::test]
async fn a_dynamic_filter_prunes_as_it_tightens() {
    let folder = Folder::new();
    let (mapping, file, fields) = table(&folder);
    let mut context = context(fields);
    let filter =
        DynamicFilterPhysicalExpr::new(vec![physical(col("a"), &context)], physical(lit(true), &context));
    let filter = Arc::new(filter);
    context.hints.push(filter.clone());

    let mut batches = folder.stream(&mapping, &[file], &context).unwrap();
    assert_eq!(batches.try_next().await.unwrap().unwrap().num_rows(), ROWS_PER_GROUP);
    filter.update(physical(col("a").gt_eq(lit(4000_i64)), &context)).unwrap();
    let rest: Vec<_> = batches.try_collect().await.unwrap();
    assert_eq!(rest.len(), 1);
    assert_eq!(to_json(&rest[0].project(&[0]).unwrap().slice(0, 1)), r#"[{"a":4000}]"#);
    assert_eq!(metric(&context, "row_groups_pruned"), 3);
}

#[tokio::test]
async fn only_the_requested_leaves_of_a_struct_are_fetched() {
    let folder = Folder::new();
    let element = structure([stored("large", 3, Utf8), stored("small", 4, Int32)]);
    let rows: String =
        (0..ROWS).map(|n| format!(r#"{{"l": [{{"large": "{n:01000}", "small": 1}}]}}"#)).collect();
    let file =
        folder.put("file", &from_json([stored("l", 1, List(stored("element", 2, element).into()))], &rows));

    let mapping = Mapping { columns: vec![mapped("l", 1, [mapped("", 2, [mapped("renamed", 4, [])])])] };
    let context = context([field("l", List(field("item", structure([field("renamed", Int32)])).into()))]);
    let size = file.size as usize;
    let rows = folder.scan(&mapping, &[file], &context).await.unwrap();
    assert_eq!(to_json(&rows.slice(4999, 1)), r#"[{"l":[{"renamed":1}]}]"#);
    assert!(metric(&context, "bytes_fetched") < size / 10);
}
