//! Schema resolution: compiles a writer's schema, a reader's and the table's columns into a [`Node`].
//!
//! The projection only fills in slots. The nodes are the same whatever it is, and so are the
//! records that they refuse.

use std::collections::HashMap;
use std::rc::Rc;

use skein_error::{Error, Result};

use super::affinity::{affinity, describe, match_fields};
use super::default;
use super::leaf::Leaf;
use super::mapping::{self, union_fields};
use super::read::{Member, Node, Record};
use super::schema::{Field, Kind, Schema, unqualified};
use crate::shape::{MAX_SIZE, Place, Scalar, Shape};

/// Each schema is bounded, but defaults and unions can multiply one by the other.
const MAX_WORK: usize = 100 * MAX_SIZE;
/// Against a byte of a default, or a comparison of two names.
const WORK_OF_NODE: usize = 16;

/// Where a value goes.
#[derive(Clone, Copy)]
pub(super) enum Goal<'a> {
    Column(Place<'a>),
    /// Into the JSON text of a value that holds it.
    Json,
    /// The table lacks it, so it is only checked.
    Nowhere,
}

#[derive(Default)]
pub(super) struct Resolver {
    work: usize,
    /// Of all the defaults met so far.
    default_bytes: usize,
    /// The writer's and the reader's record of each [`Node::Call`].
    calls: Vec<(Rc<Schema>, Rc<Schema>)>,
    call_numbers: HashMap<(*const Schema, *const Schema), usize>,
}

impl Resolver {
    pub(super) fn node(&mut self, writer: &Rc<Schema>, reader: &Rc<Schema>, goal: Goal) -> Result<Node> {
        self.spend(WORK_OF_NODE)?;
        match (&writer.kind, &reader.kind) {
            (Kind::Union(branches), _) => {
                let nodes = branches.iter().map(|branch| self.node(branch, reader, goal));
                nodes.collect::<Result<_>>().map(Node::Union)
            }
            (_, Kind::Union(branches)) => self.branch(writer, branches, goal),
            _ if affinity(writer, reader).is_none() => Ok(mismatch(writer, reader)),
            (Kind::Null, _) => Ok(Node::Leaf(Leaf::Null)),
            _ => self.placed(None, writer, reader, goal),
        }
    }

    /// What each [`Node::Call`] so far runs. They are compiled in a loop, since each may add more.
    pub(super) fn routines(mut self) -> Result<Vec<Node>> {
        let mut routines = Vec::new();
        while let Some((writer, reader)) = self.calls.get(routines.len()).cloned() {
            routines.push(self.value(&writer, &reader, Goal::Json)?);
        }
        Ok(routines)
    }

    /// Takes a value that is not a union as the branch of the reader's union that suits it best.
    fn branch(&mut self, writer: &Rc<Schema>, branches: &[Rc<Schema>], goal: Goal) -> Result<Node> {
        self.spend(branches.len())?;
        if writer.is_null() && branches.iter().any(|branch| branch.is_null()) {
            return Ok(Node::Leaf(Leaf::Null));
        }
        let fields = union_fields(branches);
        let candidates =
            fields.iter().filter_map(|&(name, branch)| Some((affinity(writer, branch)?, name, branch)));
        match candidates.min_by_key(|(affinity, ..)| *affinity) {
            None => Ok(refuse(format!("{} matches no branch of the table's union", describe(writer)))),
            Some((_, name, branch)) => self.placed((fields.len() > 1).then_some(name), writer, branch, goal),
        }
    }

