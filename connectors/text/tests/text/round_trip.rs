//! Whatever is written reads back the same, and no input makes the reader panic.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::concat_batches;
use arrow::datatypes::*;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use skein_text::{Matching, Syntax, TextEncoder, TextOptions};

use crate::support::{File, LENIENT, STRICT, columns, csv};

/// Pieces of text that mean something to detection.
const TRAPS: &[&str] = &[
    ",",
    ";",
    "\t",
    "|",
    "\"",
    "'",
    "\\",
    "\n",
    "\r",
    " ",
    "#",
    "sep=",
    "\u{feff}",
    "\0",
    "é",
    "a",
    "NULL",
    "1",
    "1,5",
    "1.234",
    "01/02/2024",
    "-",
    ":",
    "e",
    "P",
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    "{\"a\":",
];

fn text(pieces: usize) -> impl Strategy<Value = String> {
    vec(select(TRAPS), 0..pieces).prop_map(|pieces| pieces.concat())
}

type Arrays = BoxedStrategy<ArrayRef>;

fn of<A, V>(rows: usize, value: impl Strategy<Value = V> + 'static) -> Arrays
where
    A: Array + FromIterator<Option<V>> + 'static,
    V: std::fmt::Debug + Clone + 'static,
{
    vec(option::weighted(0.7, value), rows)
        .prop_map(|values| Arc::new(A::from_iter(values)) as ArrayRef)
        .boxed()
}

fn retyped(arrays: Arrays, data_type: &str) -> Arrays {
    let data_type: DataType = data_type.parse().unwrap();
    arrays
        .prop_map(move |array| {
            make_array(array.to_data().into_builder().data_type(data_type.clone()).build().unwrap())
        })
        .boxed()
}

fn scalars(rows: usize) -> Arrays {
    let instants = || prop_oneof![any::<i64>(), -1_i64 << 52..1 << 52];
    let intervals = any::<(i32, i32, i64)>()
        .prop_map(|(months, days, time)| IntervalMonthDayNano::new(months, days, time));
    let wide = any::<(u128, i64)>().prop_map(|(low, high)| i256::from_parts(low, high.into()));
    prop::strategy::Union::new([
        of::<BooleanArray, _>(rows, any::<bool>()),
        of::<Int8Array, _>(rows, any::<i8>()),
        of::<Int64Array, _>(rows, any::<i64>()),
        of::<UInt64Array, _>(rows, any::<u64>()),
        of::<Float32Array, _>(rows, prop_oneof![any::<f32>(), Just(f32::NAN), Just(1.234)]),
        of::<Float64Array, _>(rows, prop_oneof![any::<f64>(), Just(f64::NEG_INFINITY)]),
        retyped(of::<Decimal128Array, _>(rows, -999_999_i128..999_999), "Decimal128(6, 3)"),
        retyped(of::<Decimal256Array, _>(rows, wide), "Decimal256(76, 40)"),
        of::<StringArray, _>(rows, text(4)),
        of::<StringArray, _>(rows, text(2)),
        of::<StringViewArray, _>(rows, text(8)),
        of::<BinaryArray, _>(rows, vec(any::<u8>(), 0..3)),
        of::<Date32Array, _>(rows, any::<i32>()),
        of::<Time64MicrosecondArray, _>(rows, 0..86_400_000_000_i64),
        of::<Time64NanosecondArray, _>(rows, 0..86_400_000_000_000_i64),
        of::<TimestampMicrosecondArray, _>(rows, instants()),
        retyped(of::<Int64Array, _>(rows, instants()), "Timestamp(µs, \"America/St_Johns\")"),
        retyped(of::<Int64Array, _>(rows, instants()), "Timestamp(ns, \"+09:00\")"),
        of::<IntervalMonthDayNanoArray, _>(rows, intervals),
    ])
    .boxed()
}

fn field(name: &str, array: &ArrayRef, is_nullable: bool) -> FieldRef {
    Arc::new(Field::new(name, array.data_type().clone(), is_nullable))
}

fn arrays(rows: usize, depth: usize) -> Arrays {
    if depth == 0 {
        return scalars(rows);
    }
    let nested = (vec(option::of(0..3_usize), rows), 0..4).prop_flat_map(move |(lengths, kind)| {
        let nulls = Some(NullBuffer::from_iter(lengths.iter().map(Option::is_some)));
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths.iter().map(|length| length.unwrap_or(0)));
        let items = if kind == 0 { rows } else { offsets[rows] as usize };
        (arrays(items, depth - 1), vec(text(3), items)).prop_map(move |(values, texts)| -> ArrayRef {
            let keys: ArrayRef = match kind {
                2 => Arc::new(Int32Array::from_iter_values(0..items as i32)),
                _ => Arc::new(StringArray::from(texts)),
            };
            let fields = Fields::from(vec![field("k", &keys, false), field("K", &values, true)]);
            let pairs = |nulls| StructArray::new(fields.clone(), vec![keys.clone(), values.clone()], nulls);
            match kind {
                0 => Arc::new(pairs(nulls.clone())),
                1 => Arc::new(ListArray::new(
                    field("item", &values, true),
                    offsets.clone(),
                    values.clone(),
                    nulls.clone(),
                )),
                _ => {
                    let entries = Arc::new(Field::new_struct("entries", fields.clone(), false));
                    Arc::new(MapArray::new(entries, offsets.clone(), pairs(None), nulls.clone(), false))
                }
            }
        })
    });
    prop_oneof![3 => scalars(rows), 1 => nested].boxed()
}

