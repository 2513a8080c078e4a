"""Topics of plain JSON, with no registry."""

from datetime import date

from support.kafka import as_json


def test_declared_columns_take_their_fields_and_ignore_the_rest(db, topic, table_over):
    topic.send(
        as_json(
            {"id": 1, "city": 'Tromsø "N"', "born": "2024-02-29", "other": {"deep": [1, "}"]}},
            {"city": None, "id": 2},
        )
    )

    people = table_over(topic, "(id INT, city TEXT, born DATE)", value_decode_mode="json")

    assert db.rows(f"SELECT * FROM {people} ORDER BY id") == [
        (1, 'Tromsø "N"', date(2024, 2, 29)),
        (2, None, None),
    ]


def test_columns_are_inferred_from_the_records(db, topic, table_over):
    first = {"id": 1, "price": 2, "paid": True, "tags": ["a"], "buyer": {"name": "Ada"}}
    second = {"id": 2, "price": 2.5, "paid": False, "tags": [], "buyer": None, "note": "late"}
    topic.send(as_json(first, second))

    orders = table_over(topic, value_decode_mode="json")

    assert db.records(f"SELECT * FROM {orders} ORDER BY id") == [{**first, "note": None}, second]


def test_refresh_infers_the_columns_again(db, topic, table_over):
    topic.send(as_json({"id": 1}))
    orders = table_over(topic, value_decode_mode="json")
    topic.send(as_json({"id": 2, "note": "late"}))

    assert db.rows(f"SELECT * FROM {orders} ORDER BY id") == [(1,), (2,)]
    db.run(f"REFRESH {orders}")
    assert db.rows(f"SELECT * FROM {orders} ORDER BY id") == [(1, None), (2, "late")]


def test_malformed_json_follows_the_error_policy(db, topic, table_over):
    topic.send([b'{"id": 1}', b'{"id": 2', b'{"id": 3}'])

    strict = table_over(topic, "(id INT)", value_decode_mode="json")
    lenient = table_over(
        topic, "(id INT)", value_decode_mode="json", error_handling_policy="DROP_RECORD"
    )

    assert db.failure(f"SELECT id FROM {strict}").code == "DATA_LOSS"
    assert db.column(f"SELECT id FROM {lenient} ORDER BY id") == [1, 3]
