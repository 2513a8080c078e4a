//! The compiled decoder: which column each field of a message goes to, and as what.

use super::gather::{Frame, Item, Reader};
use super::model::{Count, Field, Kind, Message, Model};
use crate::columns::{Sink, with_field};
use crate::fault::{Decoded, Fault};
use crate::shape::{Place, Scalar, Shape};
use crate::value::{Converted, JsonText, Value};

/// Reads one item.
pub(super) enum Node {
    Scalar,
    /// A scalar whose column has another type.
    Converted(Scalar),
    Json,
    /// `is_sparse` if the table has fields that the message lacks.
    Struct {
        members: Vec<Member>,
        is_sparse: bool,
    },
    /// A value that the table has no place for. Only a record that holds one is bad.
    Refuse(String),
}

pub(super) struct Member {
    /// Its place among the message's fields.
    field: usize,
    /// `None` if it is not wanted.
    slot: Option<usize>,
    reading: Reading,
}

enum Reading {
    One(Node),
    /// A list, or a map as a list of entries.
    Each {
        item: Node,
        footprint: usize,
    },
    /// A whole list or map as one JSON text.
    AllAsJson,
    /// The table has no such collection.
    Refuse(String),
}

impl Node {
    /// This follows the table's type, which has no cycle.
    pub(super) fn compile(model: &Model, kind: Kind, place: Place) -> Self {
        match (kind, place.shape, place.shape.scalar()) {
            (.., Some(Scalar::Json)) => Self::Json,
            (Kind::Message(message), Shape::Struct(_), _) => {
                Self::of_message(model, &model.messages[message], place)
            }
            (Kind::Message(_), shape, _) => Self::Refuse(format!("a message cannot be read as {shape}")),
            (_, shape, None) => Self::Refuse(format!("a single value cannot be read as {shape}")),
            (.., column) if model.scalar_of(kind) == column => Self::Scalar,
            (.., Some(column)) => Self::Converted(column),
        }
    }

    fn of_message(model: &Model, message: &Message, place: Place) -> Self {
        let mut places = place.members_by_name();
        let members = message.fields.iter().enumerate().filter_map(|(index, field)| {
            let place = places.remove(field.name.as_str())?;
            Some(Member { field: index, slot: place.slot, reading: Reading::compile(model, field, place) })
        });
        let members = members.collect();
        Self::Struct { members, is_sparse: !places.is_empty() }
    }

    #[inline]
    pub(super) fn read<'a>(
        &self,
        reader: &mut Reader<'a>,
        (kind, item): (Kind, Item<'a>),
        json: &mut JsonText,
        sink: &mut impl Sink,
    ) -> Decoded {
        match (self, kind, item) {
            (Self::Scalar, ..) => reader.scalar(kind, item, sink),
            (.., Item::Null) => sink.put(Value::Null),
            (Self::Converted(to), ..) => reader.scalar(kind, item, &mut Converted { to: *to, out: sink }),
            (Self::Json, ..) => {
                json.start_value();
                reader.render(kind, item, json)?;
                sink.put(Value::Text(json.end_value()?))
            }
            (Self::Struct { members, is_sparse }, Kind::Message(message), _) => {
                read_members(members, &reader.model.messages[message], item, reader, json, sink)?;
                if *is_sparse {
                    sink.end_sparse_struct();
                } else {
                    sink.end_struct();
                }
                Ok(())
            }
            (Self::Struct { .. }, ..) => {
                Err(Fault::internal("Protobuf plan has a scalar in the place of a message"))
            }
            (Self::Refuse(problem), ..) => Err(Fault::new(problem.clone())),
        }
    }
}

#[inline(never)]
fn read_members<'a>(
    members: &[Member],
    message: &'a Message,
    item: Item<'a>,
    reader: &mut Reader<'a>,
    json: &mut JsonText,
    parent: &mut impl Sink,
) -> Decoded {
    reader.within(message, item, |reader, frame| {
        members.iter().try_for_each(|member| {
            let field = &message.fields[member.field];
            with_field!(parent, member.slot, |sink| member.reading.read(reader, frame, field, json, sink))
                .map_err(|fault| fault.in_field(&field.name))
        })
    })
}

impl Reading {
    fn compile(model: &Model, field: &Field, place: Place) -> Self {
        match (&field.count, place.shape, place.item()) {
            (Count::One(_), ..) => Self::One(Node::compile(model, field.kind, place)),
            (Count::List, Shape::List(_), Some(item)) | (Count::Map, Shape::Map(_), Some(item)) => {
                Self::Each { item: Node::compile(model, field.kind, item), footprint: item.shape.footprint() }
            }
            (_, Shape::Scalar(Scalar::Json), _) => Self::AllAsJson,
            (_, shape, _) => Self::Refuse(format!("a repeated field cannot be read as {shape}")),
        }
    }

    #[inline]
    fn read<'a>(
        &self,
        reader: &mut Reader<'a>,
        frame: Frame,
        field: &'a Field,
        json: &mut JsonText,
        sink: &mut impl Sink,
    ) -> Decoded {
        match self {
            Self::One(node) => {
                let item = reader.single(frame, field)?;
                node.read(reader, (field.kind, item), json, sink)
            }
            Self::Each { item: node, footprint } => {
                with_field!(sink, Some(0), |items| reader.each(frame, field, |reader, item| {
                    reader.budget.spend(*footprint)?;
                    node.read(reader, (field.kind, item), json, items)
                }))?;
                sink.end_list()
            }
            Self::AllAsJson => {
                json.start_value();
                reader.render_field(frame, field, json)?;
                sink.put(Value::Text(json.end_value()?))
            }
            Self::Refuse(problem) => {
                reader.each(frame, field, |_, _| Err(Fault::new(problem.clone())))?;
                sink.put(Value::Null)
            }
        }
    }
}
