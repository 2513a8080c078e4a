"""What a client sends or leaves open is refused past a stated limit, and harms nobody else."""

import struct
from concurrent.futures import ThreadPoolExecutor

import grpc
import pyarrow as pa
import pytest

from support import protobuf
from support.flight import pack

ZEROS = pa.record_batch({"n": pa.repeat(0, 1 << 20)})


def ingest(bare, table, schema, header, body):
    command = pack("CommandStatementIngest", {1: protobuf.encode({1: 1, 2: 1}), 2: table})
    return bare.put(command, schema, protobuf.encode({2: header, 1000: body}))


def message(batch, compression=None):
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
        writer.write(batch)
    _schema, rows = pa.ipc.MessageReader.open_stream(sink.getvalue())
    return bytes(rows.metadata), bytes(rows.body)


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_a_compressed_batch_is_taken_at_its_true_size_only(db, bare, name, compression):
    header, body = message(ZEROS, compression)
    true_size = struct.pack("<q", ZEROS.nbytes)
    assert body.count(true_size) == 1

    def claiming(size):
        changed = body.replace(true_size, struct.pack("<q", size))
        return ingest(bare, name, ZEROS.schema, header, changed)

    assert claiming(1 << 60) == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert claiming(64) == grpc.StatusCode.INVALID_ARGUMENT
    assert claiming(ZEROS.nbytes) == grpc.StatusCode.OK
    assert db.value(f"SELECT count(*) FROM {name} WHERE n = 0") == ZEROS.num_rows


def test_a_batch_of_more_rows_than_bytes_is_refused(bare, name):
    nothing = pa.record_batch({"n": pa.Array.from_buffers(pa.null(), 1 << 30, [None])})

    outcome = ingest(bare, name, nothing.schema, *message(nothing))

    assert outcome == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_batch_whose_body_is_cut_short_is_refused(bare, name):
    header, body = message(ZEROS)

    assert ingest(bare, name, ZEROS.schema, header, body[:100]) == grpc.StatusCode.INVALID_ARGUMENT


def test_a_schema_of_great_depth_is_refused(bare, name):
    """pyarrow writes no deeper one."""
    deep = pa.int32()
    for _ in range(100):
        deep = pa.list_(deep)
    command = pack("CommandStatementIngest", {1: protobuf.encode({1: 1, 2: 1}), 2: name})

    assert bare.put(command, pa.schema({"n": deep})) == grpc.StatusCode.INVALID_ARGUMENT


def test_text_of_more_than_16_mib_is_refused(wire):
    with pytest.raises(pa.ArrowException, match="16 MiB"):
        wire.prepare("SELECT 1" + " " * (16 << 20))


def test_a_session_can_keep_only_so_many_statements_prepared(db, wire):
    with ThreadPoolExecutor(4) as threads:
        handles = list(threads.map(lambda _: wire.prepare("BEGIN").handle, range(10_000)))

    with pytest.raises(pa.ArrowException, match="at most 10000 open prepared statements"):
        wire.prepare("BEGIN")
    assert db.value("SELECT 1") == 1

    wire.close_prepared(handles[0])
    wire.prepare("BEGIN")
    wire.close_session()
