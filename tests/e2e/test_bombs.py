"""Small files that stand for huge data or endless nesting are refused, and the server lives on.

The limits on Kafka's batches and on messages' schemas have Rust tests.
"""

import gzip
import json
import struct

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest

from support.delta import DeltaFolder

MIB = 1 << 20
CODECS = ["gzip", "zstd"]


@pytest.fixture(scope="module")
def server(module_skein):
    """Not a shared one, since a fault here ends the process."""
    return module_skein


@pytest.fixture
def db(server):
    with server.connect() as client:
        yield client
        assert client.value("SELECT 1") == 1


def check_refused(db, table, words, code="RESOURCE_EXHAUSTED"):
    failure = db.failure(f"SELECT * FROM {table}")
    assert (failure.code, failure.lacks(words)) == (code, []), failure.message


def pack(codec, data):
    return pa.compress(data, codec, asbytes=True)


def bomb(codec, start, unit):
    """`start`, and then 8 GiB of `unit`. Both codecs allow one stream after another."""
    return pack(codec, start) + pack(codec, unit * (8 * MIB // len(unit))) * 1024


def saved(path, data):
    path.write_bytes(data)
    return path


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def long(number):
    return varint(2 * number)


def sized(data):
    return long(len(data)) + data


def nested(depth, wrap, leaf):
    for _ in range(depth):
        leaf = wrap(leaf)
    return leaf


def deep_table(depth):
    """One row, whose number lies within so many structs."""
    column = nested(depth, lambda inner: pa.StructArray.from_arrays([inner], ["f"]), pa.array([7]))
    return pa.table({"id": [1], "f": column})


def count_of_f(db, table):
    return db.value(f"SELECT count(DISTINCT f) FROM {table}")


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(
    ("function", "start", "unit"),
    [
        ("read_csv", b"a,b\n1,", b"x"),
        ("read_csv", b'a,b\n1,"', b"x" * 1023 + b"\n"),
        ("read_json", b'{"a": "', b"x"),
    ],
    ids=["a line", "a quoted field", "a string"],
)
def test_an_endless_record(db, tmp_path, codec, function, start, unit):
    path = saved(tmp_path / "bomb", bomb(codec, start, unit))
    check_refused(db, f"{function}('{path}')", "longer than 64 MiB")


@pytest.mark.parametrize("codec", CODECS)
def test_text_that_inflates_without_end(db, tmp_path, codec):
    path = saved(tmp_path / "bomb", bomb(codec, b"title", b"x"))
    check_refused(db, f"read_csv('{path}', skip => 1)", "more than 500 times its size")


def test_empty_objects_that_stand_for_wide_rows(db, tmp_path):
    wide = {f"s{n}": dict.fromkeys(map(str, range(200)), "x") for n in range(100)}
    text = json.dumps(wide).encode() + b"\n{}" * 200_000
    path = saved(tmp_path / "bomb", gzip.compress(text))
    check_refused(db, f"read_json('{path}')", "more than 64000000 NULLs", "DATA_LOSS")


@pytest.mark.parametrize("opening", [b"[", b'{"a":'])
def test_endlessly_nested_json(db, tmp_path, opening):
    path = saved(tmp_path / "deep", b'{"a":' + opening * 100_000)
    check_refused(db, f"read_json('{path}')", "nested more than 128 deep", "DATA_LOSS")


def test_an_orc_list_of_long_runs(db, tmp_path):
    count = 70_000_000
    items = pa.repeat(pa.scalar(0, pa.int8()), count)
    table = pa.table({"v": pa.ListArray.from_arrays([0, count], items)})
    pyarrow.orc.write_table(table, tmp_path / "bomb", compression="zstd")
    check_refused(db, f"read_orc('{tmp_path}/bomb')", "inflates to more than 512 MiB")


def test_an_orc_string_of_many_chunks(db, tmp_path):
    offsets = pa.py_buffer(struct.pack("<ii", 0, 520 * MIB))
    zeros = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(bytes(520 * MIB))])
    pyarrow.orc.write_table(pa.table({"v": zeros}), tmp_path / "bomb", compression="zstd")
    check_refused(db, f"read_orc('{tmp_path}/bomb')", "inflates to more than 512 MiB")


