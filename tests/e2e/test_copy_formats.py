"""Every type goes out and in through each format and store, with pyarrow on the other side."""

import base64
import gzip
import io
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal
from math import inf, nan

import pyarrow as pa
import pytest
import zstandard
from pyarrow import orc, parquet

from support import file_formats
from support.file_formats import FORMATS
from support.skein import Skein
from support.stores import Store

HEIGHT = 8
MOMENTS = [
    datetime(2024, 2, 29, 12, 30, 45, 123456),
    datetime(1970, 1, 1),
    datetime(1969, 12, 31, 23, 59, 59, 500000),
    datetime(1969, 12, 31, 23, 59, 58, 999999),
    datetime(1901, 5, 6, 7, 8, 9, 1),
    datetime(2014, 12, 31, 23, 59, 59, 250000),
    datetime(2200, 1, 1),
]
TEXTS = ['say "honk", twice', "a\nb\r\nc", "", "NULL", " 鵝 🪿\t", "\\.", "\\x61;|"]
NEST = pa.struct({"eggs": pa.list_(pa.int32()), "site": pa.struct({"name": pa.string()})})
RING = pa.struct({"on": pa.date32(), "grams": pa.decimal128(6, 2), "code": pa.binary()})
NESTS = [
    [{"eggs": [1, None], "site": {"name": "reeds"}}, None, {"eggs": None, "site": None}],
    [],
    [{"eggs": [], "site": {"name": None}}],
    [None],
]


def signed(bits):
    return [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 0, -1]


def decimals(*texts):
    return list(map(Decimal, texts))


