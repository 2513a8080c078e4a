"""The type that a parameter takes from its place, which is the only one JDBC will bind."""

from uuid import UUID

import pyarrow as pa
import pytest


@pytest.mark.parametrize(
    ("sql", "types"),
    [
        ("SELECT coalesce(?, name), nullif(name, ?), greatest(name, ?) FROM {t}", [pa.utf8()] * 3),
        ("SELECT id FROM {t} UNION ALL SELECT ?", [pa.int32()]),
        ("INSERT INTO {t} (name, id) SELECT ?, ?", [pa.utf8(), pa.int32()]),
        (
            "SELECT round(1.55, ?), CASE WHEN ? THEN 1 END WHERE ?",
            [pa.int32(), pa.bool_(), pa.bool_()],
        ),
        ("SELECT 1 FROM {t} WHERE ? OR id = 1", [pa.bool_()]),
    ],
)
def test_a_place_gives_a_parameter_its_type(wire, birds, sql, types):
    assert wire.prepare(sql.format(t=birds)).parameter_schema.types == types


def test_an_optional_filter_on_text(db, birds):
    sql = f"SELECT id FROM {birds} WHERE name = coalesce(?, name) ORDER BY id"

    assert db.rows(sql, [None]) == [(1,), (2,)]
    assert db.rows(sql, ["swan"]) == [(2,)]


def test_a_parameter_is_a_branch_of_a_union(db, birds):
    sql = f"SELECT ? AS id UNION ALL SELECT id FROM {birds} WHERE id IN (SELECT ?) ORDER BY id"

    assert db.rows(sql, [7, 2]) == [(2,), (7,)]


def test_a_uuid_is_bound_as_its_text(db):
    value = UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")

    assert db.rows("SELECT ?::UUID", [value]) == [(str(value),)]
