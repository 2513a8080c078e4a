"""Delta tables in every kind of storage, and paths in a log that lead out of it."""

import json
import select
import shutil
import socket
from urllib.parse import quote

import pytest

from support.delta import DeltaCatalog, DeltaFolder
from support.delta_vectors import vector_file
from support.stores import Store

ODD_VALUES = ["a b", "100%", "%2F", "x/y", "é#?+&", "12:30", "*[1]"]
SIGNATURE = "c2lnbmF0dXJl"


@pytest.fixture
def disk(tmp_path):
    return Store.local(tmp_path)


@pytest.mark.parametrize("kind", ["disk", "s3", "gcs", "azure"])
def test_odd_paths_checkpoints_and_vectors_in_each_storage(
    request, disk_db, delta, sail, kind, s3, gcs, azure
):
    store = request.getfixturevalue(kind)
    features = {
        "enableDeletionVectors": "true",
        "checkpointPolicy": "v2",
        "checkpointInterval": "2",
    }
    name = sail.create(delta, "id INT, p STRING", "PARTITIONED BY (p)", **features)
    rows = list(enumerate(ODD_VALUES * 2))
    sail.run(
        f"INSERT INTO {name} VALUES {', '.join(map(str, rows))}",
        f"DELETE FROM {name} WHERE id = 0",
        f"DELETE FROM {name} WHERE id = 1",
    )
    location = delta.copy_to(store, "odd 50%25 #é+")
    catalog = DeltaCatalog(disk_db, store)
    table = catalog.register(location)

    assert disk_db.rows(f"SELECT * FROM {table} ORDER BY id") == rows[2:]
    assert disk_db.rows(f"SELECT * FROM {table} AT (VERSION => 1) ORDER BY id") == rows
    assert [row[0] for row in disk_db.rows(f"SHOW HISTORY {table}")] == [3, 2, 1, 0]
    by_path = f"delta_scan('{location}', storage => '{catalog.storage}')"
    assert disk_db.value(f"SELECT count(*) FROM {by_path}") == len(rows) - 2


@pytest.mark.parametrize("spell", ["file://{}", "file:{}", "{}"])
def test_an_absolute_path_inside_the_storage(disk_db, delta, delta_catalog, spell):
    source = DeltaFolder(delta.path.with_name("a clone's source")).append({"id": [1]})
    shutil.copytree(source.log, delta.log)
    absolute = spell.format(quote(str(source.path)))
    delta.edit(0, "add", lambda add: add.update(path=f"{absolute}/{add['path']}"))

    assert disk_db.column(f"SELECT id FROM {delta_catalog.register(delta.path)}") == [1]


def test_a_file_of_another_bucket_is_not_looked_for_in_the_tables_own(db, delta, s3):
    delta.append({"id": [1]})
    delta.edit(0, "add", lambda add: add.update(path=f"s3://other/{s3.prefix}/t/{add['path']}"))
    table = DeltaCatalog(db, s3).register(delta.copy_to(s3, "t"))

    assert not db.failure(f"SELECT * FROM {table}").lacks("s3://other/", "outside")


def move_data_file(delta, target, uri):
    (add,) = delta.adds(3)
    (delta.path / add["path"]).rename(target)
    delta.edit(3, "add", lambda add: add.update(path=uri))


def add_vector(delta, target, uri):
    (vector,) = vector_file(target, [0])
    delta.edit(3, "add", lambda add: add.update(deletionVector={**vector, "pathOrInlineDv": uri}))


def move_sidecar(delta, target, uri):
    (sidecar,) = delta.log.glob("_sidecars/*")
    sidecar.rename(target)
    (checkpoint,) = delta.log.glob("*.checkpoint.*.json")
    checkpoint.write_text(checkpoint.read_text().replace(f'"{sidecar.name}"', json.dumps(uri)))


@pytest.fixture(params=[move_data_file, add_vector, move_sidecar])
def point(request, delta, sail):
    """Writes a table, and returns a way to have its log name a file somewhere else."""
    features = {
        "enableDeletionVectors": "true",
        "checkpointPolicy": "v2",
        "checkpointInterval": "2",
    }
    name = sail.create(delta, "id INT", **features)
    sail.run(*(f"INSERT INTO {name} VALUES ({number})" for number in (1, 2, 3)))
    return lambda target, uri: request.param(delta, target, uri)


@pytest.mark.parametrize(
    "spell",
    ["file://{top}/lake-old/f", "file://{top}/lake/../lake-old/f", "file://{top}/lake/link/f"],
)
def test_a_path_outside_the_storage_is_an_error_whatever_the_filter(
    disk_db, tmp_path, delta, delta_catalog, point, spell
):
    outside = tmp_path / "lake-old"
    outside.mkdir()
    (tmp_path / "lake" / "link").symlink_to(outside)
    point(outside / "f", spell.format(top=tmp_path))
    table = delta_catalog.register(delta.path)
    # A wider storage may read it, and leaves it in the cache.
    wider = DeltaCatalog.on_disk(disk_db, tmp_path).register(delta.path)
    assert disk_db.column(f"SELECT id FROM {wider} WHERE id < 3 ORDER BY id") == [1, 2]

    for query in (f"SELECT count(*) FROM {table}", f"SELECT * FROM {table} WHERE id = 99"):
        assert disk_db.failure(query).code == "PERMISSION_DENIED"


@pytest.mark.parametrize("parent", ["..", "%2E%2E"])
def test_a_relative_path_cannot_climb_out(disk_db, tmp_path, delta, delta_catalog, parent):
    (add,) = delta.append({"id": [1]}).adds(0)
    (delta.path / add["path"]).rename(tmp_path / "f")
    delta.edit(0, "add", lambda add: add.update(path=f"{parent}/{parent}/f"))

    failure = disk_db.failure(f"SELECT * FROM {delta_catalog.register(delta.path)}")
    assert failure.code == "PERMISSION_DENIED"


def test_a_presigned_url_is_neither_fetched_nor_shown(disk_skein, disk_db, tmp_path, delta, point):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host, port = listener.getsockname()
        point(tmp_path / "f", f"http://{host}:{port}/f?X-Amz-Signature={SIGNATURE}")

        failure = disk_db.failure(f"SELECT * FROM {delta}")

        assert select.select([listener], [], [], 0)[0] == [], "the server connected"
    assert (failure.code, failure.lacks("HTTP address")) == ("PERMISSION_DENIED", [])
    assert SIGNATURE not in failure.message + disk_skein.log.read_text()
