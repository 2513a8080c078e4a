//! A value in a query, with what is known of it.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::{Constant, Dialect, quoted};
use crate::column::{Column, capacity, scale};

/// MySQL is set to sort by twice as many bytes.
pub(crate) const LONGEST_SORTED: usize = 4096;

#[derive(Clone)]
pub(crate) struct Term {
    /// A word, a call or in parentheses, so it can be an operand as it is.
    pub(crate) sql: String,
    pub(crate) data_type: DataType,
    pub(crate) kind: Kind,
    /// A cheaper way to fetch it.
    pub(crate) fetch: Option<String>,
    /// What is fetched is decoded as this, and then cast.
    pub(crate) read_as: DataType,
    pub(crate) rounds: bool,
    /// Whether it is the result of an expression, here or in a subquery.
    pub(crate) is_computed: bool,
    /// Whether the database compares, sorts and groups `sql` as Skein would.
    pub(crate) is_comparable: bool,
    pub(crate) is_nullable: bool,
    /// No value is further from zero. For a float, it is finite only if every value is whole.
    pub(crate) magnitude: f64,
    /// Whether it can be longer than [`LONGEST_SORTED`].
    pub(crate) is_long: bool,
    /// How deeply its SQL nests.
    pub(crate) depth: usize,
    /// With the SQL of the bare column.
    pub(crate) native: Option<(String, Native)>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Kind {
    Constant(ScalarValue),
    /// It is NULL where an outer join pads its table.
    Column,
    Computed,
    Aggregate,
}

/// How the database compares a bare column. That can use an index, and finds at least the values
/// that are equal to Skein.
#[derive(Clone)]
pub(crate) struct Native {
    /// Columns of one family can be compared with each other.
    pub(crate) family: String,
    pub(crate) accepts: Accepts,
    /// Whether it finds no other values.
    pub(crate) is_exact: bool,
    /// Whether the same holds for `<` and `>`.
    pub(crate) orders: bool,
    pub(crate) is_indexed: bool,
}

/// The constants that a bare column can be compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Accepts {
    Any,
    Ascii,
    /// In lower case, with hyphens.
    Uuid,
}

impl Native {
    pub(crate) fn exact(family: impl Into<String>) -> Self {
        Self { family: family.into(), accepts: Accepts::Any, is_exact: true, orders: true, is_indexed: false }
    }

    /// For text, whose collation may take different values as equal, and has an order of its own.
    pub(crate) fn collated(family: impl Into<String>) -> Self {
        Self { is_exact: false, orders: false, ..Self::exact(family) }
    }

    /// For a column that also holds values which Skein reads as NULL or refuses.
    pub(crate) fn loose(family: impl Into<String>) -> Self {
        Self { is_exact: false, ..Self::exact(family) }
    }

    pub(super) fn takes(&self, other: &Term) -> bool {
        let Kind::Constant(value) = &other.kind else { return false };
        let is_uuid = |text: &str| {
            let fits = |(at, byte): (usize, u8)| match at {
                8 | 13 | 18 | 23 => byte == b'-',
                _ => matches!(byte, b'0'..=b'9' | b'a'..=b'f'),
            };
            text.len() == 36 && text.bytes().enumerate().all(fits)
        };
        match (self.accepts, value.try_as_str().flatten()) {
            (Accepts::Any, _) => true,
            (Accepts::Ascii, text) => text.is_some_and(str::is_ascii),
            (Accepts::Uuid, text) => text.is_some_and(is_uuid),
        }
    }
}

