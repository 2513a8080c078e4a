use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use datafusion::prelude::{col, lit};
use iceberg::io::FileIO;
use iceberg::spec::{
    DataContentType, DataFileBuilder, DataFileFormat, ManifestWriterBuilder, PartitionSpec, Schema,
};
use serde_json::{Value as Json, json};
use skein_api::{ErrorKind, FilterSupport, Transform, VersionSelector};

use crate::fixture::{Lake, failure, scan};

fn date(text: &str) -> Expr {
    lit(ScalarValue::try_from_string(text.to_owned(), &arrow::datatypes::DataType::Date32).unwrap())
}

/// Makes a new current schema from the first, with no new snapshot.
fn evolve(lake: &Lake, fields: Json) {
    lake.edit_metadata(|metadata| {
        let schema = json!({ "type": "struct", "schema-id": 1, "fields": fields });
        metadata["schemas"].as_array_mut().unwrap().push(schema);
        metadata["current-schema-id"] = json!(1);
        metadata["last-column-id"] = json!(9);
    });
}

#[tokio::test]
async fn files_are_ruled_out_by_partition_and_by_bounds() {
    let lake = Lake::with_customers(&[("joined", Transform::Year)]).await;
    lake.insert(&["1|Ann|1969-07-20", "2|Bo|2023-12-31", "3|Cy|2024-01-01"]).await.unwrap();
    lake.insert(&["4|Di|2025-06-01", "5||"]).await.unwrap();
    for (filter, files, ids) in [
        (col("joined").gt_eq(date("2024-01-01")), "2/5", "34"),
        (col("joined").lt(date("1970-01-01")), "1/5", "1"),
        (col("joined").is_null(), "1/5", "5"),
        (col("id").in_list(vec![lit(2_i64), lit(4_i64)], false), "2/5", "24"),
        (col("name").lt(lit("B")).or(col("name").is_null()), "2/5", "15"),
        (col("id").gt(lit(5_i64)), "0/5", ""),
    ] {
        assert_eq!(lake.table().await.pin().await.unwrap().filter_support(&filter), FilterSupport::Superset);
        let scanned = lake.select(Some(filter.clone())).await.unwrap();
        let read: String = scanned.rows.iter().map(|row| &row[..1]).collect();
        assert_eq!((scanned.files.as_str(), read.as_str()), (files, ids), "{filter}");
    }
}

#[tokio::test]
async fn a_manifest_that_is_ruled_out_is_not_opened() {
    let lake = Lake::with_customers(&[("joined", Transform::Month)]).await;
    lake.insert(&["1||2020-01-01"]).await.unwrap();
    std::fs::remove_file(&lake.files_ending("-m0.avro")[0]).unwrap();
    lake.insert(&["2||2024-01-01"]).await.unwrap();
    assert_eq!(lake.select(Some(col("joined").gt(date("2023-01-01")))).await.unwrap().files, "1/2");
    assert_eq!(lake.select(None).await.unwrap_err().kind(), ErrorKind::BadData);
}

#[tokio::test]
async fn each_file_is_judged_under_its_own_spec() {
    let lake = Lake::with_customers(&[("id", Transform::Truncate(10))]).await;
    lake.insert(&["34||", "7||"]).await.unwrap();
    lake.edit_metadata(|metadata| {
        let field = json!({ "source-id": 1, "field-id": 1001, "name": "b", "transform": "bucket[10]" });
        metadata["partition-specs"].as_array_mut().unwrap().push(json!({ "spec-id": 1, "fields": [field] }));
        metadata["default-spec-id"] = json!(1);
        metadata["last-partition-id"] = json!(1001);
    });
    lake.insert(&["34||", "1||"]).await.unwrap();
    let scanned = lake.select(Some(col("id").eq(lit(34_i64)))).await.unwrap();
    assert_eq!(scanned.files, "2/4");
    assert_eq!(scanned.rows, ["34||", "34||"]);
}

