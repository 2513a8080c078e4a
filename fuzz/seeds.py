"""Writes a few valid inputs for each fuzz target into the folder that is given."""

import datetime
import decimal
import gzip
import io
import json
import re
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet

ROOT = Path(__file__).parent.parent
NOW = datetime.datetime(2024, 2, 29, 12, 30, tzinfo=datetime.UTC)


def varint(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, value: bytes) -> bytes:
    """Of a Protobuf message."""
    return varint(number << 3 | 2) + varint(len(value)) + value


def sized(value: bytes) -> bytes:
    """As Kafka's records have it."""
    return varint(2 * len(value)) + value


def cases(schema: str, writer: str, *messages: bytes) -> Iterator[bytes]:
    """In the form that `src/records.rs` describes."""
    for options in range(4):
        for written in ("", writer):
            yield bytes([options]) + b"\x1e".join([schema.encode(), written.encode(), *messages])


def dialect() -> Iterator[bytes]:
    for path in sorted((ROOT / "tests/sql").glob("*.slt")):
        found = re.findall(r"^(?:statement|query).*\n((?:(?!----).+\n)+)", path.read_text(), re.M)
        yield from (statement.encode() for statement in found[::4])
    for path in sorted((ROOT / "docs").glob("*.md")):
        for script in re.findall(r"```sql\n(.*?)```", path.read_text(), re.S):
            yield from (statement.encode() for statement in script.split(";\n"))


def commands() -> Iterator[bytes]:
    handle = field(1, b"\x09" + bytes(range(8)))
    for name, body in {
        "TicketStatementQuery": handle,
        "CommandPreparedStatementQuery": handle,
        "CommandStatementQuery": field(1, b"SELECT 1"),
        "CommandGetTables": field(1, b"bus") + field(4, b"TABLE") + b"\x28\x01",
        "CommandGetSqlInfo": field(1, b"\x01\x02"),
        "CommandStatementIngest": field(1, b"\x08\x01") + field(2, b"orders"),
    }.items():
        url = f"type.googleapis.com/arrow.flight.protocol.sql.{name}"
        yield field(1, url.encode()) + field(2, body)
    yield field(1, field(1, b"catalog") + field(2, field(1, b"bus")))
    yield field(1, field(3, field(1, field(1, handle))))


def batches() -> Iterator[bytes]:
    def batch(offset: int, attributes: int, records: bytes) -> bytes:
        header = struct.pack(">ibIhiqqqhii", 0, 2, 0, attributes, 0, 1, 1, 7, 0, 0, 1)
        return struct.pack(">qi", offset, len(header) + len(records)) + header + records

    record = sized(b"\0\0\0" + sized(bytes(4)) + sized(b"ab" * 9) + b"\x02" + sized(b"h") * 2)
    snappy = pa.compress(record, "snappy", asbytes=True)
    xerial = b"\x82SNAPPY\0" + struct.pack(">iii", 1, 1, len(snappy)) + snappy
    packed = [(0, record), (1, gzip.compress(record)), (2, snappy), (2, xerial)]
    packed += [(3, pa.compress(record, "lz4", asbytes=True))]
    packed += [(4, pa.compress(record, "zstd", asbytes=True))]
    for codec, records in packed:
        log = batch(1, 16, record) + batch(2, 48, record) + batch(3, codec, records)
        partition = struct.pack(">ihqqiqqi", 0, 0, 9, 9, 1, 7, 1, len(log)) + log
        yield struct.pack(">iih1si", 0, 1, 1, b"t", 1) + partition


def avro() -> Iterator[bytes]:
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    stamp = {"type": "long", "logicalType": "timestamp-micros"}
    examples: list[tuple[Any, Any]] = [
        (["null", "int", "string"], "x"),
        ({"type": "array", "items": "float"}, [1.5, 2.0]),
        ({"type": "map", "values": stamp}, {"k": NOW}),
        ({"type": "enum", "name": "e", "symbols": ["A", "B"], "default": "A"}, "B"),
        ({"type": "fixed", "name": "f", "size": 16, "logicalType": "uuid"}, bytes(16)),
        ({"type": "int", "logicalType": "date"}, NOW.date()),
        (money, decimal.Decimal("12.50")),
        (["null", "r"], {"n": 2, "v": None}),
    ]
    for index, (kind, value) in enumerate(examples):
        fields = [{"name": "n", "type": "int"}, {"name": "v", "type": kind}]
        writer = {"type": "record", "name": "r", "fields": fields}
        added = {"name": "d", "type": "long", "default": 1, "aliases": ["m"]}
        row, message, file = {"n": 1, "v": value}, io.BytesIO(), io.BytesIO()
        fastavro.schemaless_writer(message, writer, row)
        later = json.dumps({**writer, "fields": [*fields, added]})
        yield from cases(json.dumps(writer), later, message.getvalue(), message.getvalue() + b"\2")
        yield from cases(later, json.dumps(writer), message.getvalue())
        fastavro.writer(file, writer, [row] * 2, codec=["null", "deflate"][index % 2])
        yield file.getvalue()