    /// Finds the place of a value that is neither null nor a union. `branch` names it, if the
    /// reader has it among others.
    fn placed(
        &mut self,
        branch: Option<&str>,
        writer: &Rc<Schema>,
        reader: &Rc<Schema>,
        goal: Goal,
    ) -> Result<Node> {
        let one_of = |name: &str, goal, node| Node::OneOf(member(name, goal, node).into());
        Ok(match (goal, branch) {
            (Goal::Column(Place { shape: Shape::Scalar(Scalar::Json), .. }), _) => {
                Node::Json(self.placed(branch, writer, reader, Goal::Json)?.into())
            }
            // Only the way into JSON can follow a cycle.
            (Goal::Nowhere, _) if writer.extent.is_recursive => {
                Node::Json(self.value(writer, reader, Goal::Json)?.into())
            }
            (Goal::Column(union @ Place { shape: Shape::Union(branches), .. }), _) => {
                self.spend(branches.len())?;
                let own_name = branch.unwrap_or(unqualified(reader.type_name()));
                let by_name = union.members().find(|(name, _)| *name == own_name);
                match by_name.or_else(|| union.members().find(|(_, place)| holds(place.shape, reader))) {
                    Some((name, place)) => one_of(
                        name,
                        Goal::Column(place),
                        self.placed(None, writer, reader, Goal::Column(place))?,
                    ),
                    None => refuse(format!("{} matches no branch of the table's union", describe(writer))),
                }
            }
            (Goal::Json, Some(name)) => one_of(name, goal, self.value(writer, reader, goal)?),
            _ => self.value(writer, reader, goal)?,
        })
    }

    fn value(&mut self, writer: &Rc<Schema>, reader: &Rc<Schema>, goal: Goal) -> Result<Node> {
        let place = if let Goal::Column(place) = goal { Some(place) } else { None };
        if mapping::scalar(reader).is_some() {
            self.spend(writer.extent.size + reader.extent.size)?;
            return Ok(match (Leaf::resolve(writer, reader), place.map(|place| place.shape)) {
                (None, _) => mismatch(writer, reader),
                (Some((leaf, _)), None) => Node::Leaf(leaf),
                (Some((leaf, own)), Some(shape)) => match shape.scalar() {
                    Some(column) if column == own => Node::Leaf(leaf),
                    Some(column) => Node::Converted(leaf.into(), column),
                    None => misplaced(writer, shape),
                },
            });
        }
        Ok(match (&writer.kind, &reader.kind, place.map(|place| place.shape)) {
            (Kind::Recursive { .. }, ..) | (_, Kind::Recursive { .. }, _) => {
                self.cycle(writer, reader, goal)?
            }
            (
                Kind::Record { fields: written, .. },
                Kind::Record { fields: read, .. },
                None | Some(Shape::Struct(_)),
            ) => self.record(written, read, goal)?,
            (Kind::Array(written), Kind::Array(read), None | Some(Shape::List(_))) => {
                let goal = place.and_then(Place::item).map_or(goal, Goal::Column);
                let (item, footprint) = self.item(written, read, goal)?;
                Node::Array { item, footprint }
            }
            (Kind::Map(written), Kind::Map(read), None | Some(Shape::Map(_))) => {
                let goal =
                    place.and_then(Place::key_and_value).map_or(goal, |(_, value)| Goal::Column(value));
                let (value, footprint) = self.item(written, read, goal)?;
                Node::Map { value, footprint }
            }
            (.., Some(shape)) => misplaced(writer, shape),
            _ => mismatch(writer, reader),
        })
    }

    /// Goes back to the records that the writer or the reader points to.
    fn cycle(&mut self, writer: &Rc<Schema>, reader: &Rc<Schema>, goal: Goal) -> Result<Node> {
        let (writer, reader) = (writer.defined().zip(reader.defined()))
            .ok_or_else(|| Error::internal("recursive Avro type has no definition"))?;
        // Columns are only so deep, so this ends.
        if let Goal::Column(_) = goal {
            return self.value(&writer, &reader, goal);
        }
        let number =
            self.call_numbers.entry((Rc::as_ptr(&writer), Rc::as_ptr(&reader))).or_insert_with(|| {
                self.calls.push((writer, reader));
                self.calls.len() - 1
            });
        Ok(Node::Call(*number))
    }

