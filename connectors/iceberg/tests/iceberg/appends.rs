use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::{ArrayRef, Int32Array, ListArray, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Field, Int64Type, TimeUnit};
use datafusion::common::stats::Precision;
use datafusion::functions::core::expr_ext::FieldAccessor;
use datafusion::prelude::{col, lit};
use futures::{StreamExt, stream};
use serde_json::json;
use skein_api::{Error, Transform, UTC};

use crate::fixture::{Lake, batch, customers, failure, new_table, table_path};

#[tokio::test]
async fn each_append_is_one_snapshot_and_an_empty_one_is_none() {
    let lake = Lake::with_customers(&[("name", Transform::Identity)]).await;
    assert_eq!(lake.insert(&[]).await, Ok(0));
    let empty = lake.table().await.pin().await.unwrap();
    assert_eq!((empty.version().as_str(), empty.row_count()), ("no snapshot", Precision::Exact(0)));

    assert_eq!(lake.insert(&["1|Ann|2024-01-01", "2|Bo|", "3||"]).await, Ok(3));
    assert_eq!(lake.insert(&["4|Ann|"]).await, Ok(1));
    let metadata = lake.metadata();
    assert_eq!(metadata["snapshots"].as_array().unwrap().len(), 2);
    let pinned = lake.table().await.pin().await.unwrap();
    assert_eq!(pinned.version(), format!("snapshot {}", metadata["current-snapshot-id"]));
    assert_eq!(pinned.row_count(), Precision::Inexact(4));
    assert_eq!(lake.select(None).await.unwrap().rows, ["1|Ann|2024-01-01", "2|Bo|", "3||", "4|Ann|"]);
}

#[tokio::test]
async fn every_primitive_type_survives_as_a_column_and_as_a_partition() {
    let cases = [
        (DataType::Boolean, "true"),
        (DataType::Int32, "-1"),
        (DataType::Int64, "9007199254740993"),
        (DataType::Float32, "NaN"),
        (DataType::Float64, "-0.5"),
        (DataType::Decimal128(5, 2), "-1.29"),
        (DataType::Decimal128(38, 1), "1234567890123456789012345.6"),
        (DataType::Date32, "1969-12-31"),
        (DataType::Time64(TimeUnit::Microsecond), "23:59:59.000001"),
        (DataType::Timestamp(TimeUnit::Microsecond, None), "1969-12-31T23:59:59"),
        (DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())), "2024-03-05T10:00:00Z"),
        (DataType::Utf8View, "a/b=é"),
    ];
    let columns: Vec<_> = cases
        .iter()
        .zip(1..)
        .map(|((kind, _), n)| Field::new(format!("{n} c"), kind.clone(), true))
        .collect();
    let identities: Vec<_> =
        columns.iter().map(|column| (column.name().as_str(), Transform::Identity)).collect();
    let (values, nulls) = (cases.each_ref().map(|(_, value)| *value).join("|"), "|".repeat(cases.len() - 1));
    for partition_by in [&[][..], &identities] {
        let lake = Lake::new().await;
        lake.create(columns.clone(), partition_by).await.unwrap();
        lake.insert(&[&values, &nulls]).await.unwrap();
        assert_eq!(lake.select(None).await.unwrap().rows, [values.as_str(), &nulls]);
    }
}

