"""Files, folders and globs as tables. pyarrow and Python write them all."""

import gzip
import json
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import dataset, orc, parquet

from support import duck
from support.common import unique
from support.plan import total
from support.skein import Skein

BIRDS = pa.table({"id": [1, 2], "name": ["goose", None]})
ROWS = [(1, "goose"), (2, None)]


@pytest.fixture(scope="module")
def allowed(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def db(tmp_path_factory, allowed):
    with (
        Skein(tmp_path_factory.mktemp("skein"), ["--allow-path", allowed]) as server,
        server.connect() as client,
    ):
        yield client


@pytest.fixture
def folder(allowed):
    folder = allowed / unique("f")
    folder.mkdir()
    return folder


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, pa.Table):
        (orc if path.suffix == ".orc" else parquet).write_table(content, path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))
    return path


@pytest.mark.parametrize(
    ("file", "function", "content"),
    [
        ("birds.parquet", "read_parquet", BIRDS),
        ("birds.orc", "read_orc", BIRDS),
        ("birds.CSV", "read_csv", "id,name\n1,goose\n2,\n"),
        ("birds.tsv.gz", "read_csv", gzip.compress(b"id\tname\n1\tgoose\n2\t\n")),
        ("birds.jsonl.zst", "read_json", pa.compress(b'{"id":1,"name":"goose"}{"id":2}', "zstd")),
    ],
    ids=["parquet", "orc", "csv", "gzip", "zstd"],
)
def test_a_file_is_a_table_by_its_extension_or_by_a_function(db, folder, file, function, content):
    path = write(folder / file, content)
    assert db.rows(f"SELECT birds.id, name FROM '{path}'") == ROWS

    bare = path.rename(folder / "birds")
    assert db.rows(f"SELECT b.id, name FROM {function}('{bare}') b") == ROWS
    assert db.value(f"SELECT count(*) FROM {function}('{bare}')") == 2


@pytest.mark.parametrize(
    ("path", "ids"),
    [
        ("", [1, 2, 3, 4]),
        ("/", [1, 2, 3, 4]),
        ("/*.csv", [1, 2]),
        ("/[b-z].csv", [2]),
        ("/*/?.csv", [3]),
        ("/d*/", [3, 4]),
        ("/**/a.csv", [1, 3, 4]),
        ("/_*.csv", [5]),
        ("/a.csv", [1]),
    ],
)
def test_a_folder_or_a_glob_means_the_files_that_are_not_hidden(db, folder, path, ids):
    files = ["a.csv", "b.csv", "deep/a.csv", "deep/er/a.csv", "_note.csv", ".tmp/a.csv"]
    for number, file in enumerate(files, 1):
        write(folder / file, f"id\n{number}\n")
    write(folder / "_SUCCESS", "")

    assert db.column(f"SELECT id FROM '{folder}{path}' ORDER BY id") == ids


def test_a_name_with_brackets_is_not_taken_for_a_glob(db, folder):
    write(folder / "a[1].csv", "id\n1\n")
    write(folder / "a1.csv", "id\n2\n")

    assert db.column(f"SELECT id FROM '{folder}/a[1].csv'") == [1]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_partition_folders_are_typed_columns_that_prune(db, folder, kind):
    rows = pa.table(
        {
            "id": [1, 2, 3],
            "year": [2023, 2024, None],
            "day": [date(2023, 1, 2), date(2024, 3, 4), date(2024, 3, 4)],
            "code": ["007", "a/b c", "é%"],
        }
    )
    keys = ["year", "day", "code"]
    dataset.write_dataset(rows, folder, format=kind, partitioning=keys, partitioning_flavor="hive")
    assert db.records(f"SELECT * FROM '{folder}' ORDER BY id") == rows.to_pylist()

    (last,) = folder.glob("year=__*/*/*/*")
    # Only the first Parquet file is opened to learn the columns.
    last.write_bytes(b"id\n4\n")
    query = f"SELECT id FROM '{folder}' WHERE year + 1 > 2024 AND code LIKE 'a%'"
    assert db.column(query) == [2]
    assert "files=1/3" in "".join(db.column(f"EXPLAIN {query}"))
    assert db.rows(f"SELECT id, year FROM '{folder}/year=2023'") == [(1, 2023)]


