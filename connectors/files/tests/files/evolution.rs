//! Files written under an earlier schema of their table.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, IntervalDayTimeArray, IntervalYearMonthArray, StringArray};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit::{Microsecond, Millisecond, Nanosecond};
use arrow::datatypes::{IntervalDayTime, IntervalUnit};
use datafusion::common::ScalarValue;
use parquet::data_type::{Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use skein_files::{DataFile, FieldMapping, Mapping};

use crate::folder::*;

#[tokio::test]
async fn columns_follow_their_ids_through_renaming_dropping_and_adding() {
    let folder = Folder::new();
    let file = folder.put(
        "old",
        &columns([
            ("a", Arc::new(BinaryArray::from_vec(vec![b"\xff"])) as ArrayRef),
            ("b", Arc::new(StringArray::from(vec!["text"]))),
            ("again", Arc::new(StringArray::from(vec!["dropped"]))),
        ]),
    );
    let mut mapping = flat(&[("a", 2), ("b", 1), ("again", 4)]);
    mapping.columns.push(FieldMapping { default: Some(7_i32.into()), ..FieldMapping::new("added", 5) });
    let context =
        context([field("added", Int64), field("again", Utf8), field("a", Utf8View), field("b", Binary)]);
    let rows = folder.scan(&mapping, &[file], &context).await.unwrap();
    assert_eq!(to_json(&rows), r#"[{"added":7,"a":"text","b":"ff"}]"#);
}

#[tokio::test]
async fn so_do_the_fields_in_structs_lists_and_maps() {
    let point = |id| structure([stored("x", id, Int32), stored("y", id + 1, Utf8)]);
    let old = [
        stored("s", 1, structure([stored("p", 2, point(3))])),
        stored("l", 5, List(stored("element", 6, point(7)).into())),
        stored("m", 9, map(stored("key", 10, Utf8), stored("value", 11, point(12)))),
    ];
    let rows = r#"
        {"s": {"p": {"x": 1, "y": "a"}}, "l": [{"x": 2, "y": "b"}, null], "m": {"k": {"x": 3, "y": "c"}}}
        {"s": {}, "l": [], "m": {}}
        {}"#;
    let folder = Folder::new();
    let file = folder.put("old", &from_json(old, rows));

    let point = || structure([field("y", Int64), field("x", Utf8View), field("z", Int32)]);
    let ids =
        |id| [FieldMapping::new("y", id), FieldMapping::new("x", id + 1), FieldMapping::new("z", id + 100)];
    let columns = vec![
        mapped("s", 1, [mapped("q", 2, ids(3))]),
        mapped("l", 5, [mapped("", 6, ids(7))]),
        mapped("m", 9, [mapped("", 10, []), mapped("", 11, ids(12))]),
    ];
    let context = context([
        field("s", structure([field("q", point())])),
        field("l", LargeList(field("item", point()).into())),
        field("m", map(field("keys", Utf8View), field("values", point()))),
    ]);
    assert_eq!(
        to_json(&folder.scan(&Mapping { columns }, &[file], &context).await.unwrap()),
        r#"[{"s":{"q":{"y":1,"x":"a"}},"l":[{"y":2,"x":"b"},null],"m":{"k":{"y":3,"x":"c"}}},{"s":{},"l":[],"m":{}},{}]"#
    );
}

#[tokio::test]
async fn a_struct_of_only_new_fields_is_still_null_where_it_was() {
    let folder = Folder::new();
    let old = [stored("s", 1, structure([stored("x", 2, Int32), stored("y", 3, Int32)]))];
    let file = folder.put("old", &from_json(old, r#"{"s": {}} {}"#));
    let new = FieldMapping { default: Some("d".into()), ..FieldMapping::new("x", 4) };
    let mapping = Mapping { columns: vec![mapped("s", 1, [new])] };
    let context = context([field("s", structure([field("x", Utf8View)]))]);
    assert_eq!(to_json(&folder.scan(&mapping, &[file], &context).await.unwrap()), r#"[{"s":{"x":"d"}},{}]"#);
}

#[tokio::test]
async fn types_are_promoted() {
    let utc = |unit| Timestamp(unit, Some(skein_api::UTC.into()));
    let (uuid, uuid_text) =
        (r#""f79c3e09677c4bbda4793f349cb785e7""#, r#""f79c3e09-677c-4bbd-a479-3f349cb785e7""#);
    let (wall_clock, instant) = (r#""2024-01-02T03:04:05.678""#, r#""2024-01-02T03:04:05.678Z""#);
    let cases: [(DataType, &str, DataType, &str); 13] = [
        (Int32, "-5", Int64, "-5"),
        (Float32, "1.5", Float64, "1.5"),
        (Decimal128(5, 2), "123.45", Decimal128(20, 2), "123.45"),
        (Timestamp(Millisecond, None), wall_clock, utc(Microsecond), instant),
        (Timestamp(Nanosecond, Some("+09:00".into())), instant, utc(Microsecond), instant),
        (utc(Microsecond), instant, Timestamp(Microsecond, None), wall_clock),
        (Date32, r#""2024-01-02""#, Timestamp(Microsecond, None), r#""2024-01-02T00:00:00""#),
        (LargeUtf8, r#""é""#, Utf8View, r#""é""#),
        (Utf8View, r#""é""#, Utf8, r#""é""#),
        (Binary, r#""c3a9""#, Utf8View, r#""é""#),
        (FixedSizeBinary(16), uuid, Binary, uuid),
        (FixedSizeBinary(16), uuid, Utf8View, uuid_text),
        (FixedSizeBinary(16), uuid, Utf8, uuid_text),
    ];
    let folder = Folder::new();
    for (from, value, to, expected) in cases {
        let file =
            folder.put("old", &from_json([stored("v", 1, from)], &format!(r#"{{"v": {value}}} {{}}"#)));
        let rows = folder.scan(&flat(&[("v", 1)]), &[file], &context([field("v", to)])).await.unwrap();
        assert_eq!(to_json(&rows), format!(r#"[{{"v":{expected}}},{{}}]"#));
    }
}

#[tokio::test]
async fn an_int96_timestamp_may_lie_beyond_the_range_of_nanoseconds() {
    let folder = Folder::new();
    let schema = parse_message_type("message m { required int96 at = 1; }").unwrap();
    let file = File::create(folder.path("old")).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema.into(), Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let julian_day = 5_373_484;
    column.typed::<Int96Type>().write_batch(&[Int96::from(vec![0, 0, julian_day])], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();

    let size = folder.path("old").metadata().unwrap().len();
    let file = DataFile { location: "old".into(), size, ..DataFile::default() };
    let context = context([field("at", Timestamp(Microsecond, Some(skein_api::UTC.into())))]);
    let rows = folder.scan(&flat(&[("at", 1)]), &[file], &context).await.unwrap();
    assert_eq!(to_json(&rows), r#"[{"at":"9999-12-31T00:00:00Z"}]"#);
}

#[tokio::test]
async fn a_file_without_ids_is_read_by_aliases_alone() {
    let folder = Folder::new();
    let old = [field("s", structure([field("x", Int32)])), field("reused", Int32)];
    let file = folder.put("old", &from_json(old, r#"{"s": {"x": 1}, "reused": 2}"#));
    let known_as = |alias: &str, mapping| FieldMapping { aliases: vec![alias.into()], ..mapping };
    let columns =
        vec![known_as("s", mapped("t", 1, [known_as("x", mapped("y", 2, []))])), mapped("reused", 4, [])];
    let context = context([field("t", structure([field("y", Int32)])), field("reused", Int32)]);
    let rows = folder.scan(&Mapping { columns }, &[file], &context).await.unwrap();
    assert_eq!(to_json(&rows), r#"[{"t":{"y":1}}]"#);
}

#[tokio::test]
async fn each_file_has_its_own_constants() {
    let folder = Folder::new();
    let file = folder.put("a", &from_json([stored("n", 1, Int32)], r#"{"n": 1}"#));
    let files = ["north".into(), ScalarValue::Utf8(None)]
        .map(|region| DataFile { constants: vec![(2, region)], ..file.clone() });
    let context = context([field("region", Utf8View)]);
    let rows = folder.scan(&flat(&[("n", 1), ("region", 2)]), &files, &context).await.unwrap();
    assert_eq!(to_json(&rows), r#"[{"region":"north"},{}]"#);
}

#[tokio::test]
async fn an_interval_of_parquets_own_keeps_its_months() {
    let folder = Folder::new();
    let months: ArrayRef = Arc::new(IntervalYearMonthArray::from(vec![14]));
    let time: ArrayRef = Arc::new(IntervalDayTimeArray::from(vec![IntervalDayTime::new(3, 1500)]));
    let file = folder.put("spans", &columns([("months", months), ("time", time)]));

    let span = |name| field(name, Interval(IntervalUnit::MonthDayNano));
    let context = context([span("months"), span("time")]);
    let read = folder.scan(&flat(&[("months", 1), ("time", 2)]), &[file], &context).await.unwrap();
    assert_eq!(to_json(&read), r#"[{"months":"14 mons","time":"3 days 1.500000000 secs"}]"#);
}