def protobuf() -> Iterator[bytes]:
    known = "timestamp", "duration", "wrappers", "struct"
    imports = "".join(f'import "google/protobuf/{name}.proto";' for name in known)
    for head, fields, value in [
        ('syntax="proto3";', "repeated sint64 v=2;", b"\x01\x02"),
        ('syntax="proto3";', "map<string,double> v=2;", field(1, b"k") + b"\x11" + bytes(8)),
        ('syntax="proto3";', "enum E{A=0;B=1;} oneof o{bytes v=2;E e=3;}", b"ab"),
        ('syntax="proto3";', "M v=2;", b"\x08\x01"),
        ("", 'optional string v=2[default="x"];repeated group G=3{required bool b=1;}', b"x"),
        *(
            (f'syntax="proto3";{imports}', f"google.protobuf.{name} v=2;", b"\x08\x01")
            for name in ("Timestamp", "Duration", "UInt64Value", "Value")
        ),
    ]:
        schema = f"{head}message M{{optional int32 n=1;{fields}}}"
        message = b"\x08\x07" + field(2, value)
        yield from cases(schema, schema.replace("int32", "int64"), message, b"\0" + message)


def json_messages() -> Iterator[bytes]:
    examples: list[tuple[Any, Any]] = [
        ({"type": "array", "items": {"type": "number"}}, [1.5e3, None]),
        ({"type": "string", "format": "date-time"}, NOW.isoformat()),
        ({"oneOf": [{"type": "null"}, {"enum": ["é", "b"]}]}, "é"),
        ({"type": "object", "additionalProperties": {"type": "integer"}}, {"k": 1}),
        ({"allOf": [{"$ref": "#/$defs/d"}]}, {"b": True}),
        ({"$ref": "#"}, {"v": {}}),
    ]
    definitions = {"d": {"type": "object", "properties": {"b": {"type": "boolean"}}}}
    for kind, value in examples:
        schema = json.dumps({"type": "object", "properties": {"v": kind}, "$defs": definitions})
        yield from cases(schema, schema, json.dumps({"v": value}).encode(), b'"a,b"')
    money = "org.apache.kafka.connect.data.Decimal"
    examples = [
        ({"type": "bytes", "name": money, "parameters": {"scale": "2"}}, "BOI="),
        ({"type": "int64", "name": "org.apache.kafka.connect.data.Timestamp"}, 1),
        ({"type": "map", "keys": {"type": "int8"}, "values": {"type": "float"}}, [[1, 2]]),
    ]
    for kind, value in examples:
        described = {"type": "struct", "fields": [{"field": "v", **kind}]}
        yield from cases(
            "", "", json.dumps({"schema": described, "payload": {"v": value}}).encode()
        )


def text() -> Iterator[bytes]:
    for csv in [
        'id,name,price\n1,"a ""b""\nc",1.50\n2,,-1e3\n',
        "sep=;\r\nTitle\r\n\r\nday;sum\r\n31.01.2024;1.234,5\r\n",
        "a\tb\ntrue\t2024-03-10 02:30:00.123+01:00\nfalse\t2024-11-03T01:30:00\n",
        "a|b\n12:30:00|1 year 2 mons 03:04:05\n1:02 PM|P1DT2H\n",
        'a,b\n\\x00ff,"{2024-01-02,NULL}"\n$1,"(1.5,""{x,y}"")"\n',
    ]:
        for options in range(0, 256, 16):
            yield bytes([options]) + csv.encode()
        yield b"\0" + csv.encode("utf-16")
        yield b"\0" + gzip.compress(csv.encode())
    rows = [{"n": 1, "d": "2024-01-02", "s": {"a": 1.5, "b": ["é", None]}}, {"n": 2.5, "l": [{}]}]
    for document in [json.dumps(rows), "\n".join(map(json.dumps, rows))]:
        for options in range(1, 256, 16):
            yield bytes([options]) + document.encode()
        yield b"\1" + pa.compress(document.encode(), "zstd", asbytes=True)


def tables() -> Iterator[pa.Table]:
    columns: list[list[object]] = [
        [True, None, False],
        [1, 2, 3, 5, 1 << 40, None],
        [1.5, None],
        ["a", "é", None, "a"],
        [b"\0", b""],
        [NOW, None],
        [NOW.date()],
        [decimal.Decimal("1.25"), None],
        [[1, None], None, []],
        [{"a": 1, "b": ["x"]}, None],
    ]
    yield from (pa.table({"v": values * 9}) for values in columns)
    yield pa.table({"v": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int16()))})


def written(write: Callable[..., None], table: pa.Table, **options: object) -> bytes:
    file = io.BytesIO()
    write(table, file, **options)
    return file.getvalue()


def orc() -> Iterator[bytes]:
    for table in tables():
        write = pyarrow.orc.write_table
        yield written(write, table, file_version="0.11", dictionary_key_size_threshold=1)
        for codec in "uncompressed", "zlib", "snappy", "lz4", "zstd":
            yield written(write, table, compression=codec)


def parquet() -> Iterator[bytes]:
    for table in tables():
        for index, codec in enumerate(["none"] * 4 + ["snappy", "gzip", "brotli", "zstd", "lz4"]):
            yield written(
                pyarrow.parquet.write_table,
                table,
                compression=codec,
                data_page_version=["1.0", "2.0"][index % 2],
                use_dictionary=index % 4 < 2,
                store_schema=False,
                write_statistics=False,
            )


def main(folder: Path) -> None:
    makers = [avro, batches, commands, dialect, orc, parquet, protobuf, text]
    for target, make in {"json": json_messages, **{make.__name__: make for make in makers}}.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for index, seed in enumerate(make()):
            (folder / target / f"seed-{index}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