def test_the_depth_of_an_orc_schema(db, tmp_path):
    for depth in 48, 49:
        pyarrow.orc.write_table(deep_table(depth), tmp_path / str(depth))
    assert count_of_f(db, f"read_orc('{tmp_path}/48')") == 1
    check_refused(db, f"read_orc('{tmp_path}/49')", "nested more than 48 deep")


@pytest.mark.parametrize("kind", ["orc", "parquet"])
def test_a_map_counts_as_two_levels(db, tmp_path, kind):
    write = getattr(pa, kind).write_table
    for depth in 24, 25:
        maps = nested(depth, lambda inner: pa.MapArray.from_arrays([0, 1], ["k"], inner), [7])
        write(pa.table({"f": maps}), tmp_path / str(depth))
    assert db.value(f"SELECT cardinality(f) FROM read_{kind}('{tmp_path}/24')") == 1
    check_refused(db, f"read_{kind}('{tmp_path}/25')", "nested more than 48 deep")


def thrift(**fields):
    """A struct in Thrift's compact protocol. `_3` is field 3, and bytes are a struct."""
    encoded = b""
    for name, value in fields.items():
        if isinstance(value, int):
            kind, data = 5, long(value)
        elif isinstance(value, str):
            kind, data = 8, varint(len(value)) + value.encode()
        elif isinstance(value, list):
            of_integers = value and isinstance(value[0], int)
            items = b"".join(map(long, value) if of_integers else value)
            kind, data = 9, (b"\xf5" if of_integers else b"\xfc") + varint(len(value)) + items
        else:
            kind, data = 12, value
        encoded += bytes([kind]) + long(int(name[1:])) + data
    return encoded + b"\0"


def parquet_file(depth, codec=0, claimed=4, data=b"\7\0\0\0"):
    """One row, in one page, whose INT32 lies within so many required structs."""
    page = thrift(_1=0, _2=claimed, _3=len(data), _5=thrift(_1=1, _2=0, _3=3, _4=3)) + data
    column = thrift(_1=1, _2=[0], _4=codec, _5=1, _6=claimed, _7=len(page), _9=4)
    footer = thrift(
        _1=1,
        _2=[thrift(_3=0, _4="f", _5=1)] * (depth + 1) + [thrift(_1=1, _3=0, _4="f")],
        _3=1,
        _4=[thrift(_1=[thrift(_2=4, _3=column)], _2=claimed, _3=1)],
    )
    return b"PAR1" + page + footer + struct.pack("<i", len(footer)) + b"PAR1"


SNAPPY, GZIP = 1, 2
# A flat column is decoded by `connectors/pages`, and a nested one by the `parquet` crate.
PARQUET_DEPTHS = [0, 1]


@pytest.mark.parametrize("depth", PARQUET_DEPTHS)
def test_a_parquet_page_that_claims_two_gigabytes(db, tmp_path, depth):
    path = saved(tmp_path / "bomb", parquet_file(depth, SNAPPY, claimed=2000 * MIB))
    check_refused(db, f"read_parquet('{path}')", "a page inflates to 2000 MiB")


@pytest.mark.parametrize("depth", PARQUET_DEPTHS)
def test_a_parquet_page_that_inflates_past_its_claim(db, tmp_path, depth):
    path = saved(tmp_path / "bomb", parquet_file(depth, GZIP, data=bomb("gzip", b"", b"\0")))
    check_refused(db, f"read_parquet('{path}')", "more than its header says", "DATA_LOSS")


def test_the_depth_of_a_parquet_schema(db, tmp_path):
    def table(depth):
        return f"read_parquet('{saved(tmp_path / str(depth), parquet_file(depth))}')"

    assert count_of_f(db, table(48)) == 1
    for depth in 49, 255:
        check_refused(db, table(depth), "nested more than 48 deep")
    check_refused(db, table(100_000), "more than 256 levels deep")


