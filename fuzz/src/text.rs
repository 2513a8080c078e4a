//! A CSV or JSON file, perhaps compressed, after a byte of options.

use std::sync::Arc;

use arrow::datatypes::{Fields, Schema};
use bytes::Bytes;
use futures::{StreamExt, stream};
use skein_text::{Matching, Syntax, TextFile, TextOptions};

use crate::{MOST_BATCHES, accepted, validate_batch};

/// Types that are never inferred, or that the values may not have.
const DECLARED: [&str; 8] = [
    "Int16",
    "Decimal128(10, 2)",
    "Interval(MonthDayNano)",
    "Timestamp(ns, \"UTC\")",
    "Time64(µs)",
    "Binary",
    "List(Date32)",
    "Struct(\"a\": Float32, \"b\": List(Utf8))",
];

pub fn text(input: &[u8]) {
    let Some((&options, bytes)) = input.split_first() else { return };
    let has = |bit: u8| options >> bit & 1 == 1;
    let file = || TextFile {
        name: "file".to_owned(),
        syntax: if has(0) { Syntax::Json } else { Syntax::Csv },
        options: TextOptions {
            escape: (has(1) && !has(0)).then_some('\\'),
            decimal_separator: has(2).then_some(','),
            time_zone: has(3).then(|| "America/New_York".to_owned()),
            ..TextOptions::default()
        },
        bytes: stream::iter([Ok(Bytes::copy_from_slice(bytes))]).boxed(),
    };
    let read = async {
        let mut columns =
            Vec::from_iter(accepted(file().infer(&Fields::empty()).await)?.fields().iter().cloned());
        if let Some(last) = columns.last_mut().filter(|_| has(4)) {
            Arc::make_mut(last).set_data_type(DECLARED[usize::from(options >> 5)].parse().unwrap());
        }
        let (all, matching) =
            ((0..columns.len()).collect(), Matching::Name { allows_missing: true, allows_extra: true });
        let mut batches = file().decode(Arc::new(Schema::new(columns)), matching, all, 1).take(MOST_BATCHES);
        while let Some(batch) = batches.next().await {
            validate_batch(&accepted(batch)?);
        }
        Some(())
    };
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(read);
}
