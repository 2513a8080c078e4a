//! A table's columns as a tree, as Arrow fields, and as the field ids that files are read by.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, SchemaRef, TimeUnit};
use datafusion::common::ScalarValue;
use skein_api::{Error, Result, UTC};
use skein_files::{FieldMapping, Mapping};

use crate::metadata::{ColumnRow, Snapshot};
use crate::text;

/// Everything that walks a type does so by recursion.
const DEEPEST: usize = 64;

/// One snapshot's columns, in each form that is needed.
pub(crate) struct Columns {
    pub(crate) tree: Vec<Column>,
    pub(crate) arrow: SchemaRef,
    pub(crate) mapping: Mapping,
    /// Those of every snapshot.
    rows: Vec<ColumnRow>,
}

/// A column, or a field within one.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub(crate) id: i32,
    pub(crate) field: FieldRef,
    /// DuckLake's name for its type.
    pub(crate) declared: String,
    /// A column that is not still has a field, so that the rest of its table can be read.
    pub(crate) is_readable: bool,
    /// Its value in the rows that were written before it was added.
    pub(crate) default: Option<ScalarValue>,
    /// A struct's fields, a list's element, or a map's key and value.
    pub(crate) children: Vec<Column>,
}

impl Columns {
    pub(crate) fn new(rows: Vec<ColumnRow>, snapshot: Snapshot) -> Result<Self> {
        let tree = tree(&rows, snapshot)?;
        let arrow = Arc::new(Schema::new(fields(&tree)));
        Ok(Self {
            mapping: Mapping { columns: tree.iter().map(Column::mapping).collect() },
            arrow,
            tree,
            rows,
        })
    }

    pub(crate) fn in_snapshot(&self, snapshot: Snapshot) -> Result<Vec<Column>> {
        tree(&self.rows, snapshot)
    }

    /// Follows names through structs alone.
    pub(crate) fn find(&self, names: &[String]) -> Option<&Column> {
        let (first, inner) = names.split_first()?;
        inner.iter().try_fold(named(&self.tree, first)?, |column, name| match column.data_type() {
            DataType::Struct(_) => named(&column.children, name),
            _ => None,
        })
    }

    /// Whether some of its values may have been written as another type.
    pub(crate) fn was_promoted(&self, column: &Column) -> bool {
        self.rows
            .iter()
            .any(|row| row.id == column.id && !row.declared.eq_ignore_ascii_case(&column.declared))
    }
}

impl Column {
    pub(crate) fn data_type(&self) -> &DataType {
        self.field.data_type()
    }

    /// Whether it has no children, and the metadata spells its values as what they are read as.
    pub(crate) fn is_plain(&self) -> bool {
        self.is_readable && self.children.is_empty() && !["variant", "geometry"].contains(&&*self.declared)
    }

    /// The first type that cannot be read, among the parts of this column that `wanted` has.
    pub(crate) fn unreadable_type(&self, wanted: &DataType) -> Option<&str> {
        if !self.is_readable {
            return Some(&self.declared);
        }
        self.children_in(wanted)
            .into_iter()
            .find_map(|(child, field)| child.unreadable_type(field.data_type()))
    }

    /// Each child that a projection of this column's type keeps, with what it keeps of that.
    pub(crate) fn children_in<'a>(&self, wanted: &'a DataType) -> Vec<(&Self, &'a FieldRef)> {
        match wanted {
            DataType::Struct(fields) => matched(&self.children, fields),
            DataType::List(element) => self.children.iter().zip([element]).collect(),
            DataType::Map(entry, _) => match entry.data_type() {
                DataType::Struct(pair) => self.children.iter().zip(pair).collect(),
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }

    fn mapping(&self) -> FieldMapping {
        let children = self.children.iter().map(Self::mapping).collect();
        FieldMapping {
            default: self.default.clone(),
            children,
            ..FieldMapping::new(self.field.name(), self.id)
        }
    }
}

/// Each of `fields`, with the column of its name.
pub(crate) fn matched<'a, 'b>(columns: &'a [Column], fields: &'b Fields) -> Vec<(&'a Column, &'b FieldRef)> {
    fields.iter().filter_map(|field| Some((named(columns, field.name())?, field))).collect()
}

fn named<'a>(columns: &'a [Column], name: &str) -> Option<&'a Column> {
    columns.iter().find(|column| column.field.name() == name)
}

