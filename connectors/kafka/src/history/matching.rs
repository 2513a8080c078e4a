//! Matching the fields of an Iceberg table to those of a topic's values or keys. Pure.

use std::collections::HashMap;

use arrow::datatypes::{DataType, FieldRef, Fields, TimeUnit};
use skein_api::{Error, Result};
use skein_records::{Format, Meaning, Plain, SchemaKind, VALUE_COLUMN};

use super::composite::Composite;
use super::convert::{Conversion, pair};
use super::types::{generation_of, is_stored_as, is_widening};

/// Before v25.3 a union was a struct of these, each with the position of its branch.
const OLD_BRANCH: &str = "union_opt_";
/// What Redpanda calls the one field that it makes of a schema that is no record.
const ROOT: &str = "root";

pub(super) type Members = HashMap<String, Conversion>;

pub(super) struct Matcher<'a> {
    format: &'a Format,
    /// Whether Skein wrote the values, and so as it reads them.
    is_archived: bool,
}

impl<'a> Matcher<'a> {
    pub(super) fn new(format: &'a Format, is_archived: bool) -> Self {
        Self { format, is_archived }
    }

    /// The format's columns, from a struct of these fields.
    pub(super) fn columns(&self, stored: &Fields) -> Result<Members> {
        let (columns, meaning) = (self.format.columns()?.fields, self.format.meaning()?);
        if !self.format.is_scalar()? {
            return self.members(stored, &columns, &meaning, None);
        }
        match (&stored[..], &columns[..]) {
            ([only], [column]) if self.kind().is_some() => {
                let conversion = self.between(only.data_type(), column.data_type(), &meaning, only.name())?;
                Ok([(column.name().clone(), conversion.of_member(only.name()))].into())
            }
            _ => self.members(stored, &columns, &Meaning::default(), None),
        }
    }

    fn kind(&self) -> Option<SchemaKind> {
        let Format::Registered(subject) = self.format else { return None };
        subject.versions.last().map(|version| version.kind)
    }

    fn members(
        &self,
        from: &Fields,
        to: &Fields,
        meaning: &Meaning,
        parent: Option<&str>,
    ) -> Result<Members> {
        let mut members: Members = to.iter().map(|field| (field.name().clone(), Conversion::Null)).collect();
        let wanted: HashMap<_, _> =
            to.iter().map(|field| (field.name().as_str(), field.data_type())).collect();
        for stored in from {
            let path =
                parent.map_or_else(|| stored.name().clone(), |parent| format!("{parent}.{}", stored.name()));
            let found = wanted.get_key_value(stored.name().as_str());
            let found = found.or_else(|| wanted.get_key_value(generation_of(stored.name()).0));
            let (&name, to) = found.ok_or_else(|| self.only_stored(&path))?;
            let conversion =
                self.between(stored.data_type(), to, meaning.part(name), &path)?.of_member(stored.name());
            let conversion = match members.remove(name) {
                Some(Conversion::Null) | None => conversion,
                Some(earlier) => Conversion::Either(Box::new([earlier, conversion])),
            };
            members.insert(name.to_owned(), conversion);
        }
        Ok(members)
    }

    pub(super) fn between(
        &self,
        from: &DataType,
        to: &DataType,
        meaning: &Meaning,
        path: &str,
    ) -> Result<Conversion> {
        use DataType::*;
        let inner = |from: &FieldRef, to: &FieldRef, part| {
            self.between(from.data_type(), to.data_type(), meaning.part(part), path)
        };
        Ok(match (from, to) {
            (Null, _) | (_, Null) => Conversion::Null,
            (_, Struct(branches)) if meaning.plain == Plain::Union => {
                self.union(from, branches, meaning, path)?
            }
            (Struct(fields), _)
                if let [only] = &fields[..]
                    && self.is_wrapped(only.name(), to) =>
            {
                self.between(only.data_type(), to, meaning, path)?.of_member(only.name())
            }
            (Struct(from), Struct(to)) => Conversion::Struct(self.members(from, to, meaning, Some(path))?),
            (List(from), List(to)) => Conversion::Items(Box::new(inner(from, to, "item")?)),
            _ if let Some(([from_key, from], [key, to])) = pair(from).zip(pair(to)) => {
                Conversion::Entries(Box::new([inner(from_key, key, "key")?, inner(from, to, "value")?]))
            }
            _ => self.scalar(from, to, &meaning.plain, path).ok_or_else(|| self.mismatch(path, from, to))?,
        })
    }

    /// Whether a struct of this one field stands for the field: as a union of one type, one of Protobuf's
    /// wrappers, or a key that is no record.
    fn is_wrapped(&self, only: &str, to: &DataType) -> bool {
        match self.kind() {
            Some(SchemaKind::Avro) if only.starts_with(OLD_BRANCH) => true,
            _ if matches!(to, DataType::Struct(_)) => false,
            Some(SchemaKind::Avro) => true,
            Some(SchemaKind::Protobuf) => only == VALUE_COLUMN,
            Some(SchemaKind::Json) => only == ROOT,
            None => false,
        }
    }

