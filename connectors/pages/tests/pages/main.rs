//! Columns that the `parquet` crate wrote, in each way that it can, against the arrays that it was given.

#![cfg(test)]

mod limits;

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, BooleanArray, Decimal128Array, Int64Array, RecordBatch, StringViewArray,
    UInt32Array, make_array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use skein_pages::{Chunk, Decoding};

struct Written {
    array: ArrayRef,
    metadata: ColumnChunkMetaData,
    bytes: Bytes,
}

impl Written {
    fn new(array: ArrayRef, is_nullable: bool, properties: WriterPropertiesBuilder) -> Self {
        let batch =
            RecordBatch::try_from_iter_with_nullable([("c", Arc::clone(&array), is_nullable)]).unwrap();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        let file = Bytes::from(writer.into_inner().unwrap());
        let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
        let metadata = footer.row_group(0).column(0).clone();
        let (start, length) = metadata.byte_range();
        Self { array, bytes: file.slice(start as usize..(start + length) as usize), metadata }
    }

    fn chunk(&self, rows: usize) -> Option<Chunk> {
        let decoding = Decoding::of(self.metadata.column_descr(), self.array.data_type()).unwrap();
        Chunk::new(decoding, &self.metadata, self.bytes.clone(), rows)
    }
}

fn seeded(seed: u16) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(16))
}

fn pick<T: Clone>(rng: &mut TestRng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())].clone()
}

/// In runs of any length.
fn in_runs<T: Copy>(rng: &mut TestRng, rows: usize, mut draw: impl FnMut(&mut TestRng) -> T) -> Vec<T> {
    let (longest, mut values) = (pick(rng, &[1, 1, 3, 30, 900]), Vec::new());
    while values.len() < rows {
        values.resize(rows.min(values.len() + rng.random_range(1..=longest)), draw(rng));
    }
    values
}

fn random_array(rng: &mut TestRng, rows: usize) -> ArrayRef {
    use DataType::*;
    let distinct = Vec::from_iter((0..pick(rng, &[1, 2, 5, 40, 700, 3_000])).map(|_| rng.random::<i64>()));
    let numbers = in_runs(rng, rows, |rng| pick(rng, &distinct)).into_iter();
    let text = |number: i64| format!("é{number}").repeat(number.rem_euclid(3) as usize);
    let narrowed = |bits: u32, to: &DataType| {
        cast(&Int64Array::from_iter_values(numbers.clone().map(|number| number >> (64 - bits))), to).unwrap()
    };
    let relabelled =
        |array: ArrayRef, to| make_array(array.to_data().into_builder().data_type(to).build().unwrap());
    match rng.random_range(0..9) {
        0 => Arc::new(BooleanArray::from_iter(numbers.map(|number| Some(number < 0)))),
        1 => Arc::new(StringViewArray::from_iter_values(numbers.map(text))),
        2 => {
            Arc::new(BinaryViewArray::from_iter_values(numbers.map(|number| number.to_le_bytes().repeat(2))))
        }
        3 | 4 => {
            let digits = rng.random_range(1..=38);
            let decimals = numbers.map(|number| (i128::from(number) << 63) % 10_i128.pow(digits.into()));
            Arc::new(Decimal128Array::from_iter_values(decimals).with_precision_and_scale(digits, 1).unwrap())
        }
        5 => relabelled(narrowed(8, &Int8), pick(rng, &[Int8, UInt8])),
        6 => relabelled(narrowed(16, &Int16), pick(rng, &[Int16, UInt16])),
        7 => relabelled(narrowed(32, &Int32), pick(rng, &[Int32, UInt32, Date32, Float32])),
        _ => relabelled(
            narrowed(64, &Int64),
            pick(rng, &[Int64, UInt64, Float64, Timestamp(TimeUnit::Microsecond, None)]),
        ),
    }
}

