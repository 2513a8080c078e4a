"""A schema that changes between history and the live tail."""

from decimal import Decimal

import pytest
from pyiceberg.types import StringType

from support.kafka import FORMATS, as_json, avro_record
from support.proto_file import ProtoFile


def optional(record, **fields):
    """The Avro record with more fields, which older records lack."""
    added = [
        {"name": name, "type": ["null", kind], "default": None} for name, kind in fields.items()
    ]
    return {**record, "fields": [*added, *record["fields"]]}


def order(**more):
    """An order whose buyer, items and spares each have `more` fields, as it has itself."""
    buyer, item, spare = (
        optional(avro_record(name, n="int"), **more) for name in ("Buyer", "Item", "Spare")
    )
    items, spares = {"type": "array", "items": item}, {"type": "map", "values": spare}
    return optional(
        avro_record("Order", id="long", buyer=buyer, items=items, spares=spares), **more
    )


def an_order(id_, **more):
    part = {"n": id_, **more}
    return {"id": id_, "buyer": part, "items": [part, part], "spares": {"a": part}, **more}


@pytest.mark.parametrize("refreshed", [True, False], ids=["with REFRESH", "without"])
def test_fields_gained_at_every_depth(db, link, topic, refreshed):
    topic.send([topic.avro(order())(an_order(1))])
    table = link.table(topic)
    table.move()
    topic.send([topic.avro(order(note="string"))(an_order(2, note="new"))])
    wide = [an_order(1, note=None), an_order(2, note="new")]

    if refreshed:
        db.run(f"REFRESH {table}")
        assert table.records() == wide
        assert db.column(f"SELECT id FROM {table} WHERE note IS NULL") == [1]
        assert db.column(f"SELECT id FROM {table} WHERE (buyer).note = 'new'") == [2]
    else:
        assert table.records() == [an_order(1), an_order(2)]

    table.move()
    assert table.records() == wide
    stored = table.history().scan().to_arrow().drop_columns("redpanda").sort_by("id")
    assert stored.to_pylist(maps_as_pydicts="strict") == wide


@pytest.mark.parametrize("kind", FORMATS)
def test_versions_read_by_their_ids_gain_and_lose_fields(link, topic, kind):
    topic.send([topic.flat(kind, id="long", old="string")({"id": 1, "old": "a"})])
    table = link.table(topic, schema_lookup_policy="SCHEMA_ID")
    table.move()
    topic.send([topic.flat(kind, new="string", id="long")({"id": 2, "new": "b"})])

    table.move()

    assert table.records() == [
        {"id": 1, "old": "a", "new": None},
        {"id": 2, "old": None, "new": "b"},
    ]


def test_promotions(db, link, topic):
    def version(whole, real, digits):
        price = {"type": "bytes", "logicalType": "decimal", "precision": digits, "scale": 2}
        inner = avro_record("Inner", n={"type": "array", "items": whole})
        return topic.avro(avro_record("R", id=whole, grams=real, price=price, inner=inner))

    narrow = {"id": 1, "grams": 0.5, "price": Decimal("1.25"), "inner": {"n": [1]}}
    wide = {"id": 2**40, "grams": 0.1, "price": Decimal("1" * 20), "inner": {"n": [2**40]}}
    topic.send([version("int", "float", 5)(narrow)])
    table = link.table(topic)
    table.move()
    topic.send([version("long", "double", 22)(wide)])
    db.run(f"REFRESH {table}")

    assert table.records() == [narrow, wide]
    assert db.column(f"SELECT id FROM {table} WHERE id < {2**35} AND price < 9999") == [1]
    table.move()
    assert table.records() == [narrow, wide]
    stored = table.history().scan(selected_fields=tuple(wide)).to_arrow().sort_by("id")
    assert stored.to_pylist() == [narrow, wide]


def test_a_type_that_iceberg_cannot_change_is_refused_by_name(db, link, topic):
    topic.send([topic.flat("avro", id="long", code="long")({"id": 1, "code": 7})])
    table = link.table(topic)
    table.move()
    topic.send([topic.flat("avro", id="long", code="string")({"id": 2, "code": "x"})])

    failure = db.failure(f"ARCHIVE {table}")

    assert failure.lacks("code") == [], failure.message
    assert table.archived_ids() == [1]


