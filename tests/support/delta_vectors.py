"""Deletion vectors of the kinds that no writer at hand produces, built from the Delta protocol."""

import base64
import struct
import zlib
from collections.abc import Collection
from pathlib import Path

from pyroaring import BitMap64

from support.delta import Action

_PORTABLE_MAGIC = 1681511377
_TO_Z85 = bytes.maketrans(
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~",
    b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#",
)


def inline_vector(positions: Collection[int]) -> Action:
    bitmap = _serialise(positions)
    text = base64.b85encode(bitmap, pad=True).translate(_TO_Z85).decode()
    return _descriptor("i", text, None, bitmap, positions)


def vector_file(file: Path, *vectors: Collection[int]) -> list[Action]:
    """Writes them all to one file, and describes each by that file's absolute path."""
    content, descriptors = bytearray([1]), []
    for positions in vectors:
        bitmap = _serialise(positions)
        descriptors.append(_descriptor("p", file.as_uri(), len(content), bitmap, positions))
        content += struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    file.write_bytes(content)
    return descriptors


def _serialise(positions: Collection[int]) -> bytes:
    return struct.pack("<I", _PORTABLE_MAGIC) + BitMap64(positions).serialize()


def _descriptor(
    kind: str, place: str, offset: int | None, bitmap: bytes, positions: Collection[int]
) -> Action:
    return {
        "storageType": kind,
        "pathOrInlineDv": place,
        "offset": offset,
        "sizeInBytes": len(bitmap),
        "cardinality": len(positions),
    }