# Each column's SQL type, if it has one, its Arrow type, and the values that come before its NULLs.
COLUMNS = {
    "id": ("BIGINT", pa.int64(), list(range(HEIGHT))),
    "flag": ("BOOLEAN", pa.bool_(), [True, False]),
    "i8": ("TINYINT", pa.int8(), signed(8)),
    "i16": ("SMALLINT", pa.int16(), signed(16)),
    "i32": ("INT", pa.int32(), signed(32)),
    "i64": ("BIGINT", pa.int64(), signed(64)),
    "u8": ("TINYINT UNSIGNED", pa.uint8(), [0, 2**8 - 1]),
    "u16": ("SMALLINT UNSIGNED", pa.uint16(), [0, 2**16 - 1]),
    "u32": ("INT UNSIGNED", pa.uint32(), [0, 2**32 - 1]),
    "u64": ("BIGINT UNSIGNED", pa.uint64(), [0, 2**64 - 1]),
    "f32": ("REAL", pa.float32(), [nan, inf, -inf, -0.0, 0.1, 3.4028234e38, 1e-45]),
    "f64": ("FLOAT", pa.float64(), [nan, inf, -inf, -0.0, 0.1, 1.7976931348623157e308, 5e-324]),
    "money": ("DECIMAL(9,2)", pa.decimal128(9, 2), decimals("-0.50", "9999999.99", "0", "1.23")),
    "whole": ("DECIMAL(38,0)", pa.decimal128(38, 0), decimals("9" * 38, "-" + "9" * 38)),
    "fine": ("DECIMAL(38,37)", pa.decimal128(38, 37), decimals("-9." + "9" * 37, "1e-37")),
    "words": ("TEXT", pa.string(), TEXTS),
    "bytes": ("BYTEA", pa.binary(), [b"\x00\xff\n", b"", b"\\x61"]),
    "day": ("DATE", pa.date32(), [date(2024, 2, 29), date(1969, 12, 31), date.min, date.max]),
    "clock": ("TIME", pa.time64("us"), [time.min, time.max, time(9, 5, 0, 500000)]),
    "micros": ("TIMESTAMP", pa.timestamp("us"), MOMENTS),
    "nanos": ("TIMESTAMP(9)", pa.timestamp("ns"), [1709209845123456789, 1, -1, -1500000001]),
    "zoned": ("TIMESTAMPTZ", pa.timestamp("us", "UTC"), [at.replace(tzinfo=UTC) for at in MOMENTS]),
    "span": (
        "INTERVAL",
        pa.month_day_nano_interval(),
        [(14, -3, 14706 * 10**9), (0, 0, 0), (-1, 1, -1), (0, 0, 100 * 3600 * 10**9)],
    ),
    "numbers": ("INT[]", pa.list_(pa.int32()), [[1, None, 3], [], [None]]),
    "lines": ("TEXT[]", pa.list_(pa.string()), [TEXTS, [None, "null"]]),
    "grid": ("FLOAT[][]", pa.list_(pa.list_(pa.float64())), [[[nan, -inf], None, [], [None]]]),
    "ring": (
        'STRUCT<"on" DATE, grams DECIMAL(6,2), code BYTEA>',
        RING,
        [{"on": date(1960, 1, 2), "grams": Decimal("-1.50"), "code": b"\xfe"}, {}],
    ),
    "nests": ("STRUCT<eggs INT[], site STRUCT<name TEXT>>[]", pa.list_(NEST), NESTS),
    "tags": (None, pa.map_(pa.string(), pa.int64()), [[("a", 1), ('"', None)], []]),
    "colonies": (None, pa.map_(pa.int32(), pa.list_(NEST)), [[*enumerate([*NESTS, None])]]),
    "document": ("JSON", pa.string(), ['{"a": [1, null]}', "[]", "1.50"]),
    "uuid": ("UUID", pa.string(), ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"]),
}
ROWS = pa.table(
    {
        name: pa.array(values + [None] * (HEIGHT - len(values)), kind)
        for name, (_, kind, values) in COLUMNS.items()
    }
)
PLAIN = ROWS.select(["id", "flag", "i64", "f64", "whole", "words", "day", "micros", "zoned"])

every_format = pytest.mark.parametrize("extension", FORMATS)


@pytest.fixture(scope="module")
def allowed(tmp_path_factory):
    return tmp_path_factory.mktemp("allowed")


@pytest.fixture(scope="module")
def skein(tmp_path_factory, allowed, cloud_variables):
    """Has `ROWS` as the table `everything`."""
    home = tmp_path_factory.mktemp("skein")
    with Skein(home, ["--allow-path", allowed], variables=cloud_variables) as server:
        with server.connect() as db:
            create_empty(db, "everything")
            db.ingest("everything", ROWS, "append")
        yield server


@pytest.fixture
def disk(allowed):
    return Store.local(allowed)


@pytest.fixture(params=["s3", "gcs", "azure", "disk"])
def store(request, db, name, s3, gcs, azure, disk):
    chosen = {"s3": s3, "gcs": gcs, "azure": azure, "disk": disk}[request.param]
    db.run(chosen.storage_sql(f"{name}_storage"))
    return chosen


def create_empty(db, table):
    """Only ingest can make a map, and only SQL a column of JSON or UUID."""
    db.ingest(table, ROWS.drop_columns(["document", "uuid"]))
    db.run(f"TRUNCATE {table}")
    db.run(f"ALTER TABLE {table} ADD document JSON", f"ALTER TABLE {table} ADD uuid UUID")


def shown(rows):
    """Equal only if the values are the same, NaN and -0 included."""
    return {name: repr(rows[name].to_pylist()) for name in rows.column_names}


def selected(db, source, like=ROWS):
    rows = db.arrow(f"SELECT {', '.join(like.column_names)} FROM {source} ORDER BY id")
    return shown(file_formats.restored(rows, like.schema))


@every_format
def test_pyarrow_reads_what_copy_wrote_and_so_does_copy(db, store, name, extension):
    path = f"{store.url}/out.{extension}"
    create_empty(db, name)

    assert db.count(f"COPY everything TO '{path}'") == HEIGHT
    assert db.count(f"COPY {name} FROM '{path}'") == HEIGHT

    written = file_formats.read(store.files()[f"out.{extension}"], extension, ROWS.schema)
    assert shown(written) == shown(ROWS)
    assert selected(db, name) == shown(ROWS)


@every_format
def test_copy_and_queries_read_what_pyarrow_wrote(db, store, name, extension):
    path = f"{store.url}/in.{extension}"
    store.put(f"in.{extension}", file_formats.write(ROWS, extension))
    create_empty(db, name)

    assert db.count(f"COPY {name} FROM '{path}'") == HEIGHT

    assert selected(db, name) == shown(ROWS)
    inferred = ROWS if extension in ("parquet", "orc") else PLAIN
    assert selected(db, f"'{path}'", inferred) == shown(inferred)


@every_format
def test_an_external_table_reads_each_declared_type(db, disk, name, extension):
    declared = {column: sql for column, (sql, _, _) in COLUMNS.items() if sql}
    rows = ROWS.select(list(declared))
    disk.put("in", file_formats.write(rows, extension))

    db.run(
        f"""CREATE EXTERNAL TABLE public.{name} ({", ".join(map(" ".join, declared.items()))})
            STORED AS {extension.removesuffix("l")} LOCATION '{disk.url}/in'"""
    )

    assert selected(db, name, rows) == shown(rows)


@every_format
def test_no_rows_make_a_file_that_loads_none(db, disk, name, extension):
    path = f"{disk.url}/out.{extension}"
    create_empty(db, name)

    assert db.count(f"COPY {name} TO '{path}'") == 0

    assert list(disk.files()) == [f"out.{extension}"]
    assert db.count(f"COPY {name} FROM '{path}'") == 0


@pytest.mark.parametrize("extension", ["parquet", "orc"])
@pytest.mark.parametrize("codec", [None, "none", "gzip", "zstd", "snappy"])
def test_a_columnar_file_has_the_codec_asked_for(db, disk, extension, codec):
    option = f"(COMPRESSION {codec})" if codec else ""

    db.run(f"COPY everything TO '{disk.url}/out.{extension}' {option}")

    (data,) = disk.files().values()
    if extension == "orc":
        used = orc.ORCFile(pa.BufferReader(data)).compression.replace("ZLIB", "GZIP")
    else:
        used = parquet.read_metadata(pa.BufferReader(data)).row_group(0).column(0).compression
    assert used == {None: "ZSTD", "none": "UNCOMPRESSED"}.get(codec, str(codec).upper())
    assert shown(file_formats.read(data, extension, ROWS.schema)) == shown(ROWS)


@pytest.mark.parametrize(
    ("extension", "codec"),
    [
        *(("parquet", codec) for codec in ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]),
        *(("orc", codec) for codec in ["snappy", "zlib", "zstd", "lz4"]),
    ],
)
def test_each_codec_of_pyarrows_is_read(db, disk, extension, codec):
    disk.put(f"in.{extension}", file_formats.write(ROWS, extension, compression=codec))

    assert selected(db, f"'{disk.url}/in.{extension}'") == shown(ROWS)


