//! Which column of an Iceberg table, in any of Redpanda's layouts, gives each of a topic's. Pure.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use skein_api::{Error, Result};
use skein_records::{Format, Meaning, Plain, VALUE_COLUMN};

use super::convert::{Composite, Conversion, Used, pair};
use crate::metadata::{self, IS_TOMBSTONE, METADATA, Part};
use crate::shape::TopicShape;

/// Before v25.3 a union was a struct of these, each with the position of its branch.
const OLD_BRANCH: &str = "union_opt_";

pub(crate) struct Layout {
    pub(super) stored: SchemaRef,
    /// A struct of the topic's columns, from one of the table's.
    pub(super) row: Conversion,
    pub(super) decodes_keys: bool,
}

impl Layout {
    /// Fails unless the topic's columns can hold all that the table has. Redpanda keeps no tombstone
    /// of a topic that has a schema, where `ARCHIVE` does.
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
        let of_values: Fields =
            stored.fields().iter().filter(|its| its.name() != METADATA).cloned().collect();
        let mut columns = values(&of_values, &shape.value)?;
        let has_tombstones = is_archived || matches!(shape.value, Format::Binary | Format::String);
        let mut decodes_keys = false;
        for column in topic.fields() {
            if columns.contains_key(column.name()) {
                continue;
            }
            let mut part = |name: &str, field: &Field| {
                let conversion = record_part(of_records, name, field.data_type(), &shape.key)?;
                decodes_keys |=
                    matches!(&conversion, Conversion::Member(_, its) if matches!(**its, Conversion::Key));
                Ok::<_, Error>(conversion)
            };
            let conversion = match (metadata::part(&[column.name()]), column.data_type()) {
                (Some(Part::Struct { only_bad: false }), DataType::Struct(fields)) => {
                    let extra = of_records
                        .iter()
                        .find(|its| its.name() != IS_TOMBSTONE && fields.find(its.name()).is_none());
                    extra.map_or(Ok(()), |its| Err(only_stored(&format!("{METADATA}.{}", its.name()))))?;
                    let parts =
                        fields.iter().map(|field| Ok((field.name().clone(), part(field.name(), field)?)));
                    Conversion::Struct(parts.collect::<Result<_>>()?).of_member(METADATA)
                }
                (Some(Part::Struct { .. }), _) => Conversion::Null,
                (Some(Part::IsTombstone), _) => Conversion::Tombstone(
                    has_tombstones.then(|| of_values.iter().map(|its| its.name().clone()).collect()),
                ),
                _ => part(column.name().trim_start_matches('_'), column)?.of_member(METADATA),
            };
            columns.insert(column.name().clone(), conversion);
        }
        Ok(Self { stored, row: Conversion::Struct(columns), decodes_keys })
    }

    /// What must be read of the table to give these of the topic's columns.
    pub(super) fn used_by(&self, wanted: &Schema) -> Result<Used> {
        let mut used = Used::default();
        self.row.note_use(&DataType::Struct(wanted.fields().clone()), &mut used).map(|()| used)
    }
}

/// Whether the columns of `wider` can hold every value of `narrower`.
pub(crate) fn covers(wider: &Format, narrower: &Format) -> Result<bool> {
    Ok(flat_values(&narrower.columns()?.fields, wider).is_ok())
}

/// The type that `ARCHIVE` stores a topic's values as. Those that Iceberg 2 lacks lose nothing.
pub(crate) fn stored_type(of: &DataType) -> DataType {
    use DataType::*;
    let stored =
        |field: &FieldRef| Arc::new(Field::clone(field).with_data_type(stored_type(field.data_type())));
    match of {
        Int8 | Int16 | UInt8 | UInt16 => Int32,
        UInt32 | Timestamp(TimeUnit::Nanosecond, _) | Time64(TimeUnit::Nanosecond) => Int64,
        Null | UInt64 | Decimal256(..) => Utf8,
        Interval(_) => {
            let parts = Composite::Interval.parts().iter().zip([Int32, Int32, Int64]);
            Struct(parts.map(|(name, its)| Field::new(*name, its, true)).collect())
        }
        Struct(fields) => Struct(fields.iter().map(stored).collect()),
        List(item) => List(stored(item)),
        Map(entry, is_sorted) => Map(stored(entry), *is_sorted),
        other => other.clone(),
    }
}

/// The fields of values are the table's columns, or else all lie in one struct.
fn values(stored: &Fields, format: &Format) -> Result<HashMap<String, Conversion>> {
    flat_values(stored, format).or_else(|error| match &stored[..] {
        [only] if let (VALUE_COLUMN, DataType::Struct(inner)) = (only.name().as_str(), only.data_type()) => {
            let columns = flat_values(inner, format)?.into_iter();
            Ok(columns.map(|(name, column)| (name, column.of_member(VALUE_COLUMN))).collect())
        }
        _ => Err(error),
    })
}

