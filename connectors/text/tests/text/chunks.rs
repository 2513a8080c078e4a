//! Files of several chunks.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int32Type;
use bytes::Bytes;
use futures::{StreamExt, stream};
use skein_error::ErrorKind;
use skein_text::Matching::Position;

use crate::support::{File, STRICT, check, columns, csv, json, run};

const ROWS: i32 = 30_000;

fn rows(row: impl Fn(i32, &str) -> String) -> Vec<String> {
    (0..ROWS).map(|id| row(id, &"x".repeat(50 + id as usize % 61))).collect()
}

#[track_caller]
fn check_order(file: &File) {
    let batches = file.decode(&columns("id Int32; note Utf8"), STRICT).unwrap();
    assert!(batches.iter().all(|batch| batch.num_rows() <= 8192));
    let ids = batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int32Type>().values().to_vec());
    assert!(ids.eq(0..ROWS));
}

#[test]
fn csv_is_cut_outside_quotes() {
    let row = |id, filler: &str| match id % 2 {
        0 => format!("{id},\"\"\"a\r\n7,{filler}\"\r\n"),
        _ => format!("{id},5\" {filler}\r\n\r\n"),
    };
    let text = format!("Title\r\nid,note\r\n{}", rows(row).concat());
    check_order(&csv(&text));
    check(&csv(text + "1.5,x\r\n").read(), "!column \"id\" on line 60003 & option types & all_varchar");
}

#[test]
fn json_is_cut_between_objects() {
    let objects = rows(|id, filler| format!(r#"{{"id":{id},"note":["\"}}]\\",{{"a":"{filler}"}}]}}"#));
    check_order(&json(objects.concat()));
    check_order(&json(format!("[{}]", objects.join(","))));
    check(
        &json(objects.join("\n") + "\n{\"id\":\"x\"}").load(&columns("id Int32; note Utf8"), STRICT),
        "!line 30001",
    );
}

#[test]
fn a_long_first_row_is_in_the_sample() {
    let file = csv(format!("id,note\n1,\"{}\"\n", "x\n".repeat(600_000)));
    assert_eq!(file.infer().unwrap(), columns("id Int64; note Utf8"));
}

#[test]
fn a_quote_that_never_closes_does_not_fill_memory() {
    let mut file = csv("1,a\n2,\"b").open();
    file.bytes = file.bytes.chain(stream::repeat(Ok(Bytes::from(vec![b'x'; 1 << 20])))).boxed();
    let items: Vec<_> = run(file.decode(Arc::new(columns("a Int8; b Utf8")), Position, vec![0], 2).collect());
    let error = items.last().unwrap().as_ref().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
    check(&error.paragraph(), "!line 2 & 64 MiB");
}
