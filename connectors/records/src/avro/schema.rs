//! An Avro schema with its names resolved: a tree of bounded depth and size, whose leaves may point back.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::rc::{Rc, Weak};

use serde_json::Value;

use crate::value::Logical;

pub(super) struct Document {
    pub(super) root: Rc<Schema>,
    /// Keeps alive what each [`Kind::Recursive`] points to.
    pub(super) _definitions: Vec<Rc<Schema>>,
}

/// A record that is still being parsed, and is set once it has been.
pub(super) type Definition = Rc<OnceCell<Weak<Schema>>>;

pub(super) struct Schema {
    pub(super) kind: Kind,
    /// Set only if it is valid on `kind`.
    pub(super) logical: Option<Logical>,
    pub(super) extent: Extent,
}

pub(super) enum Kind {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed {
        name: Name,
        size: usize,
    },
    Enum {
        name: Name,
        symbols: Vec<String>,
        default: Option<String>,
    },
    Record {
        name: Name,
        fields: Vec<Field>,
    },
    Array(Rc<Schema>),
    Map(Rc<Schema>),
    Union(Vec<Rc<Schema>>),
    /// A record within its own definition.
    Recursive {
        name: Name,
        definition: Definition,
    },
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) aliases: Vec<String>,
    pub(super) schema: Rc<Schema>,
    /// Checked only when it is needed, since registries hold many schemas whose defaults are wrong.
    pub(super) default: Option<Value>,
}

#[derive(Clone)]
pub(super) struct Name {
    pub(super) full: String,
    /// The name and its aliases, without their namespaces.
    known_as: Rc<HashSet<String>>,
}

/// How large a schema is with each named type written out wherever it is used.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// Levels of Arrow nesting.
    pub(super) depth: usize,
    /// Types and enum symbols, with more for long names.
    pub(super) size: usize,
    /// Roughly the bytes that a value takes in Arrow beyond those copied from the message, the
    /// items of its arrays and maps aside.
    pub(super) footprint: usize,
    pub(super) is_recursive: bool,
}

impl Schema {
    pub(super) fn new(kind: Kind, logical: Option<Logical>) -> Self {
        Self { extent: Extent::of(&kind), kind, logical }
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub(super) fn is_record(&self) -> bool {
        matches!(self.kind, Kind::Record { .. } | Kind::Recursive { .. })
    }

    /// Itself, or the record that it points back to.
    pub(super) fn defined(self: &Rc<Self>) -> Option<Rc<Self>> {
        match &self.kind {
            Kind::Recursive { definition, .. } => definition.get()?.upgrade(),
            _ => Some(self.clone()),
        }
    }

    pub(super) fn name(&self) -> Option<&Name> {
        match &self.kind {
            Kind::Fixed { name, .. }
            | Kind::Enum { name, .. }
            | Kind::Record { name, .. }
            | Kind::Recursive { name, .. } => Some(name),
            _ => None,
        }
    }

    /// What tells the branches of a union apart: a named type's full name, or else the type's own.
    pub(super) fn type_name(&self) -> &str {
        match &self.kind {
            Kind::Null => "null",
            Kind::Boolean => "boolean",
            Kind::Int => "int",
            Kind::Long => "long",
            Kind::Float => "float",
            Kind::Double => "double",
            Kind::Bytes => "bytes",
            Kind::String => "string",
            Kind::Array(_) => "array",
            Kind::Map(_) => "map",
            Kind::Union(_) => "union",
            Kind::Fixed { name, .. }
            | Kind::Enum { name, .. }
            | Kind::Record { name, .. }
            | Kind::Recursive { name, .. } => &name.full,
        }
    }
}

impl Name {
    pub(super) fn new(full: String, aliases: &[String]) -> Self {
        let known_as = aliases.iter().chain([&full]).map(|name| unqualified(name).to_owned()).collect();
        Self { full, known_as: Rc::new(known_as) }
    }

    /// Whether a reader's type of this name stands for the writer's. Namespaces do not count.
    pub(super) fn answers_to(&self, writer: &Name) -> bool {
        self.known_as.contains(unqualified(&writer.full))
    }
}

pub(super) fn unqualified(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(_, last)| last)
}

impl Extent {
    const SCALAR: Self = Self { depth: 0, size: 1, footprint: 8, is_recursive: false };

    fn of(kind: &Kind) -> Self {
        match kind {
            Kind::Enum { symbols, .. } => Self {
                size: 1 + symbols.iter().map(|symbol| 1 + name_size(symbol)).sum::<usize>(),
                footprint: 4 + symbols.iter().map(String::len).max().unwrap_or(0),
                ..Self::SCALAR
            },
            Kind::Record { fields, .. } => {
                Self::around(1, fields.iter().map(|field| (field.name.as_str(), field.schema.extent)))
            }
            Kind::Array(item) => Self { footprint: 4, ..Self::around(1, [("item", item.extent)]) },
            Kind::Map(value) => Self { footprint: 4, ..Self::around(2, [("value", value.extent)]) },
            Kind::Union(branches) => {
                let is_struct = branches.iter().filter(|branch| !branch.is_null()).count() > 1;
                Self::around(
                    is_struct.into(),
                    branches.iter().map(|branch| (branch.type_name(), branch.extent)),
                )
            }
            Kind::Recursive { .. } => Self { is_recursive: true, ..Self::SCALAR },
            _ => Self::SCALAR,
        }
    }

    fn around<'a>(levels: usize, parts: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let empty = Self { depth: levels, size: 1, footprint: 1, is_recursive: false };
        parts.into_iter().fold(empty, |whole, (name, part)| Self {
            depth: whole.depth.max(levels + part.depth),
            size: whole.size + part.size + name_size(name),
            footprint: whole.footprint + part.footprint,
            is_recursive: whole.is_recursive || part.is_recursive,
        })
    }
}

/// A name is copied wherever its type is used, so a long one must count for more.
fn name_size(name: &str) -> usize {
    name.len() / 64
}