    fn record(&mut self, written: &[Field], read: &[Field], goal: Goal) -> Result<Node> {
        let mut places =
            if let Goal::Column(place) = goal { place.members_by_name() } else { HashMap::new() };
        self.spend(places.len() + read.iter().map(|field| 1 + field.aliases.len()).sum::<usize>())?;
        let mut goal_of = |field: &Field| match goal {
            Goal::Column(_) => places.remove(field.name.as_str()).map_or(Goal::Nowhere, Goal::Column),
            other => other,
        };
        let (mut readers, unmatched) = match_fields(written, read);
        let written = written.iter().map(|field| match readers.remove(field.name.as_str()) {
            Some(reader) => {
                let goal = goal_of(reader);
                Ok(member(&reader.name, goal, self.node(&field.schema, &reader.schema, goal)?))
            }
            None => {
                // Within JSON it is written like any other, and then taken back.
                let goal = if let Goal::Json = goal { goal } else { Goal::Nowhere };
                Ok(member(&field.name, Goal::Nowhere, self.node(&field.schema, &field.schema, goal)?))
            }
        });
        let written = written.collect::<Result<_>>()?;
        let defaulted = unmatched.into_iter().map(|field| self.defaulted(field, goal_of(field)));
        let defaulted = defaulted.collect::<Result<_>>()?;
        Ok(Node::Record(Box::new(Record { written, defaulted, is_sparse: !places.is_empty() })))
    }

    /// A default is encoded once, and then read like any value, so that it needs no second decoder.
    fn defaulted(&mut self, field: &Field, goal: Goal) -> Result<(Member, Vec<u8>)> {
        let mut member = member(&field.name, goal, self.node(&field.schema, &field.schema, goal)?);
        let mut encoder = default::Encoder::new(MAX_WORK - self.work);
        if field.default.as_ref().and_then(|json| encoder.value(&field.schema, json)).is_none() {
            member.node = refuse("no value and no valid default");
        }
        self.spend(encoder.work)?;
        self.default_bytes += encoder.bytes.len();
        Ok((member, encoder.bytes))
    }

    /// The node for the items of an array or the values of a map, and what each is charged.
    fn item(&mut self, written: &Rc<Schema>, read: &Rc<Schema>, goal: Goal) -> Result<(Box<Node>, usize)> {
        let default_bytes_before = self.default_bytes;
        let item = Box::new(self.node(written, read, goal)?);
        let in_column = if let Goal::Column(place) = goal { place.shape.footprint() } else { 0 };
        let footprint = written.extent.footprint.max(read.extent.footprint).max(in_column);
        Ok((item, footprint + self.default_bytes - default_bytes_before))
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work > MAX_WORK {
            return Err(Error::limit_exceeded("Avro schemas are too large to resolve"));
        }
        Ok(())
    }
}

pub(super) fn member(name: &str, goal: Goal, node: Node) -> Member {
    let slot = if let Goal::Column(place) = goal { place.slot } else { None };
    Member { node, slot, name: name.into(), is_dropped: matches!(goal, Goal::Nowhere) }
}

/// For a type that had been widened or renamed before a later version made it a branch of a union.
fn holds(branch: &Shape, schema: &Schema) -> bool {
    match (mapping::scalar(schema), branch.scalar()) {
        (Some(own), Some(column)) => own.widen(column) == Some(column),
        _ => schema.is_record() && matches!(branch, Shape::Struct(_) | Shape::Scalar(Scalar::Json)),
    }
}

fn refuse(problem: impl Into<Box<str>>) -> Node {
    Node::Refuse(problem.into())
}

fn mismatch(writer: &Schema, reader: &Schema) -> Node {
    refuse(format!("{} cannot be read as {}", describe(writer), describe(reader)))
}

fn misplaced(writer: &Schema, column: &Shape) -> Node {
    refuse(format!("{} cannot be read as {column}", describe(writer)))
}
