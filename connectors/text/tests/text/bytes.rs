//! Compression and encodings.

use futures::{StreamExt, stream};
use skein_error::Error;
use skein_text::Compression;

use crate::support::{check, csv, json, run};

const TEXT: &str = "id,name\n1,Zoë 😀\n";
const ROWS: &str = "id Int64, name Utf8: 1|Zoë 😀";

#[test]
fn every_unicode_encoding_gives_the_same_rows() {
    for text in [TEXT.to_owned(), format!("\u{feff}{TEXT}")] {
        check(&csv(&text).read(), ROWS);
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            check(&csv(text.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>()).read(), ROWS);
        }
    }
    let text = "\u{feff}{\"a\": 1}\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    check(&json(text.collect::<Vec<_>>()).read(), "a Int64: 1");
}

#[test]
fn another_encoding_must_be_named() {
    let file = csv(b"id,name\n1,Ann\n2,Zo\xeb\n");
    check(&file.read(), "!line 3 of file \"f\" & not valid UTF-8 & option encoding");
    check(
        &file.with(|options| options.encoding = Some("latin1".into())).read(),
        "id Int64, name Utf8: 1|Ann / 2|Zoë",
    );
    check(&csv(b"\xff\xfea\0\n\0\x00\xd8\n\0").read(), "!line 2 & not valid UTF-16LE");
}

#[test]
fn members_are_joined_and_a_short_one_is_refused() {
    for compression in [Compression::Gzip, Compression::Zstd] {
        let members = ["id,name\n1,Z", "", "oë 😀\n"].map(|part| compression.compress(part.into()).unwrap());
        let whole = members.concat();
        check(&csv(&whole).read(), ROWS);
        for length in (4..members[0].len()).chain(whole.len() - members[2].len() + 1..whole.len()) {
            check(&csv(&whole[..length]).read(), "!decompress file \"f\" & cut short");
        }
    }
}

#[test]
fn the_error_of_a_store_passes_through_decompression() {
    let text: String = (0..3000).map(|number| format!("{number}\n")).collect();
    let member = Compression::Gzip.compress(text.into()).unwrap();
    let mut file = csv(&member[..member.len() - 9]).open();
    file.bytes = file.bytes.chain(stream::iter([Err(Error::unavailable("gone"))])).boxed();
    assert_eq!(run(file.column_names()), Err(Error::unavailable("gone")));
}

#[test]
fn binary_files_are_refused_by_name() {
    check(&csv(b"PK\x03\x04..").read(), "!xlsx");
    check(&csv(b"PAR1\x15\x04\x15").read(), "!Parquet");
    check(&csv(b"ORC\x11\0\0").read(), "!an ORC file");
    check(&csv(b"BZh91AY&SY").read(), "!bzip2");
    check(&csv(b"\xfd7zXZ\0").read(), "!xz");
    check(&csv("ORCID,n\nx,1\n").read(), "ORCID Utf8, n Int64: x|1");
}