#[tokio::test]
async fn columns_follow_their_ids_through_a_change_of_schema() {
    let lake = Lake::with_customers(&[]).await;
    lake.insert(&["1|Ann|2024-01-01"]).await.unwrap();
    let fields = json!([
        { "id": 2, "name": "first_name", "type": "string", "required": false },
        { "id": 4, "name": "name", "type": "string", "required": false },
        { "id": 1, "name": "id", "type": "long", "required": true },
    ]);
    evolve(&lake, fields);
    assert_eq!(lake.select(Some(col("name").is_null())).await.unwrap().rows, ["Ann||1"]);
    assert_eq!(lake.select(Some(col("first_name").eq(lit("Bo")))).await.unwrap().files, "0/1");

    let past = lake.open_at(Some(VersionSelector::Reference("main".into()))).await.unwrap();
    assert_eq!(scan(&*lake.catalog, &*past, None).await.unwrap().rows, ["1|Ann|2024-01-01"]);
}

#[tokio::test]
async fn old_files_take_the_defaults_of_new_columns() {
    let lake = Lake::with_customers(&[]).await;
    lake.insert(&["1||"]).await.unwrap();
    lake.edit_metadata(|metadata| {
        metadata["format-version"] = json!(3);
        metadata["next-row-id"] = json!(0);
    });
    let level = json!({ "id": 6, "name": "level", "type": "int", "required": true, "initial-default": 3 });
    let plan = json!({ "type": "struct", "fields": [level] });
    let fields = json!([
        { "id": 4, "name": "fee", "type": "decimal(5, 2)", "required": true, "initial-default": "-1.50" },
        { "id": 5, "name": "plan", "type": plan, "required": false, "initial-default": {} },
    ]);
    evolve(&lake, fields);
    assert_eq!(lake.select(None).await.unwrap().rows, ["-1.50|{level: 3}"]);
}