fn random_column(rng: &mut TestRng, compression: Compression) -> Written {
    let rows = rng.random_range(1..3_000);
    let (mut array, null_share) =
        (random_array(rng, rows), pick(rng, &[None, Some(0.0), Some(0.1), Some(0.9), Some(1.0)]));
    if let Some(share) = null_share {
        let nulls = NullBuffer::from(in_runs(rng, rows, |rng| !rng.random_bool(share)));
        array = make_array(array.to_data().into_builder().nulls(Some(nulls)).build().unwrap());
    }
    let is_run_length = *array.data_type() == DataType::Boolean && rng.random();
    let properties = WriterProperties::builder()
        .set_compression(compression)
        .set_writer_version(pick(rng, &[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]))
        .set_encoding(if is_run_length { Encoding::RLE } else { Encoding::PLAIN })
        .set_dictionary_enabled(rng.random_bool(0.8))
        // Past the smaller, a column goes on in plain pages.
        .set_dictionary_page_size_limit(pick(rng, &[600, 1 << 20]))
        .set_write_batch_size(50)
        .set_data_page_row_count_limit(pick(rng, &[50, 250, 5_000]));
    Written::new(array, null_share.is_some(), properties)
}

fn random_rows(rng: &mut TestRng, rows: usize) -> Option<Vec<u32>> {
    let share = pick(rng, &[None, Some(0.0), Some(0.02), Some(0.2), Some(0.9)])?;
    Some((0..rows as u32).filter(|_| rng.random_bool(share)).collect())
}

#[test]
fn any_rows_are_those_that_were_written() {
    for seed in 0..600 {
        let rng = &mut seeded(seed);
        let codecs =
            [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::ZSTD(ZstdLevel::default())];
        let compression = pick(rng, &codecs);
        let written = random_column(rng, compression);
        let (total, mut start) = (written.array.len(), 0);
        let mut chunk = written.chunk(total).unwrap();
        while start < total {
            let rows = rng.random_range(1..1_200).min(total - start);
            let (slice, all) = (chunk.next_slice(rows), written.array.slice(start, rows));
            for picked in [random_rows(rng, rows), random_rows(rng, rows)] {
                let found = slice.decode(picked.as_deref()).unwrap();
                let expected = picked
                    .map_or(Arc::clone(&all), |rows| take(&all, &UInt32Array::from(rows), None).unwrap());
                assert_eq!(&found, &expected, "seed {seed}, from row {start}");
            }
            start += rows;
        }
    }
}

#[test]
fn damage_gives_an_error_or_as_many_valid_rows() {
    let mut errors = 0;
    for seed in 0..600 {
        let rng = &mut seeded(seed);
        let mut written = random_column(rng, Compression::UNCOMPRESSED);
        let (mut bytes, rows) = (written.bytes.to_vec(), written.array.len());
        for at in Vec::from_iter((0..3).map(|_| rng.random_range(0..bytes.len()))) {
            bytes[at] = rng.random();
        }
        written.bytes = bytes.into();
        let (Some(mut chunk), picked) = (written.chunk(rows), random_rows(rng, rows)) else { continue };
        match chunk.next_slice(rows).decode(picked.as_deref()) {
            Ok(array) => {
                assert_eq!(array.len(), picked.map_or(rows, |picked| picked.len()), "seed {seed}");
                array.to_data().validate_full().unwrap();
            }
            Err(_) => errors += 1,
        }
    }
    assert!(errors > 30, "{errors}");
}

#[test]
fn a_page_with_no_row_wanted_is_not_opened() {
    let text: ArrayRef = Arc::new(StringViewArray::from_iter_values(["first", "other"]));
    let properties = WriterProperties::builder().set_dictionary_enabled(false).set_write_batch_size(1);
    let mut written = Written::new(text, false, properties.set_data_page_row_count_limit(1));
    let mut bytes = written.bytes.to_vec();
    *bytes.last_mut().unwrap() = 0xff;
    written.bytes = bytes.into();

    let slice = written.chunk(2).unwrap().next_slice(2);

    assert_eq!(&slice.decode(Some(&[0])).unwrap(), &written.array.slice(0, 1));
    assert_eq!(slice.decode(None).unwrap_err().message(), "a column of text has bytes that are not UTF-8");
}

#[test]
fn what_is_unusual_is_left_to_another_decoder() {
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..10));
    let plain = Written::new(Arc::clone(&numbers), false, WriterProperties::builder());
    let delta =
        WriterProperties::builder().set_dictionary_enabled(false).set_encoding(Encoding::DELTA_BINARY_PACKED);
    let delta = Written::new(numbers, false, delta);

    assert!(Chunk::may_be_decoded(&plain.metadata) && plain.chunk(10).is_some());
    assert!(plain.chunk(9).is_none() && plain.chunk(11).is_none());
    assert!(!Chunk::may_be_decoded(&delta.metadata) && delta.chunk(10).is_none());
}
