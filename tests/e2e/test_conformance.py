"""What every connector must do. A new one subclasses `Connector`, and declares its gaps."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import deltalake
import pyarrow as pa
import pytest
from pyarrow import flight

from support import file_formats, oracle
from support.common import unique
from support.databases import quoted
from support.ducklake import DuckLake
from support.flight import FlightSql
from support.kafka import avro_record
from support.skein import ADMIN_PASSWORD

COLUMNS = {
    "id": ("BIGINT", pa.int64()),
    "name": ("TEXT", pa.string()),
    "grams": ("DOUBLE PRECISION", pa.float64()),
    "price": ("NUMERIC(9, 2)", pa.decimal128(9, 2)),
    "tame": ("BOOLEAN", pa.bool_()),
    "born": ("DATE", pa.date32()),
    "seen": ("TIMESTAMP", pa.timestamp("us")),
}
SQL_TYPES = {arrow: sql for sql, arrow in COLUMNS.values()}
NAMES = ["goose", "Goose", "", "gås", "it's", "50%", "swan ", None]
BIRDS = pa.Table.from_pylist(
    [
        *(
            {
                "id": id_,
                "name": NAMES[id_ % len(NAMES)],
                "grams": None if id_ % 5 == 0 else id_ / 4 - 3,
                "price": None if id_ % 7 == 0 else Decimal(id_ * 35 - 500) / 100,
                "tame": [True, False, None][id_ % 3],
                "born": date(1969, 12, 20) + timedelta(days=id_) if id_ < 30 else None,
                "seen": datetime(2024, 1, 1, microsecond=id_) + timedelta(hours=id_),
            }
            for id_ in range(40)
        ),
        {"id": 40},
    ],
    pa.schema({name: arrow for name, (_, arrow) in COLUMNS.items()}),
)
FILTERS = [
    *("id = 7", "id <> 7", "id > 39", "id < 0", "7 >= id", "id BETWEEN 9 AND 21", "id < 2.5"),
    *("id IN (1, 20, 77)", "id NOT IN (1, 20)", "id NOT IN (1, NULL)", "id % 9 = 0", "id = NULL"),
    *("name = 'goose'", "name = ''", "name = 'it''s'", "name = 'swan'", "name > 'goose'"),
    *("name LIKE 'g%'", "name LIKE '%0_'", "name ILIKE 'GOOSE'", "upper(name) = 'GOOSE'"),
    *("name IS NULL", "name IS NOT NULL", "name IS DISTINCT FROM 'goose'", "NOT (name = 'goose')"),
    *("grams = 0", "grams < -2.25", "price = 0.25", "price > 0.245", "price < grams"),
    *("tame", "NOT tame", "tame IS NOT TRUE", "coalesce(tame, true)"),
    *("born < DATE '1970-01-01'", "born IS NULL", "born >= TIMESTAMP '1970-01-17 12:00:00'"),
    *("seen > TIMESTAMP '2024-01-02 15:00:00.000038'", "seen < DATE '2024-01-02'"),
    *("id < 3 OR name IS NULL", "id > 30 AND tame", "NOT (id < 35 OR grams > 6)"),
]
ODD_NAMES = ("Mixed Case", "select", "1st", "gås", "a.b", "it's", 'say "honk"', "50%", "a,b=c")


def declared(rows):
    columns = (f"{quoted(field.name)} {SQL_TYPES[field.type]}" for field in rows.schema)
    return f"({', '.join(columns)})"


def parts_of(rows):
    """A few runs of rows, to be files or partitions, so that there is something to rule out."""
    size = max(rows.num_rows // 3, 1)
    return [rows.slice(start, size) for start in range(0, rows.num_rows, size)]


@pytest.fixture(scope="class")
def admin(disk_skein):
    with disk_skein.connect() as client:
        yield client


@pytest.fixture(scope="class")
def home():
    """A name for the schema, catalog or namespace that a connector's tables are in."""
    return unique("home")


@pytest.fixture(scope="class")
def folder(tmp_path_factory, admin, home):
    """Has the storage `{home}_files`."""
    folder = tmp_path_factory.mktemp("files")
    admin.run(f"CREATE STORAGE {home}_files TYPE = LOCAL WITH (url = '{folder.as_uri()}')")
    return folder


