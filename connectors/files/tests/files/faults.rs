//! What cannot be read rightly is an error that names the file.

use std::fs;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, Int64Array, StructArray};
use arrow::datatypes::DataType::*;
use arrow::datatypes::Field;
use datafusion::execution::TaskContext;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use skein_api::{Error, ErrorKind, ReadContext};
use skein_files::{DataFile, Mapping};

use crate::folder::*;

fn assert_blames_the_file(error: &Error, kind: ErrorKind, cause: &str) {
    let names_both = error.message().contains("\"bad.parquet\"") && error.to_string().contains(cause);
    assert!(error.kind() == kind && names_both, "{cause}: {error:?}");
}

fn numbers(folder: &Folder) -> DataFile {
    folder.put("bad.parquet", &columns([("v", Arc::new(Int64Array::from_iter_values(0..100)) as ArrayRef)]))
}

#[tokio::test]
async fn a_file_that_does_not_fit_its_table_is_refused() {
    let without_ids = || structure([field("x", Int32)]);
    let folder = Folder::new();
    for (stored, value, wanted, cause) in [
        (field("v", Int32), "1", field("v", Int32), "no field ids"),
        (stored("v", 1, without_ids()), "{}", field("v", without_ids()), "no field ids"),
        (stored("v", 1, Utf8), r#""1""#, field("v", Int32), "cannot be read as Int32"),
        (stored("v", 1, Float64), "1.5", field("v", Float32), "cannot be read as Float32"),
        (stored("v", 1, Decimal128(5, 2)), "1.25", field("v", Decimal128(5, 1)), "cannot be read as"),
        (stored("v", 1, Int32), "1", field("v", without_ids()), "cannot be read as"),
        (stored("v", 1, Int64), "5000000000", field("v", Int32), "5000000000"),
        (stored("v", 1, Binary), r#""ff""#, field("v", Utf8View), "field \"v\""),
        (stored("v", 1, Int32), "null", Field::new("v", Int32, false), "NULL in required field \"v\""),
        (stored("v", 9, Int32), "1", Field::new("v", Int32, false), "required field \"v\""),
    ] {
        let file = folder.put("bad.parquet", &from_json([stored], &format!(r#"{{"v": {value}}}"#)));
        let context = context([wanted]);
        let error = folder.scan(&Mapping::fresh(&context.schema), &[file], &context).await.unwrap_err();
        assert_blames_the_file(&error, ErrorKind::BadData, cause);
    }
}

#[tokio::test]
async fn a_file_that_is_not_as_recorded_is_refused() {
    let folder = Folder::new();
    let file = numbers(&folder);
    let failure = async |file: DataFile| {
        folder.scan(&flat(&[("v", 1)]), &[file], &context([field("v", Int64)])).await.unwrap_err()
    };
    let miscounted = failure(DataFile { rows: Some(101), ..file.clone() }).await;
    assert_blames_the_file(&miscounted, ErrorKind::BadData, "holds 100 rows");

    let mut bytes = fs::read(folder.path("bad.parquet")).unwrap();
    bytes[4..40].fill(0xff);
    fs::write(folder.path("bad.parquet"), bytes).unwrap();
    assert_blames_the_file(&failure(file.clone()).await, ErrorKind::BadData, "could not read");

    fs::remove_file(folder.path("bad.parquet")).unwrap();
    assert_blames_the_file(&failure(file).await, ErrorKind::NotFound, "does not exist");
}

#[tokio::test]
async fn a_size_that_was_recorded_wrongly_is_corrected() {
    let folder = Folder::new();
    let file = numbers(&folder);
    for size in [0, file.size - 1, file.size + 1, 40 << 20] {
        let files = [DataFile { size, ..file.clone() }];
        let read = folder.scan(&flat(&[("v", 1)]), &files, &context([field("v", Int64)])).await.unwrap();
        assert_eq!(read.num_rows(), 100, "{size}");
    }
}

#[tokio::test]
async fn a_variant_that_would_exhaust_the_stack_or_the_clock_is_refused() {
    let (folder, no_names) = (Folder::new(), [1_u8, 0, 0]);
    let array_of = |copies: u8, member: Vec<u8>| {
        let end = (member.len() as u32).to_le_bytes();
        [&[0b1111, copies][..], &vec![0; 4 * usize::from(copies)], &end, &member].concat()
    };
    let nested = |levels, copies| (0..levels).fold(vec![0], |member, _| array_of(copies, member));
    for (value, expected) in
        [(nested(3, 1), Some("[[[null]]]")), (nested(5000, 1), None), (nested(60, 2), None)]
    {
        let part =
            |name, bytes: &[u8]| (field(name, Binary).into(), Arc::new(BinaryArray::from(vec![bytes])) as _);
        let variant = StructArray::from(vec![part("metadata", &no_names), part("value", &value)]);
        let files = [folder.put("bad.parquet", &columns([("v", Arc::new(variant) as _)]))];
        let read = folder.scan(&flat(&[("v", 1)]), &files, &context([field("v", Utf8)])).await;
        match expected {
            Some(json) => assert_eq!(read.unwrap().column(0).as_string::<i32>().value(0), json),
            None => assert_blames_the_file(&read.unwrap_err(), ErrorKind::BadData, "100 levels"),
        }
    }
}

#[tokio::test]
async fn buffers_count_against_the_memory_pool() {
    let folder = Folder::new();
    let runtime = RuntimeEnvBuilder::new().with_memory_limit(100, 1.0).build_arc().unwrap();
    let task = Arc::new(TaskContext::default().with_runtime(Arc::clone(&runtime)));
    let context = ReadContext { task, ..context([field("v", Int64)]) };
    let error = folder.scan(&flat(&[("v", 1)]), &[numbers(&folder)], &context).await.unwrap_err();
    assert_blames_the_file(&error, ErrorKind::LimitExceeded, "Parquet scan");
    assert_eq!(runtime.memory_pool.reserved(), 0);
}
