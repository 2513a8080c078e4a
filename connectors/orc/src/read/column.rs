//! A column's NULLs and its nesting.
//!
//! A stream has entries only for rows where the column's parent is not NULL, and values only where the
//! column is not NULL either. Arrow has a slot for every row.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanBufferBuilder, ListArray, MapArray, StructArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{DataType, FieldRef, Fields};
use skein_error::{Error, Result};

use super::budget::Budget;
use super::corrupt;
use super::integers::{IntegerRuns, Sign};
use super::runs::{BooleanRuns, ByteRuns};
use super::schema::{self, Column};
use super::stripe::Stripe;
use super::values::{Slots, Values};
use crate::proto::{StreamKind, TypeKind};

/// A column's PRESENT stream, which it lacks if it has no NULLs.
#[derive(Default)]
pub(super) struct Presence(Option<BooleanRuns>);

impl Presence {
    pub(super) fn new(stripe: &Stripe, column: usize) -> Self {
        let input = || stripe.input(column, StreamKind::Present);
        Self(stripe.has(column, StreamKind::Present).then(|| BooleanRuns::new(input())))
    }

    pub(super) fn take(&mut self, rows: usize, parent: Option<&NullBuffer>) -> Result<Option<NullBuffer>> {
        let Some(present) = &mut self.0 else { return Ok(parent.cloned()) };
        let slots = Slots { rows, nulls: parent.cloned() };
        let nulls = NullBuffer::new(spread_bits(present.take(slots.filled())?, &slots));
        Ok((nulls.null_count() > 0).then_some(nulls))
    }
}

/// Puts each bit in the next slot that is not NULL.
pub(super) fn spread_bits(bits: BooleanBuffer, slots: &Slots) -> BooleanBuffer {
    let Some(nulls) = &slots.nulls else { return bits };
    let mut spread = BooleanBufferBuilder::new(slots.rows);
    spread.append_n(slots.rows, false);
    nulls.valid_indices().zip(&bits).for_each(|(row, bit)| spread.set_bit(row, bit));
    spread.finish()
}

pub(super) struct ColumnDecoder {
    presence: Presence,
    shape: Shape,
    children: Vec<ColumnDecoder>,
    budget: Budget,
}

enum Shape {
    Leaf(Box<Values>),
    Struct(Fields),
    Union { members: Fields, tags: ByteRuns },
    List { item: FieldRef, lengths: IntegerRuns },
    Map { entries: FieldRef, pair: Fields, lengths: IntegerRuns },
}

impl ColumnDecoder {
    pub(super) fn new(stripe: &Stripe, column: &Column) -> Result<Self> {
        let id = column.ids.start;
        let lengths = || stripe.integers(id, StreamKind::Length, Sign::Unsigned);
        let shape = match column.field.data_type() {
            DataType::Struct(members) if column.kind == TypeKind::Union => Shape::Union {
                members: members.clone(),
                tags: ByteRuns::new(stripe.input(id, StreamKind::Data)),
            },
            DataType::Struct(fields) => Shape::Struct(fields.clone()),
            DataType::List(item) => Shape::List { item: item.clone(), lengths: lengths()? },
            DataType::Map(entries, _) => Shape::Map {
                entries: entries.clone(),
                pair: schema::map_pair(&column.children),
                lengths: lengths()?,
            },
            leaf => Shape::Leaf(Box::new(Values::new(stripe, id, leaf)?)),
        };
        let children = column.children.iter().map(|child| Self::new(stripe, child)).collect::<Result<_>>()?;
        Ok(Self { presence: Presence::new(stripe, id), shape, children, budget: stripe.budget.clone() })
    }

    pub(super) fn take(&mut self, rows: usize, parent: Option<&NullBuffer>) -> Result<ArrayRef> {
        self.budget.spend_on_values(rows)?;
        let slots = Slots { rows, nulls: self.presence.take(rows, parent)? };
        let children = &mut self.children;
        match &mut self.shape {
            Shape::Leaf(values) => values.take(slots, &self.budget),
            Shape::Struct(fields) => structs(fields, take_each(children, rows, slots.nulls.as_ref())?, slots),
            Shape::Union { members, tags } => structs(members, take_members(children, tags, &slots)?, slots),
            Shape::List { item, lengths } => {
                let (offsets, count) = slots.offsets(lengths)?;
                let items = children[0].take(count, None)?;
                Ok(Arc::new(ListArray::try_new(item.clone(), offsets, items, slots.nulls).map_err(corrupt)?))
            }
            Shape::Map { entries, pair, lengths } => {
                let (offsets, count) = slots.offsets(lengths)?;
                let arrays = take_each(children, count, None)?;
                if arrays[0].null_count() > 0 {
                    return Err(Error::unsupported("maps with a NULL key are not supported"));
                }
                let pairs = StructArray::try_new(pair.clone(), arrays, None).map_err(corrupt)?;
                Ok(Arc::new(
                    MapArray::try_new(entries.clone(), offsets, pairs, slots.nulls, false)
                        .map_err(corrupt)?,
                ))
            }
        }
    }
}

fn take_each(
    children: &mut [ColumnDecoder],
    rows: usize,
    parent: Option<&NullBuffer>,
) -> Result<Vec<ArrayRef>> {
    children.iter_mut().map(|child| child.take(rows, parent)).collect()
}

/// Each member of a union has entries only for the rows that bear its tag.
fn take_members(members: &mut [ColumnDecoder], tags: &mut ByteRuns, slots: &Slots) -> Result<Vec<ArrayRef>> {
    let tags = tags.take(slots.filled())?;
    if tags.iter().any(|&tag| usize::from(tag) >= members.len()) {
        return Err(corrupt("A union has no member for one of its tags."));
    }
    let take = |(index, member): (usize, &mut ColumnDecoder)| {
        let chosen = tags.iter().map(|&tag| usize::from(tag) == index).collect();
        member.take(slots.rows, Some(&NullBuffer::new(spread_bits(chosen, slots))))
    };
    members.iter_mut().enumerate().map(take).collect()
}

fn structs(fields: &Fields, arrays: Vec<ArrayRef>, slots: Slots) -> Result<ArrayRef> {
    Ok(Arc::new(
        StructArray::try_new_with_length(fields.clone(), arrays, slots.nulls, slots.rows).map_err(corrupt)?,
    ))
}
