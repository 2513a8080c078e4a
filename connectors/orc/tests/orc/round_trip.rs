//! What is written is what is read.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, Decimal128Array, Float64Array, Int32Array, RecordBatch, StringArray, UInt8Array,
};
use arrow::compute::concat_batches;
use bytes::Bytes;
use orc_rust::statistics::{ColumnStatistics, TypeStatistics};
use skein_error::ErrorKind;
use skein_orc::Compression;

use crate::generate::Random;
use crate::{CODECS, one_column, read, write};

#[test]
fn random_nested_batches() {
    for seed in 0..200 {
        let mut random = Random(seed);
        let schema = random.schema(4);
        let batches = [random.below(300), 0, random.below(20), 1].map(|rows| random.batch(&schema, rows));
        let file = write(&batches, CODECS[random.below(4)], [1, usize::MAX][random.below(2)]).unwrap();
        let expected = concat_batches(&schema, &batches).unwrap();
        assert_eq!(read(&file, 1 + random.below(100)).unwrap(), expected, "seed {seed}");
    }
}

#[test]
fn streams_of_many_chunks() {
    let mut random = Random(0);
    let strings = (0..30_000).map(|_| format!("row {:020}", random.next()));
    let batches = [one_column(Arc::new(StringArray::from_iter_values(strings)))];
    for codec in CODECS {
        assert_eq!(read(&write(&batches, codec, usize::MAX).unwrap(), 8192).unwrap(), batches[0]);
    }
}

#[test]
fn no_rows() {
    let batches = [RecordBatch::new_empty(Random(0).schema(10))];
    for codec in CODECS {
        assert_eq!(read(&write(&batches, codec, 1).unwrap(), 10).unwrap(), batches[0]);
    }
}

#[test]
fn what_orc_cannot_hold_is_refused_by_column() {
    let arrays: [(ArrayRef, _); 2] = [
        (Arc::new(UInt8Array::from(vec![1])), ErrorKind::Unsupported),
        (
            Arc::new(Decimal128Array::from(vec![100]).with_precision_and_scale(2, 0).unwrap()),
            ErrorKind::Invalid,
        ),
    ];
    for (array, kind) in arrays {
        let error = write(&[one_column(array)], Compression::None, 1).unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(error.message().contains(r#"column "a""#), "{error}");
    }
}

/// Of a column whose arrays each fill a stripe, as another library reads them.
fn file_statistics(stripes: [ArrayRef; 2]) -> ColumnStatistics {
    let mut file = Bytes::from(write(&stripes.map(one_column), Compression::Zlib, 1).unwrap());
    orc_rust::reader::metadata::read_metadata(&mut file).unwrap().column_file_statistics()[1].clone()
}

#[test]
fn statistics_cover_every_stripe() {
    let stripes = [vec![Some(5), None, Some(9)], vec![Some(-3)]];
    let statistics = file_statistics(stripes.map(|values| Arc::new(Int32Array::from(values)) as ArrayRef));
    assert_eq!((statistics.number_of_values(), statistics.has_null()), (3, true));
    assert!(matches!(statistics.type_statistics(), Some(TypeStatistics::Integer { min: -3, max: 9, .. })));
}

#[test]
fn a_doubtful_bound_is_left_out() {
    let floats = [1.0, f64::NAN].map(|value| Arc::new(Float64Array::from(vec![value])) as ArrayRef);
    assert!(file_statistics(floats).type_statistics().is_none());
    let strings =
        ["z".repeat(2000), "a".into()].map(|value| Arc::new(StringArray::from(vec![value])) as ArrayRef);
    assert!(file_statistics(strings).type_statistics().is_none());
}
