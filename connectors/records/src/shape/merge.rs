//! One row wide enough for the records of several schemas.

use std::collections::HashMap;
use std::mem;

use super::{Members, Row, Scalar, Shape};
use crate::fault::{Decoded, Fault};

/// What becomes of a field whose types have nothing in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnConflict {
    Fail,
    Json,
}

impl Row {
    /// Fields are matched by name, and new ones go last.
    pub(crate) fn merge(&mut self, newer: Self, on_conflict: OnConflict) -> Decoded {
        if self.is_scalar != newer.is_scalar {
            return Err(Fault::new("a record and a single value have no common type"));
        }
        self.shape.merge(newer.shape, on_conflict)
    }
}

impl Shape {
    pub(crate) fn merge(&mut self, newer: Self, on_conflict: OnConflict) -> Decoded {
        match (&mut *self, newer) {
            (Self::Scalar(Scalar::Json), _) | (_, Self::Scalar(Scalar::Null)) => {}
            (Self::Scalar(Scalar::Null), newer) | (_, newer @ Self::Scalar(Scalar::Json)) => *self = newer,
            (Self::List(item), Self::List(newer)) => item.merge(*newer, on_conflict)?,
            // A key cannot be JSON, so the keys must agree whatever the policy.
            (Self::Map(entry), Self::Map(newer)) if keys_agree(entry, &newer) => {
                entry.merge(*newer, on_conflict)?;
            }
            (Self::Struct(fields), Self::Struct(newer)) => merge_members(fields, newer, on_conflict)?,
            (Self::Union(branches), Self::Union(mut newer)) => match (&mut branches[..], &mut newer[..]) {
                ([(name, only)], [(newer_name, newer)]) => {
                    *name = mem::take(newer_name);
                    only.merge(mem::replace(newer, Self::JSON), on_conflict)?;
                }
                _ => merge_members(branches, newer, on_conflict)?,
            },
            (older, newer) => match common_scalar(older, &newer) {
                Some(common) => *self = common,
                None if on_conflict == OnConflict::Json => *self = Self::JSON,
                None => return Err(Fault::new(format!("{older} and {newer} have no common type"))),
            },
        }
        Ok(())
    }
}

fn merge_members(members: &mut Members, newer: Members, on_conflict: OnConflict) -> Decoded {
    let positions: HashMap<String, usize> =
        members.iter().enumerate().map(|(position, (name, _))| (name.clone(), position)).collect();
    for (name, shape) in newer {
        match positions.get(&name).and_then(|&position| members.get_mut(position)) {
            Some((_, older)) => older.merge(shape, on_conflict).map_err(|fault| fault.in_field(&name))?,
            None => members.push((name, shape)),
        }
    }
    Ok(())
}

fn keys_agree(entry: &Shape, other: &Shape) -> bool {
    let keys = entry.members().first().zip(other.members().first());
    keys.is_some_and(|((_, key), (_, other))| common_scalar(key, other).is_some())
}

fn common_scalar(one: &Shape, other: &Shape) -> Option<Shape> {
    let is_text = |shape: &Shape| match shape {
        Shape::Logical(logical) => logical.is_text(),
        shape => *shape == Shape::Scalar(Scalar::Text),
    };
    match one.scalar()?.widen(other.scalar()?) {
        Some(_) if one == other => Some(one.clone()),
        Some(wider) => Some(Shape::Scalar(wider)),
        None => (is_text(one) && is_text(other)).then_some(Shape::Scalar(Scalar::Text)),
    }
}
