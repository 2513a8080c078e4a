"""Just enough of Protocol Buffers for Flight SQL's messages, whose fields go by number here."""

from collections.abc import Iterator, Mapping, Sequence
from io import BytesIO

_VARINT = 0
_LENGTH_DELIMITED = 2

Value = int | str | bytes
Fields = Mapping[int, Value | Sequence[Value] | None]


def encode(fields: Fields) -> bytes:
    """A list is a repeated field, and None an absent one. A nested message is given as bytes."""
    return b"".join(
        _field(number, value)
        for number, values in fields.items()
        for value in ([values] if isinstance(values, Value) else values or [])
    )


def bytes_field(message: bytes, number: int) -> bytes:
    return next(_repeated(message, number), b"")


def int_field(message: bytes, number: int) -> int:
    """Negative values come back as their 64-bit two's complement."""
    value = dict(_decode(message)).get(number, 0)
    assert isinstance(value, int)
    return value


def map_field(message: bytes, number: int) -> dict[str, bytes]:
    """A map from strings to messages."""
    entries = _repeated(message, number)
    return {bytes_field(entry, 1).decode(): bytes_field(entry, 2) for entry in entries}


def _repeated(message: bytes, number: int) -> Iterator[bytes]:
    for found, value in _decode(message):
        if found == number:
            assert isinstance(value, bytes)
            yield value


def _field(number: int, value: Value) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(data)) + data


def _decode(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    stream = BytesIO(message)
    while stream.tell() < len(message):
        number, wire_type = divmod(_read_varint(stream), 8)
        value = _read_varint(stream)
        yield number, value if wire_type == _VARINT else stream.read(value)


def _varint(value: int) -> bytes:
    rest, low = divmod(value, 0x80)
    return bytes([low | 0x80]) + _varint(rest) if rest else bytes([low])


def _read_varint(stream: BytesIO) -> int:
    (byte,) = stream.read(1)
    return byte if byte < 0x80 else byte & 0x7F | _read_varint(stream) << 7
