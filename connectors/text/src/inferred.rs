//! What the samples of some files say of their columns.

use arrow::datatypes::{DataType, Field, Fields};

use crate::names::Names;
use crate::value::Guess;

/// The narrowest type that holds every value seen at one place.
#[derive(Default)]
pub(crate) enum Shape {
    #[default]
    Unknown,
    Scalar(Guess),
    List(Box<Shape>),
    Struct(Inferred),
    /// By the user.
    Given(DataType),
}

/// Columns, or the keys of an object.
#[derive(Default)]
pub struct Inferred {
    pub(crate) members: Vec<(String, Shape)>,
    pub(crate) names: Names,
}

impl Inferred {
    pub fn fields(&self) -> Fields {
        self.members.iter().map(|(name, shape)| Field::new(name, shape.data_type(), true)).collect()
    }

    /// Widens the columns to hold the values of another file, and takes its other columns if it `adds`.
    pub fn merge(&mut self, other: Self, adds: bool) {
        let names: Vec<&str> = other.members.iter().map(|(name, _)| name.as_str()).collect();
        let partners = self.names.pair(&names);
        for ((name, shape), partner) in other.members.into_iter().zip(partners) {
            if let Some(index) = partner.or_else(|| adds.then(|| self.add(&name))) {
                self.members[index].1.merge(shape);
            }
        }
    }

    pub(crate) fn add(&mut self, name: &str) -> usize {
        let index = self.members.len();
        self.names.insert(name, index);
        self.members.push((name.to_owned(), Shape::Unknown));
        index
    }
}

impl Shape {
    fn merge(&mut self, other: Self) {
        match (&mut *self, other) {
            (Self::Given(_), _) | (_, Self::Unknown) => {}
            (Self::Unknown, other) => *self = other,
            (Self::Scalar(own), Self::Scalar(other)) => *own = own.settled().or(other.settled()),
            (Self::List(own), Self::List(other)) => own.merge(*other),
            (Self::Struct(own), Self::Struct(other)) => own.merge(other, true),
            _ => *self = Self::Scalar(Guess::TEXT),
        }
    }

    fn data_type(&self) -> DataType {
        match self {
            Self::Scalar(guess) => guess.data_type(),
            Self::List(item) => DataType::new_list(item.data_type(), true),
            Self::Struct(object) if !object.members.is_empty() => DataType::Struct(object.fields()),
            Self::Given(data_type) => data_type.clone(),
            Self::Unknown | Self::Struct(_) => DataType::Utf8,
        }
    }
}