fn batches() -> impl Strategy<Value = RecordBatch> {
    (2..7_usize).prop_flat_map(|rows| vec(arrays(rows, 2), 1..4)).prop_map(|arrays| {
        let columns = arrays.into_iter().enumerate().map(|(index, array)| (format!("c{index}"), array, true));
        let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
        batch.slice(1, batch.num_rows() - 1)
    })
}

fn csv_options() -> impl Strategy<Value = TextOptions> {
    let sometimes = |marks: &'static [char]| option::weighted(0.2, select(marks));
    (
        sometimes(&[';', '\t', ' ', '¦', '.']),
        sometimes(&['\'']),
        sometimes(&['\\']),
        option::weighted(0.2, select(&["NULL", "1", "\\N"][..])),
        any::<Option<bool>>(),
    )
        .prop_map(|(delimiter, quote, escape, null, header)| TextOptions {
            delimiter,
            quote,
            escape,
            header,
            null: null.map(Into::into),
            ..TextOptions::default()
        })
}

fn read_back(batch: &RecordBatch, syntax: Syntax, options: TextOptions, matching: Matching) {
    let encoder = TextEncoder::new(syntax, &options, &batch.schema()).unwrap();
    let text = String::from_utf8([encoder.header(), encoder.encode(batch).unwrap()].concat()).unwrap();
    let file = File { syntax, options, piece: 64, ..csv(&text) };
    let read = file.decode(&batch.schema(), matching).unwrap_or_else(|error| panic!("{error} in {text:?}"));
    assert_eq!(&concat_batches(&batch.schema(), &read).unwrap(), batch, "{text:?}");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 200, ..Config::default() })]

    #[test]
    fn every_type_reads_back(batch in batches(), options in csv_options()) {
        if options.header == Some(true) {
            read_back(&batch, Syntax::Csv, options.clone(), STRICT);
        }
        read_back(&batch, Syntax::Csv, options, Matching::Position);
        read_back(&batch, Syntax::Json, TextOptions::default(), STRICT);
    }

    #[test]
    fn no_text_causes_a_panic(text in text(24), options in csv_options()) {
        let file = File { options, ..csv(&text) };
        file.read();
        file.load(&columns("a Utf8; b Float64"), Matching::Position);
        File { syntax: Syntax::Json, ..csv(&text) }.read();
        let value = File { syntax: Syntax::Json, ..csv(format!("{{\"a\":{}}}", serde_json::to_string(&text).unwrap())) };
        for data_type in ["Int8", "Timestamp(ns)", "Interval(MonthDayNano)", "List(Struct(\"a\": Date32))"] {
            value.load(&columns(&format!("a {data_type}")), LENIENT);
        }
    }
}
