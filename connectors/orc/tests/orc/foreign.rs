//! What other writers put in a file and ours does not. Each file here is assembled from its streams.

use arrow::util::display::array_value_to_string;
use prost::Message;
use skein_error::Result;

use crate::proto::StreamKind::{Data, DictionaryData, Length, Present, Secondary};
use crate::proto::{self, EncodingKind, StreamKind, TypeKind};
use crate::read;

/// One uncompressed stripe.
#[derive(Default)]
struct Assembly {
    footer: proto::Footer,
    stripe: proto::StripeFooter,
    streams: Vec<u8>,
}

impl Assembly {
    /// The root has the first type, and the others are its children.
    fn new(kinds: &[TypeKind]) -> Self {
        let mut file = Self::default();
        file.footer.types =
            kinds.iter().map(|&kind| proto::Type { kind: Some(kind.into()), ..Default::default() }).collect();
        file.footer.types[0].subtypes = (1..kinds.len() as u32).collect();
        file.stripe.columns = vec![proto::ColumnEncoding::default(); kinds.len()];
        file
    }

    fn stream(mut self, column: u32, kind: StreamKind, bytes: &[u8]) -> Self {
        let length = Some(bytes.len() as u64);
        self.stripe.streams.push(proto::Stream { kind: Some(kind.into()), column: Some(column), length });
        self.streams.extend(bytes);
        self
    }

    /// The first column, as text.
    fn read(mut self, rows: u64) -> Result<Vec<String>> {
        let stripe = self.stripe.encode_to_vec();
        self.footer.number_of_rows = Some(rows);
        self.footer.stripes = vec![proto::StripeInformation {
            offset: Some(3),
            index_length: None,
            data_length: Some(self.streams.len() as u64),
            footer_length: Some(stripe.len() as u64),
            number_of_rows: Some(rows),
        }];
        let footer = self.footer.encode_to_vec();
        let postscript = proto::PostScript { footer_length: Some(footer.len() as u64), ..Default::default() }
            .encode_to_vec();
        let file =
            [b"ORC", &self.streams[..], &stripe, &footer, &postscript, &[postscript.len() as u8]].concat();
        let batch = read(&file, 2)?;
        Ok((0..batch.num_rows()).map(|row| array_value_to_string(batch.column(0), row).unwrap()).collect())
    }
}

fn unsigned(values: &[i64]) -> Vec<u8> {
    let mut literals = vec![(values.len() as u8).wrapping_neg()];
    values.iter().for_each(|&value| prost::encoding::encode_varint(value as u64, &mut literals));
    literals
}

fn signed(values: &[i64]) -> Vec<u8> {
    unsigned(&values.iter().map(|value| (value << 1) ^ (value >> 63)).collect::<Vec<_>>())
}

fn timestamp(seconds_since_2015: i64, nanos: i64) -> Assembly {
    let file = Assembly::new(&[TypeKind::Timestamp]);
    file.stream(0, Data, &signed(&[seconds_since_2015])).stream(0, Secondary, &unsigned(&[nanos << 3]))
}

#[test]
fn a_dictionary() {
    let mut file = Assembly::new(&[TypeKind::Varchar])
        .stream(0, DictionaryData, b"CaliforniaFloridaNevada")
        .stream(0, Length, &unsigned(&[10, 7, 6]))
        .stream(0, Data, &unsigned(&[2, 0, 1]));
    file.stripe.columns[0] =
        proto::ColumnEncoding { kind: Some(EncodingKind::Dictionary.into()), dictionary_size: Some(3) };
    assert_eq!(file.read(3).unwrap(), ["Nevada", "California", "Florida"]);
}

#[test]
fn a_union_is_a_struct() {
    let file = Assembly::new(&[TypeKind::Union, TypeKind::Int, TypeKind::Long])
        .stream(0, Present, &[0xff, 0b1011_0000])
        .stream(0, Data, &[0xfd, 1, 0, 1])
        .stream(1, Data, &signed(&[7]))
        .stream(2, Data, &signed(&[8, 9]));
    assert_eq!(
        file.read(4).unwrap(),
        ["{field0: , field1: 8}", "", "{field0: 7, field1: }", "{field0: , field1: 9}"]
    );
}

