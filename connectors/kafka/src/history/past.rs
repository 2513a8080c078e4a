//! What a history adds to a guess at a topic's columns, so that they outlast the records that showed them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use futures::TryStreamExt;
use skein_api::{Archive, Result};
use skein_records::{Format, VALUE_COLUMN};

use super::offsets::read;
use super::types::{generation_of, is_widening};
use super::used::Used;
use super::{Boundary, Link, stored_type, value_fields};
use crate::metadata::METADATA;
use crate::sample::Sampled;

const SAMPLE_ROWS: usize = 1_000;

pub(crate) struct Past {
    link: Link,
    table: Arc<dyn Archive>,
    /// Its columns but `redpanda`, as a decoder would have them.
    pub(crate) columns: Fields,
    /// As its bookmark says, if it has one.
    has_whole_values: Option<bool>,
}

impl Past {
    pub(crate) async fn find(link: &Link) -> Result<Option<Self>> {
        let found = link.archives.open(&link.path, None).await;
        found.and_then(|table| Self::of(link, table)).map_err(|error| link.unreadable(error))
    }

    pub(crate) fn of(link: &Link, table: Option<Arc<dyn Archive>>) -> Result<Option<Self>> {
        let Some(table) = table.filter(|its| its.schema().fields().find(METADATA).is_some()) else {
            return Ok(None);
        };
        let boundary = table.bookmark().map(|its| Boundary::decode(&link.path, &its.text)).transpose()?;
        let (columns, has_whole_values) =
            (newest_generations(&value_fields(&table.schema())), boundary.map(|its| its.has_whole_values));
        Ok(Some(Self { link: link.clone(), table, columns, has_whole_values }))
    }

    /// Whether it has the bytes of each value, and not the fields of `format`, which may look the same.
    pub(crate) fn has_whole_values(&self, format: Option<&Format>) -> bool {
        let looks_so = |columns: &Fields| matches!(&columns[..], [only] if only.name() == VALUE_COLUMN && *only.data_type() == DataType::Binary);
        let is_format_alike =
            || format.and_then(|its| its.columns().ok()).is_some_and(|its| looks_so(&its.fields));
        self.has_whole_values.unwrap_or_else(|| looks_so(&self.columns) && !is_format_alike())
    }

    /// JSON with the table's columns, and then any others of `inferred`. `None` if JSON cannot fill them.
    pub(crate) fn json(&self, inferred: Option<&Format>) -> Option<Format> {
        let format = merged(&self.columns, inferred.unwrap_or(&Format::Json(Fields::empty())));
        let has_columns = format.columns().is_ok_and(|columns| !columns.fields.is_empty());
        (has_columns && !self.has_whole_values(None)).then_some(format)
    }

    /// Some keys and values, as far as it has their bytes.
    pub(crate) async fn sample(&self) -> Result<Vec<Sampled>> {
        let mut used = Used::default();
        used.add(&[METADATA, "key"]);
        if self.has_whole_values(None) {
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
    use DataType::{List, Struct};
    let data_type = match (known.data_type(), inferred.data_type()) {
        (Struct(known), Struct(inferred)) => Struct(merged_fields(known, inferred)),
        (List(known), List(inferred)) => List(merged_field(known, inferred)),
        (known, new) if *known == stored_type(new) && (known != new || !inferred.metadata().is_empty()) => {
            return Arc::clone(inferred);
        }
        (known, new) if known != new && is_widening(known, new) => return Arc::clone(inferred),
        (known, _) => known.clone(),
    };
    Arc::new(Field::clone(known).with_data_type(data_type))
}

/// Each field once, with the type that it has last had.
fn newest_generations(stored: &Fields) -> Fields {
    let mut fields: Vec<Field> = Vec::new();
    for field in stored {
        let newest = Field::new(generation_of(field.name()).0, as_decoded(field.data_type()), true);
        match fields.iter_mut().find(|earlier| earlier.name() == newest.name()) {
            Some(earlier) => *earlier = newest,
            None => fields.push(newest),
        }
    }
    fields.into()
}

fn as_decoded(stored: &DataType) -> DataType {
    match stored {
        DataType::Utf8View => DataType::Utf8,
        DataType::Struct(fields) => DataType::Struct(newest_generations(fields)),
        DataType::List(item) => DataType::new_list(as_decoded(item.data_type()), true),
        other => other.clone(),
    }
}