#[tokio::test]
async fn a_table_keeps_its_snapshot_and_selectors_find_past_ones() {
    let lake = Lake::with_customers(&[]).await;
    lake.insert(&["1||"]).await.unwrap();
    let opened_before = lake.table().await;
    let first = lake.metadata()["snapshot-log"][0].clone();
    let (id, micros) =
        (first["snapshot-id"].as_i64().unwrap(), first["timestamp-ms"].as_i64().unwrap() * 1000);
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    lake.insert(&["2||"]).await.unwrap();
    lake.edit_metadata(|metadata| metadata["refs"]["audit"] = json!({ "snapshot-id": id, "type": "tag" }));

    assert_eq!(scan(&*lake.catalog, &*opened_before, None).await.unwrap().rows, ["1||"]);
    for selector in [
        VersionSelector::Snapshot(id),
        VersionSelector::Timestamp(micros),
        VersionSelector::Reference("audit".into()),
    ] {
        let past = lake.open_at(Some(selector)).await.unwrap();
        assert_eq!(scan(&*lake.catalog, &*past, None).await.unwrap().rows, ["1||"]);
    }
    for (selector, expected) in [
        (VersionSelector::Snapshot(7), "has no snapshot 7"),
        (VersionSelector::Timestamp(micros - 1), "has no snapshot as of"),
        (VersionSelector::Reference("dev".into()), r#"has no branch or tag "dev""#),
        (VersionSelector::Version(1), "Unsupported"),
    ] {
        assert!(failure(lake.open_at(Some(selector)).await).contains(expected), "{expected}");
    }
}

/// A table whose one manifest the `iceberg` crate has rewritten to list another file.
async fn lake_listing(edit: impl FnOnce(&mut DataFileBuilder)) -> Lake {
    let lake = Lake::with_customers(&[]).await;
    lake.insert(&["1||"]).await.unwrap();
    let mut file = DataFileBuilder::default();
    file.content(DataContentType::Data)
        .file_path(format!("{}/x", lake.metadata()["location"].as_str().unwrap()))
        .file_format(DataFileFormat::Parquet)
        .record_count(1)
        .file_size_in_bytes(100);
    edit(&mut file);

    let output =
        FileIO::new_with_fs().new_output(lake.files_ending("-m0.avro")[0].to_str().unwrap()).unwrap();
    let schema: Schema = serde_json::from_value(lake.metadata()["schemas"][0].clone()).unwrap();
    let builder =
        ManifestWriterBuilder::new(output, Some(1), Arc::new(schema), PartitionSpec::unpartition_spec());
    let mut writer = builder.build_v3_data();
    writer.add_file(file.build().unwrap(), 1).unwrap();
    writer.write_manifest_file().await.unwrap();
    lake
}

fn refusal(feature: &str) -> String {
    format!(r#"Unsupported: table "crm.customers" uses {feature}, which Skein cannot read"#)
}

#[tokio::test]
async fn files_that_cannot_be_read_rightly_are_refused_by_name() {
    for (format, key, feature) in [
        (DataFileFormat::Orc, None, "ORC data files"),
        (DataFileFormat::Avro, None, "AVRO data files"),
        (DataFileFormat::Parquet, Some(vec![1]), "encryption"),
    ] {
        let lake = lake_listing(|file| _ = file.file_format(format).key_metadata(key)).await;
        assert_eq!(failure(lake.select(None).await), refusal(feature));
    }
}

#[tokio::test]
async fn unknown_types_and_versions_are_refused_by_name() {
    let lake = Lake::with_customers(&[]).await;
    lake.edit_metadata(|metadata| {
        metadata["format-version"] = json!(3);
        metadata["next-row-id"] = json!(0);
    });
    lake.edit_metadata(|metadata| metadata["schemas"][0]["fields"][1]["type"] = json!("vector(3)"));
    assert_eq!(failure(lake.open_at(None).await), refusal("the type vector(3)"));
    lake.edit_metadata(|metadata| metadata["format-version"] = json!(4));
    assert_eq!(failure(lake.open_at(None).await), refusal("Iceberg format version 4"));
}

#[tokio::test]
async fn metadata_cannot_lead_a_scan_out_of_the_storage() {
    let other = Lake::with_customers(&[]).await;
    other.insert(&["1|secret|"]).await.unwrap();
    let data = format!("file://{}", other.files_ending(".parquet")[0].display());
    let lake = lake_listing(|file| _ = file.file_path(data.clone())).await;
    assert_eq!(lake.select(None).await.unwrap_err().kind(), ErrorKind::PermissionDenied);

    let list = other.metadata()["snapshots"][0]["manifest-list"].clone();
    lake.edit_metadata(|metadata| metadata["snapshots"][0]["manifest-list"] = list.clone());
    assert_eq!(
        lake.select(None).await.unwrap_err(),
        lake.storage.locate(list.as_str().unwrap()).unwrap_err()
    );
}

#[tokio::test]
async fn a_manifest_or_list_cut_short_is_an_error_and_not_an_empty_table() {
    let lake = Lake::with_customers(&[]).await;
    lake.insert(&["1||"]).await.unwrap();
    // The list goes first, since it is cached once it has been read whole.
    let mut files = lake.files_ending(".avro");
    files.sort_by_key(|file| file.to_string_lossy().ends_with("-m0.avro"));
    for manifest in files {
        let whole = std::fs::read(&manifest).unwrap();
        let header = whole.windows(16).position(|bytes| whole.ends_with(bytes)).unwrap() + 16;
        for length in [0, header / 2, header, header + 1, header + 9, whole.len() - 1] {
            std::fs::write(&manifest, &whole[..length]).unwrap();
            assert_eq!(lake.select(None).await.unwrap_err().kind(), ErrorKind::BadData, "{length} bytes");
        }
        std::fs::write(&manifest, whole).unwrap();
    }
}
