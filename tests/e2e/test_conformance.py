"""Each connector against the one suite. A new one subclasses `Connector`, and declares its gaps."""

import deltalake
import pytest

from support import file_formats
from support.common import unique
from support.conformance import COLUMNS, ODD_NAMES, Connector
from support.databases import quoted
from support.ducklake import DuckLake
from support.kafka import avro_record

SQL_TYPES = {arrow: sql for sql, arrow in COLUMNS.values()}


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