class Connector:
    """A subclass has the fixture `create`: from a name and rows, to what follows FROM."""

    prunes_files = True
    """Whether a filter on any column rules out files before they are opened."""
    table_names = ODD_NAMES
    column_names = ODD_NAMES

    @pytest.fixture(scope="class")
    @classmethod
    def birds(cls, create):
        return create("birds", BIRDS)

    def test_every_value_and_null(self, disk_db, birds):
        assert disk_db.records(f"SELECT * FROM {birds} ORDER BY id") == BIRDS.to_pylist()

    def test_projection(self, disk_db, birds):
        oracle.check(
            disk_db,
            birds,
            BIRDS,
            "SELECT seen, id, name, id AS again FROM {t} ORDER BY id",
            "SELECT name FROM {t} WHERE grams > 5 ORDER BY born, id",
            "SELECT 1 FROM {t}",
        )
        (scan,) = disk_db.scans(f"SELECT name, born FROM {birds}")
        assert scan.columns == {"name", "born"}

    def test_filters(self, disk_db, birds):
        queries = [f"SELECT id FROM {{t}} WHERE {each} ORDER BY id" for each in FILTERS]
        oracle.check(disk_db, birds, BIRDS, *queries, pushdown=["on"])
        # Off, a connector sees no filter, so a sample tells as much as all of them.
        oracle.check(disk_db, birds, BIRDS, *queries[::10], pushdown=["off"])

    def test_files_are_ruled_out_only_with_pushdown_on(self, disk_db, birds):
        def reads_one_file(pushdown):
            disk_db.run(f"SET pushdown = {pushdown}")
            (scan,) = disk_db.scans(f"SELECT name FROM {birds} WHERE id = 7")
            return str(scan.files).startswith("1/")

        assert (reads_one_file("on"), reads_one_file("off")) == (self.prunes_files, False)

    def test_limit(self, disk_db, birds):
        oracle.check(
            disk_db,
            birds,
            BIRDS,
            "SELECT * FROM {t} ORDER BY id DESC LIMIT 3 OFFSET 2",
            "SELECT id FROM {t} ORDER BY grams NULLS FIRST, id LIMIT 3",
            "SELECT id FROM {t} WHERE id % 100 = 39 LIMIT 1",
            *(
                f"SELECT count(DISTINCT id) FROM (SELECT id FROM {{t}} {clause}) few"
                for clause in ("LIMIT 0", "LIMIT 20", "LIMIT 99", "WHERE tame LIMIT 10")
            ),
            pushdown=["on"],
        )

    def test_counts_and_extremes(self, disk_db, birds):
        oracle.check(
            disk_db,
            birds,
            BIRDS,
            "SELECT count(*) FROM {t}",
            "SELECT count(*) FROM {t} WHERE id >= 13",
            *(f"SELECT count({c}), min({c}), max({c}) FROM {{t}}" for c in COLUMNS),
            "SELECT tame, count(*) FROM {t} GROUP BY tame ORDER BY tame",
            pushdown=["on"],
        )

    def test_a_join_with_itself(self, disk_db, birds):
        join = """SELECT a.id, b.id AS other FROM {t} a JOIN {t} b ON a.name = b.name
                  WHERE a.id < 8 ORDER BY 1, 2"""
        oracle.check(disk_db, birds, BIRDS, join)

    def test_an_empty_table(self, disk_db, create):
        nothing = BIRDS.slice(0, 0)
        table = create("nothing", nothing)

        assert disk_db.arrow(f"SELECT * FROM {table}").column_names == list(COLUMNS)
        oracle.check(
            disk_db,
            table,
            nothing,
            "SELECT * FROM {t} WHERE id = 1 LIMIT 1",
            "SELECT count(*), max(id) FROM {t}",
        )

    def test_odd_column_names(self, disk_db, create):
        rows = pa.table({name: [n, n + 1, None] for n, name in enumerate(self.column_names)})
        table = create("odd_columns", rows)

        assert disk_db.arrow(f"SELECT * FROM {table}").column_names == rows.column_names
        for n, name in enumerate(map(quoted, self.column_names)):
            assert disk_db.column(f"SELECT {name} FROM {table} WHERE {name} > {n}") == [n + 1]

    def test_odd_table_names(self, disk_db, create):
        tables = [create(name, pa.table({"id": [n]})) for n, name in enumerate(self.table_names)]

        assert [disk_db.value(f"SELECT id FROM {t}") for t in tables] == list(range(len(tables)))

    def test_a_cancelled_scan_leaves_nothing_running(self, disk_skein, disk_db, create):
        table = create("many", pa.table({"id": range(60_000)}))
        # Far more than fits in the buffers between the scan and the client.
        sql = f"SELECT repeat(CAST(id AS TEXT), 300) FROM {table}"
        with FlightSql(disk_skein.url, "admin", ADMIN_PASSWORD) as wire:
            info = wire.query(wire.prepare(sql).handle)
            stream = wire.fetch(info)
            stream.read_chunk()
            assert disk_db.other_statements() == 1

            wire.cancel(info)

            disk_db.wait_until_all_is_freed()
            with pytest.raises((flight.FlightCancelledError, pa.ArrowCancelled)):
                list(stream)


