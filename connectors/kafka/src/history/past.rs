//! What a history adds to a guess at a topic's columns, so that they outlast the records that showed them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use futures::TryStreamExt;
use skein_api::{Archive, Result};
use skein_records::{Format, VALUE_COLUMN};

use super::convert::Used;
use super::offsets::read;
use super::{Link, stored_type};
use crate::metadata::METADATA;
use crate::sample::Sampled;

const SAMPLE_ROWS: usize = 1_000;

pub(crate) struct Past {
    link: Link,
    table: Arc<dyn Archive>,
    of_values: Fields,
}

impl Past {
    pub(crate) async fn find(link: &Link) -> Result<Option<Self>> {
        let table = link.archives.open(&link.path, None).await.map_err(|error| link.unreadable(error))?;
        Ok(table.filter(|table| table.schema().fields().find(METADATA).is_some()).map(|table| {
            let of_values =
                table.schema().fields().iter().filter(|its| its.name() != METADATA).map(plain).collect();
            Self { link: link.clone(), table, of_values }
        }))
    }

    /// Whether it has the bytes of each value, and not its fields.
    pub(crate) fn has_whole_values(&self) -> bool {
        matches!(&self.of_values[..], [only] if only.name() == VALUE_COLUMN && *only.data_type() == DataType::Binary)
    }

    /// JSON with the table's columns, and then any others of `inferred`. `None` if JSON cannot fill them.
    pub(crate) fn json(&self, inferred: Option<&Format>) -> Option<Format> {
        let format = merged(&self.of_values, inferred.unwrap_or(&Format::Json(Fields::empty())));
        format.columns().is_ok_and(|columns| !columns.fields.is_empty()).then_some(format)
    }

    /// Some keys and values, as far as it has their bytes.
    pub(crate) async fn sample(&self) -> Result<Vec<Sampled>> {
        let mut used = Used::default();
        used.add(&[METADATA, "key"]);
        if self.has_whole_values() {
            used.add(&[VALUE_COLUMN]);
        }
        let schema = used.of(&self.table.schema());
        let mut batches = read(&self.link, &*self.table, schema, Vec::new(), Some(SAMPLE_ROWS)).await?;
        let Some(batch) = batches.try_next().await? else { return Ok(Vec::new()) };
        let keys = batch.column_by_name(METADATA).and_then(|its| its.as_struct_opt()?.column_by_name("key"));
        let bytes = |column: Option<&ArrayRef>, row| {
            column?.as_binary_opt::<i32>().filter(|its| its.is_valid(row)).map(|its| its.value(row).to_vec())
        };
        let record = |row| Sampled {
            key: bytes(keys, row),
            value: bytes(batch.column_by_name(VALUE_COLUMN), row),
            ..Sampled::default()
        };
        Ok((0..batch.num_rows().min(SAMPLE_ROWS)).map(record).collect())
    }
}

/// Inferred JSON that also has the `known` columns, first. A type changes only to one that holds its values.
pub(crate) fn merged(known: &Fields, inferred: &Format) -> Format {
    match inferred {
        Format::Json(columns) => Format::Json(merged_fields(known, columns)),
        Format::ConnectJson { columns, scalar } => {
            Format::ConnectJson { columns: merged_fields(known, columns), scalar: *scalar }
        }
        other => other.clone(),
    }
}

fn merged_fields(known: &Fields, inferred: &Fields) -> Fields {
    let kept = known.iter().map(|field| {
        inferred.find(field.name()).map_or(Arc::clone(field), |(_, new)| merged_field(field, new))
    });
    kept.chain(inferred.iter().filter(|new| known.find(new.name()).is_none()).cloned()).collect()
}

fn merged_field(known: &FieldRef, inferred: &FieldRef) -> FieldRef {
    use DataType::{Float32, Float64, Int32, Int64, List, Struct};
    let data_type = match (known.data_type(), inferred.data_type()) {
        (Struct(known), Struct(inferred)) => Struct(merged_fields(known, inferred)),
        (List(known), List(inferred)) => List(merged_field(known, inferred)),
        (Int32, Int64) | (Int32 | Int64 | Float32, Float64) => return Arc::clone(inferred),
        (known, new) if known != new && *known == stored_type(new) => return Arc::clone(inferred),
        (known, new) if known == new && !inferred.metadata().is_empty() => return Arc::clone(inferred),
        (known, _) => known.clone(),
    };
    Arc::new(Field::clone(known).with_data_type(data_type))
}

/// A column of the table, as a decoder would have it.
fn plain(column: &FieldRef) -> Field {
    let data_type = if column.data_type().is_string() { &DataType::Utf8 } else { column.data_type() };
    Field::new(column.name(), data_type.clone(), true)
}
