//! ORC has no checksums, so damage may go unseen. It must never panic, hang or reach outside the file.

use skein_error::ErrorKind;
use skein_orc::Compression;

use crate::generate::Random;
use crate::{CODECS, read, write};

fn sample(seed: u64, compression: Compression) -> Vec<u8> {
    let mut random = Random(seed);
    let schema = random.schema(4);
    write(&[random.batch(&schema, 20), random.batch(&schema, 5)], compression, 1).unwrap()
}

#[test]
fn another_format_is_named_as_such() {
    for bytes in [&b""[..], b"\0", b"a,b\n1,2\n", b"PAR1\0\0\0\0PAR1"] {
        assert_eq!(read(bytes, 10).unwrap_err().message(), "file is not in the ORC format");
    }
}

#[test]
fn a_file_cut_short_is_an_error() {
    for codec in CODECS {
        let file = sample(1, codec);
        for length in 0..file.len() {
            assert_eq!(read(&file[..length], 10).unwrap_err().kind(), ErrorKind::BadData, "{length} bytes");
        }
    }
}

#[test]
fn changed_bytes_give_rows_or_an_error() {
    for seed in 0..24 {
        let file = sample(seed, [Compression::None, CODECS[seed as usize / 2 % 4]][seed as usize % 2]);
        let mut random = Random(seed);
        for _ in 0..250 {
            let mut damaged = file.clone();
            let start = random.below(file.len());
            let fill = [0, 0xff, random.next() as u8][random.below(3)];
            damaged.iter_mut().skip(start).take([1, 1, 5][random.below(3)]).for_each(|byte| *byte = fill);
            if let Err(error) = read(&damaged, 10) {
                assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
            }
        }
    }
}
