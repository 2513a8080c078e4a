//! Footers and pages that would exhaust the stack or the memory. They are written as the Thrift
//! compact protocol has it: a field's header is the step in its id, and then its type.

use std::io::Write;
use std::sync::Arc;

use arrow::array::Int64Array;
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::WriterProperties;
use skein_error::Result;
use skein_pages::{check_footer, check_pages};

use crate::Written;

fn varint(number: usize) -> Vec<u8> {
    match u8::try_from(number) {
        Ok(byte @ ..0x80) => vec![byte],
        _ => [vec![number as u8 | 0x80], varint(number >> 7)].concat(),
    }
}

fn integer(header: u8, number: usize) -> Vec<u8> {
    [vec![header], varint(2 * number)].concat()
}

fn group(children: usize) -> Vec<u8> {
    [&b"\x35\0\x18\x01g"[..], &integer(0x15, children), b"\0"].concat()
}

/// Its groups lie each within the last, around one integer.
fn footer(groups: &[Vec<u8>], row_groups: usize) -> Vec<u8> {
    let schema = [&varint(groups.len() + 1), &groups.concat(), &b"\x15\x02\x25\0\x18\x01n\0"[..]].concat();
    [&b"\x15\x02\x19\xfc"[..], &schema, b"\x16\0\x19\xfc", &varint(row_groups), b"\0"].concat()
}

fn page(claimed: usize, rest_of_header: &[u8], data: &[u8]) -> Vec<u8> {
    [&integer(0x15, 0), &integer(0x15, claimed), &integer(0x15, data.len()), rest_of_header, b"\0", data]
        .concat()
}

fn refusal(outcome: Result<()>) -> String {
    outcome.unwrap_err().message().to_owned()
}

#[test]
fn a_schema_may_be_256_levels_deep() {
    let deepest = footer(&vec![group(1); 256], 0);
    check_footer(&deepest).unwrap();
    let parsed = ParquetMetaDataReader::decode_metadata(&deepest).unwrap();
    assert_eq!(parsed.file_metadata().schema_descr().column(0).path().parts().len(), 256);

    for depth in [257, 100_000] {
        let outcome = check_footer(&footer(&vec![group(1); depth], 0));
        assert_eq!(refusal(outcome), "the Parquet schema is more than 256 levels deep");
    }
}

#[test]
fn a_count_that_the_footer_has_no_room_for_is_refused() {
    let children_as_text = b"\x35\0\x18\x01g\x18\0\0".to_vec();
    for footer in [
        footer(&[group(2_000_000_000)], 0),
        footer(&[group(1)], 2_000_000_000),
        footer(&[children_as_text], 0),
    ] {
        assert_eq!(refusal(check_footer(&footer)), "the Parquet footer is malformed");
    }
}

/// The `parquet` crate would skip each of the items, though none is there.
#[test]
fn an_unknown_list_of_two_billion_items_is_refused() {
    let unknown_list = |of: u8| [&[0xf9, 0xf0 | of], &varint(2_000_000_000)[..], b"\0"].concat();
    let (flags, uuids) = (unknown_list(1), unknown_list(13));

    let mut footer = footer(&[group(1)], 0);
    footer.pop();
    assert_eq!(refusal(check_footer(&[footer, flags].concat())), "the Parquet footer is malformed");

    let mut written = Written::new(Arc::new(Int64Array::from(vec![1])), false, WriterProperties::builder());
    written.bytes = [&uuids, &written.bytes[..]].concat().into();
    assert!(written.chunk(1).is_none());
    assert_eq!(refusal(check_pages(&written.bytes, Compression::SNAPPY)), "a page's header is malformed");
}

#[test]
fn a_large_page_is_refused_only_if_it_is_also_highly_compressed() {
    let check = |mib: usize, stored| {
        check_pages(
            &[page(1, &[], &[0]), page(mib << 20, &[], &vec![0; stored])].concat(),
            Compression::SNAPPY,
        )
    };
    check(512, 10).unwrap();
    check(640, 20 << 20).unwrap();
    assert_eq!(refusal(check(513, 10)), "a page inflates to 513 MiB");
    assert_eq!(refusal(check(641, 20 << 20)), "a page inflates to 641 MiB");
}

#[test]
fn a_dictionary_cannot_claim_more_values_than_it_has_bits() {
    let dictionary = |values| page(4, &[&[0x4c], &integer(0x15, values)[..], b"\0"].concat(), &[0; 4]);
    check_pages(&dictionary(1), Compression::UNCOMPRESSED).unwrap();
    let outcome = check_pages(&dictionary(2_000_000_000), Compression::UNCOMPRESSED);
    assert_eq!(refusal(outcome), "a page has fewer values than it says");
}

#[test]
fn a_page_that_could_inflate_far_past_its_claim_is_tried_first() {
    let plain = [7; 1000];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    let mut brotli = brotli::CompressorWriter::new(Vec::new(), 4096, 1, 22);
    for encoder in [&mut gzip as &mut dyn Write, &mut lz4, &mut brotli] {
        encoder.write_all(&plain).unwrap();
    }
    for (compression, mut data) in [
        (Compression::GZIP(Default::default()), gzip.finish().unwrap()),
        (Compression::LZ4, lz4.finish().unwrap()),
        (Compression::BROTLI(Default::default()), brotli.into_inner()),
    ] {
        data.resize(5 << 20, 0);
        check_pages(&page(plain.len(), &[], &data), compression).unwrap();
        let outcome = check_pages(&page(plain.len() - 1, &[], &data), compression);
        assert_eq!(refusal(outcome), "a page inflates to more than its header says", "{compression}");
    }
}
