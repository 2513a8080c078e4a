//! The column type of each Avro type.

use std::collections::HashMap;
use std::rc::Rc;

use skein_error::Result;

use super::schema::{Field, Kind, Schema, unqualified};
use crate::shape::{Row, Scalar, Shape, recursion_error};
use crate::{Meaning, Plain, StructPolicy};

pub(super) fn row(schema: &Schema, structs: StructPolicy) -> Result<Row> {
    let mut mapper = Mapper { structs, path: Vec::new() };
    Ok(match &schema.kind {
        Kind::Record { fields, .. } if schema.logical.is_none() => Row::of(mapper.record(fields)?),
        _ => Row::scalar(mapper.union(schema)?),
    })
}

/// The branches of a union other than null, each with the name of its field. A union with more
/// than one is a struct of them.
pub(super) fn union_fields(branches: &[Rc<Schema>]) -> Vec<(&str, &Rc<Schema>)> {
    let branches = || branches.iter().filter(|branch| !branch.is_null());
    let mut uses = HashMap::<&str, usize>::new();
    for branch in branches() {
        *uses.entry(unqualified(branch.type_name())).or_default() += 1;
    }
    let name = |full| Some(unqualified(full)).filter(|short| uses.get(short) == Some(&1)).unwrap_or(full);
    branches().map(|branch| (name(branch.type_name()), branch)).collect()
}

/// `None` if it has parts.
pub(super) fn scalar(schema: &Schema) -> Option<Scalar> {
    if let Some(logical) = schema.logical {
        return Some(logical.scalar());
    }
    Some(match schema.kind {
        Kind::Null => Scalar::Null,
        Kind::Boolean => Scalar::Boolean,
        Kind::Int => Scalar::Int32,
        Kind::Long => Scalar::Int64,
        Kind::Float => Scalar::Float32,
        Kind::Double => Scalar::Float64,
        Kind::Bytes | Kind::Fixed { .. } => Scalar::Binary,
        Kind::String | Kind::Enum { .. } => Scalar::Text,
        _ => return None,
    })
}

/// Every type is taken for a union, if only of one branch, since another version may add more.
fn branches(schema: &Schema) -> Vec<(&str, &Schema)> {
    match &schema.kind {
        Kind::Null => Vec::new(),
        Kind::Union(all) => union_fields(all).into_iter().map(|(name, branch)| (name, &**branch)).collect(),
        _ => vec![(unqualified(schema.type_name()), schema)],
    }
}

/// Adds the symbols of each enum, and what is required, wherever `meaning` has a place for them.
pub(super) fn complete(schema: &Schema, meaning: &mut Meaning) {
    for (name, branch) in branches(schema) {
        let place = if meaning.plain == Plain::Union { meaning.part_mut(name) } else { Some(&mut *meaning) };
        let Some(place) = place else { continue };
        let parts = match &branch.kind {
            Kind::Enum { symbols, .. } => {
                place.add_symbols((0..).zip(symbols.iter().map(String::as_str)), false);
                continue;
            }
            Kind::Record { fields, .. } => {
                fields.iter().map(|its| (its.name.as_str(), &its.schema, its.default.is_none())).collect()
            }
            Kind::Array(item) => vec![("item", item, false)],
            Kind::Map(value) => vec![("value", value, false)],
            _ => continue,
        };
        for (name, part, is_required) in parts {
            let Some(its) = place.part_mut(name) else { continue };
            its.is_required = is_required;
            complete(part, its);
        }
    }
}

struct Mapper<'a> {
    structs: StructPolicy,
    path: Vec<&'a str>,
}

impl<'a> Mapper<'a> {
    fn union(&mut self, schema: &'a Schema) -> Result<Shape> {
        let branches =
            branches(schema).into_iter().map(|(name, branch)| Ok((name.to_owned(), self.branch(branch)?)));
        branches.collect::<Result<_>>().map(Shape::Union)
    }

    fn branch(&mut self, schema: &'a Schema) -> Result<Shape> {
        if let Some(logical) = schema.logical {
            return Ok(Shape::Logical(logical));
        }
        Ok(match &schema.kind {
            _ if schema.is_record() && self.structs == StructPolicy::Json => Shape::JSON,
            Kind::Record { fields, .. } => self.record(fields)?,
            Kind::Recursive { name, .. } => return Err(recursion_error(&self.path, &name.full)),
            Kind::Array(item) => Shape::List(self.union(item)?.into()),
            Kind::Map(value) => Shape::map(Shape::Scalar(Scalar::Text), self.union(value)?),
            _ => Shape::Scalar(scalar(schema).unwrap_or(Scalar::Null)),
        })
    }

    fn record(&mut self, fields: &'a [Field]) -> Result<Shape> {
        let members = fields.iter().map(|field| {
            self.path.push(&field.name);
            let shape = self.union(&field.schema)?;
            self.path.pop();
            Ok((field.name.clone(), shape))
        });
        members.collect::<Result<_>>().map(Shape::Struct)
    }
}
