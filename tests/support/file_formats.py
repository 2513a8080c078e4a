"""Rows to the bytes of a file and back, by pyarrow and Python's `json`.

A type that a format lacks is text in it, spelled as in docs/text-files.md.
"""

import json
import re
from datetime import date, time
from decimal import Decimal
from typing import Any

import pyarrow as pa
from pyarrow import csv, orc, parquet, types

FORMATS = ["parquet", "orc", "csv", "jsonl"]
"""By their extensions."""

_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
}
_INTERVAL = re.compile(r"(?:(-?\d+) months? ?)?(?:(-?\d+) days? ?)?(?:(-?)(\d+):(\d+):([\d.]+))?")
_NANOSECONDS = 10**9

Value = Any


def stored_type(kind: pa.DataType, extension: str) -> pa.DataType:
    """The type that pyarrow gives a column in Parquet, ORC or CSV."""
    if types.is_interval(kind):
        return pa.string()
    if extension == "csv" and (types.is_nested(kind) or types.is_binary(kind)):
        return pa.string()
    if extension == "orc" and types.is_timestamp(kind):
        return pa.timestamp("ns", kind.tz)
    if extension == "orc":
        return pa.string() if types.is_time(kind) else _WIDER.get(kind, kind)
    return kind


def write(rows: pa.Table, extension: str, **options: Value) -> bytes:
    """CSV gets a header."""
    if extension == "jsonl":
        return "".join(f"{_to_json(row)}\n" for row in _to_dicts(rows)).encode()
    columns = [_to_stored(column, extension) for column in rows.columns]
    writer = {"parquet": parquet.write_table, "orc": orc.write_table, "csv": csv.write_csv}
    output = pa.BufferOutputStream()
    writer[extension](pa.table(columns, rows.column_names), output, **options)
    return bytes(output.getvalue())


def read(data: bytes, extension: str, schema: pa.Schema) -> pa.Table:
    """CSV must have no header. A column that is not of its `stored_type` is an error."""
    if extension == "jsonl":
        rows = [_from_json(line) for line in data.decode().split("\n")[:-1]]
        return pa.Table.from_pylist([_parse(row, pa.struct(schema)) for row in rows], schema)
    stored = pa.schema((field.name, stored_type(field.type, extension)) for field in schema)
    if extension == "csv":
        found = _read_csv(data, stored)
    else:
        found = {"parquet": parquet, "orc": orc}[extension].read_table(pa.BufferReader(data))
    assert found.schema == stored, f"expected\n{stored}\nbut found\n{found.schema}"
    return restored(found, schema)


def restored(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """Gives columns that were widened, or made text, the types of `schema` again."""

    def restore(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
        if types.is_string(kind) or not types.is_string(column.type):
            return column.cast(kind)
        values = column.to_pylist()
        if types.is_nested(kind):
            values = [text and _from_json(text) for text in values]
        return pa.chunked_array([[_parse(value, kind) for value in values]], kind)

    return pa.table([restore(rows[field.name], field.type) for field in schema], schema=schema)


def _read_csv(data: bytes, schema: pa.Schema) -> pa.Table:
    return csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=schema.names),
        csv.ParseOptions(newlines_in_values=True),
        csv.ConvertOptions(
            column_types=schema,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


def _to_dicts(rows: pa.Table | pa.ChunkedArray) -> list[Value]:
    values = rows.to_pylist(maps_as_pydicts="strict")
    return [_spelled(value) for value in values]


def _to_stored(column: pa.ChunkedArray, extension: str) -> pa.ChunkedArray:
    kind = stored_type(column.type, extension)
    if kind == column.type or not types.is_string(kind):
        return column.cast(kind)
    values = _to_dicts(column)
    if types.is_nested(column.type):
        values = [None if value is None else _to_json(value) for value in values]
    return pa.chunked_array([values], kind)


def _to_json(value: Value) -> str:
    return json.dumps(value, ensure_ascii=False)


def _from_json(text: str) -> Value:
    return json.loads(text, parse_float=Decimal, parse_int=Decimal)


def _spelled(value: Value) -> Value:
    """With text in place of whatever JSON lacks."""
    match value:
        case pa.MonthDayNano(months=months, days=days, nanoseconds=nanoseconds):
            minutes, rest = divmod(abs(nanoseconds), 60 * _NANOSECONDS)
            clock = f"{minutes // 60:02}:{minutes % 60:02}:{Decimal(rest) / _NANOSECONDS:012.9f}"
            return f"{months} months {days} days {'-' * (nanoseconds < 0)}{clock}"
        case dict():
            return {key: _spelled(member) for key, member in value.items()}
        case list():
            return [_spelled(item) for item in value]
        case bytes():
            return f"\\x{value.hex()}"
        case date() | time():
            return value.isoformat()
        case Decimal():
            return f"{value:f}"
    return value


def _parse(value: Value, kind: pa.DataType) -> Value:
    """From a value of JSON to one that pyarrow takes for the type."""
    if value is None:
        return None
    if types.is_struct(kind):
        return {field.name: _parse(value[field.name], field.type) for field in kind}
    if types.is_map(kind):
        pairs = value.items() if isinstance(value, dict) else value
        return [(_parse(key, kind.key_type), _parse(item, kind.item_type)) for key, item in pairs]
    if types.is_list(kind):
        return [_parse(item, kind.value_type) for item in value]
    if types.is_interval(kind):
        return _parse_interval(value)
    if types.is_binary(kind):
        assert value.startswith("\\x")
        return bytes.fromhex(value[2:])
    if types.is_time(kind):
        return time.fromisoformat(value)
    if types.is_temporal(kind):
        return pa.scalar(value).cast(kind).as_py()
    if types.is_floating(kind):
        return float(value)
    if types.is_decimal(kind):
        return Decimal(value)
    return int(value) if types.is_integer(kind) else value


def _parse_interval(text: str) -> tuple[int, int, int]:
    found = _INTERVAL.fullmatch(text)
    assert found, f"{text!r} is not an interval"
    months, days, sign, hours, minutes, seconds = found.groups("0")
    nanoseconds = int((int(hours) * 3600 + int(minutes) * 60 + Decimal(seconds)) * _NANOSECONDS)
    return int(months), int(days), -nanoseconds if sign == "-" else nanoseconds
