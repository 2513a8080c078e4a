//! The types of a table's columns, whichever format fills them.
//!
//! Each format maps its schemas to a [`Row`]. Versions are merged as rows, and a decoder is compiled
//! from a writer's schema and the [`Place`] that its values go to.

mod declared;
mod merge;
mod place;
mod scalar;

use std::collections::HashMap;
use std::fmt;

use arrow::datatypes::{DataType, Field, Fields};
use skein_error::Error;

pub(crate) use self::merge::OnConflict;
pub(crate) use self::place::{Place, Target};
pub(crate) use self::scalar::Scalar;
use crate::value::Logical;
use crate::{SQL_TYPE_KEY, VALUE_COLUMN};

/// Of the types in one schema. A few lines of text can name a type that doubles at every level.
pub(crate) const MAX_SIZE: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Scalar(Scalar),
    /// A scalar that messages hold as some other type.
    Logical(Logical),
    List(Box<Shape>),
    /// Of entries, which are structs of a key and a value.
    Map(Box<Shape>),
    Struct(Members),
    /// A struct in which one field has a value. With only one branch, it is just that branch.
    Union(Members),
}

pub(crate) type Members = Vec<(String, Shape)>;

/// All the columns of a format.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Row {
    /// A struct, with a field for each column.
    shape: Shape,
    /// Whether a message is not the struct, but its only field.
    pub(crate) is_scalar: bool,
}

impl Row {
    /// The fields of a struct, and anything else as one column.
    pub(crate) fn of(message: Shape) -> Self {
        match message {
            Shape::Struct(_) => Self { shape: message, is_scalar: false },
            value => Self::scalar(value),
        }
    }

    pub(crate) fn scalar(value: Shape) -> Self {
        Self { shape: Shape::Struct(vec![(VALUE_COLUMN.to_owned(), value)]), is_scalar: true }
    }

    /// The type of a whole message.
    pub(crate) fn message(&self) -> &Shape {
        self.shape.members().first().filter(|_| self.is_scalar).map_or(&self.shape, |(_, value)| value)
    }

    pub(crate) fn columns(&self) -> Fields {
        self.shape.fields(false)
    }

    /// The columns in the form that [`Row::declared`] takes.
    pub(crate) fn declaration(&self) -> Fields {
        self.shape.fields(true)
    }

    pub(crate) fn sql_types(&self) -> HashMap<String, &'static str> {
        let columns = self.shape.members().iter();
        columns.filter_map(|(name, shape)| Some((name.clone(), shape.scalar()?.sql_type()?))).collect()
    }

    /// Makes each nested struct one JSON value.
    pub(crate) fn with_json_structs(mut self) -> Self {
        self.shape.for_each_part(&mut Shape::turn_structs_to_json);
        self
    }

    /// The last step, after any merging: a union of one type becomes that type, and a nested struct
    /// with no field, which SQL cannot have, becomes JSON.
    pub(crate) fn simplified(mut self) -> Self {
        self.shape.for_each_part(&mut Shape::simplify);
        self
    }
}

impl Shape {
    pub(crate) const JSON: Self = Self::Scalar(Scalar::Json);

    pub(crate) fn map(key: Self, value: Self) -> Self {
        Self::Map(Self::Struct(vec![("key".to_owned(), key), ("value".to_owned(), value)]).into())
    }

    pub(crate) fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            Self::Logical(logical) => Some(logical.scalar()),
            _ => None,
        }
    }

    /// The fields of a struct, or the branches of a union.
    pub(crate) fn members(&self) -> &[(String, Self)] {
        match self {
            Self::Struct(members) | Self::Union(members) => members,
            _ => &[],
        }
    }

    /// The items of a list, or the entries of a map.
    pub(crate) fn item(&self) -> Option<&Self> {
        match self {
            Self::List(item) | Self::Map(item) => Some(item),
            _ => None,
        }
    }

    /// The bytes that even a NULL takes.
    pub(crate) fn footprint(&self) -> usize {
        match self.scalar() {
            Some(scalar) => scalar.data_type().primitive_width().unwrap_or(size_of::<i32>()),
            None if self.item().is_some() => size_of::<i32>(),
            None => 1 + self.members().iter().map(|(_, member)| member.footprint()).sum::<usize>(),
        }
    }

    /// How many types it is made of.
    pub(crate) fn size(&self) -> usize {
        let members = self.members().iter().map(|(_, member)| member);
        1 + members.chain(self.item()).map(Self::size).sum::<usize>()
    }

    fn fields(&self, marked: bool) -> Fields {
        self.members().iter().map(|(name, shape)| shape.field(name, marked)).collect()
    }

    /// Nullable whatever the schema says, since a row of NULLs is NULL at every depth.
    fn field(&self, name: &str, marked: bool) -> Field {
        let data_type = match self {
            Self::Scalar(scalar) => scalar.data_type(),
            Self::Logical(logical) => logical.scalar().data_type(),
            Self::List(item) => DataType::List(item.field("item", marked).into()),
            Self::Map(entry) => {
                let parts = entry.members().iter();
                let parts = parts.map(|(name, part)| part.field(name, marked).with_nullable(name != "key"));
                DataType::Map(Field::new_struct("entries", parts.collect::<Fields>(), false).into(), false)
            }
            Self::Struct(_) | Self::Union(_) => DataType::Struct(self.fields(marked)),
        };
        let mark = self.scalar().and_then(Scalar::sql_type).filter(|_| marked);
        let metadata = mark.map(|sql_type| (SQL_TYPE_KEY.to_owned(), sql_type.to_owned()));
        Field::new(name, data_type, true).with_metadata(metadata.into_iter().collect())
    }

    /// A map's parts are its keys and values, not its entries.
    fn for_each_part(&mut self, visit: &mut impl FnMut(&mut Self)) {
        match self {
            Self::Scalar(_) | Self::Logical(_) => {}
            Self::List(item) => visit(item),
            Self::Map(entry) => entry.for_each_part(visit),
            Self::Struct(members) | Self::Union(members) => {
                members.iter_mut().for_each(|(_, member)| visit(member));
            }
        }
    }

    fn turn_structs_to_json(&mut self) {
        match self {
            Self::Struct(_) => *self = Self::JSON,
            _ => self.for_each_part(&mut Self::turn_structs_to_json),
        }
    }

    fn simplify(&mut self) {
        self.for_each_part(&mut Self::simplify);
        match self {
            Self::Struct(fields) if fields.is_empty() => *self = Self::JSON,
            Self::Union(branches) if branches.len() < 2 => {
                *self = branches.pop().map_or(Self::Scalar(Scalar::Null), |(_, only)| only);
            }
            _ => {}
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Logical(logical) => logical.scalar().fmt(f),
            Self::List(_) => f.write_str("an array"),
            Self::Map(_) => f.write_str("a map"),
            Self::Struct(_) => f.write_str("a struct"),
            Self::Union(_) => f.write_str("a union"),
        }
    }
}

/// `path` leads to the field that closes the cycle.
pub(crate) fn recursion_error(path: &[&str], type_name: &str) -> Error {
    Error::unsupported(format!("field {:?} makes the schema recursive", path.join(".")))
        .with_detail(format!("It refers to {type_name:?}, which contains it."))
        .with_hint("Set struct_mapping_policy = 'JSON' to read each nested record as one JSON value.")
}
