//! A footer's list of types as a tree of columns, each with its Arrow type.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};
use skein_error::{Error, Result};

use super::corrupt;
use crate::proto::{Footer, Type, TypeKind};
use crate::{MICROSECONDS, NANOS_PER_MILLI, NANOSECONDS, UNIT_ATTRIBUTE};

/// Of structs, lists and maps, where a map counts twice. Arrow's IPC readers stop at about 60.
const MAX_DEPTH: usize = 48;

/// Hive 0.11 gave each value a scale of its own, and the column none. This is Java's default.
const UNBOUNDED_DECIMAL: DataType = DataType::Decimal128(38, 10);

/// The columns in which Hive wraps each row of a transactional table.
const ACID_COLUMNS: [&str; 6] =
    ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];

pub(super) struct Column {
    /// This column's id, and then those of its descendants.
    pub(super) ids: Range<usize>,
    pub(super) kind: TypeKind,
    pub(super) field: FieldRef,
    pub(super) children: Vec<Column>,
}

/// The top-level columns.
pub(super) fn columns(footer: &Footer) -> Result<Vec<Column>> {
    let root = column(footer, 0, "value".into(), 0)?;
    if root.kind != TypeKind::Struct {
        return Ok(vec![root]);
    }
    let names = root.children.iter().map(|column| column.field.name().to_lowercase());
    if names.eq(ACID_COLUMNS.map(str::to_lowercase)) {
        return Err(Error::unsupported("ORC files of Hive ACID tables are not supported")
            .with_detail("Such a file holds changes, which other files may undo.")
            .with_hint("Copy the table to one that is not transactional."));
    }
    Ok(root.children)
}

pub(super) fn fields<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Fields {
    columns.into_iter().map(|column| column.field.clone()).collect()
}

/// The fields of a map's entries, from its two children.
pub(super) fn map_pair(children: &[Column]) -> Fields {
    let key = children[0].field.as_ref().clone().with_nullable(false);
    Fields::from([Arc::new(key), children[1].field.clone()])
}

fn column(footer: &Footer, id: usize, name: String, depth: usize) -> Result<Column> {
    // The row's own struct does not count.
    if depth > MAX_DEPTH + 1 {
        return Err(Error::limit_exceeded(format!("ORC types are nested more than {MAX_DEPTH} deep")));
    }
    let malformed = || corrupt("Its types do not form a tree.");
    let stored = footer.types.get(id).ok_or_else(malformed)?;
    let kind = TypeKind::try_from(stored.kind.unwrap_or_default())
        .map_err(|unknown| Error::unsupported(format!("ORC type number {} is not supported", unknown.0)))?;
    let names = child_names(kind, stored);
    if names.len() != stored.subtypes.len() {
        return Err(malformed());
    }

    // Ids are in pre-order. Insisting on that also rules out cycles and shared subtrees.
    let mut ids = id..id + 1;
    let mut children = Vec::new();
    for (&child, name) in stored.subtypes.iter().zip(names) {
        if child as usize != ids.end {
            return Err(malformed());
        }
        let child = column(footer, ids.end, name, depth + if kind == TypeKind::Map { 2 } else { 1 })?;
        ids.end = child.ids.end;
        children.push(child);
    }
    let field = Arc::new(Field::new(name, data_type(footer, id, &children)?, true));
    Ok(Column { ids, kind, field, children })
}

fn child_names(kind: TypeKind, stored: &Type) -> Vec<String> {
    match kind {
        TypeKind::Struct => stored.field_names.clone(),
        TypeKind::List => vec!["item".into()],
        TypeKind::Map => vec!["key".into(), "value".into()],
        TypeKind::Union => (0..stored.subtypes.len()).map(|tag| format!("field{tag}")).collect(),
        _ => Vec::new(),
    }
}

fn data_type(footer: &Footer, id: usize, children: &[Column]) -> Result<DataType> {
    let stored = &footer.types[id];
    Ok(match stored.kind() {
        TypeKind::Boolean => DataType::Boolean,
        TypeKind::Byte => DataType::Int8,
        TypeKind::Short => DataType::Int16,
        TypeKind::Int => DataType::Int32,
        TypeKind::Long => DataType::Int64,
        TypeKind::Float => DataType::Float32,
        TypeKind::Double => DataType::Float64,
        TypeKind::String | TypeKind::Varchar | TypeKind::Char => DataType::Utf8,
        TypeKind::Binary => DataType::Binary,
        TypeKind::Date => DataType::Date32,
        TypeKind::Timestamp => DataType::Timestamp(time_unit(footer, id), None),
        TypeKind::TimestampInstant => DataType::Timestamp(time_unit(footer, id), Some("UTC".into())),
        TypeKind::Decimal => match (stored.precision(), stored.scale()) {
            (0, _) => UNBOUNDED_DECIMAL,
            (precision @ ..=38, scale) if scale <= precision => {
                DataType::Decimal128(precision as u8, scale as i8)
            }
            (precision, scale) => {
                return Err(corrupt(format!("A column has type decimal({precision},{scale}).")));
            }
        },
        TypeKind::Struct | TypeKind::Union => DataType::Struct(fields(children)),
        TypeKind::List => DataType::List(children[0].field.clone()),
        TypeKind::Map => {
            DataType::Map(Arc::new(Field::new_struct("entries", map_pair(children), false)), false)
        }
    })
}

/// The unit that we recorded, or else nanoseconds, unless the statistics show that they would overflow.
fn time_unit(footer: &Footer, id: usize) -> TimeUnit {
    let recorded = footer.types[id].attributes.iter().find(|attribute| attribute.key() == UNIT_ATTRIBUTE);
    let overflows = || {
        let range = (i64::MIN.div_euclid(NANOS_PER_MILLI))..=i64::MAX / NANOS_PER_MILLI;
        let bounds = footer.statistics.get(id).and_then(|column| column.timestamps.as_ref());
        let bounds = bounds
            .map(|bounds| [bounds.minimum_utc.or(bounds.minimum), bounds.maximum_utc.or(bounds.maximum)]);
        bounds.into_iter().flatten().flatten().any(|millis| !range.contains(&millis))
    };
    match recorded.map(|attribute| attribute.value()) {
        Some(MICROSECONDS) => TimeUnit::Microsecond,
        Some(NANOSECONDS) => TimeUnit::Nanosecond,
        _ if overflows() => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}
