"""A topic's schema and its Iceberg table's change at different moments."""

import pyarrow as pa
import pytest

from support.kafka import avro_record
from support.redpanda import BEFORE_25_3, Record

pytest_plugins = "support.redpanda_fixtures"

INT, LONG, TEXT = pa.int32(), pa.int64(), pa.string()
PLACES = ("top", "struct", "array", "map")


def nested(added_at=()):
    """A schema, its columns in Iceberg and a record, with a field `colour` at each place given."""

    def level(place, name, fields):
        if place in added_at:
            fields = {"colour": ("string", TEXT, place), **fields}
        schema, columns, record = ({key: each[n] for key, each in fields.items()} for n in range(3))
        return avro_record(name, **schema), columns, record

    def inner(place):
        schema, columns, record = level(place, place.title(), {"mass": ("int", INT, 5)})
        return schema, pa.struct(columns), record

    item, item_type, egg = inner("array")
    value, value_type, chick = inner("map")
    fields = {
        "nest": inner("struct"),
        "eggs": ({"type": "array", "items": item}, pa.list_(item_type), [egg, egg]),
        "chicks": ({"type": "map", "values": value}, pa.map_(TEXT, value_type), {"a": chick}),
    }
    return level("top", "Value", fields)


def everything(db, table):
    return db.records(f"SELECT * FROM {table} ORDER BY _offset")


def test_fields_that_iceberg_lacks_are_null_in_its_rows(db, redpanda, translated):
    old_schema, old_columns, old = nested()
    new_schema, new_columns, new = nested(PLACES)
    translated.enable(old_columns)
    translated.archive([Record(translated.kafka.avro(old_schema)(old), old)])
    translated.send([Record(translated.kafka.avro(new_schema)(new), new)])
    bare = {"colour": None, "mass": 5}
    expected = [{"colour": None, "nest": bare, "eggs": [bare, bare], "chicks": {"a": bare}}, new]
    tables = redpanda.tables(translated)

    for table in tables:
        assert everything(db, table) == expected
        assert db.column(f"SELECT _offset FROM {table} WHERE colour IS NULL") == [0]
        assert db.column(f"SELECT _offset FROM {table} WHERE (nest).colour IS NULL") == [0]
        assert db.column(f"SELECT _offset FROM {table} WHERE colour = 'top'") == [1]

    translated.evolve(new_columns)
    translated.translate()
    translated.trim()

    for table in tables:
        db.run(f"REFRESH {table}")
        assert everything(db, table) == expected


@pytest.mark.parametrize("place", PLACES)
def test_a_field_only_in_iceberg_is_an_error_until_a_refresh(db, redpanda, translated, place):
    old_schema, old_columns, old = nested()
    new_schema, new_columns, new = nested([place])
    translated.enable(old_columns)
    translated.archive([Record(translated.kafka.avro(old_schema)(old), old)])
    table = redpanda.table(translated)
    assert everything(db, table) == [old]

    translated.evolve(new_columns)
    translated.archive([Record(translated.kafka.avro(new_schema)(new), new)])

    assert db.failure(f"SELECT count(*) FROM {table}").lacks("colour", "REFRESH") == []
    db.run(f"REFRESH {table}")
    assert everything(db, table)[1:] == [new]


def test_a_field_that_the_newest_schema_dropped_is_read_by_schema_id(db, redpanda, translated):
    old, new = {"id": 1, "colour": "grey"}, {"id": 2}
    first = Record(translated.kafka.flat("avro", id="long", colour="string")(old), old)
    second = Record(translated.kafka.flat("avro", id="long")(new), new)
    latest = redpanda.table(translated)
    translated.enable({"id": LONG, "colour": TEXT})
    translated.on_both_sides(first, second)

    merged = redpanda.table(translated, schema_lookup_policy="SCHEMA_ID")

    assert db.failure(f"SELECT id FROM {latest}").lacks("colour") == []
    assert everything(db, merged) == [old, {"id": 2, "colour": None}] * 2


def test_promoted_columns(db, redpanda, translated):
    def record(whole, real, count, mass):
        eggs = {"type": "array", "items": avro_record("Egg", mass=real)}
        fields = {"count": count, "eggs": [{"mass": mass}]}
        encode = translated.kafka.avro(avro_record("Value", count=whole, eggs=eggs))
        return Record(encode(fields), fields)

    def columns(whole, real):
        return {"count": whole, "eggs": pa.list_(pa.struct({"mass": real}))}

    narrow, wide = record("int", "float", -7, 0.5), record("long", "double", 2**40, 0.1)
    translated.enable(columns(INT, pa.float32()))
    translated.archive([narrow])
    translated.send([wide])
    table = redpanda.table(translated)
    assert everything(db, table) == [narrow.stored, wide.stored]
    assert db.column(f"SELECT _offset FROM {table} WHERE count < {2**39}") == [0]

    translated.evolve(columns(LONG, pa.float64()))
    translated.translate()
    translated.trim()
    db.run(f"REFRESH {table}")

    assert everything(db, table) == [narrow.stored, wide.stored]
    assert db.column(f"SELECT _offset FROM {table} WHERE count > {2**39}") == [1]


@pytest.mark.parametrize("policy", ["LATEST", "SCHEMA_ID"])
def test_an_enums_number_is_not_named_by_a_version_that_did_not_write_it(
    db, redpanda, translated, policy
):
    """Before v25.3 a row has the symbol's place in a list, and does not say in which."""

    def encoder(*symbols):
        call = {"type": "enum", "name": "Call", "symbols": symbols}
        return translated.kafka.avro(avro_record("Value", call=call))

    translated.enable({"call": LONG}, BEFORE_25_3)
    translated.archive([Record(encoder("HONK", "HISS")({"call": "HISS"}), {"call": 1})])
    translated.send([Record(encoder("HONK", "CACKLE", "HISS")({"call": "HISS"}), {"call": 2})])
    table = redpanda.table(translated, schema_lookup_policy=policy)

    assert db.failure(f"SELECT call FROM {table}").lacks("call", "enum") == []


def test_nested_records_cannot_be_read_as_json(db, redpanda, translated):
    schema, columns, record = nested()
    sent = Record(translated.kafka.avro(schema)(record), record)
    as_json, compound = (
        redpanda.table(translated, struct_mapping_policy="JSON"),
        redpanda.table(translated),
    )
    translated.enable(columns)
    translated.on_both_sides(sent)

    for table in (as_json, f"{compound} WITH (struct_mapping_policy = 'JSON')"):
        assert db.failure(f"SELECT * FROM {table}").lacks("COMPOUND") == []


def test_raw_values_are_not_taken_for_records_with_no_fields(db, redpanda, translated):
    value = translated.kafka.flat("avro", id="long")({"id": 1})
    table = redpanda.table(translated)
    translated.enable()
    translated.on_both_sides(Record(value, {"value": value}))

    assert db.failure(f"SELECT id FROM {table}").lacks('"value"') == []