def unzstd(data):
    reader = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data), read_across_frames=True)
    return reader.read()


@pytest.mark.parametrize("extension", ["csv", "jsonl"])
@pytest.mark.parametrize(
    ("suffix", "compress", "decompress"),
    [("gz", gzip.compress, gzip.decompress), ("zst", zstandard.compress, unzstd)],
    ids=["gzip", "zstd"],
)
def test_text_is_compressed_by_its_extension(
    db, disk, name, extension, suffix, compress, decompress
):
    theirs, ours = f"in.{extension}.{suffix}", f"out.{extension}.{suffix}"
    disk.put(theirs, compress(file_formats.write(ROWS, extension)))
    create_empty(db, name)

    db.run(f"COPY {name} FROM '{disk.url}/{theirs}'", f"COPY {name} TO '{disk.url}/{ours}'")

    written = file_formats.read(decompress(disk.files()[ours]), extension, ROWS.schema)
    assert shown(written) == shown(ROWS)


@pytest.fixture(scope="module")
def noise(skein):
    """The table `noise`, which in any format is more than two parts of an upload."""
    generator = random.Random(1)
    texts = [base64.b64encode(generator.randbytes(4000)).decode() for _ in range(4300)]
    rows = pa.table({"id": range(len(texts)), "text": texts})
    with skein.connect() as db:
        db.ingest("noise", rows.to_reader(500))
    return rows


@pytest.mark.parametrize(
    ("store", "extension"),
    [("s3", "parquet"), ("gcs", "orc"), ("azure", "csv"), ("disk", "jsonl")],
    indirect=["store"],
)
def test_a_file_of_several_parts_is_whole(db, store, name, noise, extension):
    path = f"{store.url}/out.{extension}"
    db.run(f"CREATE TABLE {name} (id BIGINT, text TEXT)")

    assert db.count(f"COPY noise TO '{path}'") == len(noise)
    assert db.count(f"COPY {name} FROM '{path}'") == len(noise)

    (data,) = store.files().values()
    assert len(data) > 16 << 20
    assert file_formats.read(data, extension, noise.schema).equals(noise)
    assert db.arrow(f"SELECT * FROM {name}").sort_by("id").cast(noise.schema).equals(noise)