class TestNative(Connector):
    prunes_files = False

    @pytest.fixture(scope="class")
    @classmethod
    def create(cls, admin, home):
        admin.run(f"CREATE SCHEMA {home}")

        def create(name, rows):
            admin.run(f"CREATE TABLE {home}.{quoted(name)} {declared(rows)}")
            for part in parts_of(rows):
                admin.ingest(name, part, "append", db_schema_name=home)
            return f"{home}.{quoted(name)}"

        return create


class Files(Connector):
    prunes_files = False

    @pytest.fixture(scope="class")
    @classmethod
    def create(cls, admin, home, folder):
        admin.run(f"CREATE SCHEMA {home}")

        def create(name, rows):
            (folder / name).mkdir()
            for n, part in enumerate(parts_of(rows) or [rows]):
                path = folder / name / f"{n}.{cls.extension}"
                path.write_bytes(file_formats.write(part, cls.extension))
            location = str(folder / name).replace("'", "''")
            admin.run(
                f"""CREATE EXTERNAL TABLE {home}.{quoted(name)} {declared(rows)}
                    STORED AS {cls.stored_as} LOCATION '{location}/'"""
            )
            return f"{home}.{quoted(name)}"

        return create


class TestParquet(Files):
    extension, stored_as = "parquet", "PARQUET"


class TestOrc(Files):
    extension, stored_as = "orc", "ORC"


class TestCsv(Files):
    extension, stored_as = "csv", "CSV OPTIONS ('header' 'true')"


class TestJson(Files):
    extension, stored_as = "jsonl", "JSON"


class Topics(Connector):
    prunes_files = False
    reader = None

    @pytest.fixture(scope="class")
    @classmethod
    def create(cls, admin, home, kafka, create_shared_topic):
        admin.run(kafka.catalog_sql(home, record_reader=cls.reader))

        def create(name, rows):
            topic, table = create_shared_topic(partitions=2), f"{home}=>{quoted(name)}"
            for n, part in enumerate(parts_of(rows) or [rows]):
                topic.send(cls.encode(topic, part), partition=n % 2)
            admin.run(f"CREATE TABLE {table} {cls.definition(topic, rows)}")
            return table

        return create


class TestKafkaJson(Topics):
    @staticmethod
    def encode(_topic, rows):
        return file_formats.write(rows, "jsonl").splitlines()

    @staticmethod
    def definition(topic, rows):
        return f"{declared(rows)} WITH (topic = '{topic.name}', value_decode_mode = 'json')"


class TestKafkaThroughLibrdkafka(TestKafkaJson):
    reader = "librdkafka"


class TestKafkaWithHistory(TestKafkaJson):
    """The first two parts are only in Iceberg, a file each, and the rest only in the topic."""

    prunes_files = True

    @pytest.fixture(scope="class")
    @classmethod
    def create(cls, admin, home, folder, kafka, create_shared_topic):
        admin.run(
            f"""CREATE ICEBERG CATALOG {home}_lake STORAGE {home}_files
                WITH (uri = 'local:', writable = 'true')""",
            kafka.catalog_sql(home, record_reader=cls.reader),
            f"ALTER KAFKA CATALOG {home} USING CATALOG {home}_lake",
        )

        def create(name, rows):
            topic, table = create_shared_topic(partitions=2), f"{home}=>{quoted(name)}"
            admin.run(f"CREATE TABLE {table} {cls.definition(topic, rows)}")
            for n, part in enumerate(parts_of(rows) or [rows]):
                topic.send(cls.encode(topic, part), partition=n % 2)
                if n < 2:
                    assert admin.count(f"ARCHIVE {table}") == part.num_rows
                    topic.empty()
            return table

        return create


class TestKafkaWithHistoryThroughLibrdkafka(TestKafkaWithHistory):
    reader = "librdkafka"


class TestKafkaAvro(Topics):
    # Avro allows only letters, digits and underscores.
    column_names = ("MixedCase", "select", "_1st")

    @staticmethod
    def encode(topic, rows):
        types = {
            "BIGINT": "long",
            "TEXT": "string",
            "DOUBLE PRECISION": "double",
            "NUMERIC(9, 2)": {
                "type": "bytes",
                "logicalType": "decimal",
                "precision": 9,
                "scale": 2,
            },
            "BOOLEAN": "boolean",
            "DATE": {"type": "int", "logicalType": "date"},
            "TIMESTAMP": {"type": "long", "logicalType": "local-timestamp-micros"},
        }
        fields = {field.name: ["null", types[SQL_TYPES[field.type]]] for field in rows.schema}
        encode = topic.avro(avro_record("Row", **fields))
        # This registers the schema though there may be no rows.
        encode(dict.fromkeys(fields))
        return map(encode, rows.to_pylist())

    @staticmethod
    def definition(topic, _rows):
        return f"WITH (topic = '{topic.name}')"