fn fields(columns: &[Column]) -> Fields {
    columns.iter().map(|column| Arc::clone(&column.field)).collect()
}

type ByParent<'a> = HashMap<Option<i32>, Vec<&'a ColumnRow>>;

fn tree(rows: &[ColumnRow], snapshot: Snapshot) -> Result<Vec<Column>> {
    let mut by_parent = ByParent::new();
    for row in rows.iter().filter(|row| row.is_in(snapshot)) {
        by_parent.entry(row.parent).or_default().push(row);
    }
    if !by_parent.contains_key(&None) {
        return Err(Error::bad_data(format!("it has none in snapshot {snapshot}")));
    }
    children_of(None, &mut by_parent, 0)
}

fn children_of(parent: Option<i32>, by_parent: &mut ByParent, depth: usize) -> Result<Vec<Column>> {
    let rows = by_parent.remove(&parent).unwrap_or_default();
    if depth > DEEPEST && !rows.is_empty() {
        return Err(Error::limit_exceeded(format!("a type is nested more than {DEEPEST} deep")));
    }
    rows.into_iter().map(|row| column(row, children_of(Some(row.id), by_parent, depth + 1)?)).collect()
}

fn column(row: &ColumnRow, children: Vec<Column>) -> Result<Column> {
    let declared = row.declared.to_ascii_lowercase();
    let data_type = match (data_type(&declared, &children), row.parent) {
        (Some(DataType::Utf8), None) => Some(DataType::Utf8View),
        (found, _) => found,
    };
    let is_readable = data_type.is_some();
    // SQL cannot say NOT NULL of a field, and DuckDB records it by mistake for those that it adds.
    let is_nullable = row.is_nullable || row.parent.is_some();
    let field = Arc::new(Field::new(&row.name, data_type.unwrap_or(DataType::Binary), is_nullable));
    let mut column = Column { id: row.id, field, declared, is_readable, default: None, children };
    if let Some(default) = row.default.as_ref().filter(|_| is_readable) {
        column.default = Some(text::value(default, &column)?);
    }
    Ok(column)
}

fn data_type(declared: &str, children: &[Column]) -> Option<DataType> {
    let part = |name, child: &Column, is_nullable| Field::new(name, child.data_type().clone(), is_nullable);
    Some(match (declared, children) {
        ("struct", [_, ..]) => DataType::Struct(fields(children)),
        ("list", [element]) => DataType::new_list(element.data_type().clone(), true),
        ("map", [key, value]) => {
            let pair = vec![part("key", key, false), part("value", value, true)];
            DataType::Map(Field::new_struct("entries", pair, false).into(), false)
        }
        (_, []) => plain_type(declared)?,
        _ => return None,
    })
}

fn plain_type(declared: &str) -> Option<DataType> {
    use TimeUnit::{Microsecond, Nanosecond};
    Some(match declared {
        "boolean" => DataType::Boolean,
        "int8" => DataType::Int8,
        "int16" => DataType::Int16,
        "int32" => DataType::Int32,
        "int64" => DataType::Int64,
        "uint8" => DataType::UInt8,
        "uint16" => DataType::UInt16,
        "uint32" => DataType::UInt32,
        "uint64" => DataType::UInt64,
        "float32" => DataType::Float32,
        // DuckDB writes the widest integers to Parquet as doubles.
        "float64" | "int128" | "uint128" => DataType::Float64,
        "date" => DataType::Date32,
        "time" => DataType::Time64(Microsecond),
        "time_ns" => DataType::Time64(Nanosecond),
        "timestamp" | "timestamp_s" | "timestamp_ms" | "timestamp_us" => {
            DataType::Timestamp(Microsecond, None)
        }
        "timestamp_ns" => DataType::Timestamp(Nanosecond, None),
        "timestamptz" => DataType::Timestamp(Microsecond, Some(UTC.into())),
        "interval" => DataType::Interval(IntervalUnit::MonthDayNano),
        "varchar" | "json" | "uuid" | "variant" => DataType::Utf8,
        "blob" | "geometry" => DataType::Binary,
        _ => {
            let (precision, scale) = declared.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
            let (precision, scale): (u8, u8) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
            let is_valid = (1..=38).contains(&precision) && scale <= precision;
            is_valid.then_some(DataType::Decimal128(precision, scale.cast_signed()))?
        }
    })
}
