//! Arrow types as PostgreSQL's, for `pg_catalog` and for the clients that speak its protocol.

use arrow::datatypes::DataType;

/// Each has its oid in PostgreSQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PgScalar {
    Bool = 16,
    Bytea = 17,
    Int8 = 20,
    Int2 = 21,
    Int4 = 23,
    Text = 25,
    Json = 114,
    Float4 = 700,
    Float8 = 701,
    Date = 1082,
    Time = 1083,
    Timestamp = 1114,
    Timestamptz = 1184,
    Interval = 1186,
    Numeric = 1700,
}

pub(super) struct Facts {
    pub(super) name: &'static str,
    pub(super) sql_name: &'static str,
    pub(super) array_oid: u32,
    /// In bytes, or -1 if values differ.
    pub(super) size: i16,
}

impl PgScalar {
    #[rustfmt::skip]
    pub(super) const ALL: [Self; 15] = [
        Self::Bool, Self::Bytea, Self::Int8, Self::Int2, Self::Int4, Self::Text, Self::Json, Self::Float4,
        Self::Float8, Self::Date, Self::Time, Self::Timestamp, Self::Timestamptz, Self::Interval, Self::Numeric,
    ];

    pub(super) fn facts(self) -> Facts {
        let (name, sql_name, array_oid, size) = match self {
            Self::Bool => ("bool", "boolean", 1000, 1),
            Self::Bytea => ("bytea", "bytea", 1001, -1),
            Self::Int8 => ("int8", "bigint", 1016, 8),
            Self::Int2 => ("int2", "smallint", 1005, 2),
            Self::Int4 => ("int4", "integer", 1007, 4),
            Self::Text => ("text", "text", 1009, -1),
            Self::Json => ("json", "json", 199, -1),
            Self::Float4 => ("float4", "real", 1021, 4),
            Self::Float8 => ("float8", "double precision", 1022, 8),
            Self::Date => ("date", "date", 1182, 4),
            Self::Time => ("time", "time without time zone", 1183, 8),
            Self::Timestamp => ("timestamp", "timestamp without time zone", 1115, 8),
            Self::Timestamptz => ("timestamptz", "timestamp with time zone", 1185, 8),
            Self::Interval => ("interval", "interval", 1187, 16),
            Self::Numeric => ("numeric", "numeric", 1231, -1),
        };
        Facts { name, sql_name, array_oid, size }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PgType {
    /// For an array, that of its items.
    pub scalar: PgScalar,
    pub is_array: bool,
    /// A decimal's precision and scale, as PostgreSQL packs them, or else -1.
    pub modifier: i32,
}

impl PgType {
    /// Structs and maps are JSON, which clients can take apart, and so are arrays of anything nested.
    pub fn of(data_type: &DataType) -> Self {
        use DataType::*;
        let plain = |scalar| Self { scalar, is_array: false, modifier: -1 };
        let numeric = |precision: u8, scale: i8| Self {
            modifier: if scale < 0 { -1 } else { (i32::from(precision) << 16 | i32::from(scale)) + 4 },
            ..plain(PgScalar::Numeric)
        };
        plain(match data_type {
            Null | Utf8 | LargeUtf8 | Utf8View => PgScalar::Text,
            Boolean => PgScalar::Bool,
            Int8 | Int16 | UInt8 => PgScalar::Int2,
            Int32 | UInt16 => PgScalar::Int4,
            Int64 | UInt32 => PgScalar::Int8,
            UInt64 => return numeric(20, 0),
            Float16 | Float32 => PgScalar::Float4,
            Float64 => PgScalar::Float8,
            Decimal32(precision, scale)
            | Decimal64(precision, scale)
            | Decimal128(precision, scale)
            | Decimal256(precision, scale) => return numeric(*precision, *scale),
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => PgScalar::Bytea,
            Date32 | Date64 => PgScalar::Date,
            Time32(_) | Time64(_) => PgScalar::Time,
            Timestamp(_, None) => PgScalar::Timestamp,
            Timestamp(_, Some(_)) => PgScalar::Timestamptz,
            Interval(_) | Duration(_) => PgScalar::Interval,
            Struct(_) | Union(..) | Map(..) => PgScalar::Json,
            List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
                match Self::of(item.data_type()) {
                    Self { is_array: true, .. } | Self { scalar: PgScalar::Json, .. } => PgScalar::Json,
                    item => return Self { is_array: true, ..item },
                }
            }
            Dictionary(_, values) => return Self::of(values),
            RunEndEncoded(_, values) => return Self::of(values.data_type()),
        })
    }

    pub fn oid(self) -> u32 {
        if self.is_array { self.scalar.facts().array_oid } else { self.scalar as u32 }
    }

    /// In bytes, or -1 if values differ.
    pub fn size(self) -> i16 {
        if self.is_array { -1 } else { self.scalar.facts().size }
    }
}