fn flat_values(stored: &Fields, format: &Format) -> Result<HashMap<String, Conversion>> {
    let (columns, meaning) = (format.columns()?.fields, format.meaning()?);
    match (&stored[..], &columns[..]) {
        // Redpanda has names of its own for the column of a schema that is no record.
        ([only], [column]) if format.is_scalar()? && matches!(format, Format::Registered(_)) => {
            let conversion = between(only.data_type(), column.data_type(), &meaning, only.name())?;
            Ok([(column.name().clone(), conversion.of_member(only.name()))].into())
        }
        _ => members(stored, &columns, &meaning, None),
    }
}

/// One field of `redpanda`, from that struct.
fn record_part(stored: &Fields, name: &str, to: &DataType, key: &Format) -> Result<Conversion> {
    let path = format!("{METADATA}.{name}");
    let from = stored.find(name).map(|(_, field)| field.data_type());
    let is_decoded = !matches!(key, Format::Binary | Format::String);
    let conversion = match (name, from) {
        ("partition" | "offset", None) => {
            return Err(Error::invalid(format!("its Iceberg table has no field {path:?}")));
        }
        (_, None) => Conversion::Null,
        ("key", Some(from)) if is_decoded && (*from == DataType::Binary || from.is_string()) => {
            Conversion::Key
        }
        ("key", Some(from)) => {
            let hint = "Give the table the key_decode_mode that the keys were stored with.";
            let unlike = || mismatch(&path, from, to);
            let conversion = if is_decoded || !from.is_nested() {
                between(from, to, &key.meaning()?, &path)
            } else {
                Err(unlike())
            };
            conversion.map_err(|error| error.with_hint(hint))?
        }
        (_, Some(from)) => between(from, to, &Meaning::default(), &path)?,
    };
    let conversion = if from.is_some() { conversion.of_member(name) } else { conversion };
    Ok(if name == "headers" { Conversion::OrEmpty(Box::new(conversion)) } else { conversion })
}

fn members(
    from: &Fields,
    to: &Fields,
    meaning: &Meaning,
    parent: Option<&str>,
) -> Result<HashMap<String, Conversion>> {
    let path = |name: &str| parent.map_or_else(|| name.to_owned(), |parent| format!("{parent}.{name}"));
    let mut members: HashMap<_, _> =
        to.iter().map(|field| (field.name().clone(), Conversion::Null)).collect();
    let wanted: HashMap<_, _> = to.iter().map(|field| (field.name(), field.data_type())).collect();
    for stored in from {
        let name = stored.name();
        let to = wanted.get(name).ok_or_else(|| only_stored(&path(name)))?;
        let conversion = between(stored.data_type(), to, meaning.part(name), &path(name))?;
        members.insert(name.clone(), conversion.of_member(name));
    }
    Ok(members)
}

fn between(from: &DataType, to: &DataType, meaning: &Meaning, path: &str) -> Result<Conversion> {
    use DataType::*;
    let inner = |from: &FieldRef, to: &FieldRef, part| {
        between(from.data_type(), to.data_type(), meaning.part(part), path)
    };
    Ok(match (from, to) {
        (Null, _) | (_, Null) => Conversion::Null,
        (_, Struct(branches)) if meaning.plain == Plain::Union => union(from, branches, meaning, path)?,
        // A union of one type and null, a wrapper, or a key that is no record.
        (Struct(fields), _)
            if let [only] = &fields[..]
                && (only.name().starts_with(OLD_BRANCH) || !matches!(to, Struct(_))) =>
        {
            between(only.data_type(), to, meaning, path)?.of_member(only.name())
        }
        (Struct(from), Struct(to)) => Conversion::Struct(members(from, to, meaning, Some(path))?),
        (List(from), List(to)) => Conversion::Items(Box::new(inner(from, to, "item")?)),
        _ if let Some(([from_key, from], [key, to])) = pair(from).zip(pair(to)) => {
            Conversion::Entries(Box::new([inner(from_key, key, "key")?, inner(from, to, "value")?]))
        }
        _ => scalar(from, to, &meaning.plain, path).ok_or_else(|| mismatch(path, from, to))?,
    })
}

