"""Defining `ENGINE = KAFKA` tables, which dials nothing."""

import re

import pytest

from support.kafka import options_sql

SYNTHETIC = ["__mo_message_id", "__mo_message_ts", "__mo_message_key", "__mo_message_value"]
SYNTHETIC += ["__mo_read_start_id", "__mo_read_size", "__mo_read_timeout"]


@pytest.fixture
def create_sql(name, dead_address):
    def sql(columns="(id INT, bird TEXT)", table=name, **options):
        options = options_sql({"brokers": dead_address, "topic": "birds", **options})
        return f"CREATE EXTERNAL TABLE {table} {columns} ENGINE = KAFKA {options}"

    return sql


def shown_options(db, table):
    """In order. The definition must also give the same table again."""
    (shown,) = db.records(f"SHOW CREATE TABLE {table}")
    assert list(shown) == ["Table", "Create Table"]
    db.run(f"DROP TABLE {table}", shown["Create Table"])
    assert db.records(f"SHOW CREATE TABLE {table}") == [shown]
    return re.findall(r"\"(\w+)\" = '((?:[^']|'')*)'", shown["Create Table"])


def test_show_create_spells_out_the_defaults(db, create_sql, name, dead_address):
    db.run(create_sql())

    assert shown_options(db, name) == [
        ("brokers", dead_address),
        ("topic", "birds"),
        ("partition", "0"),
        ("autocommit", "false"),
        ("group", f"mo_kafka_public_{name}"),
        ("format", "csv"),
        ("separator", ","),
    ]


def test_keys_take_either_quote_in_any_case_and_values_are_trimmed(db, name, dead_address):
    db.run(f"""
        CREATE EXTERNAL TABLE {name} (id INT) ENGINE = kafka WITH (
            "FORMAT" = ' JSONL ', 'Group' = ' flock ', "autocommit" = 'T', 'TOPIC' = ' birds ',
            'partition' = ' 2147483647', "brokers" = ' {dead_address} , {dead_address} ')""")

    assert shown_options(db, name) == [
        ("brokers", f"{dead_address},{dead_address}"),
        ("topic", "birds"),
        ("partition", "2147483647"),
        ("autocommit", "true"),
        ("group", "flock"),
        ("format", "jsonl"),
    ]


@pytest.mark.parametrize("separator", [" ", "\t", "§", "''"])
def test_a_separator_is_taken_as_it_is(db, create_sql, name, separator):
    db.run(create_sql(separator=separator))

    assert shown_options(db, name)[-1] == ("separator", separator)


@pytest.mark.parametrize(("word", "meant"), [("1", "true"), ("f", "false"), ("0", "false")])
def test_the_words_for_a_boolean(db, create_sql, name, word, meant):
    db.run(create_sql(autocommit=word))

    assert ("autocommit", meant) in shown_options(db, name)


@pytest.mark.parametrize(
    "options",
    [
        {"brokers": None},
        {"brokers": None, "topic": None, "format": "csv"},
        {"brokers": "no port"},
        {"brokers": "127.0.0.1:port"},
        {"brokers": " "},
        {"topic": None},
        {"topic": ""},
        {"partition": "-1"},
        {"partition": "2147483648"},
        {"partition": "one"},
        {"autocommit": "perhaps"},
        {"group": " "},
        {"format": "avro"},
        {"separator": ""},
        {"separator": "||"},
        {"separator": ",", "format": "jsonl"},
        {"security_protocol": "QUIC"},
        {"offset": "1"},
    ],
    ids=str,
)
def test_an_option_that_is_wrong_is_named(db, create_sql, options):
    failure = db.failure(create_sql(**options))

    blamed = next(iter(options))
    assert (failure.code, failure.lacks(f'"{blamed}"')) == ("INVALID_ARGUMENT", [])


def test_a_column_keeps_its_declared_type_and_may_not_be_not_null(db, create_sql, name):
    assert db.failure(create_sql("(id INT NOT NULL)")).lacks("NOT NULL") == []

    db.run(create_sql("(id UUID, extra JSON)"))

    ((_, definition),) = db.rows(f"SHOW CREATE TABLE {name}")
    assert "(id UUID, extra JSON)" in definition