    fn union(&self, from: &DataType, branches: &Fields, meaning: &Meaning, path: &str) -> Result<Conversion> {
        let branch = |from: &DataType, to: &FieldRef| {
            self.between(from, to.data_type(), meaning.part(to.name()), path)
        };
        let mut taken: Members = branches.iter().map(|its| (its.name().clone(), Conversion::Null)).collect();
        let DataType::Struct(stored) = from else {
            // The field had one type when the rows were written.
            let to = branches.iter().find(|to| is_stored_as(to.data_type(), from));
            let to = to.ok_or_else(|| self.mismatch(path, from, &DataType::Struct(branches.clone())))?;
            taken.insert(to.name().clone(), branch(from, to)?);
            return Ok(Conversion::Union(Box::new(Conversion::Struct(taken))));
        };
        let position = |field: &FieldRef| field.name().strip_prefix(OLD_BRANCH)?.parse::<usize>().ok();
        let mut numbered: Vec<_> = stored.iter().filter(|field| position(field).is_some()).collect();
        if numbered.len() < stored.len() {
            taken = self.members(stored, branches, meaning, Some(path))?;
        } else {
            // The positions count the branch that is null, which has no field.
            numbered.sort_by_key(|field| position(field));
            for (rank, field) in numbered.into_iter().enumerate() {
                let to = branches
                    .get(rank)
                    .ok_or_else(|| self.only_stored(&format!("{path}.{}", field.name())))?;
                taken.insert(to.name().clone(), branch(field.data_type(), to)?.of_member(field.name()));
            }
        }
        Ok(Conversion::Union(Box::new(Conversion::Struct(taken))))
    }

    fn scalar(&self, from: &DataType, to: &DataType, plain: &Plain, path: &str) -> Option<Conversion> {
        use DataType::*;
        let through = |types: &[DataType]| Conversion::CastThrough(types.to_vec());
        Some(match (from, to, plain) {
            (Int32 | Int64, Utf8, Plain::Symbol(symbols)) => Conversion::Symbol(symbols.clone()),
            (Int32 | Int64, Timestamp(..), Plain::Count(unit)) => through(&[Timestamp(*unit, None)]),
            (Int32 | Int64, Time64(_), Plain::Count(unit @ TimeUnit::Millisecond)) => {
                through(&[Int32, Time32(*unit)])
            }
            (Int64, Time64(_), Plain::Count(unit)) => through(&[Time64(*unit)]),
            (Int64, Interval(_), Plain::Count(unit)) => through(&[Duration(*unit)]),
            (Int32 | Int64, Date32, Plain::Days) => through(&[Int32]),
            (Binary, Utf8, Plain::Uuid) => Conversion::Uuid,
            (Utf8 | Utf8View, Utf8, Plain::Uuid) if !self.is_archived => Conversion::Uuid,
            (Binary, Interval(_), Plain::Encoded) => Conversion::AvroDuration,
            (Binary, Utf8, Plain::Itself) => Conversion::Text,
            (Struct(fields), ..) if let Some(composite) = Composite::of(fields, to) => {
                Conversion::Compose(composite)
            }
            _ if is_stored_as(to, from) || is_widening(from, to) => Conversion::Cast,
            // JSON has one kind of integer, and its TEXT takes any value.
            (Int64, Int8 | Int16 | Int32, _) if self.kind() == Some(SchemaKind::Json) => Conversion::Cast,
            (Boolean | Int32 | Int64 | Float64, Utf8, _) if matches!(self.format, Format::Json(_)) => {
                Conversion::Cast
            }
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

    pub(super) fn only_stored(&self, path: &str) -> Error {
        let hint = match self.format {
            _ if path == VALUE_COLUMN => {
                "If it holds whole values, set value_decode_mode = 'binary' or 'string'."
            }
            Format::Binary | Format::String => UNLINKED,
            Format::Registered(_) => {
                "Run REFRESH. If the field has left the newest schema, set schema_lookup_policy = 'SCHEMA_ID' first."
            }
            _ => "Run REFRESH or, if the table's columns are declared, declare this one too.",
        };
        Error::invalid(format!("its Iceberg table has a column {path:?}, which the topic's table lacks"))
            .with_hint(hint)
    }

    fn mismatch(&self, path: &str, from: &DataType, to: &DataType) -> Error {
        let hint = match self.format {
            Format::Registered(_) => "If the topic's schema has changed, run REFRESH.",
            _ => {
                "Run REFRESH or, if the table's columns are declared, declare this one as the Iceberg table has it."
            }
        };
        Error::invalid(format!(
            "column {path:?} is {from} in its Iceberg table, and {to} in the topic's table"
        ))
        .with_hint(hint)
    }
}

pub(super) const UNLINKED: &str =
    "To read the topic's records in another way, use a catalog that is not linked.";