#[tokio::test]
async fn a_partition_source_under_a_null_struct_is_null() {
    let lake = Lake::new().await;
    let x = Field::new("x", DataType::Int32, true);
    let point = StructArray::new(
        vec![x].into(),
        vec![Arc::new(Int32Array::from(vec![7, 7]))],
        Some(vec![true, false].into()),
    );
    let tags = ListArray::from_iter_primitive::<Int64Type, _, _>([Some(vec![Some(1), None]), None]);
    let rows = RecordBatch::try_from_iter([("point", Arc::new(point) as ArrayRef), ("tags", Arc::new(tags))])
        .unwrap();
    let columns = rows.schema().fields().iter().map(|field| (**field).clone()).collect();
    lake.create(columns, &[("point.x", Transform::Identity)]).await.unwrap();
    lake.table().await.writer().unwrap().append(stream::iter([Ok(rows)]).boxed()).await.unwrap();

    assert_eq!(lake.select(Some(col("point").field("x").eq(lit(7)))).await.unwrap().rows, ["{x: 7}|[1, ]"]);
    assert_eq!(lake.select(Some(col("point").field("x").is_null())).await.unwrap().rows, ["|"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_writers_lose_no_row_and_repeat_none() {
    let lake = Arc::new(Lake::with_customers(&[]).await);
    let rows: Vec<_> = (1..=8).map(|id| format!("{id}||")).collect();
    let writers = rows.iter().cloned().map(|row| {
        let lake = lake.clone();
        tokio::spawn(async move { lake.insert(&[&row]).await.unwrap() })
    });
    futures::future::try_join_all(writers).await.unwrap();
    assert_eq!(lake.select(None).await.unwrap().rows, rows);
    assert_eq!(
        lake.files_ending(".avro").len(),
        16,
        "a manifest and a list for each, and none left from retries"
    );
}

#[tokio::test]
async fn a_commit_whose_reply_is_lost_is_found_and_not_repeated() {
    let lake = Lake::with_customers(&[]).await;
    lake.state.loses_replies.store(true, Ordering::SeqCst);
    assert_eq!(lake.insert(&["1|Ann|"]).await, Ok(1));
    assert_eq!(lake.select(None).await.unwrap().rows, ["1|Ann|"]);
}

#[tokio::test]
async fn a_failed_input_adds_nothing() {
    let lake = Lake::with_customers(&[("id", Transform::Bucket(4))]).await;
    let table = lake.table().await;
    let rows = stream::iter([Ok(batch(&*table, &["1|Ann|"])), Err(Error::invalid("division by zero"))]);
    assert_eq!(failure(table.writer().unwrap().append(rows.boxed()).await), "Invalid: division by zero");
    assert_eq!(lake.select(None).await.unwrap().files, "0/0");
}

#[tokio::test]
async fn rows_meant_for_a_dropped_table_do_not_reach_its_namesake() {
    let lake = Lake::with_customers(&[]).await;
    let old = lake.table().await;
    lake.catalog.drop_table(&table_path(), false).await.unwrap();
    lake.create(customers(), &[]).await.unwrap();
    let rows = stream::iter([Ok(batch(&*old, &["1|Ann|"]))]).boxed();
    assert!(failure(old.writer().unwrap().append(rows).await).contains("was replaced"));
    assert_eq!(lake.files_ending(""), lake.files_ending(".metadata.json"));
}

#[tokio::test]
async fn version_3_counts_row_ids_and_the_branch_keeps_its_retention() {
    let lake = Lake::new().await;
    let mut table = new_table(table_path(), customers(), &[]);
    table.properties.insert("format-version".into(), "3".into());
    lake.catalog.create_table(table).await.unwrap();
    lake.insert(&["1||", "2||"]).await.unwrap();
    lake.edit_metadata(|metadata| metadata["refs"]["main"]["min-snapshots-to-keep"] = json!(9));
    lake.insert(&["3||"]).await.unwrap();

    assert_eq!(lake.metadata()["next-row-id"], 3);
    assert_eq!(lake.metadata()["refs"]["main"]["min-snapshots-to-keep"], 9);
    assert_eq!(lake.select(None).await.unwrap().rows, ["1||", "2||", "3||"]);
}

#[tokio::test]
async fn a_type_that_would_be_stored_wrongly_is_refused() {
    let lake = Lake::with_customers(&[]).await;
    lake.edit_metadata(|metadata| metadata["schemas"][0]["fields"][1]["type"] = json!("geometry"));
    assert_eq!(
        failure(lake.table().await.writer()),
        r#"Unsupported: table "crm.customers" uses the type geometry, which Skein cannot write"#
    );
}
