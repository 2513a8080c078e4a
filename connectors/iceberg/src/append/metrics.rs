//! A manifest's column metrics, from the footer of a Parquet file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{Float32Type, Float64Type};
use iceberg::spec::{NestedFieldRef, PrimitiveType, Schema, Type};
use parking_lot::Mutex;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::manifest::Metrics;
use crate::metadata::Metadata;
use crate::schema;
use crate::table::IcebergTable;
use crate::value::Value;

const MODE: &str = "write.metadata.metrics";

pub(super) struct Recorder {
    table: Arc<Metadata>,
    schema: Arc<Schema>,
    /// The fields that have held a NaN so far. A footer does not count them, and readers skip a file
    /// by the bounds of a float only if it has none.
    with_nans: Mutex<BTreeSet<i32>>,
}

impl Recorder {
    pub(super) fn new(table: &IcebergTable) -> Self {
        let schema = Arc::clone(&table.columns.iceberg);
        Self { table: Arc::clone(&table.metadata), schema, with_nans: Mutex::default() }
    }

    /// Must see every row before it is written.
    pub(super) fn observe(&self, batch: &RecordBatch) {
        find_nans(batch.columns(), self.schema.as_struct().fields(), &mut self.with_nans.lock());
    }

    /// Fields within lists and maps get none: their counts would not be of rows.
    pub(super) fn of_file(&self, footer: &ParquetMetaData) -> BTreeMap<i32, Metrics> {
        let leaves = footer.file_metadata().schema_descr().columns().iter().enumerate();
        leaves
            .filter(|(_, leaf)| leaf.max_rep_level() == 0)
            .filter_map(|(index, leaf)| {
                let info = leaf.self_type().get_basic_info();
                let id = info.has_id().then(|| info.id())?;
                let chunks: Option<Vec<_>> =
                    footer.row_groups().iter().map(|group| group.columns().get(index)).collect();
                Some((id, self.of_field(id, &chunks?)?))
            })
            .collect()
    }

    fn of_field(&self, id: i32, chunks: &[&ColumnChunkMetaData]) -> Option<Metrics> {
        let kind = schema::primitive(&self.schema, id)?;
        let is_float = matches!(kind, PrimitiveType::Float | PrimitiveType::Double);
        let nans = (is_float && !self.with_nans.lock().contains(&id)).then_some(0);
        let all = Metrics { nans, ..of_column(chunks, kind) };
        // A table may keep the values of a column out of its manifests.
        let own = format!("{MODE}.column.{}", self.schema.name_by_field_id(id)?);
        let mode =
            [own, format!("{MODE}.default")].into_iter().find_map(|key| self.table.properties().get(&key));
        match mode.map(|mode| mode.to_ascii_lowercase()).as_deref() {
            Some("none") => None,
            Some("counts") => Some(Metrics { lower: None, upper: None, ..all }),
            mode => Some(match mode.and_then(width) {
                Some(width) => truncated(all, kind, width),
                None => all,
            }),
        }
    }
}

fn width(mode: &str) -> Option<usize> {
    mode.strip_prefix("truncate(")?.strip_suffix(')')?.parse().ok()
}

/// A cut upper bound has its last character or byte raised, so that it still bounds.
fn truncated(all: Metrics, kind: &PrimitiveType, width: usize) -> Metrics {
    fn cut<T: Copy>(units: &[T], width: usize, next: Option<fn(T) -> Option<T>>) -> Option<Vec<T>> {
        let kept = units.get(..width).unwrap_or(units);
        let Some(next) = next.filter(|_| kept.len() < units.len()) else { return Some(kept.to_vec()) };
        let (position, raised) =
            kept.iter().enumerate().rev().find_map(|(at, unit)| Some((at, next(*unit)?)))?;
        Some([&kept[..position], &[raised]].concat())
    }
    let bound = |bound: Option<Vec<u8>>, is_upper: bool| match kind {
        PrimitiveType::String => {
            let text = Vec::from_iter(str::from_utf8(&bound?).ok()?.chars());
            let next: fn(char) -> Option<char> = |last| (last..=char::MAX).nth(1);
            Some(String::from_iter(cut(&text, width, is_upper.then_some(next))?).into_bytes())
        }
        PrimitiveType::Binary => {
            let next: fn(u8) -> Option<u8> = |last| last.checked_add(1);
            cut(&bound?, width, is_upper.then_some(next))
        }
        _ => bound,
    };
    Metrics { lower: bound(all.lower, false), upper: bound(all.upper, true), ..all }
}

fn find_nans(columns: &[ArrayRef], fields: &[NestedFieldRef], found: &mut BTreeSet<i32>) {
    for (column, field) in columns.iter().zip(fields) {
        if let (Some(members), Type::Struct(declared)) = (column.as_struct_opt(), &*field.field_type) {
            find_nans(members.columns(), declared.fields(), found);
        }
        let (floats, doubles) =
            (column.as_primitive_opt::<Float32Type>(), column.as_primitive_opt::<Float64Type>());
        if floats.is_some_and(|values| values.iter().flatten().any(f32::is_nan))
            || doubles.is_some_and(|values| values.iter().flatten().any(f64::is_nan))
        {
            found.insert(field.id);
        }
    }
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