def iceberg_table(folder, kind='"int"', manifest_list=None):
    """The text of a metadata file. `kind` is text too, since `json` cannot write a deep one."""
    schema = {"type": "struct", "schema-id": 0}
    schema["fields"] = [{"id": 1, "name": "f", "required": False, "type": "KIND"}]
    table = {"format-version": 1, "location": str(folder), "last-updated-ms": 1}
    table |= {"last-column-id": 1, "schema": schema, "partition-spec": []}
    if manifest_list:
        snapshot = {"snapshot-id": 1, "timestamp-ms": 1, "manifest-list": str(manifest_list)}
        table |= {"current-snapshot-id": 1, "snapshots": [snapshot]}
    return json.dumps(table).replace('"KIND"', kind).encode()


def iceberg_scan(folder, metadata):
    return f"iceberg_scan('{saved(folder / 'v1.metadata.json', metadata)}')"


def avro_file(schema, codec, block):
    """Of one record."""
    header = [b"avro.schema", json.dumps(schema).encode(), b"avro.codec", codec]
    marker = bytes(range(16))
    start = b"Obj\1" + long(2) + b"".join(map(sized, header)) + long(0) + marker
    return start + long(1) + sized(block) + marker


def list_of(manifest):
    kinds = {"manifest_path": "string", "manifest_length": "long"}
    kinds |= {"partition_spec_id": "int", "added_snapshot_id": "long"}
    fields = [{"name": name, "type": kind} for name, kind in kinds.items()]
    entry = sized(bytes(manifest)) + long(manifest.stat().st_size) + long(0) + long(1)
    schema = {"type": "record", "name": "manifest_file", "fields": fields}
    return saved(manifest.with_name("list.avro"), avro_file(schema, b"null", entry))


def test_gzipped_iceberg_metadata(db, tmp_path):
    table = iceberg_scan(tmp_path, bomb("gzip", b'{"snapshots": [', b"0,"))
    check_refused(db, table, "inflates to more than 128 MiB")


@pytest.mark.parametrize("role", ["list", "manifest"])
@pytest.mark.parametrize("danger", ["inflates", "levels deep"])
def test_an_iceberg_manifest_or_list(db, tmp_path, role, danger):
    endless = {"type": "record", "name": "r", "fields": [{"name": "f", "type": "r"}]}
    schema = "bytes" if danger == "inflates" else endless
    path = saved(tmp_path / "bomb.avro", avro_file(schema, b"zstandard", bomb("zstd", b"", b"\0")))
    metadata = iceberg_table(tmp_path, manifest_list=path if role == "list" else list_of(path))
    check_refused(db, iceberg_scan(tmp_path, metadata), danger)


def iceberg_lists(depth):
    level = '{{"type": "list", "element-id": {}, "element-required": false, "element": '
    return "".join(map(level.format, range(2, depth + 2))) + '"int"' + "}" * depth


def test_the_depth_of_an_iceberg_schema(db, tmp_path):
    def table(depth):
        folder = tmp_path / str(depth)
        folder.mkdir()
        return iceberg_scan(folder, iceberg_table(folder, iceberg_lists(depth)))

    assert count_of_f(db, table(48)) == 0
    for depth in 49, 123:
        check_refused(db, table(depth), "nested more than 48 deep")
    check_refused(db, table(100_000), "recursion limit", "DATA_LOSS")


def delta_arrays(folder, depth):
    table = DeltaFolder(folder).append({"id": [1]})
    kind = (
        '{"type": "array", "containsNull": true, "elementType": ' * depth + '"long"' + "}" * depth
    )
    field = f'{{"name": "f", "nullable": true, "metadata": {{}}, "type": {kind}}}'
    schema = f'{{"type": "struct", "fields": [{field}]}}'
    table.edit(0, "metaData", lambda action: action.update(schemaString=schema))
    return table


def test_the_depth_of_a_delta_schema(db, tmp_path):
    def table(depth):
        return delta_arrays(tmp_path / str(depth), depth)

    assert count_of_f(db, table(48)) == 0
    for depth in 49, 124:
        check_refused(db, table(depth), "nested more than 48 deep")
    check_refused(db, table(100_000), "too deeply nested", "INVALID_ARGUMENT")
