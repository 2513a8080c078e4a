//! The specification's rules for which of a reader's types and fields stand for a writer's.

use std::collections::{HashMap, HashSet};
use std::mem::discriminant;

use super::schema::{Field, Kind, Schema, unqualified};

/// How well a reader's type suits a writer's, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Affinity {
    Same,
    Renamed,
    Promoted,
}

/// Judges the outermost types alone, neither of which is a union.
pub(super) fn affinity(writer: &Schema, reader: &Schema) -> Option<Affinity> {
    let are_records = writer.is_record() && reader.is_record();
    match (&writer.kind, &reader.kind) {
        (Kind::Int, Kind::Long)
        | (Kind::Int | Kind::Long, Kind::Float)
        | (Kind::Int | Kind::Long | Kind::Float, Kind::Double)
        | (Kind::String, Kind::Bytes)
        | (Kind::Bytes, Kind::String) => Some(Affinity::Promoted),
        (Kind::Fixed { size: written, .. }, Kind::Fixed { size: read, .. }) if written != read => None,
        (written, read) if !are_records && discriminant(written) != discriminant(read) => None,
        _ => match writer.name().zip(reader.name()) {
            Some((written, read)) if written.full != read.full => {
                read.answers_to(written).then_some(Affinity::Renamed)
            }
            _ => Some(Affinity::Same),
        },
    }
}

/// Pairs the writer's field names with the reader's fields, and lists the reader's that are left.
/// A name outranks an alias.
pub(super) fn match_fields<'a>(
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

pub(super) fn describe(schema: &Schema) -> String {
    // Cut short, since a plan may hold this text once for each use of the type.
    let name = format!("{:.100}", unqualified(schema.type_name()));
    let underlying = match schema.kind {
        Kind::Record { .. } | Kind::Recursive { .. } => format!("record {name:?}"),
        Kind::Enum { .. } => format!("enum {name:?}"),
        Kind::Fixed { size, .. } => format!("fixed({size}) {name:?}"),
        _ => name,
    };
    match schema.logical {
        None => underlying,
        Some(logical) => format!("{logical} on {underlying}"),
    }
}
