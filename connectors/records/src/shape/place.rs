//! A part of the table's row, with as much of it as a statement wants.

use std::collections::HashMap;

use arrow::datatypes::DataType;

use super::{Row, Shape};
use crate::columns::{Slots, wanted_item};

/// Where a whole message goes.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    /// The row, or else its only column.
    pub(crate) message: Place<'a>,
    pub(crate) is_scalar: bool,
}

impl Row {
    /// `wanted` is a struct of the columns that a statement wants.
    pub(crate) fn target<'a>(&'a self, wanted: &'a DataType) -> Target<'a> {
        let row = Place { shape: &self.shape, slot: None, wanted: Some(wanted) };
        let value = row.members().next().filter(|_| self.is_scalar);
        Target { message: value.map_or(row, |(_, value)| value), is_scalar: value.is_some() }
    }
}

/// A decoder decides how to read by `shape` alone, and takes only slots from `wanted`. So the
/// projection cannot change which records are bad.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) shape: &'a Shape,
    /// Its position among the wanted fields of its struct. `None` if it is not wanted.
    pub(crate) slot: Option<usize>,
    wanted: Option<&'a DataType>,
}

impl<'a> Place<'a> {
    pub(crate) fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let slots = Slots::of(self.wanted);
        self.shape.members().iter().map(move |(name, shape)| {
            let (slot, wanted) = slots.find(name);
            (name.as_str(), Self { shape, slot, wanted })
        })
    }

    pub(crate) fn members_by_name(self) -> HashMap<&'a str, Self> {
        self.members().collect()
    }

    /// The items of a list, or the entries of a map.
    pub(crate) fn item(self) -> Option<Self> {
        Some(Self { shape: self.shape.item()?, slot: Some(0), wanted: wanted_item(self.wanted) })
    }

    /// The keys and the values of a map.
    pub(crate) fn key_and_value(self) -> Option<(Self, Self)> {
        let mut parts = self.item().filter(|_| matches!(self.shape, Shape::Map(_)))?.members();
        Some((parts.next()?.1, parts.next()?.1))
    }
}
