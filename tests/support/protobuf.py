"""Just enough of Protocol Buffers for Flight SQL's messages, whose fields go by number here."""

from io import BytesIO

_VARINT = 0
_LENGTH_DELIMITED = 2


def encode(*fields: bytes) -> bytes:
    """A message of strings, bytes or messages, numbered from 1."""
    return b"".join(
        _varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(value)) + value
        for number, value in enumerate(fields, start=1)
    )


def bytes_field(message: bytes, number: int) -> bytes:
    value = _decode(message).get(number, b"")
    assert isinstance(value, bytes)
    return value


def int_field(message: bytes, number: int) -> int:
    """Negative values come back as their 64-bit two's complement."""
    value = _decode(message).get(number, 0)
    assert isinstance(value, int)
    return value


def _decode(message: bytes) -> dict[int, int | bytes]:
    fields: dict[int, int | bytes] = {}
    stream = BytesIO(message)
    while stream.tell() < len(message):
        number, wire_type = divmod(_read_varint(stream), 8)
        value = _read_varint(stream)
        fields[number] = value if wire_type == _VARINT else stream.read(value)
    return fields


def _varint(value: int) -> bytes:
    rest, low = divmod(value, 0x80)
    return bytes([low | 0x80]) + _varint(rest) if rest else bytes([low])


def _read_varint(stream: BytesIO) -> int:
    (byte,) = stream.read(1)
    return byte if byte < 0x80 else byte & 0x7F | _read_varint(stream) << 7