def test_an_optional_field_that_the_newest_version_dropped_stays_readable(link, topic):
    newest = avro_record("R", id="long")
    topic.send([topic.avro(optional(newest, old="string"))({"id": 1, "old": "a"})])
    table = link.table(topic)
    table.move()
    topic.send([topic.avro(newest)({"id": 2})])

    assert table.move() == 1

    assert table.records() == [{"id": 1, "old": "a"}, {"id": 2, "old": None}]


@pytest.mark.parametrize("policy", ["FAIL", "DROP_RECORD"])
def test_good_records_are_not_lost_when_a_required_field_is_dropped(db, link, topic, policy):
    topic.send([topic.flat("avro", id="long", old="string")({"id": 1, "old": "a"})])
    table = link.table(topic, error_handling_policy=policy)
    table.move()
    topic.send([topic.flat("avro", id="long")({"id": 2})])

    assert db.failure(f"ARCHIVE {table}").lacks('"old"', "SCHEMA_ID") == []
    db.run(f"ALTER TABLE {table} WITH (schema_lookup_policy = 'SCHEMA_ID')", f"REFRESH {table}")

    assert table.move() == 1
    assert table.records() == [{"id": 1, "old": "a"}, {"id": 2, "old": None}]


@pytest.mark.parametrize("found", ["created", "discovered"])
def test_a_json_field_that_no_sample_would_find_is_not_lost(link, topic, found):
    topic.send(as_json({"id": 0, "rare": {"deep": [1]}}, *({"id": n} for n in range(1, 1500))))
    table = (
        link.table(topic, value_decode_mode="json")
        if found == "created"
        else link.discovered(topic)
    )

    table.move()
    topic.send(as_json({"id": 1500}))

    rows = table.records("id, rare")
    assert rows == [{"id": n, "rare": None if n else {"deep": [1]}} for n in range(1501)]


def test_inferred_columns_outlive_a_refresh_that_no_longer_finds_them(db, link, topic):
    topic.send(as_json({"id": 1, "old": "a", "price": 0.5}))
    table = link.table(topic, value_decode_mode="json")
    table.move()
    topic.send(as_json({"id": 2, "new": True, "price": 2}))
    rows = [
        {"id": 1, "old": "a", "new": None, "price": 0.5},
        {"id": 2, "old": None, "new": True, "price": 2.0},
    ]

    db.run(f"REFRESH {table}")

    assert (table.records(), table.move(), table.records()) == (rows, 1, rows)


def test_inferred_integers_that_gain_a_fraction_go_on_in_a_new_field(link, topic):
    topic.send(as_json({"price": 2}))
    table = link.table(topic, value_decode_mode="json")
    table.move()
    topic.send(as_json({"price": 2.5}))

    table.move()

    assert table.records() == [{"price": 2}, {"price": 2.5}]
    assert link.db.column(f"SELECT price FROM {table} WHERE price >= 2 ORDER BY 1") == [2, 2.5]
    stored = table.history().scan(selected_fields=("*",)).to_arrow().drop_columns("redpanda")
    assert stored.sort_by("price").to_pylist() == [
        {"price": 2, "price~v2": None},
        {"price": None, "price~v2": 2.5},
    ]


def test_a_dotted_key_beside_the_nested_field_that_it_spells(link, topic):
    record = {"x.y": "flat", "x": {"y": 1}}
    topic.send(as_json(record))
    table = link.table(topic, value_decode_mode="json")

    assert (table.move(), table.records()) == (1, [record])


def test_a_nested_object_of_many_keys_keeps_them_all(link, topic):
    topic.send(as_json({"wide": {"k0": 0}}))
    table = link.table(topic, value_decode_mode="json")
    topic.send(as_json({"wide": {f"k{n}": n for n in range(300)}}))

    table.move()

    assert link.db.column(f"SELECT (wide).k299 FROM {table} ORDER BY _offset") == [None, 299]


def test_a_bad_record_does_not_hide_a_new_key(link, topic):
    topic.send(as_json({"id": 1}))
    table = link.table(topic, value_decode_mode="json", error_handling_policy="DROP_RECORD")
    topic.send(as_json({"id": "bad"}, {"id": 2, "new": "kept"}))

    table.move()

    assert table.records() == [{"id": 1, "new": None}, {"id": 2, "new": "kept"}]


