//! The writer, and the stored form of a schema.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time;

use arrow::array::{ArrayRef, Int32Array, RecordBatch, UInt64Array};
use arrow::datatypes::DataType::*;
use arrow::datatypes::{Field, Schema, TimeUnit};
use futures::{StreamExt, stream};
use parquet::basic::Compression;
use skein_api::{Error, ErrorKind};
use skein_files::{DataFile, Mapping, ParquetWriter, WrittenFile, decode_schema, encode_schema};

use crate::folder::*;

fn writer(folder: &Folder, schema: &Schema) -> ParquetWriter {
    ParquetWriter::new(Arc::clone(&folder.storage), "t/", schema, &Mapping::fresh(schema)).unwrap()
}

async fn read_back(folder: &Folder, schema: &Schema, written: &[WrittenFile]) -> RecordBatch {
    let as_data_file = |WrittenFile { location, size, rows, .. }| DataFile {
        location,
        size,
        rows: Some(rows),
        ..DataFile::default()
    };
    let files: Vec<_> = written.iter().cloned().map(as_data_file).collect();
    let fields: Vec<_> = schema.fields().iter().map(|field| field.as_ref().clone()).collect();
    folder.scan(&Mapping::fresh(schema), &files, &context(fields)).await.unwrap()
}

fn entries(folder: &Folder) -> usize {
    folder.path("t").read_dir().map_or(0, Iterator::count)
}

/// Eight bytes a row, whatever the compression.
fn noise(rows: u64) -> RecordBatch {
    let hasher = RandomState::new();
    let values = UInt64Array::from_iter_values((0..rows).map(|row| hasher.hash_one(row)));
    RecordBatch::try_from_iter([("n", Arc::new(values) as ArrayRef)]).unwrap()
}

fn nested_fields() -> Vec<Field> {
    vec![
        Field::new("id", Int32, false),
        field("tags", List(field("item", Utf8View).into())),
        field("prices", map(field("k", Utf8View), field("v", structure([field("net", Decimal128(9, 2))])))),
        field("at", Timestamp(TimeUnit::Microsecond, Some(skein_api::UTC.into()))),
        field("small", Int16),
        field("time", Time64(TimeUnit::Microsecond)),
        field("took", Duration(TimeUnit::Microsecond)),
    ]
}

#[tokio::test]
async fn rows_come_back_as_written_from_a_file_with_ids_and_statistics() {
    let rows = r#"
        {"id": 3, "tags": ["a", null], "prices": {"eu": {"net": 1.25}}, "at": 5, "small": -1, "time": 6, "took": 7}
        {"id": 9}"#;
    let (folder, batch) = (Folder::new(), from_json(nested_fields(), rows));
    let written =
        writer(&folder, &batch.schema()).write_all(stream::iter([Ok(batch.clone())]).boxed()).await.unwrap();
    assert_eq!(read_back(&folder, &batch.schema(), &written).await, batch);

    let [file] = written.as_slice() else { panic!("{written:?}") };
    assert_eq!(file.size, folder.path(&file.location).metadata().unwrap().len());
    let chunks = file.metadata.row_group(0).columns();
    let ids: Vec<_> =
        chunks.iter().map(|chunk| chunk.column_descr().self_type().get_basic_info().id()).collect();
    assert_eq!(ids, [1, 3, 5, 7, 8, 9, 10, 11]);
    assert_eq!(chunks[0].statistics().unwrap().max_bytes_opt(), Some(&9_i32.to_le_bytes()[..]));
    assert!(matches!(chunks[0].compression(), Compression::ZSTD(_)));
}

#[tokio::test]
async fn a_long_stream_is_sent_in_parts_and_cut_into_files() {
    let (folder, batch) = (Folder::new(), noise(1_700_000));
    let mut writer = writer(&folder, &batch.schema()).with_file_size(10 << 20);
    writer.write(&batch).await.unwrap();
    let written = writer.finish().await.unwrap();
    assert_eq!((written.len(), entries(&folder)), (2, 2));
    assert!((9 << 20..11 << 20).contains(&written[0].size), "{}", written[0].size);
    assert!(read_back(&folder, &batch.schema(), &written).await == batch);
}

#[tokio::test]
async fn no_rows_make_no_file() {
    let (folder, batch) = (Folder::new(), noise(0));
    let written =
        writer(&folder, &batch.schema()).write_all(stream::iter([Ok(batch)]).boxed()).await.unwrap();
    assert_eq!((written.len(), entries(&folder)), (0, 0));
}

#[tokio::test]
async fn a_failed_stream_leaves_no_file() {
    let (folder, batch) = (Folder::new(), noise(20_000));
    let writer = writer(&folder, &batch.schema()).with_file_size(1);
    let error = writer.write_all(stream::iter([Ok(batch), Err(Error::cancelled("stop"))]).boxed()).await;
    assert_eq!(error.unwrap_err(), Error::cancelled("stop"));
    assert_eq!(entries(&folder), 0);
}

#[tokio::test]
async fn a_dropped_writer_leaves_no_file() {
    let (folder, batch) = (Folder::new(), noise(20_000));
    let mut writer = writer(&folder, &batch.schema()).with_file_size(1);
    writer.write(&batch).await.unwrap();
    assert_eq!(entries(&folder), 3);
    drop(writer);
    let emptied = async {
        while entries(&folder) > 0 {
            tokio::time::sleep(time::Duration::from_millis(10)).await;
        }
    };
    assert!(tokio::time::timeout(time::Duration::from_secs(30), emptied).await.is_ok());
}

#[tokio::test]
async fn a_null_in_a_required_column_is_refused_for_good() {
    let folder = Folder::new();
    let mut writer = writer(&folder, &Schema::new(vec![Field::new("n", Int32, false)]));
    let nulls = columns([("n", Arc::new(Int32Array::new_null(1)) as ArrayRef)]);
    assert_eq!(writer.write(&nulls).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert!(writer.finish().await.is_err());
}

#[test]
fn a_schema_and_its_mapping_survive_as_bytes() {
    let schema = Schema::new(nested_fields());
    let mut mapping = Mapping::fresh(&schema);
    mapping.columns[0].default = Some(7.into());
    mapping.columns[1].aliases.push("labels".into());
    let bytes = encode_schema(&schema, &mapping).unwrap();
    assert_eq!(decode_schema(&bytes).unwrap(), (Arc::new(schema), mapping));
    assert_eq!(decode_schema(&bytes[..bytes.len() / 2]).unwrap_err().kind(), ErrorKind::Internal);
}