def test_files_that_differ_in_their_columns_are_an_error_or_a_union(db, folder):
    write(folder / "a.parquet", BIRDS)
    other = write(folder / "b.parquet", pa.table({"NAME": ["swan"], "id": [2.5], "wing": [True]}))

    message = db.failure(f"SELECT * FROM '{folder}'").message
    assert str(other) in message
    assert '"wing"' in message
    assert db.rows(
        f"SELECT * FROM read_parquet('{folder}', union_by_name => true) ORDER BY id"
    ) == [
        (1.0, "goose", None),
        (2.0, None, None),
        (2.5, "swan", True),
    ]


def test_columns_go_by_name_whatever_ids_a_file_has(db, folder):
    def labelled(name, number):
        return pa.field(name, pa.int64(), metadata={"PARQUET:field_id": str(number)})

    write(
        folder / "1.parquet", pa.table([[1], [2]], pa.schema([labelled("a", 2), labelled("b", 1)]))
    )
    write(
        folder / "2.parquet", pa.table([[4], [3]], pa.schema([labelled("b", 2), labelled("a", 1)]))
    )

    assert db.rows(f"SELECT a, b FROM '{folder}' ORDER BY a") == [(1, 2), (3, 4)]


def test_what_only_an_annotation_tells_is_kept(db, folder):
    one = uuid.uuid4()
    rows = {
        "id": pa.array([one.bytes], pa.binary(16)).cast(pa.uuid()),
        "took": [timedelta(seconds=90)],
        "kind": pa.array(["goose"]).dictionary_encode(),
    }
    path = write(folder / "a.parquet", pa.table(rows))

    assert db.rows(f"SELECT * FROM '{path}'") == [(str(one), timedelta(seconds=90), "goose")]


def test_an_interval_is_read_with_its_months(db, folder):
    with duck.connect() as writer:
        writer.sql("SELECT INTERVAL '14 months 3 days 2 seconds' AS v").write_parquet(
            f"{folder}/t.parquet"
        )

    assert db.value(f"SELECT v = INTERVAL '14 months 3 days 2 seconds' FROM '{folder}/t.parquet'")


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd", "lz4", "brotli"])
@pytest.mark.parametrize(
    "options",
    [
        {"data_page_version": "2.0", "write_page_checksum": True},
        {"version": "1.0", "dictionary_pagesize_limit": 500},
        {"use_dictionary": False, "store_decimal_as_integer": True},
        {"use_dictionary": False, "column_encoding": {"id": "DELTA_BINARY_PACKED"}},
    ],
    ids=["v2", "dictionary overflows", "plain", "delta"],
)
def test_scattered_rows_are_right_however_the_pages_are_written(db, folder, compression, options):
    def some(value):
        return [value(n) if n % 7 else None for n in range(3000)]

    rows = pa.table(
        {
            "id": range(3000),
            "flag": some(lambda n: n % 5 == 0),
            "text": some(lambda n: f"é {n % 900}" * (n % 4)),
            "price": some(lambda n: Decimal(n - 1500) / 100),
            "share": some(lambda n: n / 7),
        }
    )
    file = folder / "t.parquet"
    parquet.write_table(rows, file, compression=compression, max_rows_per_page=200, **options)

    for step in (2, 311):
        found = db.arrow(f"SELECT * FROM '{file}' WHERE id % {step} = 0 ORDER BY id")
        assert found.to_pylist() == rows.to_pylist()[::step]


def test_a_bloom_filter_rules_out_row_groups(db, folder):
    ids, file = [n * 7919 % 40_000 for n in range(40_000)], folder / "t.parquet"
    bloom = {"id": {"ndv": 10_000, "fpp": 0.001}}
    parquet.write_table(
        pa.table({"id": ids}), file, row_group_size=10_000, bloom_filter_options=bloom
    )

    plan = db.column(f"EXPLAIN ANALYZE SELECT id FROM '{file}' WHERE id = 20000")

    assert total(plan, "row_groups_pruned") == 3


