"""The types and the size of what is sent, which is chosen for each client."""

import json
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from support.client import HEADER_OPTION, Failure

MIB = 2**20
WIDE = "1" * 45
COLUMNS = {
    "unsigned": "CAST('18446744073709551615' AS BIGINT UNSIGNED)",
    "gap": "INTERVAL '3 days'",
    "wide": f"arrow_cast('{WIDE}', 'Decimal256(50, 0)')",
    "instant": "TIMESTAMPTZ '2024-05-01 17:30:00+05:30'",
    "tags": "ARRAY['a', NULL]",
}
EVERYTHING = "SELECT " + ", ".join(f'{sql} AS "{name}"' for name, sql in COLUMNS.items())
PLAIN = {
    "unsigned": pa.uint64(),
    "gap": pa.month_day_nano_interval(),
    "wide": pa.decimal256(50, 0),
    "instant": pa.timestamp("us", "UTC"),
    "tags": pa.list_(pa.string()),
}


def asking_for(skein, types):
    return skein.connect(options={HEADER_OPTION + "skein-types": types})


def types_of(result):
    return {field.name: field.type for field in result.schema}


def test_adbc_gets_plain_types_whether_it_asks_or_not(skein, db):
    with asking_for(skein, "plain") as asker:
        assert types_of(db.arrow(EVERYTHING)) == types_of(asker.arrow(EVERYTHING)) == PLAIN


@pytest.mark.parametrize(
    ("header", "column", "kind", "value"),
    [
        ("signed", "unsigned", pa.decimal128(20, 0), Decimal(2**64 - 1)),
        ("text-intervals", "gap", pa.string(), "3 days"),
        ("text-wide-decimals", "wide", pa.string(), WIDE),
        ("zoneless-timestamps", "instant", pa.timestamp("us"), datetime(2024, 5, 1, 12)),
        ("json-nested", "tags", pa.string(), '["a",null]'),
    ],
)
def test_each_word_of_the_header_changes_one_kind_of_column(skein, header, column, kind, value):
    with asking_for(skein, header) as db:
        result = db.arrow(EVERYTHING)

    assert types_of(result) == PLAIN | {column: kind}
    assert result[column].to_pylist() == [value]


def test_conversions_reach_inside_lists_and_structs(skein):
    sql = "SELECT ARRAY[named_struct('n', CAST(255 AS TINYINT UNSIGNED), 'gap', INTERVAL '1 days')]"
    expected = [{"n": 255, "gap": "1 days"}]

    with asking_for(skein, "signed, text-intervals") as db:
        (column,) = db.arrow(sql).columns
    with asking_for(skein, "json-nested") as db:
        text = db.value(sql)

    assert column.type == pa.list_(pa.struct({"n": pa.int16(), "gap": pa.string()}))
    assert column.to_pylist()[0] == json.loads(text) == expected


def test_an_unknown_word_in_the_header_is_named(skein):
    failure = Failure.of_call(lambda: asking_for(skein, "singed").run("SELECT 1"))

    assert failure.code == "INVALID_ARGUMENT"
    assert "singed" in failure.message


def test_results_have_plain_types_at_any_depth(db, birds):
    result = db.arrow(f"""
        SELECT name, id::TEXT, name::BYTEA, array_agg(name), named_struct('name', name)
        FROM {birds} GROUP BY id, name""")

    text, cast, binary, array, struct = result.schema.types
    assert [text, cast, array.value_type, struct.field("name").type] == [pa.string()] * 4
    assert binary == pa.binary()
    assert pa.types.is_list(array)


@pytest.mark.parametrize(("condition", "names"), [("id = 1", ["goose"]), ("false", [])])
def test_a_dictionary_is_promised_and_sent_as_its_values(db, wire, birds, condition, names):
    sql = f"SELECT arrow_cast(name, 'Dictionary(Int32, Utf8)') FROM {birds} WHERE {condition}"

    assert wire.read("CommandStatementQuery", {1: sql}).schema.types == [pa.string()]
    assert db.column(sql) == names


def test_a_result_field_has_its_sql_type(db):
    (field,) = db.arrow("SELECT 1.5::NUMERIC(9, 2)").schema

    described = {b"TYPE_NAME": b"NUMERIC", b"PRECISION": b"9", b"SCALE": b"2"}
    assert {key: field.metadata[b"ARROW:FLIGHT:SQL:" + key] for key in described} == described
    assert b"ARROW:FLIGHT:SQL:REMARKS" not in field.metadata, "JDBC would show it as the label"


def test_batches_are_not_compressed(bare):
    _, batch = bare.messages("SELECT repeat('a', 100000)")

    assert b"a" * 100_000 in batch.ipc.body.to_pybytes()


@pytest.mark.parametrize("shape", ["{}", "ARRAY[{}]", "named_struct('text', {})"])
def test_a_batch_of_uneven_strings_is_cut_to_what_adbc_accepts(db, bare, shape):
    """Its first 20 rows hold 20 MiB, so cutting it into equal numbers of rows is not enough."""
    text = f"repeat('x', CASE WHEN n <= 20 THEN {MIB} ELSE 1 END)"
    sql = f"SELECT {shape.format(text)} FROM generate_series(1, 4000) n"

    sizes = [message.size for message in bare.messages(sql)]

    assert max(sizes) < 16 * MIB
    assert 20 * MIB < sum(sizes) < 21 * MIB
    assert db.arrow(sql).num_rows == 4000


def test_a_row_above_16_mib_travels_alone(bare):
    sql = f"""SELECT repeat('x', CASE n WHEN 2 THEN {17 * MIB} ELSE 1 END)
              FROM generate_series(1, 3) n"""

    header, *messages = bare.messages(sql)

    schema = pa.ipc.read_schema(header.ipc)
    rows = [(pa.ipc.read_record_batch(each.ipc, schema).num_rows, each.size) for each in messages]
    assert sum(count for count, _ in rows) == 3
    assert [count for count, size in rows if size > 16 * MIB] == [1]