def test_too_many_keys_are_refused_and_not_dropped(db, link, topic):
    topic.send(as_json({"id": 1}))
    table = link.table(topic, value_decode_mode="json")
    topic.send(as_json(*({"id": n, f"k{n}": n} for n in range(1100))))

    assert db.failure(f"ARCHIVE {table}").lacks("too many keys", "Declare") == []
    assert table.archived_ids() == []


def test_a_topic_with_no_set_up_keeps_a_field_that_its_schema_dropped(link, topic):
    topic.send([topic.flat("protobuf", id="long", old="string")({"id": 1, "old": "a"})])
    table = link.discovered(topic)
    table.move()
    topic.send([topic.flat("protobuf", id="long")({"id": 2})])
    rows = [{"id": 1, "old": "a"}, {"id": 2, "old": None}]

    assert (table.records("id, old"), table.move(), table.records("id, old")) == (rows, 1, rows)


def test_a_new_symbol_is_not_archived_as_a_number(db, link, topic):
    def version(symbols, more):
        text = f"enum Bird {{ {symbols} }} message M {{ int64 id = 1; Bird bird = 2; {more} }}"
        return topic.protobuf(ProtoFile(text), "M")

    topic.send([version("GOOSE = 0;", "string old = 3;")({"id": 1, "old": "a"})])
    table = link.table(topic)
    table.move()
    topic.send([version("GOOSE = 0; SWAN = 1;", "")({"id": 2, "bird": "SWAN"})])

    assert db.failure(f"ARCHIVE {table}").lacks('"old"', "SCHEMA_ID") == []
    db.run(f"ALTER TABLE {table} WITH (schema_lookup_policy = 'SCHEMA_ID')", f"REFRESH {table}")

    table.move()
    assert table.records("bird") == [{"bird": "GOOSE"}, {"bird": "SWAN"}]


def test_a_narrower_table_of_the_same_history_is_not_archived(db, link, topic):
    topic.send(as_json({"id": 1, "bird": "goose"}))
    wide, narrow = link.table(topic, value_decode_mode="json"), link.id_table(topic)

    assert db.failure(f"ARCHIVE {narrow}").lacks(wide.name, "iceberg_table") == []
    assert (wide.move(), wide.records()) == (1, [{"id": 1, "bird": "goose"}])


def test_a_field_called_value_is_not_taken_for_whole_values(db, link, topic):
    topic.send(as_json({"value": "field"}))
    link.table(topic, value_decode_mode="json").move()

    whole = link.table(topic, value_decode_mode="string")

    assert db.failure(f"SELECT value FROM {whole}").lacks("not their bytes") == []
    assert link.discovered(topic).records("value") == [{"value": "field"}]


def test_a_struct_of_one_field_is_not_read_as_that_field(db, link, topic):
    topic.send(as_json({"box": {"only": "inner"}}))
    link.table(topic, value_decode_mode="json").move()

    flat = link.table(topic, "(box TEXT)", value_decode_mode="json")

    assert db.failure(f"SELECT box FROM {flat}").lacks('"box"') == []


def test_a_table_that_another_widened_needs_a_refresh(db, link, topic):
    topic.send([topic.avro(order())(an_order(1))])
    stale, busy = link.table(topic), link.table(topic)
    topic.send([topic.avro(order(note="string"))(an_order(2, note="new"))])
    busy.move()

    assert db.failure(f"SELECT id FROM {stale}").lacks("note", "REFRESH") == []
    db.run(f"REFRESH {stale}")
    assert stale.records() == [an_order(1, note=None), an_order(2, note="new")]


def test_a_nested_field_that_only_iceberg_has_is_named(db, link, topic):
    topic.send([topic.avro(order())(an_order(1))])
    table = link.table(topic)
    table.archive()

    table.history().update_schema().add_column(("items", "colour"), StringType()).commit()

    assert db.failure(f"SELECT id FROM {table}").lacks("items", "colour", "REFRESH") == []


def test_structs_as_json_are_refused_once_there_is_a_history(db, link, topic):
    topic.send([topic.avro(order())(an_order(1))])
    flat = link.table(topic, struct_mapping_policy="JSON")
    assert flat.ids() == [1]

    link.table(topic).archive()

    assert db.failure(f"SELECT id FROM {flat}").lacks("struct_mapping_policy") == []
