//! Schema resolution: compiles a writer's schema, a reader's and a projection into a [`Node`].
//!
//! The projection only fills in slots. The nodes are the same whatever it is, and so are the
//! records that they refuse.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use arrow::datatypes::{DataType, TimeUnit};
use skein_error::{Error, Result};

use super::default;
use super::logical::{Logical, column_unit, unit_factor};
use super::mapping::union_fields;
use super::parse::MAX_SIZE;
use super::read::{Member, Node, Record};
use super::schema::{Field, Kind, Schema, unqualified};
use crate::VALUE_COLUMN;
use crate::columns::{Slots, wanted_item};

/// Each schema is bounded, but defaults and unions can multiply one by the other.
const MAX_WORK: usize = 100 * MAX_SIZE;
/// Against a byte of a default, or a comparison of two names.
const WORK_OF_NODE: usize = 16;

/// The node that reads a whole message into a struct of the `wanted` columns.
pub(super) fn row(writer: &Schema, reader: &Schema, wanted: &DataType) -> Result<Node> {
    let mut resolver = Resolver { work: 0, default_bytes: 0 };
    if let Kind::Record { .. } = reader.kind {
        return resolver.node(writer, reader, Some(wanted));
    }
    let value = resolver.member(VALUE_COLUMN, writer, reader, &Slots::of(Some(wanted)))?;
    Ok(record_of(vec![value]))
}

struct Resolver {
    work: usize,
    /// Of all the defaults met so far.
    default_bytes: usize,
}

impl Resolver {
    fn node(&mut self, writer: &Schema, reader: &Schema, wanted: Option<&DataType>) -> Result<Node> {
        self.spend(WORK_OF_NODE)?;
        Ok(match (&writer.kind, &reader.kind) {
            (Kind::Union(branches), _) => {
                let nodes = branches.iter().map(|branch| self.node(branch, reader, wanted));
                Node::Union(nodes.collect::<Result<_>>()?)
            }
            (_, Kind::Union(branches)) => self.branch(writer, branches, wanted)?,
            _ if affinity(writer, reader).is_none() => mismatch(writer, reader),
            (Kind::Record { fields: written, .. }, Kind::Record { fields: read, .. }) => {
                self.record(written, read, &Slots::of(wanted))?
            }
            (Kind::Array(written), Kind::Array(read)) => {
                self.list(written, read, |this| this.node(written, read, wanted_item(wanted)))?
            }
            (Kind::Map(written), Kind::Map(read)) => self.list(written, read, |this| {
                let slots = Slots::of(wanted_item(wanted));
                let key = Member { node: Node::Text, slot: slots.find("key").0, name: "key".into() };
                Ok(record_of(vec![key, this.member("value", written, read, &slots)?]))
            })?,
            (Kind::Enum { symbols: written, .. }, Kind::Enum { symbols: read, default, .. }) => {
                self.spend(written.len() + read.len())?;
                enumeration(written, read, default.as_deref())
            }
            _ => scalar(writer, reader).unwrap_or_else(|| mismatch(writer, reader)),
        })
    }

    fn member(&mut self, name: &str, writer: &Schema, reader: &Schema, slots: &Slots) -> Result<Member> {
        let (slot, wanted) = slots.find(name);
        Ok(Member { node: self.node(writer, reader, wanted)?, slot, name: name.into() })
    }

    /// Puts a value that is not a union into the branch of the reader's union that suits it best.
    fn branch(
        &mut self,
        writer: &Schema,
        branches: &[Rc<Schema>],
        wanted: Option<&DataType>,
    ) -> Result<Node> {
        self.spend(branches.len())?;
        if writer.is_null() && branches.iter().any(|branch| branch.is_null()) {
            return Ok(Node::Null);
        }
        let fields = union_fields(branches);
        let candidates =
            fields.iter().filter_map(|&(name, branch)| Some((affinity(writer, branch)?, name, branch)));
        Ok(match candidates.min_by_key(|(affinity, ..)| *affinity) {
            None => refuse(format!("{} matches no branch of the table's union", describe(writer))),
            Some((_, _, only)) if fields.len() == 1 => self.node(writer, only, wanted)?,
            Some((_, name, branch)) => {
                Node::OneOf(self.member(name, writer, branch, &Slots::of(wanted))?.into())
            }
        })
    }

