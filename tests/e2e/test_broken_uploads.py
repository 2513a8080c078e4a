"""An upload that ends in any way but success leaves nothing behind."""

import time
from functools import partial

import grpc
import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi

from support import protobuf
from support.flight import pack

BATCH = pa.record_batch({"id": pa.array(range(10, 1010), pa.int32()), "name": ["duck"] * 1000})

# What to do if the table is missing, and if it exists, as FlightSql.proto numbers them.
MODES = {"create": {1: 1, 2: 1}, "append": {1: 2, 2: 2}, "replace": {1: 1, 2: 3}}


@pytest.fixture(params=[*MODES, "executemany"])
def write(request, birds):
    """The kind of write, and its table. Only `create` has a table that does not exist."""
    return request.param, f"{birds}_new" if request.param == "create" else birds


@pytest.fixture
def command(bare, write):
    kind, table = write
    if kind in MODES:
        return pack("CommandStatementIngest", {1: protobuf.encode(MODES[kind]), 2: table})
    handle = bare.prepare(f"INSERT INTO {table} VALUES (?, ?)")
    return pack("CommandPreparedStatementUpdate", {1: handle})


def assert_nothing_was_written(db, birds):
    # No call says that the server has seen the upload break, and a wrong commit takes a moment.
    time.sleep(0.2)
    db.wait_until_all_is_freed()
    assert db.column(f"SELECT id FROM {birds} ORDER BY id") == [1, 2, 3]
    assert db.failure(f"SELECT * FROM {birds}_new").code == "NOT_FOUND"


def send_the_first_half(bare, upload):
    upload.send_batch(BATCH)
    # A later call on the same connection is answered only once the batch has arrived.
    bare.prepare("SELECT 1")


def test_an_upload_that_finishes_writes_both_halves(db, bare, write, command):
    _, table = write
    with bare.upload(command, BATCH.schema) as upload:
        send_the_first_half(bare, upload)
        upload.send_batch(BATCH)

        assert upload.finish() == grpc.StatusCode.OK

    assert db.value(f"SELECT count(*) FROM {table} WHERE name = 'duck'") == 2000


def test_cancelled(db, bare, birds, command):
    with bare.upload(command, BATCH.schema) as upload:
        send_the_first_half(bare, upload)
        upload.cancel()

    assert_nothing_was_written(db, birds)


def test_connection_lost(db, bare, birds, command):
    with bare.upload(command, BATCH.schema) as upload:
        send_the_first_half(bare, upload)
        bare.close()

    assert_nothing_was_written(db, birds)


def test_deadline_passed(db, bare, birds, command):
    with bare.upload(command, BATCH.schema, timeout=1) as upload:
        upload.send_batch(BATCH)

        assert upload.outcome() == grpc.StatusCode.DEADLINE_EXCEEDED

    assert_nothing_was_written(db, birds)


def test_bytes_that_are_not_arrow(db, bare, birds, command):
    with bare.upload(command, BATCH.schema) as upload:
        send_the_first_half(bare, upload)
        upload.send_last(protobuf.encode({2: b"this is not an Arrow message"}))

        assert upload.finish() == grpc.StatusCode.INVALID_ARGUMENT

    assert_nothing_was_written(db, birds)


def test_the_source_of_an_adbc_upload_fails(skein, db, birds, write):
    def batches():
        yield BATCH
        time.sleep(0.2)
        raise OSError("the disk went away")

    kind, table = write
    rows = pa.RecordBatchReader.from_batches(BATCH.schema, batches())

    with skein.connect() as loader, loader.connection.cursor() as cursor:
        load = partial(cursor.adbc_ingest, table, mode=kind)
        if kind == "executemany":
            load = partial(cursor.executemany, f"INSERT INTO {table} VALUES (?, ?)")
        with pytest.raises(dbapi.Error, match="the disk went away"):
            load(rows)

    assert_nothing_was_written(db, birds)