fn union(from: &DataType, branches: &Fields, meaning: &Meaning, path: &str) -> Result<Conversion> {
    let branch =
        |from: &DataType, to: &FieldRef| between(from, to.data_type(), meaning.part(to.name()), path);
    let mut taken: HashMap<_, _> =
        branches.iter().map(|its| (its.name().clone(), Conversion::Null)).collect();
    let DataType::Struct(stored) = from else {
        // The field had one type when the rows were written.
        let is_its_own = |to: &&FieldRef| {
            stored_type(to.data_type()) == *from || from.is_string() && to.data_type().is_string()
        };
        let to = branches
            .iter()
            .find(is_its_own)
            .ok_or_else(|| mismatch(path, from, &DataType::Struct(branches.clone())))?;
        taken.insert(to.name().clone(), branch(from, to)?);
        return Ok(Conversion::Struct(taken));
    };
    let position = |field: &FieldRef| field.name().strip_prefix(OLD_BRANCH)?.parse::<usize>().ok();
    let mut numbered: Vec<_> = stored.iter().filter(|field| position(field).is_some()).collect();
    if numbered.len() < stored.len() {
        taken = members(stored, branches, meaning, Some(path))?;
    } else {
        // The positions count the branch that is null, which has no field.
        numbered.sort_by_key(|field| position(field));
        for (rank, field) in numbered.into_iter().enumerate() {
            let to = branches.get(rank).ok_or_else(|| only_stored(&format!("{path}.{}", field.name())))?;
            taken.insert(to.name().clone(), branch(field.data_type(), to)?.of_member(field.name()));
        }
    }
    Ok(Conversion::Union(Box::new(Conversion::Struct(taken))))
}

fn scalar(from: &DataType, to: &DataType, plain: &Plain, path: &str) -> Option<Conversion> {
    use DataType::*;
    let is_stored_so = stored_type(to) == *from || from.is_string() && stored_type(to).is_string();
    Some(match (from, to, plain) {
        (Int32 | Int64, Utf8, Plain::Symbol(symbols)) => Conversion::Symbol(symbols.clone()),
        (Int32 | Int64, Timestamp(..), Plain::Count(unit)) => Conversion::CastThrough(Timestamp(*unit, None)),
        (Int32, Time64(_), Plain::Count(unit @ TimeUnit::Millisecond)) => {
            Conversion::CastThrough(Time32(*unit))
        }
        (Int64, Time64(_), Plain::Count(TimeUnit::Millisecond)) => return None,
        (Int64, Time64(_), Plain::Count(unit)) => Conversion::CastThrough(Time64(*unit)),
        (Int64, Interval(_), Plain::Count(unit)) => Conversion::CastThrough(Duration(*unit)),
        (Int32 | Int64, Date32, Plain::Days) => Conversion::CastThrough(Int32),
        (Binary, Utf8, Plain::Uuid) => Conversion::Uuid,
        (Binary, Interval(_), Plain::Encoded) => Conversion::AvroDuration,
        (Binary, Utf8, Plain::Itself) => Conversion::Text,
        (Struct(fields), ..) if let Some(composite) = composite(fields, to) => Conversion::Compose(composite),
        _ if is_stored_so || is_widening(from, to) => Conversion::Cast,
        (_, Date32 | Time64(_) | Timestamp(..), Plain::Encoded) if from.is_string() => Conversion::Cast,
        (_, _, Plain::Encoded) | (Struct(_), Decimal128(..) | Decimal256(..), _) => Conversion::Refused(
            Error::unsupported(format!(
                "field {path:?} is stored in the Iceberg table in a form that cannot be read"
            ))
            .with_detail(format!("It is {from} there, and {to} in the topic."))
            .with_hint("Leave it out of the query."),
        ),
        _ => return None,
    })
}

fn composite(fields: &Fields, to: &DataType) -> Option<Composite> {
    Composite::ALL.into_iter().find(|composite| {
        let gives_it = match composite {
            Composite::Interval | Composite::Duration => matches!(to, DataType::Interval(_)),
            Composite::Date => *to == DataType::Date32,
            Composite::TimeOfDay => matches!(to, DataType::Time64(_)),
        };
        let has = |name: &&str| fields.find(name).is_some_and(|(_, part)| part.data_type().is_integer());
        gives_it && fields.len() == composite.parts().len() && composite.parts().iter().all(has)
    })
}

/// The changes of type that a schema may make.
fn is_widening(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Int32, Int64)
        | (Int32 | Int64, Float32 | Float64 | Decimal128(..) | Decimal256(..))
        | (Float32, Float64) => true,
        (Decimal128(_, 0), UInt64) => true,
        (Decimal128(digits, scale), Decimal128(more, finer) | Decimal256(more, finer)) => {
            more >= digits && finer >= scale
        }
        (Timestamp(unit, _), Timestamp(finer, _)) | (Time64(unit), Time64(finer)) => finer >= unit,
        (_, Binary) => from.is_string(),
        _ => from == to,
    }
}

fn only_stored(path: &str) -> Error {
    let hint = match path {
        VALUE_COLUMN => {
            "If it holds whole values, set value_decode_mode = 'binary' or 'string'. Otherwise run REFRESH."
        }
        _ => {
            "Run REFRESH. If the field has left the newest schema, set schema_lookup_policy = 'SCHEMA_ID' first."
        }
    };
    Error::invalid(format!("its Iceberg table has a column {path:?}, which the topic's table lacks"))
        .with_hint(hint)
}

fn mismatch(path: &str, from: &DataType, to: &DataType) -> Error {
    Error::invalid(format!("column {path:?} is {from} in its Iceberg table, and {to} in the topic's table"))
        .with_hint("If the topic's schema has changed, run REFRESH.")
}