    fn record(&mut self, written: &[Field], read: &[Field], slots: &Slots) -> Result<Node> {
        self.spend(read.iter().map(|field| 1 + field.aliases.len()).sum())?;
        let (mut readers, unmatched) = match_fields(written, read);
        let written = written.iter().map(|field| match readers.remove(field.name.as_str()) {
            Some(reader) => self.member(&reader.name, &field.schema, &reader.schema, slots),
            None => self.member(&field.name, &field.schema, &field.schema, &Slots::of(None)),
        });
        let written = written.collect::<Result<_>>()?;
        let defaulted =
            unmatched.into_iter().map(|field| self.default(field, slots)).collect::<Result<_>>()?;
        Ok(Node::Record(Box::new(Record { written, defaulted })))
    }

    /// A default is encoded once, and then read like any value, so that it needs no second decoder.
    fn default(&mut self, field: &Field, slots: &Slots) -> Result<(Member, Vec<u8>)> {
        let mut member = self.member(&field.name, &field.schema, &field.schema, slots)?;
        let mut encoder = default::Encoder::new(MAX_WORK - self.work);
        if field.default.as_ref().and_then(|json| encoder.value(&field.schema, json)).is_none() {
            member.node = refuse("no value and no valid default");
        }
        self.spend(encoder.work)?;
        self.default_bytes += encoder.bytes.len();
        Ok((member, encoder.bytes))
    }

    fn list(
        &mut self,
        written: &Schema,
        read: &Schema,
        item: impl FnOnce(&mut Self) -> Result<Node>,
    ) -> Result<Node> {
        let default_bytes_before = self.default_bytes;
        let item = Box::new(item(self)?);
        let footprint = written.extent.footprint.max(read.extent.footprint);
        Ok(Node::List { item, footprint: footprint + self.default_bytes - default_bytes_before })
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work > MAX_WORK {
            return Err(Error::limit_exceeded("Avro schemas are too large to resolve"));
        }
        Ok(())
    }
}

/// Pairs the writer's field names with the reader's fields, and lists the reader's that are left.
/// A name outranks an alias.
fn match_fields<'a>(
    written: &'a [Field],
    read: &'a [Field],
) -> (HashMap<&'a str, &'a Field>, Vec<&'a Field>) {
    let mut unclaimed: HashSet<&str> = written.iter().map(|field| field.name.as_str()).collect();
    let (by_name, others): (Vec<_>, Vec<_>) = read.iter().partition(|field| unclaimed.remove(&*field.name));
    let mut readers: HashMap<_, _> = by_name.into_iter().map(|field| (field.name.as_str(), field)).collect();
    let mut unmatched = Vec::new();
    for field in others {
        match field.aliases.iter().find(|alias| unclaimed.remove(alias.as_str())) {
            Some(alias) => readers.extend([(alias.as_str(), field)]),
            None => unmatched.push(field),
        }
    }
    (readers, unmatched)
}

/// How well a reader's type suits a writer's, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Affinity {
    Same,
    Renamed,
    Promoted,
}

/// Judges the outermost types alone, neither of which is a union.
fn affinity(writer: &Schema, reader: &Schema) -> Option<Affinity> {
    match (&writer.kind, &reader.kind) {
        (Kind::Int, Kind::Long)
        | (Kind::Int | Kind::Long, Kind::Float)
        | (Kind::Int | Kind::Long | Kind::Float, Kind::Double)
        | (Kind::String, Kind::Bytes)
        | (Kind::Bytes, Kind::String) => Some(Affinity::Promoted),
        (Kind::Fixed { size: written, .. }, Kind::Fixed { size: read, .. }) if written != read => None,
        (written, read) if std::mem::discriminant(written) != std::mem::discriminant(read) => None,
        _ => match writer.name().zip(reader.name()) {
            Some((written, read)) if written.full != read.full => {
                read.answers_to(written).then_some(Affinity::Renamed)
            }
            _ => Some(Affinity::Same),
        },
    }
}

