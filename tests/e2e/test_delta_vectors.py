"""Deletion vectors: in a file of the table, at an absolute path, and in the log itself."""

import pyarrow as pa
import pytest
from deltalake import WriterProperties

from support import oracle
from support.delta_vectors import inline_vector, vector_file

VECTORS = {"delta.enableDeletionVectors": "true"}


@pytest.fixture
def thinned(delta, sail):
    """Has the ids below 20 that 3 does not divide, by a vector that Sail wrote in commit 2."""
    table = sail.create(delta, "id BIGINT", enableDeletionVectors="true")
    sail.run(
        f"INSERT INTO {table} SELECT id FROM range(0, 20, 1, 1)",
        f"DELETE FROM {table} WHERE id % 3 = 0",
    )
    assert [add["deletionVector"]["storageType"] for add in delta.adds(2)] == ["u"]
    return delta


def test_vectors_pile_up_and_each_version_has_its_own(disk_db, delta, sail):
    table = sail.create(
        delta, "id BIGINT, p INT", "PARTITIONED BY (p)", enableDeletionVectors="true"
    )
    sail.run(f"INSERT INTO {table} SELECT id, CAST(id % 2 AS INT) AS p FROM range(100)")
    versions = [list(range(100))]
    for divisor in (7, 5, 2):
        sail.run(f"DELETE FROM {table} WHERE id % {divisor} = 0")
        versions.append([n for n in versions[-1] if n % divisor])
    delta.open().create_checkpoint()

    for version, ids in enumerate(versions, start=1):
        oracle.check(
            disk_db,
            delta.at(version),
            pa.table({"id": ids, "p": [n % 2 for n in ids]}),
            "SELECT * FROM {t} ORDER BY id",
            "SELECT count(*) FROM {t}",
            "SELECT count(*) FROM {t} WHERE p = 1",
            "SELECT min(id), max(id) FROM {t}",
            "SELECT count(*) FROM (SELECT * FROM {t} LIMIT 45) AS few",
        )


def test_a_file_split_across_threads_with_pages_pruned(disk_db, delta):
    count = 300_000
    rows = pa.table({"id": range(count), "noise": [n * 2654435761 % 2**61 for n in range(count)]})
    layout = WriterProperties(max_row_group_size=40_000, data_page_row_count_limit=2_000)
    delta.append(rows, configuration=VECTORS, writer_properties=layout)
    deleted = {*range(0, count, 7), *range(39_000, 81_000), count - 1}
    delta.edit(0, "add", lambda add: add.update(deletionVector=inline_vector(deleted)))

    assert disk_db.scans(f"SELECT * FROM {delta}")[0].splits > 1
    oracle.check(
        disk_db,
        str(delta),
        rows.filter(pa.array(n not in deleted for n in range(count))),
        "SELECT count(*), sum(id), max(noise) FROM {t}",
        "SELECT * FROM {t} WHERE id BETWEEN 38990 AND 81010 ORDER BY id",
        "SELECT * FROM {t} WHERE id IN (119999, 120000, 210000, 210001, 299999) ORDER BY id",
    )


def test_vectors_that_share_a_file_at_an_absolute_path(disk_db, delta):
    delta.append({"id": range(5)}, configuration=VECTORS).append({"id": range(5, 10)})
    first, second = vector_file(delta.path.parent / "odd 100%.bin", [0, 4], [1])
    delta.edit(0, "add", lambda add: add.update(deletionVector=first))
    delta.edit(1, "add", lambda add: add.update(deletionVector=second))

    assert disk_db.column(f"SELECT id FROM {delta} ORDER BY id") == [1, 2, 3, 5, 7, 8, 9]


def test_a_count_without_statistics_reads_the_footers(disk_db, thinned):
    thinned.edit(2, "add", lambda add: add.pop("stats"))

    assert disk_db.value(f"SELECT count(*) FROM {thinned}") == 13


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda file: file.unlink(), "does not exist"),
        (lambda file: file.write_bytes(file.read_bytes()[:-6]), "damaged"),
        (lambda file: file.write_bytes(file.read_bytes()[:-5] + b"\xff" * 5), "checksum"),
        (lambda file: file.write_bytes(b""), "damaged"),
    ],
    ids=["missing", "cut", "changed", "empty"],
)
def test_a_damaged_vector_is_an_error_even_for_a_count(disk_db, thinned, damage, reason):
    (file,) = thinned.path.rglob("deletion_vector_*.bin")
    damage(file)

    assert not disk_db.failure(f"SELECT count(*) FROM {thinned}").lacks(reason, "deletion")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"cardinality": 1}, "the log records 1"),
        ({"offset": 2**31 - 1}, "out of bounds"),
        ({"sizeInBytes": -1}, "damaged"),
        ({"storageType": "z"}, "storage type"),
        ({"pathOrInlineDv": "é"}, "not valid"),
        (inline_vector([3, 20]), "only 20 rows"),
    ],
)
def test_a_vector_that_disagrees_with_the_log_is_an_error(disk_db, thinned, change, reason):
    thinned.edit(2, "add", lambda add: add["deletionVector"].update(change))

    assert not disk_db.failure(f"SELECT * FROM {thinned}").lacks(reason)