def test_types_can_be_given_for_some_columns_or_for_all(db, folder):
    path = write(folder / "a.csv", "id;price\n007;1,50\n")

    some = f"read_csv('{path}', types => {{'id': 'INT', 'price': 'NUMERIC(4, 2)'}})"
    assert db.rows(f"SELECT id, price FROM {some}") == [(7, Decimal("1.50"))]
    every = f"read_csv('{path}', header = true, columns => {{'a': 'TEXT', 'b': 'TEXT'}})"
    assert db.rows(f"SELECT a, b FROM {every}") == [("007", "1,50")]


def test_an_external_table_reads_the_files_that_are_there_now(db, folder, name):
    db.run(
        f"""CREATE EXTERNAL TABLE {name} (name TEXT, year SMALLINT, id INT)
            STORED AS PARQUET LOCATION '{folder}/'"""
    )
    assert db.rows(f"SELECT * FROM staging.{name}") == []

    write(folder / "year=2024/a.parquet", BIRDS.append_column("other", [[0, 0]]))
    assert db.rows(f"SELECT * FROM staging.{name}") == [("goose", 2024, 1), (None, 2024, 2)]
    kinds = "SELECT table_schema, table_type FROM information_schema.tables"
    assert db.rows(f"{kinds} WHERE table_name = '{name}'") == [("staging", "VIEW")]
    assert "read-only" in db.failure(f"INSERT INTO staging.{name} VALUES ('x')").message

    db.run(f"DROP TABLE staging.{name}")
    assert (folder / "year=2024/a.parquet").exists()


def test_a_load_matches_by_name_and_leaves_the_rest_to_defaults(db, folder, name):
    db.run(f"CREATE TABLE {name} (Name TEXT, id INT, kind TEXT DEFAULT 'bird', year INT)")
    write(folder / "p/year=2024/a.orc", BIRDS)
    lines = write(folder / "a.json", json.dumps({"ID": 3}))
    wider = write(folder / "b.parquet", pa.table({"id": [4], "wing": [True]}))

    assert '"wing", which the table lacks' in db.failure(f"COPY {name} FROM '{wider}'").message
    db.run(f"COPY {name} FROM '{folder}/p'", f"COPY {name} FROM '{lines}'")
    db.run(f"COPY {name} (id) FROM '{wider}'")

    assert db.rows(f"SELECT * FROM {name} ORDER BY id") == [
        ("goose", 1, "bird", 2024),
        (None, 2, "bird", 2024),
        (None, 3, "bird", None),
        (None, 4, "bird", None),
    ]