/// The node for two scalars whose underlying types match, unless their logical types do not.
fn scalar(writer: &Schema, reader: &Schema) -> Option<Node> {
    let Some(read) = reader.logical else {
        return plain(&writer.kind, &reader.kind);
    };
    let size = if let Kind::Fixed { size, .. } = writer.kind { Some(size) } else { None };
    // The writer knows what its numbers mean. Only if it does not say is the reader believed.
    Some(match (writer.logical.unwrap_or(read), read) {
        (Logical::Date, Logical::Date) => Node::Int,
        (Logical::Time(unit), Logical::Time(_)) => {
            Node::Time { factor: unit_factor(unit, TimeUnit::Microsecond)? }
        }
        (Logical::Timestamp(written), Logical::Timestamp(read)) => {
            Node::Timestamp { factor: unit_factor(written, column_unit(read))? }
        }
        (Logical::Decimal { scale: written, .. }, Logical::Decimal { precision, scale })
            if written == scale =>
        {
            Node::Decimal { size, precision }
        }
        (Logical::BigDecimal, Logical::BigDecimal) => Node::BigDecimal,
        (Logical::Uuid, Logical::Uuid) if size.is_some() => Node::FixedUuid,
        (Logical::Uuid, Logical::Uuid) => Node::TextUuid,
        (Logical::Duration, Logical::Duration) => Node::Duration,
        _ => return None,
    })
}

fn plain(writer: &Kind, reader: &Kind) -> Option<Node> {
    Some(match (writer, reader) {
        (_, Kind::Null) => Node::Null,
        (_, Kind::Boolean) => Node::Boolean,
        (_, Kind::Int) => Node::Int,
        (Kind::Int, Kind::Long) => Node::IntAsLong,
        (_, Kind::Long) => Node::Long,
        (Kind::Float, Kind::Float) => Node::Float,
        (_, Kind::Float) => Node::IntegerAsFloat,
        (Kind::Double, Kind::Double) => Node::Double,
        (Kind::Float, Kind::Double) => Node::FloatAsDouble,
        (_, Kind::Double) => Node::IntegerAsDouble,
        (_, Kind::Bytes) => Node::Bytes,
        (_, Kind::String) => Node::Text,
        (_, Kind::Fixed { size, .. }) => Node::Fixed { size: *size },
        _ => return None,
    })
}

fn enumeration(written: &[String], read: &[String], default: Option<&str>) -> Node {
    let known: HashSet<&str> = read.iter().map(String::as_str).collect();
    let symbols = written.iter().map(|symbol| {
        let read = known.get(symbol.as_str()).copied().or(default);
        read.map(Box::from).ok_or_else(|| format!("symbol {symbol:?} is not one of the table's").into())
    });
    Node::Enum(symbols.collect())
}

fn record_of(written: Vec<Member>) -> Node {
    Node::Record(Box::new(Record { written, defaulted: Vec::new() }))
}

fn refuse(problem: impl Into<Box<str>>) -> Node {
    Node::Refuse(problem.into())
}

fn mismatch(writer: &Schema, reader: &Schema) -> Node {
    refuse(format!("{} cannot be read as {}", describe(writer), describe(reader)))
}

fn describe(schema: &Schema) -> String {
    // Cut short, since a plan may hold this text once for each use of the type.
    let name = format!("{:.100}", unqualified(schema.type_name()));
    let underlying = match schema.kind {
        Kind::Record { .. } => format!("record {name:?}"),
        Kind::Enum { .. } => format!("enum {name:?}"),
        Kind::Fixed { size, .. } => format!("fixed({size}) {name:?}"),
        _ => name,
    };
    match schema.logical {
        None => underlying,
        Some(logical) => format!("{logical} on {underlying}"),
    }
}