impl Term {
    pub(super) fn of_column(dialect: &dyn Dialect, alias: &str, column: &Column) -> Self {
        let (bare, name) = (format!("{alias}.{}", dialect.quote(&column.name)), quoted(&column.name, '\''));
        let fill = |template: &str| {
            Vec::from_iter(template.split("{}").map(|piece| piece.replace("{name}", &name))).join(&bare)
        };
        Self {
            sql: fill(&column.value),
            data_type: column.data_type.clone(),
            kind: Kind::Column,
            fetch: Some(fill(column.fetch.unwrap_or(&column.value))),
            read_as: column.read_as.clone(),
            rounds: column.rounds,
            is_computed: false,
            is_comparable: column.is_comparable,
            is_nullable: column.is_nullable,
            magnitude: column.magnitude,
            is_long: column.is_long,
            depth: 0,
            native: column.native.clone().map(|native| (bare.clone(), native)),
        }
    }

    pub(super) fn constant(dialect: &dyn Dialect, value: &ScalarValue) -> Option<Self> {
        let data_type = value.data_type();
        if matches!(data_type, DataType::Timestamp(unit, _) if unit != dialect.abilities().time_unit) {
            return None;
        }
        let (sql, magnitude) = if value.is_null() {
            use DataType::{Binary, BinaryView, Boolean, Date32, Decimal128, Float64, Timestamp};
            let is_known = matches!(data_type, Binary | BinaryView | Boolean | Date32 | Float64)
                || matches!(data_type, Decimal128(..) | Timestamp(..))
                || data_type.is_integer()
                || data_type.is_string();
            is_known.then(|| (dialect.null(&data_type), 0.0))?
        } else {
            let constant = Constant::of(value)?;
            let sql = dialect.literal(&constant)?;
            (if sql.starts_with('-') { format!("({sql})") } else { sql }, constant.magnitude())
        };
        Some(Self {
            kind: Kind::Constant(value.clone()),
            is_nullable: value.is_null(),
            magnitude,
            is_long: sql.len() > LONGEST_SORTED,
            ..Self::computed(sql, data_type, [])
        })
    }

    pub(crate) fn computed<'a>(
        sql: String,
        data_type: DataType,
        from: impl IntoIterator<Item = &'a Self>,
    ) -> Self {
        let deepest = from.into_iter().map(|operand| operand.depth + 1).max();
        Self {
            sql,
            kind: Kind::Computed,
            fetch: None,
            read_as: data_type.clone(),
            rounds: false,
            is_computed: true,
            is_comparable: true,
            is_nullable: true,
            magnitude: f64::INFINITY,
            is_long: false,
            depth: deepest.unwrap_or_default(),
            native: None,
            data_type,
        }
    }

    pub(super) fn is_constant(&self) -> bool {
        matches!(self.kind, Kind::Constant(_))
    }

    /// With an exact number's `sql` kept from the column's index, which then only finds candidates.
    pub(super) fn rechecked(self) -> Self {
        // A subquery's column counts too, since the database may merge the subquery away.
        let is_bare = self.native.as_ref().is_none_or(|(bare, _)| *bare == self.sql);
        if self.kind != Kind::Column || !is_bare || scale(&self.data_type).is_none() {
            return self;
        }
        let native = self.native.map(|(bare, native)| (bare, Native { is_exact: false, ..native }));
        Self { sql: format!("coalesce({})", self.sql), native, ..self }
    }

    /// Whether Skein could fail to compute it where the database would not. Fetching it fails alike,
    /// but a comparison would give an answer in place of the error.
    pub(super) fn may_overflow(&self) -> bool {
        self.kind == Kind::Computed && self.magnitude > capacity(&self.data_type)
    }

    /// Whether the database tells its values apart as Skein's hash tables do, for which 0.0 is not -0.0.
    pub(super) fn is_key(&self) -> bool {
        self.is_comparable && !self.data_type.is_floating()
    }

    pub(super) fn is_sortable(&self, dialect: &dyn Dialect) -> bool {
        self.is_comparable && (!self.is_long || dialect.abilities().sorts_long_values)
    }

    /// Text from an operator or a subquery may have lost its way of comparing.
    pub(super) fn by_bytes(self, dialect: &dyn Dialect) -> Self {
        if self.data_type.is_string() && self.is_comparable {
            Self { sql: dialect.by_bytes(&self.sql), ..self }
        } else {
            self
        }
    }
}