class TestKafkaAvroThroughLibrdkafka(TestKafkaAvro):
    reader = "librdkafka"


class TestIcebergRest(Connector):
    # SeaweedFS's catalog allows only lower-case letters, digits and underscores.
    table_names = ("select", "1st")

    @pytest.fixture(scope="class")
    @classmethod
    def write(cls, admin, home, lake):
        admin.run(lake.storage_sql(f"{home}_s3"), lake.catalog_sql(home, f"{home}_s3"))
        lake.catalog.create_namespace(home)

        def write(name, rows):
            table = lake.catalog.create_table((home, name), rows.schema)
            for part in parts_of(rows):
                table.append(part)
            return table

        yield write
        lake.drop_namespace(home)

    @pytest.fixture(scope="class")
    @classmethod
    def create(cls, home, write):
        return lambda name, rows: f"{home}=>{home}.{quoted(write(name, rows).name()[-1])}"


class TestIcebergByPath(TestIcebergRest):
    table_names = ODD_NAMES

    @pytest.fixture(scope="class")
    @classmethod
    def create(cls, admin, home, write):
        admin.run(f"CREATE SCHEMA {home}")

        def create(name, rows):
            admin.run(
                f"""CREATE EXTERNAL TABLE {home}.{quoted(name)} STORED AS ICEBERG
                    OPTIONS ('storage' '{home}_s3')
                    LOCATION '{write(unique("t"), rows).metadata_location}'"""
            )
            return f"{home}.{quoted(name)}"

        return create


class TestIcebergEmbedded(Connector):
    @pytest.fixture(scope="class")
    @classmethod
    def create(cls, admin, home, folder):
        admin.run(
            f"""CREATE ICEBERG CATALOG {home} STORAGE {home}_files
                WITH (uri = 'local:', writable = 'true')""",
            f"CREATE NAMESPACE {home}=>ns",
        )

        def create(name, rows):
            admin.run(f"CREATE TABLE {home}=>ns.{quoted(name)} {declared(rows)}")
            for part in parts_of(rows):
                admin.ingest(name, part, "append", catalog_name=home, db_schema_name="ns")
            return f"{home}=>ns.{quoted(name)}"

        return create


class TestDelta(Connector):
    @pytest.fixture(scope="class")
    @classmethod
    def create(cls, admin, home, folder):
        admin.run(f"CREATE DELTA CATALOG {home} STORAGE {home}_files")

        def create(name, rows):
            location, table = folder / unique("t"), f"{home}=>ns.{quoted(name)}"
            for part in parts_of(rows) or [rows]:
                deltalake.write_deltalake(location, part, mode="append")
            admin.run(f"CREATE TABLE {table} WITH (location = '{location.as_uri()}')")
            return table

        return create


class TestDuckLakeInSqlite(Connector):
    @pytest.fixture(scope="class")
    @classmethod
    def ducks(cls, tmp_path_factory):
        with DuckLake(tmp_path_factory.mktemp("ducks")) as lake:
            yield lake

    @pytest.fixture(scope="class")
    @classmethod
    def create(cls, admin, ducks):
        ducks.register(admin)

        def create(name, rows):
            ducks.write_table(quoted(name), rows.slice(0, 0))
            # DuckDB inlines the parts that have few rows.
            for part in parts_of(rows):
                ducks.duckdb.register("part", part)
                ducks.run(f"INSERT INTO {quoted(name)} FROM part")
            return ducks[quoted(name)]

        return create


class TestDuckLakeInPostgres(TestDuckLakeInSqlite):
    @pytest.fixture(scope="class")
    @classmethod
    def ducks(cls, tmp_path_factory, postgres):
        with DuckLake(tmp_path_factory.mktemp("ducks"), postgres) as lake:
            yield lake


class LiveTables(Connector):
    """A subclass has the fixture `source`."""

    prunes_files = False
    table_names = column_names = (*ODD_NAMES, "back`tick", "back\\slash", "[what?]")

    @pytest.fixture(scope="class")
    @classmethod
    def create(cls, source):
        return lambda name, rows: source[source.write_table(name, rows)]


class TestPostgres(LiveTables):
    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, pg):
        return pg


class TestMariaDb(LiveTables):
    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, maria):
        return maria


class TestSqlite(LiveTables):
    @pytest.fixture(scope="class")
    @classmethod
    def source(cls, lite):
        return lite
