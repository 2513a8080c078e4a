//! Pairing the fields of CSV with columns that are given.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use futures::TryStreamExt;
use skein_text::Matching::Position;

use crate::support::{LENIENT, STRICT, check, columns, csv, run, show};

#[test]
fn by_position() {
    for (text, expected) in [
        ("", ""),
        ("1,a\n", "1|a"),
        ("1;a\n", "1|a"),
        ("1,a;b;c\n", "1|a;b;c"),
        ("1,a,\n2,b,\n", "1|a / 2|b"),
        ("Order ID, NAME\n1,a\n", "1|a"),
        ("Report,\n\n# note\norder-id,name\n1,a\n", "1|a"),
        (",\n1,a\n,\n,\n", "NULL|NULL / 1|a / NULL|NULL / NULL|NULL"),
        ("key,label\n1,a\n", "!column \"order_id\" on line 1 & \"key\" & option header"),
        ("name,order_id\n2,1\n", "!line 1 & file's order: (name, order_id)"),
        ("Report\n1,a\n2,b\n", "!line 1 & option skip"),
        ("1,\norder_id,name\n2,b\n", "!line 2 & \"order_id\" is not"),
        ("1,a,x\n", "!3 fields instead of 2"),
        ("1,a\nN/A,b\n", "!line 2 & option null to 'N/A'"),
    ] {
        check(&csv(text).load(&columns("order_id Int32; name Utf8"), Position), expected);
    }
}

#[test]
fn a_stated_header_is_believed() {
    let load = |text, header| {
        csv(text).with(|options| options.header = Some(header)).load(&columns("a Utf8; b Utf8"), Position)
    };
    check(&load("x,y\n1,2\n", true), "1|2");
    check(&load("1,2\n3,4\n", true), "3|4");
    check(&load("Report\nx,y\n1,2\n", true), "1|2");
    check(&load("x,y\n1,\n2,3\n", true), "1|NULL / 2|3");
    check(&load("b,a\n1,2\n", true), "!file's order");
    check(&load("a,b\n1,2\n", false), "a|b / 1|2");
}

#[test]
fn one_column_has_no_delimiter_and_no_blank_lines() {
    check(&csv("\na;b\nc;d\n\n").load(&columns("s Utf8"), Position), "NULL / a;b / c;d / NULL");
}

#[test]
fn by_name() {
    let load = |text, matching| csv(text).load(&columns("a Int32; b Int32"), matching);
    check(&load("B,A\n2,1\n", STRICT), "1|2");
    check(&load("A,a,b\n0,1,2\n", LENIENT), "1|2");
    check(&load("a\n1\n", STRICT), "!File \"f\" has no column \"b\" & union_by_name");
    check(&load("a,c\n1,3\n", LENIENT), "1|NULL");
    check(&load("a,b,c\n1,2,3\n", STRICT), "!unexpected column \"c\" & union_by_name & option columns");
    check(&load("1,2\n", LENIENT), "!no header");
    check(&load("", STRICT), "");
}

#[test]
fn only_projected_columns_are_converted() {
    let project = |projection| {
        let batches = csv("1,oops,x\n2,,y\n").open().decode(
            Arc::new(columns("a Int8; b Int8; c Utf8")),
            Position,
            projection,
            1,
        );
        run(batches.try_collect::<Vec<_>>()).unwrap()
    };
    assert_eq!(show(&project(vec![2, 0, 2])), "x|1|x / y|2|y");
    assert_eq!(project(vec![])[0].num_rows(), 2);
}

#[test]
fn null_is_refused_where_it_is_not_allowed() {
    let schema =
        Schema::new(vec![Field::new("a", DataType::Utf8, true), Field::new("b", DataType::Int8, false)]);
    check(&csv("x,1\n\"y\nz\",\n").load(&schema, Position), "!column \"b\" on line 3 & cannot be NULL");
}