CLEAN = 'id,name,price,day\n1,"Zoë\nLee",1234.5,2024-01-13\n2,Bo,-7.25,2024-02-03\n'
SAVED = {
    "bom and crlf": ("\ufeff" + CLEAN.replace("\n", "\r\n").replace("ë\r", "ë")).encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "title and gaps": "Prices\n\n" + CLEAN.replace("\n2", "\n\n2") + ",,,\n",
    "capitals and spaces": CLEAN.replace("id,name", "ID,Name").replace(",", ", "),
    "german": 'id;name;price;day\n1;"Zoë\nLee";1.234,5;13.01.2024\n2;Bo;7,25-;03.02.2024\n',
    "american": 'id,name,price,day\n1,"Zoë\nLee","1,234.5",1/13/2024\n2,Bo,(7.25),2/3/2024\n',
    "full width": CLEAN.replace("1234.5", "\uff11\uff12\uff13\uff14\uff0e\uff15"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_gives_the_rows_of_a_clean_one(db, folder, name, content):
    path = write(folder / "prices.csv", content)
    db.run(f"CREATE TABLE {name} (id INT, name TEXT, price FLOAT, day DATE)")
    db.run(f"COPY {name} FROM '{path}'")

    expected = [(1, "Zoë\nLee", 1234.5, date(2024, 1, 13)), (2, "Bo", -7.25, date(2024, 2, 3))]
    assert db.rows(f"SELECT * FROM {name}") == expected
    assert db.rows(f"SELECT id, name, price, day FROM '{path}'") == expected


def test_day_and_month_are_never_guessed(db, folder, name):
    path = write(folder / "days.csv", "id,day\n1,01/02/2024\n")
    db.run(f"CREATE TABLE {name} (id INT, day DATE)")

    for sql in (f"COPY {name} FROM '{path}'", f"SELECT * FROM '{path}'"):
        assert f'column "day" on line 2 of file "{path}"' in db.failure(sql).message
    db.run(f"COPY {name} FROM '{path}' (DATE_FORMAT '%d/%m/%Y')")
    assert db.column(f"SELECT day FROM {name}") == [date(2024, 2, 1)]


@pytest.mark.parametrize(
    ("files", "source", "complaint"),
    [
        ({}, "'{}/*.csv'", "no file was found"),
        ({"a.csv": "a\n1", "b.orc": BIRDS}, "'{}'", "different formats"),
        ({"a.parquet": "text"}, "'{}'", 'could not read file "{}/a.parquet"'),
        ({"a.orc": "text"}, "'{}'", 'could not read file "{}/a.orc"'),
        ({"a.parquet": BIRDS, "_delta_log/0.json": "{}"}, "'{}'", "is a Delta table"),
        ({"k=1/a.orc": BIRDS, "b.orc": BIRDS}, "'{}'", "do not make columns"),
        ({"a.orc": BIRDS}, "read_orc('{}', header => true)", "is for text"),
        ({"a.csv": "a\n1"}, "read_csv('{}', heder => true)", 'Did you mean "header"'),
        ({"a.csv": "a\n1"}, "read_csv('{}', access_key_id => 'k')", "cannot hold credentials"),
    ],
)
def test_what_cannot_be_read_is_refused_by_its_cause(db, folder, files, source, complaint):
    for file, content in files.items():
        write(folder / file, content)

    assert complaint.format(folder) in db.failure(f"SELECT * FROM {source.format(folder)}").message


def test_a_column_that_one_file_leaves_empty_is_typed_by_the_others(db, folder):
    write(folder / "text/a.csv", "id,v\n1,\n")
    write(folder / "text/b.csv", "id,v\n2,10\n3,9\n")
    write(folder / "typed/a.parquet", pa.table({"v": pa.nulls(1)}))
    write(folder / "typed/b.parquet", pa.table({"v": [10, 9]}))

    assert db.value(f"SELECT max(v) FROM '{folder}/text'") == 10
    assert db.value(f"SELECT max(v) FROM '{folder}/typed'") == 10


def test_integers_are_not_rounded_to_suit_the_fractions_of_another_file(db, folder):
    write(folder / "text/a.csv", "v\n1.5\n")
    write(folder / "text/b.csv", f"v\n{2**53 + 1}\n")
    write(folder / "typed/a.parquet", pa.table({"v": [1.5]}))
    write(folder / "typed/b.parquet", pa.table({"v": [2**53 + 1]}))

    assert sorted(db.column(f"SELECT v FROM '{folder}/text'")) == ["1.5", str(2**53 + 1)]
    assert "would round" in db.failure(f"SELECT v FROM '{folder}/typed'").message


@pytest.mark.parametrize("extension", ["parquet", "orc"])
def test_a_field_that_only_a_later_file_has_is_not_dropped(db, folder, extension):
    write(folder / f"a.{extension}", pa.table({"s": [{"x": 1}]}))
    write(folder / f"b.{extension}", pa.table({"s": [{"x": 2, "y": 3}]}))
    table, both = unique("t"), [{"x": 1, "y": None}, {"x": 2, "y": 3}]

    assert 'column "s.y"' in db.failure(f"SELECT * FROM '{folder}'").message
    assert (
        db.column(f"SELECT s FROM read_{extension}('{folder}', union_by_name => true) ORDER BY s.x")
        == both
    )
    db.run(f"CREATE TABLE {table} (s STRUCT<x INT, y INT>)", f"COPY {table} FROM '{folder}'")
    assert db.column(f"SELECT s FROM {table} ORDER BY s.x") == both


def test_a_load_converts_each_file_straight_to_the_table(db, folder):
    moment = datetime(1970, 1, 1, tzinfo=UTC)
    numbers = [pa.array([1.5]), pa.array([2**53 + 1]), pa.array([Decimal("0.5")]), pa.nulls(1)]
    for position, number in enumerate(numbers):
        at = moment if position else moment.replace(tzinfo=None)
        write(
            folder / f"{position}.parquet",
            pa.table({"n": number, "at": [at], "__index_level_0__": [7]}),
        )
    table = unique("t")

    db.run(f"CREATE TABLE {table} (n NUMERIC(30, 2), at TIMESTAMPTZ)", "SET TIME ZONE 'Asia/Tokyo'")
    try:
        db.run(f"COPY {table} FROM '{folder}'")
    finally:
        db.run("SET TIME ZONE 'UTC'")

    assert db.rows(f"SELECT * FROM {table}") == [
        (Decimal("1.5"), moment - timedelta(hours=9)),
        (2**53 + 1, moment),
        (Decimal("0.5"), moment),
        (None, moment),
    ]
    assert "has a time zone" in db.failure(f"SELECT at FROM '{folder}'").message


@pytest.mark.parametrize("path", ["", "k=7/", "k=7/{file}"])
@pytest.mark.parametrize(
    ("file", "content", "key"),
    [
        ("a.parquet", pa.table({"v": [1]}), 7),
        ("a.parquet", pa.table({"v": [1], "k": [8]}), 8),
        ("a.csv", "v\n1\n", 7),
        ("a.csv", "v,k\n1,8\n", 8),
        ("a.json", '{"v": 1}', 7),
        ("a.json", '{"v": 1, "k": 8}', 8),
    ],
)
def test_a_load_takes_a_key_from_the_path_unless_the_file_has_it(
    db, folder, path, file, content, key
):
    write(folder / "k=7" / file, content)
    table = unique("t")

    db.run(
        f"CREATE TABLE {table} (v INT, k INT)",
        f"COPY {table} FROM '{folder}/{path.format(file=file)}'",
    )

    assert db.rows(f"SELECT * FROM {table}") == [(1, key)]


def test_each_json_file_takes_the_defaults_of_the_keys_that_it_lacks(db, folder):
    write(folder / "a.json", '{"id": 1}')
    write(folder / "b.json", '{"id": 2, "v": "given"}')
    table = unique("t")

    db.run(
        f"CREATE TABLE {table} (id INT, v TEXT DEFAULT 'default')", f"COPY {table} FROM '{folder}'"
    )

    assert db.rows(f"SELECT * FROM {table}") == [(1, "default"), (2, "given")]


def test_a_file_that_links_also_lead_to_is_read_once(db, folder):
    write(folder / "v=1/a.csv", "id\n1\n")
    (folder / "v=0").symlink_to("v=1")
    (folder / "v=1/b.csv").symlink_to("a.csv")

    assert db.rows(f"SELECT * FROM '{folder}'") == [(1, 1)]
    assert db.rows(f"SELECT * FROM '{folder}/v=0'") == [(1, 0)]


def test_an_overwrite_removes_nothing_behind_a_link(db, folder):
    precious = write(folder / "kept/precious.txt", "keep")
    (folder / "out").mkdir()
    (folder / "out/link").symlink_to("../kept")

    assert "link" in db.failure(f"COPY (SELECT 1 AS a) TO '{folder}/out/' (OVERWRITE)").message
    assert precious.read_text() == "keep"


def test_only_a_partition_folder_may_start_with_an_underscore(db, folder):
    for number, path in enumerate(["_k=1/a.csv", "_k=1/.b=1.csv", "_k=1/_c=1.csv", ".k=2/a.csv"]):
        write(folder / path, f"id\n{number}\n")

    assert db.rows(f"SELECT * FROM '{folder}'") == [(0, 1)]
    assert (
        db.failure(f"SELECT * FROM read_csv('{folder}', hive_partitioning => false)").code
        == "NOT_FOUND"
    )


@pytest.mark.parametrize("name", ["a.csv.bz2", "a.xlsx"])
def test_an_export_refuses_a_name_that_promises_another_format(db, folder, name):
    assert "cannot write" in db.failure(f"COPY (SELECT 1 AS a) TO '{folder}/{name}'").message
    assert not list(folder.iterdir())
