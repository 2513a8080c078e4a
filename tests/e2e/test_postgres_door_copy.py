"""`COPY FROM STDIN` and `TO STDOUT`, with PostgreSQL at the other end."""

from datetime import date
from decimal import Decimal

import psycopg
import pytest

CREATE = "CREATE TEMP TABLE t (n INT, s TEXT, d DATE, p NUMERIC(6,2))"
ALL = "SELECT * FROM t ORDER BY n"
TEXTS = [
    "plain",
    "",
    None,
    "\\N",
    "NULL",
    'a,"b"',
    "tab\tline\nreturn\r\\",
    "\\.",
    " né \U0001f9a2 ",
    "a|b",
]
ROWS = [(n, text, date(2024, 1, n + 1), Decimal(n) / 4) for n, text in enumerate(TEXTS)]
OPTIONS = [
    "(FORMAT CSV)",
    "(FORMAT CSV, HEADER true, DELIMITER ';', NULL 'NULL')",
    "(FORMAT TEXT)",
    # As psycopg2's copy_to and copy_from spell it.
    "WITH DELIMITER AS '\t' NULL AS '\\N'",
    "WITH DELIMITER AS '|' NULL AS '\\N'",
    "(FORMAT TEXT, DELIMITER '|', NULL 'nil', HEADER true)",
]


def exported(connection, options):
    with connection.cursor() as cursor:
        with cursor.copy(f"COPY ({ALL}) TO STDOUT {options}") as copy:
            lines = [bytes(line) for line in copy]
        return lines, cursor.rowcount


def load(connection, options, *pieces):
    with connection.cursor() as cursor:
        with cursor.copy(f"COPY t FROM STDIN {options}") as copy:
            for piece in pieces:
                copy.write(piece)
        return cursor.rowcount


@pytest.mark.parametrize("options", OPTIONS)
def test_there_and_back(pg_door, real_pg, options):
    for connection in (pg_door, real_pg):
        connection.execute(CREATE)
    real_pg.cursor().executemany("INSERT INTO t VALUES (%s, %s, %s, %s)", ROWS)
    lines, count = exported(real_pg, options)
    text = b"".join(lines)

    assert load(pg_door, options, *(text[at : at + 3] for at in range(0, len(text), 3))) == count

    assert pg_door.execute(ALL).fetchall() == ROWS
    ours, our_count = exported(pg_door, options)
    assert (len(ours), our_count) == (len(lines), count)
    real_pg.execute("TRUNCATE t")
    load(real_pg, options, *ours)
    assert real_pg.execute(ALL).fetchall() == ROWS


def test_psycopg_writes_rows_with_no_format_named(pg_door):
    pg_door.execute(CREATE)
    rows = [(n, *ROWS[n % len(ROWS)][1:]) for n in range(30_000)]

    with pg_door.cursor().copy("COPY t FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)

    assert pg_door.execute(ALL).fetchall() == rows
    with pg_door.cursor().copy(f"COPY ({ALL}) TO STDOUT (FORMAT TEXT)") as copy:
        copy.set_types(["int4", "text", "date", "numeric"])
        assert list(copy.rows()) == rows


@pytest.mark.parametrize(
    ("columns", "options", "text"),
    [
        ("s TEXT", "", "a\n\\N\n"),
        ("s TEXT", "", '"open\nb\nc"\n'),
        ("s TEXT", "", "a\n\nb\n"),
        ("n INT, s TEXT", "(DELIMITER '|')", "1|a\\nb\n"),
    ],
)
def test_what_could_be_either_format_is_not_guessed_at(pg_door, columns, options, text):
    pg_door.execute(f"CREATE TEMP TABLE t ({columns})")

    with pytest.raises(psycopg.Error, match=r"Add \(FORMAT CSV\) or \(FORMAT TEXT\)"):
        load(pg_door, options, text)


def test_the_end_marker_of_the_text_format_is_no_row(pg_door):
    pg_door.execute("CREATE TEMP TABLE t (n TEXT)")

    load(pg_door, "(FORMAT TEXT)", "a\n\\.")
    with pytest.raises(psycopg.Error, match="rows follow the end marker"):
        load(pg_door, "(FORMAT TEXT)", "b\n\\.\nc\n")

    assert pg_door.execute(ALL).fetchall() == [("a",)]


def test_the_end_marker_of_an_older_psql(pg_door):
    pg_door.execute("CREATE TEMP TABLE t (n TEXT)")

    for pieces in (["\\.\n"], ["a\n\\", ".\r\n"], ["b\\.\n"]):
        load(pg_door, "(FORMAT CSV)", *pieces)

    assert pg_door.execute(ALL).fetchall() == [("a",), ("b\\.",)]


def test_a_load_that_does_not_finish_leaves_nothing(doors, pg_door, name):
    pg_door.execute(f"CREATE SCHEMA {name}; SET schema = {name}; CREATE TABLE t (n INT)")
    many = "1\n" * 200_000

    with pytest.raises(psycopg.DataError, match="line 200001"):
        load(pg_door, "(FORMAT CSV)", many, "x\n", many)
    with pytest.raises(KeyError), pg_door.cursor().copy("COPY t FROM STDIN") as copy:  # noqa: PT012
        copy.write(many)
        raise KeyError
    with pytest.raises(psycopg.errors.UndefinedTable):
        pg_door.execute("COPY nowhere FROM STDIN")
    with doors.psycopg() as other:
        other.pgconn.exec_(f"COPY {name}.t FROM STDIN".encode())
        other.pgconn.put_copy_data(many.encode())
        other.pgconn.flush()
        other.close()

    with doors.connect() as db:
        db.wait_until_all_is_freed()
    assert pg_door.execute(ALL).fetchall() == []


def test_as_an_extended_query(pg_door):
    pg_door.execute("CREATE TEMP TABLE t (n INT)")
    wire = pg_door.pgconn

    wire.exec_params(b"COPY t FROM STDIN (FORMAT CSV)", [])
    wire.put_copy_data(b"1\n2\n")
    wire.put_copy_end()
    assert (wire.get_result().command_status, wire.get_result()) == (b"COPY 2", None)
    wire.exec_params(b"COPY (SELECT n FROM t WHERE n > $1) TO STDOUT (FORMAT CSV)", [b"1"])
    assert [bytes(wire.get_copy_data(0)[1]) for _ in range(2)] == [b"2\n", b""]
    assert (wire.get_result().command_status, wire.get_result()) == (b"COPY 1", None)


def test_psql_copies_files_and_inline_rows(doors, tmp_path):
    (tmp_path / "in.csv").write_bytes('\ufeffn,s\r\n1,"a, b"\r\n'.encode())
    script = rf"""
        CREATE TEMP TABLE t (n INT, s TEXT);
        \copy t FROM '{tmp_path}/in.csv' CSV HEADER
        COPY t (s, n) FROM stdin;
c\td	2
\N	3
\.
        \copy (SELECT * FROM t ORDER BY n) TO '{tmp_path}/out.csv' WITH (FORMAT csv, HEADER)
    """

    done = doors.psql(script)

    assert (done.stdout, done.stderr) == ("CREATE TABLE\nCOPY 1\nCOPY 2\nCOPY 3\n", "")
    assert (tmp_path / "out.csv").read_text() == 'n,s\n1,"a, b"\n2,"c\td"\n3,\n'


def test_a_failure_in_the_middle_of_an_export(pg_door):
    sql = "COPY (SELECT 1 / (100000 - value) FROM generate_series(1, 100000) t (value)) TO STDOUT"

    with pytest.raises(psycopg.errors.DivisionByZero), pg_door.cursor().copy(sql) as copy:
        list(copy)
