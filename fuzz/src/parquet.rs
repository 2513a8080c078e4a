//! A Parquet file: its footer, and the pages of its flat columns.

use arrow::array::UInt32Array;
use arrow::compute::take;
use arrow::datatypes::DataType;
use bytes::Bytes;
use parquet::arrow::parquet_to_arrow_schema;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};
use skein_pages::{Chunk, Decoding, check_footer, check_pages};

use crate::{BATCH_ROWS, MOST_BATCHES, accepted, validate};

pub fn parquet(input: &[u8]) {
    read(&Bytes::copy_from_slice(input));
}

fn read(file: &Bytes) -> Option<()> {
    let (rest, &[a, b, c, d, ..]) = file.split_last_chunk::<FOOTER_SIZE>()?;
    let footer = &rest[rest.len().checked_sub(u32::from_le_bytes([a, b, c, d]) as usize)?..];
    accepted(check_footer(footer))?;
    let footer = ParquetMetaDataReader::decode_metadata(footer).ok()?;
    let schema = parquet_to_arrow_schema(footer.file_metadata().schema_descr(), None).ok()?;
    for group in footer.row_groups() {
        for (column, field) in group.columns().iter().zip(schema.fields()) {
            read_column(file, column, field.data_type(), group.num_rows().try_into().ok()?);
        }
    }
    Some(())
}

/// Rows that are picked must be those that a whole decoding has there.
fn read_column(file: &Bytes, column: &ColumnChunkMetaData, data_type: &DataType, rows: usize) -> Option<()> {
    let start = usize::try_from(column.dictionary_page_offset().unwrap_or(column.data_page_offset())).ok()?;
    let bytes = file.slice_ref(file.get(start..)?.get(..column.compressed_size().try_into().ok()?)?);
    accepted(check_pages(&bytes, column.compression()));
    let data_type = match data_type {
        DataType::Utf8 => &DataType::Utf8View,
        DataType::Binary => &DataType::BinaryView,
        other => other,
    };
    let mut chunk = Chunk::new(Decoding::of(column.column_descr(), data_type)?, column, bytes, rows)?;
    for _ in 0..rows.div_ceil(BATCH_ROWS).min(MOST_BATCHES) {
        let slice = chunk.next_slice(BATCH_ROWS);
        let whole = accepted(slice.decode(None))?;
        validate(&whole);
        for step in [2, 9] {
            let picked = UInt32Array::from_iter_values((0..whole.len() as u32).step_by(step));
            assert_eq!(&slice.decode(Some(picked.values())).unwrap(), &take(&whole, &picked, None).unwrap());
        }
    }
    Some(())
}
