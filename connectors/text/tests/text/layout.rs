//! Delimiters, headers and titles, when nothing is known of a CSV file.

use arrow::datatypes::Fields;

use crate::support::{check, columns, csv, run};

#[test]
fn files_as_people_save_them_give_the_same_rows() {
    for text in [
        "id,name\n1,Ann\n2,Bo\n",
        "id,name\r\n1,Ann\r\n2,Bo",
        "id,name\r1,Ann\r2,Bo\r",
        "id;name\n1;Ann\n2;Bo\n",
        "id\tname\n1\tAnn\n2\tBo\n",
        "id|name\n1|Ann\n2|Bo\n",
        "sep=:\nid:name\n1:Ann\n2:Bo\n",
        "\n\nid,name\n\n1,Ann\n   \n2,Bo\n\n\n",
        "id,name,\n1,Ann,\n2,Bo,\n",
        "id,name\n1,Ann,,\n2,Bo,,\n",
        "id,name,\n1,Ann\n2,Bo\n",
        "id,name\r\n1,Ann\r\n,\r\n2,Bo\r\n,\r\n",
        "id,name\n1,Ann\n2,Bo\n,\n,\n",
        "Report\nid,name\n1,Ann\n2,Bo\n",
        "Report,\n,\nid,name\n1,Ann\n2,Bo\n",
        "Report, May 2024\nid;name\n1;Ann\n2;Bo\n",
        "# a\n# b, c\n# d\n# e\nid,name\n1,Ann\n2,Bo\n",
        "id, name\n1, Ann\n2, Bo\n",
        " id , name \n 1 ,Ann\n2, \"Bo\" \n",
        "\"id\",\"name\"\n\"1\",\"Ann\"\n\"2\",\"Bo\"\n",
    ] {
        assert_eq!(csv(text).read(), "id Int64, name Utf8: 1|Ann / 2|Bo", "{text:?}");
    }
}

#[test]
fn headers() {
    for (text, expected) in [
        ("", ": "),
        ("\n\n", ": "),
        ("a,b\n", "a Utf8, b Utf8: "),
        ("1,x\n", "column1 Int64, column2 Utf8: 1|x"),
        ("1,N/A\n2,5\n", "column1 Int64, column2 Utf8: 1|N/A / 2|5"),
        ("007,x\n008,y\n", "column1 Utf8, column2 Utf8: 007|x / 008|y"),
        ("a,b\nx,y\n", "a Utf8, b Utf8: x|y"),
        ("x,x\ny,z\n", "column1 Utf8, column2 Utf8: x|x / y|z"),
        (",a,a\n1,2,3\n", "column1 Int64, a Int64, a_3 Int64: 1|2|3"),
        ("Top,,More\na,b,c\n1,2,3\n", "a Int64, b Int64, c Int64: 1|2|3"),
        ("Report\n\na,b\nx,y\n", "a Utf8, b Utf8: x|y"),
        ("#id,n\n1,2\n", "#id Int64, n Int64: 1|2"),
        ("country,2019,2020\nNO,1,2\n", "!line 1 & option header"),
        ("place,2024-01-31\nOslo,5\n", "place Utf8, 2024-01-31 Int64: Oslo|5"),
        (&"1,".repeat(70_000), "!more than 65536 fields"),
        ("id,7\n1,2\n", "!line 1 & option header"),
        // None of these may lose its first line as a title.
        ("1\n2,3\n4,5\n", "!line 1 & option skip"),
        ("a,b\nx,y,z\nu,v,w\n", "!line 1 & option skip"),
        ("name\nSmith, J\nDoe, A\n", "!line 1 & option skip"),
    ] {
        check(&csv(text).read(), expected);
    }
}

#[test]
fn fields() {
    for (text, expected) in [
        ("n,s\n1,\"a \"\"b\"\",\r\nc\"\n2,5\" disk\n", "n Int64, s Utf8: 1|a \"b\",\r\nc / 2|5\" disk"),
        (
            "n,s,e\n1,,\n\"\",\"\",\n2, x ,\n",
            "n Int64, s Utf8, e Utf8: 1|NULL|NULL / NULL||NULL / 2| x |NULL",
        ),
        ("n\n1\n\n2\n", "n Int64: 1 / NULL / 2"),
        ("a,b\n1,2\n,\n3,4\n,\n", "a Int64, b Int64: 1|2 / NULL|NULL / 3|4 / NULL|NULL"),
        ("a,b\n1,\"x\ny\"\n\n2\n3,z\n", "!line 5 & 1 field instead of 2"),
        ("a,b,c\n1,x,\n2,Smith, J,\n3,y,\n", "!line 3 & 4 fields instead of 3"),
        ("a,b\n1,\"x\"y\n", "!line 2 & follows the closing quote"),
        ("a,b\n1,\"x\n2,y\n", "!line 2 & never closed"),
        ("id,n\n1,5\n2,6\nTotal,11\n", "!line 4 & totals"),
        ("1,5;2,5\n3,5;4\n", "column1 Float64, column2 Float64: 1.5|2.5 / 3.5|4.0"),
        ("1,5;2,5\n3,5;4,5\n", "column1 Float64, column2 Float64: 1.5|2.5 / 3.5|4.5"),
        ("a;1,5\nb;2,5\n", "!option delimiter"),
        ("1,a;b\n2,c;d\n", "column1 Int64, column2 Utf8: 1|a;b / 2|c;d"),
    ] {
        check(&csv(text).read(), expected);
    }
}

#[test]
fn options_outrank_detection() {
    let file = csv("junk \"\r\na¦b\nNA¦'x\\'¦'\n1¦'NA'\n").with(|options| {
        (options.skip, options.delimiter, options.null) = (Some(1), Some('¦'), Some("NA".into()));
        (options.quote, options.escape) = (Some('\''), Some('\\'));
    });
    check(&file.read(), "a Int64, b Utf8: NULL|x'¦ / 1|NA");
    check(&csv("1,2\n3,4\n").with(|options| options.header = Some(true)).read(), "1 Int64, 2 Int64: 3|4");
    check(&csv("a\nb\n").with(|options| options.header = Some(false)).read(), "column1 Utf8: a / b");
    check(&csv("d\n01/02/2024\n").with(|options| options.all_varchar = true).read(), "d Utf8: 01/02/2024");
}

#[test]
fn given_types_and_bare_names_need_no_inference() {
    let file = csv("Day,n\n01/02/2024,1\n");
    let given: Fields = columns("day Utf8; other Int8").fields().clone();
    assert_eq!(run(file.open().infer(&given)).unwrap().fields(), columns("Day Utf8; n Int64").fields);
    assert_eq!(run(file.open().column_names()).unwrap(), ["Day", "n"]);
}