#[test]
fn a_decimal_with_no_precision_never_loses_a_digit() {
    let twelve = |scale| {
        Assembly::new(&[TypeKind::Decimal]).stream(0, Data, &[24]).stream(0, Secondary, &signed(&[scale]))
    };
    assert_eq!(twelve(1).read(1).unwrap(), ["1.2000000000"]);
    assert_eq!(twelve(11).read(1).unwrap_err().detail(), Some("A value does not fit in decimal(38,10)."));
}

#[test]
fn a_timestamp_is_what_the_writers_clock_showed() {
    let mut summer = timestamp(181 * 86_400, 0);
    summer.stripe.writer_timezone = Some("America/Los_Angeles".into());
    assert_eq!(summer.read(1).unwrap(), ["2015-07-01T01:00:00"]);
}

#[test]
fn a_negative_fraction() {
    assert_eq!(timestamp(-1_420_070_400, -250_000_000).read(1).unwrap(), ["1969-12-31T23:59:59.750"]);
}

#[test]
fn statistics_choose_the_unit_and_nothing_wraps_or_rounds() {
    let in_2415 = |nanos, maximum_utc| {
        let mut file = timestamp(146_097 * 86_400, nanos);
        let timestamps = Some(proto::TimestampStatistics { maximum_utc, ..Default::default() });
        file.footer.statistics = vec![proto::ColumnStatistics { timestamps, ..Default::default() }];
        file.read(1)
    };
    assert_eq!(in_2415(1000, Some(14_042_851_200_000)).unwrap(), ["2415-01-01T00:00:00.000001"]);
    assert!(in_2415(1, Some(14_042_851_200_000)).is_err());
    assert!(in_2415(1000, None).is_err());
}

#[test]
fn the_footer_says_which_calendar() {
    let day = |calendar| {
        let mut file = Assembly::new(&[TypeKind::Date]).stream(0, Data, &signed(&[-141_428]));
        file.footer.set_calendar(calendar);
        file.read(1).unwrap()
    };
    assert_eq!(day(proto::Calendar::JulianGregorian), ["1582-10-04"]);
    assert_eq!(day(proto::Calendar::ProlepticGregorian), ["1582-10-14"]);
}

#[test]
fn encryption_and_acid_are_refused_by_name() {
    let mut encrypted = timestamp(0, 0);
    encrypted.footer.encryption = Some(proto::Encryption { variants: vec![Default::default()] });
    assert_eq!(encrypted.read(1).unwrap_err().message(), "ORC column encryption is not supported");

    let mut acid = Assembly::new(&[TypeKind::Struct; 7]);
    let names = ["operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"];
    acid.footer.types[0].field_names = names.map(String::from).into();
    assert_eq!(acid.read(1).unwrap_err().message(), "ORC files of Hive ACID tables are not supported");
}

#[test]
fn a_list_or_a_dictionary_too_long_for_memory_is_refused_unread() {
    let list =
        Assembly::new(&[TypeKind::List, TypeKind::Long]).stream(0, Length, &unsigned(&[2_000_000_000]));
    let mut dictionary = Assembly::new(&[TypeKind::String]);
    dictionary.stripe.columns[0] = proto::ColumnEncoding {
        kind: Some(EncodingKind::Dictionary.into()),
        dictionary_size: Some(u32::MAX),
    };
    for file in [list, dictionary] {
        assert_eq!(
            file.read(1).unwrap_err().detail(),
            Some("One batch of rows inflates to more than 512 MiB.")
        );
    }
}

#[test]
fn a_footer_has_a_limit() {
    let mut file = Assembly::new(&[TypeKind::Struct, TypeKind::Long]);
    file.footer.types[0].field_names = vec!["n".repeat(16 << 20)];
    assert_eq!(file.read(0).unwrap_err().message(), "ORC footer is larger than 16 MiB");
}

#[test]
fn a_damaged_length_or_null_mask_is_an_error() {
    let list = Assembly::new(&[TypeKind::List, TypeKind::Long]).stream(0, Length, &unsigned(&[20_000_000]));
    let mask = Assembly::new(&[TypeKind::Long]).stream(0, Present, &[0xff]).stream(0, Data, &signed(&[1]));
    for file in [list, mask] {
        assert!(file.read(1).unwrap_err().to_string().contains("A stream ends before its last value."));
    }
}
