//! A manifest's column metrics, from the footer of a Parquet file.

use std::collections::BTreeMap;

use iceberg::spec::{PrimitiveType, Schema};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::manifest::Metrics;
use crate::schema;
use crate::value::Value;

/// Fields within lists and maps get none: their counts would not be of rows.
pub(super) fn of_file(footer: &ParquetMetaData, schema: &Schema) -> BTreeMap<i32, Metrics> {
    let leaves = footer.file_metadata().schema_descr().columns().iter().enumerate();
    leaves
        .filter(|(_, leaf)| leaf.max_rep_level() == 0)
        .filter_map(|(index, leaf)| {
            let info = leaf.self_type().get_basic_info();
            let id = info.has_id().then(|| info.id())?;
            let chunks: Option<Vec<_>> =
                footer.row_groups().iter().map(|group| group.columns().get(index)).collect();
            Some((id, of_column(&chunks?, schema::primitive(schema, id)?)))
        })
        .collect()
}

fn of_column(chunks: &[&ColumnChunkMetaData], kind: &PrimitiveType) -> Metrics {
    let nulls = |chunk: &ColumnChunkMetaData| i64::try_from(chunk.statistics()?.null_count_opt()?).ok();
    // One chunk that has values but no bounds leaves the file with none.
    let bounds: Vec<_> = (chunks.iter())
        .filter(|chunk| nulls(chunk) != Some(chunk.num_values()))
        .map(|chunk| bounds(chunk.statistics()?, kind))
        .collect::<Option<_>>()
        .unwrap_or_default();
    Metrics {
        values: Some(chunks.iter().map(|chunk| chunk.num_values()).sum()),
        nulls: chunks.iter().map(|chunk| nulls(chunk)).sum(),
        nans: None,
        lower: bounds.iter().map(|(lower, _)| lower).min().and_then(|lower| lower.to_bound(kind)),
        upper: bounds.iter().map(|(_, upper)| upper).max().and_then(|upper| upper.to_bound(kind)),
    }
}

/// Parquet cuts long values short, but leaves them bounds.
fn bounds(statistics: &Statistics, kind: &PrimitiveType) -> Option<(Value, Value)> {
    fn both<T>(range: &ValueStatistics<T>, read: impl Fn(&T) -> Option<Value>) -> Option<(Value, Value)> {
        let bound = |value: Option<&T>| read(value?).filter(|value| !value.is_nan());
        bound(range.min_opt()).zip(bound(range.max_opt()))
    }
    match statistics {
        Statistics::Boolean(range) => both(range, |value| Some(Value::Integer((*value).into()))),
        Statistics::Int32(range) => both(range, |value| Some(Value::Integer((*value).into()))),
        Statistics::Int64(range) => both(range, |value| Some(Value::Integer((*value).into()))),
        Statistics::Float(range) => both(range, |value| Some(Value::Float((*value).into()))),
        Statistics::Double(range) => both(range, |value| Some(Value::Float(*value))),
        Statistics::ByteArray(range) => both(range, |value| Value::from_bound(value.data(), kind)),
        Statistics::FixedLenByteArray(range) => both(range, |value| Value::from_bound(value.data(), kind)),
        Statistics::Int96(_) => None,
    }
}
