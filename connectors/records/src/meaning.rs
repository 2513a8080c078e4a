//! What the plain values of a message stand for, to read those that another tool stored as they were.

use std::collections::{BTreeMap, HashMap, HashSet};

use arrow::datatypes::TimeUnit;

use crate::shape::Shape;
use crate::value::Logical;

/// Of one column or field, and of what lies within it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Meaning {
    pub plain: Plain,
    /// Whether a message that lacks it is bad.
    pub(crate) is_required: bool,
    /// By name. A list has one, `item`, and a map `key` and `value`.
    parts: HashMap<String, Meaning>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Plain {
    #[default]
    Itself,
    /// A struct in which one field has a value.
    Union,
    /// The number of an enum's symbol.
    Symbol(Symbols),
    /// A time, as a count of these.
    Count(TimeUnit),
    /// A date, as days since 1970.
    Days,
    /// Text, or sixteen bytes.
    Uuid,
    /// Bytes, text or a record that only its format can make sense of.
    Encoded,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbols {
    /// `None` where the versions of a schema disagree.
    names: BTreeMap<i64, Option<String>>,
    /// Whether a number with no name stands for its digits.
    is_open: bool,
}

impl Symbols {
    pub fn name(&self, number: i64) -> Option<String> {
        self.names.get(&number).cloned().unwrap_or_else(|| self.is_open.then(|| number.to_string()))
    }
}

impl Meaning {
    pub fn part(&self, name: &str) -> &Self {
        static NONE: std::sync::LazyLock<Meaning> = std::sync::LazyLock::new(Meaning::default);
        self.parts.get(name).unwrap_or(&NONE)
    }

    /// Whether messages of another version, which has no more fields, lose nothing by being read as this one.
    pub fn can_read(&self, other: &Self) -> bool {
        let has_symbols = match (&self.plain, &other.plain) {
            (Plain::Symbol(own), Plain::Symbol(others)) => {
                let own: HashSet<_> = own.names.values().collect();
                others.names.values().all(|name| own.contains(name))
            }
            _ => true,
        };
        let can_read = |(name, part): (&String, &Self)| {
            other.parts.get(name).map_or(!part.is_required, |its| part.can_read(its))
        };
        has_symbols && self.parts.iter().all(can_read)
    }

    /// All but the symbols and what is required, which only a schema says.
    pub(crate) fn of(shape: &Shape) -> Self {
        let parts = match shape {
            Shape::List(item) => [("item".to_owned(), Self::of(item))].into(),
            Shape::Map(entry) => Self::of(entry).parts,
            _ => shape.members().iter().map(|(name, member)| (name.clone(), Self::of(member))).collect(),
        };
        let plain = match shape {
            Shape::Union(_) => Plain::Union,
            Shape::Logical(Logical::Time(unit) | Logical::Timestamp(unit) | Logical::Elapsed(unit)) => {
                Plain::Count(*unit)
            }
            Shape::Logical(Logical::Date) => Plain::Days,
            Shape::Logical(Logical::Uuid) => Plain::Uuid,
            Shape::Logical(_) => Plain::Encoded,
            _ => Plain::Itself,
        };
        Self { plain, is_required: false, parts }
    }

    pub(crate) fn part_mut(&mut self, name: &str) -> Option<&mut Self> {
        self.parts.get_mut(name)
    }

    /// Adds those of one version. Under `is_open` a later name replaces an earlier, as Protobuf has it.
    pub(crate) fn add_symbols<'a>(&mut self, names: impl Iterator<Item = (i64, &'a str)>, is_open: bool) {
        if self.plain == Plain::Itself {
            self.plain = Plain::Symbol(Symbols { names: BTreeMap::new(), is_open });
        }
        let Plain::Symbol(symbols) = &mut self.plain else { return };
        for (number, name) in names {
            let known = symbols.names.entry(number).or_insert_with(|| Some(name.to_owned()));
            if known.as_deref() != Some(name) {
                *known = is_open.then(|| name.to_owned());
            }
        }
    }
}
