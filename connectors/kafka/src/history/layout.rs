//! Which column of an Iceberg table, in any of Redpanda's layouts, gives each of a topic's. Pure.

use arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use skein_api::{Error, Result};
use skein_records::{Format, Meaning, VALUE_COLUMN};

use super::convert::Conversion;
use super::matching::{Matcher, Members};
use super::used::Used;
use crate::metadata::{self, IS_TOMBSTONE, METADATA, Part};
use crate::shape::TopicShape;

pub(crate) struct Layout {
    pub(super) stored: SchemaRef,
    /// A struct of the topic's columns, from one of the table's.
    pub(super) row: Conversion,
}

impl Layout {
    /// Fails unless the topic's columns can hold all that the table has.
    pub(crate) fn new(
        stored: SchemaRef,
        topic: &Schema,
        shape: &TopicShape,
        is_archived: bool,
    ) -> Result<Self> {
        let Some(DataType::Struct(of_records)) =
            stored.fields().find(METADATA).map(|(_, its)| its.data_type())
        else {
            return Err(Error::invalid(format!("its Iceberg table has no struct called {METADATA:?}"))
                .with_hint(
                    "If that table is of something else, name another with the option iceberg_table.",
                ));
        };
        let (of_values, matcher) = (value_fields(&stored), Matcher::new(&shape.value, is_archived));
        let mut columns = values(&of_values, &matcher)?;
        // Redpanda keeps no tombstone of a topic that has a schema.
        let has_tombstones = is_archived || shape.value.is_undecoded();
        let part = |name: &str, to: &DataType| record_part(of_records, name, to, &shape.key);
        for column in topic.fields() {
            let conversion = match (metadata::part(&[column.name()]), column.data_type()) {
                _ if columns.contains_key(column.name()) => continue,
                (Some(Part::Struct { only_bad: false }), DataType::Struct(fields)) => {
                    let mut names = of_records.iter().map(|its| its.name());
                    if let Some(name) =
                        names.find(|name| *name != IS_TOMBSTONE && fields.find(name).is_none())
                    {
                        return Err(matcher.only_stored(&format!("{METADATA}.{name}")));
                    }
                    let parts =
                        fields.iter().map(|its| Ok((its.name().clone(), part(its.name(), its.data_type())?)));
                    Conversion::Struct(parts.collect::<Result<_>>()?).of_member(METADATA)
                }
                (Some(Part::Struct { .. }), _) => Conversion::Null,
                (Some(Part::IsTombstone), _) => Conversion::Tombstone(
                    has_tombstones.then(|| of_values.iter().map(|its| its.name().clone()).collect()),
                ),
                (_, to) => part(column.name().trim_start_matches('_'), to)?.of_member(METADATA),
            };
            columns.insert(column.name().clone(), conversion);
        }
        Ok(Self { stored, row: Conversion::Struct(columns) })
    }

    /// What must be read of the table to give these of the topic's columns.
    pub(super) fn used_by(&self, wanted: &Schema) -> Result<Used> {
        let mut used = Used::default();
        self.row.note_use(&DataType::Struct(wanted.fields().clone()), &mut used).map(|()| used)
    }
}

/// A table's columns but for the one that tells of records.
pub(crate) fn value_fields(stored: &Schema) -> Fields {
    stored.fields().iter().filter(|its| its.name() != METADATA).cloned().collect()
}

/// Whether the columns of a format can hold every value of these.
pub(crate) fn covers(format: &Format, columns: &Fields) -> bool {
    require_cover(format, columns).is_ok()
}

pub(crate) fn require_cover(format: &Format, columns: &Fields) -> Result<()> {
    values(columns, &Matcher::new(format, true)).map(drop)
}

/// The fields of values are the table's columns, or else all lie in one struct.
fn values(stored: &Fields, matcher: &Matcher) -> Result<Members> {
    matcher.columns(stored).or_else(|error| match &stored[..] {
        [only] if let (VALUE_COLUMN, DataType::Struct(inner)) = (only.name().as_str(), only.data_type()) => {
            let columns = matcher.columns(inner)?.into_iter();
            Ok(columns.map(|(name, column)| (name, column.of_member(VALUE_COLUMN))).collect())
        }
        _ => Err(error),
    })
}

/// One field of `redpanda`, from that struct.
fn record_part(stored: &Fields, name: &str, to: &DataType, key: &Format) -> Result<Conversion> {
    let path = format!("{METADATA}.{name}");
    let from = stored.find(name).map(|(_, field)| field.data_type());
    let conversion = match (name, from) {
        ("partition" | "offset", None) => {
            return Err(Error::invalid(format!("its Iceberg table has no field {path:?}")));
        }
        (_, None) => return Ok(Conversion::Null),
        ("key", Some(from)) if !key.is_undecoded() && (*from == DataType::Binary || from.is_string()) => {
            Conversion::Key
        }
        ("key", Some(from)) => {
            Matcher::new(key, false).between(from, to, &key.meaning()?, &path).map_err(|error| {
                error.with_hint("Give the table the key_decode_mode that the keys were stored with.")
            })?
        }
        (_, Some(from)) => {
            Matcher::new(&Format::Binary, false).between(from, to, &Meaning::default(), &path)?
        }
    };
    let conversion = conversion.of_member(name);
    Ok(if name == "headers" { Conversion::OrEmpty(Box::new(conversion)) } else { conversion })
}