def test_a_repeated_option_and_no_options(db, create_sql, name):
    assert db.failure(create_sql(TOPIC="again")).lacks("topic") == []
    assert "brokers" in db.failure(f"CREATE EXTERNAL TABLE {name} (id INT) ENGINE = KAFKA").message


def test_if_not_exists_keeps_the_table_that_is_there(db, create_sql, name):
    db.run(create_sql())

    assert db.failure(create_sql(topic="other")).code == "ALREADY_EXISTS"
    db.run(create_sql(table=f"IF NOT EXISTS {name}", topic="other"))
    assert ("topic", "birds") in shown_options(db, name)


def test_it_cannot_be_written_altered_or_copied(db, create_sql, name):
    db.run(create_sql())
    before = db.rows(f"SHOW CREATE TABLE {name}")

    for sql in (
        f"INSERT INTO {name} VALUES (1, 'goose')",
        f"UPDATE {name} SET id = 1",
        f"DELETE FROM {name}",
        f"TRUNCATE {name}",
        f"ALTER TABLE {name} ADD COLUMN n INT",
        f"ALTER TABLE {name} RENAME TO {name}_2",
        f"ALTER TABLE {name} WITH (topic = 'other')",
        f"CREATE TABLE {name}_2 (LIKE {name})",
        f"CREATE TABLE {name}_2 LIKE {name}",
    ):
        failure = db.failure(sql)
        assert failure.code not in {"INTERNAL", "UNAVAILABLE", "NOT_FOUND"}, (sql, failure)

    assert db.rows(f"SHOW CREATE TABLE {name}") == before


def test_describe_lists_only_the_declared_columns(db, create_sql, name):
    db.run(create_sql())

    assert [column["name"] for column in db.records(f"DESCRIBE TABLE {name}")] == ["id", "bird"]


@pytest.mark.parametrize("column", SYNTHETIC)
def test_no_table_may_declare_a_synthetic_column(db, create_sql, name, birds, column):
    for sql in (
        create_sql(f"({column} BIGINT)", table=f"{name}_2"),
        f"CREATE TABLE {name}_2 ({column} BIGINT)",
        f"CREATE TABLE {name}_2 AS SELECT 1 AS {column}",
        f"ALTER TABLE {birds} ADD COLUMN {column} BIGINT",
    ):
        assert db.failure(sql).lacks(column) == [], sql


def test_kafka_is_no_keyword_and_means_nothing_on_a_native_table(db, name):
    db.run(f"CREATE TABLE {name} (kafka INT) ENGINE = kafka", f"INSERT INTO {name} VALUES (1)")

    assert db.column(f"SELECT kafka.kafka FROM {name} kafka") == [1]


def test_a_database_is_a_schema_that_takes_its_tables_with_it(db, create_sql, name):
    db.run(f"CREATE DATABASE {name}", f"USE {name}", create_sql(table="birds"))
    assert ("group", f"mo_kafka_{name}_birds") in shown_options(db, f"{name}.birds")

    db.run("USE public", f"DROP DATABASE {name}", f"DROP DATABASE IF EXISTS {name}")

    assert db.failure(f"SHOW CREATE TABLE {name}.birds").code == "NOT_FOUND"


def test_it_needs_source_admin_is_granted_as_a_table_and_survives_a_restart(
    own_skein, team, kafka, topic, create_sql, reader
):
    topic.send([b"1,goose"])
    create = create_sql(
        table="t", brokers=kafka.brokers, topic=topic.name, autocommit="true", record_reader=reader
    )
    ada = team.member("CREATE ON SCHEMA public")
    assert ada.failure(create).lacks("SOURCE_ADMIN") == []

    team.admin.run(create)
    assert ada.is_denied("SELECT * FROM t")
    team.admin.run(f"GRANT SELECT ON t TO {ada}")
    assert ada.rows("SELECT * FROM t") == [(1, "goose")]

    own_skein.restart()
    with own_skein.connect() as db:
        assert db.value("SELECT LAST_KAFKA_MESSAGE_ID()") is None
        assert db.rows("SELECT * FROM t") == [(1, "goose")]
