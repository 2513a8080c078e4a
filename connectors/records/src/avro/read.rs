//! The compiled decoder. Every decision that the schemas settle has been made already.

use super::input::Input;
use super::leaf::Leaf;
use super::render::Renderer;
use crate::columns::{Sink, with_field};
use crate::fault::{Decoded, Fault};
use crate::shape::Scalar;
use crate::value::{Converted, Put, Value, utf8};

/// Reads one value as the writer wrote it, and puts it as the table has it.
#[repr(u8)]
pub(super) enum Node {
    Leaf(Leaf),
    /// A leaf whose column has another type.
    Converted(Box<Leaf>, Scalar),
    /// A node for each of the writer's branches.
    Union(Box<[Node]>),
    Record(Box<Record>),
    /// A struct in which one field has a value: a union of several types, as the table has it.
    OneOf(Box<Member>),
    Array {
        item: Box<Node>,
        footprint: usize,
    },
    /// If a map is wanted, so are its keys and values, in slots 0 and 1.
    Map {
        value: Box<Node>,
        footprint: usize,
    },
    /// A value that is one JSON text.
    Json(Box<Node>),
    /// Within JSON, a record that may hold itself. This is its place among the plan's routines.
    Call(usize),
    /// A value that the table has no place for. Only a record that holds one is bad.
    Refuse(Box<str>),
}

pub(super) struct Record {
    /// In the writer's order.
    pub(super) written: Vec<Member>,
    /// The reader's other fields, each with its default in the binary encoding.
    pub(super) defaulted: Vec<(Member, Vec<u8>)>,
    /// Whether the table has yet more fields, which are NULL.
    pub(super) is_sparse: bool,
}

pub(super) struct Member {
    pub(super) node: Node,
    /// `None` if it is not wanted.
    pub(super) slot: Option<usize>,
    pub(super) name: Box<str>,
    /// Whether the table lacks it.
    pub(super) is_dropped: bool,
}

impl Node {
    /// Inlined into the loops over fields and items, so that a scalar costs no call.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn read(&self, input: &mut Input, json: &mut Renderer, sink: &mut impl Sink) -> Decoded {
        match self.choose(input)? {
            Self::Leaf(leaf) => leaf.read(input, sink),
            node => node.read_parts(input, json, sink),
        }
    }

    /// Unions do not nest, so one step finds the value.
    #[inline(always)]
    pub(super) fn choose(&self, input: &mut Input) -> Decoded<&Self> {
        match self {
            Self::Union(branches) => input.choose(branches, "union branch out of range"),
            node => Ok(node),
        }
    }

    #[inline(never)]
    fn read_parts(&self, input: &mut Input, json: &mut Renderer, sink: &mut impl Sink) -> Decoded {
        match self {
            Self::Converted(leaf, to) => leaf.read(input, &mut Converted { to: *to, out: sink }),
            Self::Record(record) => record.read(input, json, sink),
            Self::OneOf(member) => member.read(input, json, sink).map(|()| sink.end_sparse_struct()),
            Self::Array { item, footprint } => {
                with_field!(sink, Some(0), |items| {
                    read_items(input, *footprint, |input| item.read(input, json, items))
                })?;
                sink.end_list()
            }
            Self::Map { value, footprint } => {
                with_field!(sink, Some(0), |entries| {
                    read_items(input, *footprint, |input| read_entry(value, input, json, entries))
                })?;
                sink.end_list()
            }
            Self::Json(node) => sink.put(Value::Text(json.render(node, input)?)),
            other => Err(other.refusal()),
        }
    }

    #[cold]
    pub(super) fn refusal(&self) -> Fault {
        match self {
            Self::Refuse(problem) => Fault::new(problem.to_string()),
            _ => Fault::internal("Avro plan has a node out of place"),
        }
    }
}

impl Member {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn read(&self, input: &mut Input, json: &mut Renderer, parent: &mut impl Sink) -> Decoded {
        with_field!(parent, self.slot, |sink| self.node.read(input, json, sink))
            .map_err(|fault| fault.in_field(&self.name))
    }
}

impl Record {
    #[inline(never)]
    pub(super) fn read(&self, input: &mut Input, json: &mut Renderer, sink: &mut impl Sink) -> Decoded {
        for member in &self.written {
            member.read(input, json, sink)?;
        }
        if !self.defaulted.is_empty() {
            self.read_defaults(input, json, sink)?;
        }
        if self.is_sparse {
            sink.end_sparse_struct();
        } else {
            sink.end_struct();
        }
        Ok(())
    }

    #[inline(never)]
    fn read_defaults(&self, input: &mut Input, json: &mut Renderer, sink: &mut impl Sink) -> Decoded {
        for (member, default) in &self.defaulted {
            input.stand_in(default, |default| member.read(default, json, sink))?;
        }
        Ok(())
    }
}

#[inline(never)]
fn read_entry(value: &Node, input: &mut Input, json: &mut Renderer, entry: &mut impl Sink) -> Decoded {
    let key = input.bytes().and_then(utf8).map_err(|fault| fault.in_field("key"))?;
    with_field!(entry, Some(0), |keys| keys.put(Value::Text(key)))?;
    with_field!(entry, Some(1), |values| value.read(input, json, values))
        .map_err(|fault| fault.in_field("value"))?;
    entry.end_struct();
    Ok(())
}

#[inline(never)]
pub(super) fn read_items(
    input: &mut Input,
    footprint: usize,
    mut read_item: impl FnMut(&mut Input) -> Decoded,
) -> Decoded {
    let mut done = 0;
    while let Some(block) = input.block(footprint)? {
        for index in done..done + block.count {
            read_item(input).map_err(|fault| fault.in_item(index))?;
        }
        done += block.count;
        input.end_block(block)?;
    }
    Ok(())
}
