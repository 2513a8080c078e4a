//! The format's Protocol Buffers messages, less the fields that we neither read nor write.
//!
//! `orc_rust::proto` has them too, but for another major version of `prost`, whose traits ours cannot call.

use prost::{Enumeration, Message};

#[derive(Clone, PartialEq, Message)]
pub(crate) struct PostScript {
    #[prost(uint64, optional, tag = "1")]
    pub(crate) footer_length: Option<u64>,
    #[prost(enumeration = "CompressionKind", optional, tag = "2")]
    pub(crate) compression: Option<i32>,
    #[prost(uint64, optional, tag = "3")]
    pub(crate) compression_block_size: Option<u64>,
    #[prost(uint32, repeated, tag = "4")]
    pub(crate) version: Vec<u32>,
    #[prost(uint64, optional, tag = "5")]
    pub(crate) metadata_length: Option<u64>,
    #[prost(uint32, optional, tag = "6")]
    pub(crate) writer_version: Option<u32>,
    #[prost(string, optional, tag = "8000")]
    pub(crate) magic: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
pub(crate) enum CompressionKind {
    None = 0,
    Zlib = 1,
    Snappy = 2,
    Lzo = 3,
    Lz4 = 4,
    Zstd = 5,
    Brotli = 6,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Footer {
    #[prost(uint64, optional, tag = "1")]
    pub(crate) header_length: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub(crate) content_length: Option<u64>,
    #[prost(message, repeated, tag = "3")]
    pub(crate) stripes: Vec<StripeInformation>,
    #[prost(message, repeated, tag = "4")]
    pub(crate) types: Vec<Type>,
    #[prost(uint64, optional, tag = "6")]
    pub(crate) number_of_rows: Option<u64>,
    #[prost(message, repeated, tag = "7")]
    pub(crate) statistics: Vec<ColumnStatistics>,
    #[prost(uint32, optional, tag = "8")]
    pub(crate) row_index_stride: Option<u32>,
    #[prost(uint32, optional, tag = "9")]
    pub(crate) writer: Option<u32>,
    #[prost(message, optional, tag = "10")]
    pub(crate) encryption: Option<Encryption>,
    #[prost(enumeration = "Calendar", optional, tag = "11")]
    pub(crate) calendar: Option<i32>,
    #[prost(string, optional, tag = "12")]
    pub(crate) software_version: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
pub(crate) enum Calendar {
    Unknown = 0,
    JulianGregorian = 1,
    ProlepticGregorian = 2,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Encryption {
    #[prost(message, repeated, tag = "3")]
    pub(crate) variants: Vec<EncryptionVariant>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct EncryptionVariant {
    #[prost(uint32, optional, tag = "1")]
    pub(crate) root: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Type {
    #[prost(enumeration = "TypeKind", optional, tag = "1")]
    pub(crate) kind: Option<i32>,
    #[prost(uint32, repeated, tag = "2")]
    pub(crate) subtypes: Vec<u32>,
    #[prost(string, repeated, tag = "3")]
    pub(crate) field_names: Vec<String>,
    #[prost(uint32, optional, tag = "5")]
    pub(crate) precision: Option<u32>,
    #[prost(uint32, optional, tag = "6")]
    pub(crate) scale: Option<u32>,
    #[prost(message, repeated, tag = "7")]
    pub(crate) attributes: Vec<Attribute>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
pub(crate) enum TypeKind {
    Boolean = 0,
    Byte = 1,
    Short = 2,
    Int = 3,
    Long = 4,
    Float = 5,
    Double = 6,
    String = 7,
    Binary = 8,
    Timestamp = 9,
    List = 10,
    Map = 11,
    Struct = 12,
    Union = 13,
    Decimal = 14,
    Date = 15,
    Varchar = 16,
    Char = 17,
    TimestampInstant = 18,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Attribute {
    #[prost(string, optional, tag = "1")]
    pub(crate) key: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub(crate) value: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct StripeInformation {
    #[prost(uint64, optional, tag = "1")]
    pub(crate) offset: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub(crate) index_length: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub(crate) data_length: Option<u64>,
    #[prost(uint64, optional, tag = "4")]
    pub(crate) footer_length: Option<u64>,
    #[prost(uint64, optional, tag = "5")]
    pub(crate) number_of_rows: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct StripeFooter {
    #[prost(message, repeated, tag = "1")]
    pub(crate) streams: Vec<Stream>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) columns: Vec<ColumnEncoding>,
    #[prost(string, optional, tag = "3")]
    pub(crate) writer_timezone: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Stream {
    #[prost(enumeration = "StreamKind", optional, tag = "1")]
    pub(crate) kind: Option<i32>,
    #[prost(uint32, optional, tag = "2")]
    pub(crate) column: Option<u32>,
    #[prost(uint64, optional, tag = "3")]
    pub(crate) length: Option<u64>,
}

/// The kinds that hold values. Indexes and the like have higher numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
pub(crate) enum StreamKind {
    Present = 0,
    Data = 1,
    Length = 2,
    DictionaryData = 3,
    DictionaryCount = 4,
    Secondary = 5,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ColumnEncoding {
    #[prost(enumeration = "EncodingKind", optional, tag = "1")]
    pub(crate) kind: Option<i32>,
    #[prost(uint32, optional, tag = "2")]
    pub(crate) dictionary_size: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
pub(crate) enum EncodingKind {
    Direct = 0,
    Dictionary = 1,
    DirectV2 = 2,
    DictionaryV2 = 3,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Metadata {
    #[prost(message, repeated, tag = "1")]
    pub(crate) stripes: Vec<StripeStatistics>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct StripeStatistics {
    #[prost(message, repeated, tag = "1")]
    pub(crate) columns: Vec<ColumnStatistics>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ColumnStatistics {
    #[prost(uint64, optional, tag = "1")]
    pub(crate) number_of_values: Option<u64>,
    #[prost(message, optional, tag = "2")]
    pub(crate) integers: Option<IntegerStatistics>,
    #[prost(message, optional, tag = "3")]
    pub(crate) doubles: Option<DoubleStatistics>,
    #[prost(message, optional, tag = "4")]
    pub(crate) strings: Option<StringStatistics>,
    #[prost(message, optional, tag = "5")]
    pub(crate) booleans: Option<BucketStatistics>,
    #[prost(message, optional, tag = "6")]
    pub(crate) decimals: Option<DecimalStatistics>,
    #[prost(message, optional, tag = "7")]
    pub(crate) dates: Option<IntegerStatistics>,
    #[prost(message, optional, tag = "8")]
    pub(crate) binaries: Option<BinaryStatistics>,
    #[prost(message, optional, tag = "9")]
    pub(crate) timestamps: Option<TimestampStatistics>,
    #[prost(bool, optional, tag = "10")]
    pub(crate) has_null: Option<bool>,
}

/// Serves for dates too, whose `sint32` bounds are the same on the wire.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct IntegerStatistics {
    #[prost(sint64, optional, tag = "1")]
    pub(crate) minimum: Option<i64>,
    #[prost(sint64, optional, tag = "2")]
    pub(crate) maximum: Option<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct DoubleStatistics {
    #[prost(double, optional, tag = "1")]
    pub(crate) minimum: Option<f64>,
    #[prost(double, optional, tag = "2")]
    pub(crate) maximum: Option<f64>,
}

/// The bounds are bytes, since old writers left some that are not UTF-8.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct StringStatistics {
    #[prost(bytes, optional, tag = "1")]
    pub(crate) minimum: Option<Vec<u8>>,
    #[prost(bytes, optional, tag = "2")]
    pub(crate) maximum: Option<Vec<u8>>,
    #[prost(sint64, optional, tag = "3")]
    pub(crate) sum: Option<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct BucketStatistics {
    #[prost(uint64, repeated, tag = "1")]
    pub(crate) count: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct DecimalStatistics {
    #[prost(string, optional, tag = "1")]
    pub(crate) minimum: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub(crate) maximum: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct BinaryStatistics {
    #[prost(sint64, optional, tag = "1")]
    pub(crate) sum: Option<i64>,
}

/// Bounds are in milliseconds. The `nanos` fields hold what remains, plus one.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct TimestampStatistics {
    #[prost(sint64, optional, tag = "1")]
    pub(crate) minimum: Option<i64>,
    #[prost(sint64, optional, tag = "2")]
    pub(crate) maximum: Option<i64>,
    #[prost(sint64, optional, tag = "3")]
    pub(crate) minimum_utc: Option<i64>,
    #[prost(sint64, optional, tag = "4")]
    pub(crate) maximum_utc: Option<i64>,
    #[prost(int32, optional, tag = "5")]
    pub(crate) minimum_nanos: Option<i32>,
    #[prost(int32, optional, tag = "6")]
    pub(crate) maximum_nanos: Option<i32>,
}
