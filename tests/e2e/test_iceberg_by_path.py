"""`iceberg_scan` and `STORED AS ICEBERG` read a table that is in no catalog."""

import pyarrow as pa
import pytest

from support import duck
from support.common import unique
from support.stores import write_birds


@pytest.fixture
def table(spark_table):
    """Has no rows in `v1.metadata.json`, and one more in each of the next two."""
    table = spark_table("(id BIGINT)")
    table.run("INSERT INTO {t} VALUES (1)", "INSERT INTO {t} VALUES (2)")
    return table


@pytest.fixture(params=["iceberg_scan", "STORED AS"])
def table_at(request, disk_db):
    """What to write after FROM for a location."""

    def external_table(location):
        name = unique("t")
        disk_db.run(f"CREATE EXTERNAL TABLE {name} STORED AS ICEBERG LOCATION '{location}'")
        return f"staging.{name}"

    return external_table if request.param == "STORED AS" else "iceberg_scan('{}')".format


def ids(db, table):
    return db.column(f"SELECT id FROM {table} ORDER BY id")


def test_a_metadata_file_is_one_version_and_a_folder_the_newest(disk_db, table, table_at):
    versions = [table_at(table.folder / "metadata" / f"v{n}.metadata.json") for n in (1, 2, 3)]
    newest = [table_at(path) for path in (table.folder, f"{table.folder}/", table.folder.as_uri())]
    assert [ids(disk_db, each) for each in newest] == [[1, 2]] * 3

    table.run("INSERT INTO {t} VALUES (3)")

    assert [ids(disk_db, each) for each in versions] == [[], [1], [1, 2]]
    assert [ids(disk_db, each) for each in newest] == [[1, 2, 3]] * 3


@pytest.mark.parametrize("hint", ["missing", "behind"])
def test_the_newest_version_is_found_without_a_true_hint(disk_db, table, hint):
    for n in range(8):
        table.java.updateProperties().set("round", str(n)).commit()
    table.run("INSERT INTO {t} VALUES (3)")
    assert (table.folder / "metadata" / "v12.metadata.json").exists()
    # A writer commits first and writes the hint afterwards, so it may die between the two.
    hint_file = table.folder / "metadata" / "version-hint.text"
    if hint == "missing":
        hint_file.unlink()
    else:
        hint_file.write_text("2")

    assert ids(disk_db, table.in_skein) == [1, 2, 3]


def test_compressed_metadata_and_manifests(spark_table):
    codecs = {"write.metadata.compression-codec": "gzip", "write.avro.compression-codec": "zstd"}
    table = spark_table("(id BIGINT)", properties=codecs)
    table.run("INSERT INTO {t} VALUES (1)")
    assert list(table.folder.glob("metadata/*.gz.metadata.json"))

    assert table.check() == [1]


def test_a_table_that_duckdb_exported(disk_db, tmp_path):
    with duck.connect("iceberg") as duckdb:
        duckdb.execute(
            f"COPY (SELECT range AS id FROM range(3)) TO '{tmp_path}/t' (FORMAT iceberg)"
        )

    assert ids(disk_db, f"iceberg_scan('{tmp_path}/t')") == [0, 1, 2]


def test_options_and_selectors_choose_a_snapshot(disk_db, table, name):
    first = table.java.currentSnapshot().parentId()
    table.run(f"ALTER TABLE {{t}} CREATE TAG start AS OF VERSION {first}")
    disk_db.run(f"CREATE EXTERNAL TABLE public.{name} STORED AS ICEBERG LOCATION '{table.folder}'")

    assert ids(disk_db, f"iceberg_scan('{table.folder}', snapshot => {first})") == [1]
    assert ids(disk_db, f"iceberg_scan('{table.folder}', ref => 'start')") == [1]
    assert ids(disk_db, f"{name} AT (REF => 'start')") == [1]
    assert [row["refs"] for row in disk_db.records(f"SHOW HISTORY {name}")] == ["main", "start"]
    both = f"SELECT * FROM iceberg_scan('{table.folder}', ref => 'main', snapshot => {first})"
    assert disk_db.failure(both).code == "INVALID_ARGUMENT"


def test_what_is_no_table_is_an_error_that_names_the_path(disk_db, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.metadata.json").write_text('{"format-version": 2, "table-uu')
    (tmp_path / "other.metadata.json").write_text('{"goose": 1}')

    for path in ("nowhere", "empty", "cut.metadata.json", "other.metadata.json"):
        failure = disk_db.failure(f"SELECT * FROM iceberg_scan('{tmp_path / path}')")

        assert failure.code in {"NOT_FOUND", "INVALID_ARGUMENT", "DATA_LOSS"}, failure
        assert path in failure.message


def test_a_path_on_s3_needs_a_grant_on_a_storage_that_covers_it(team, lake, ns):
    table = lake.write_table(f"{ns}.t", pa.table({"id": [1]}))
    table.append(pa.table({"id": [2]}))
    team.admin.run(lake.storage_sql("pond", url=table.location()))
    reader, stranger = team.member("SELECT ON EXTERNAL SOURCE pond"), team.member()

    for arguments in (f"'{table.metadata_location}'", f"'{table.location()}', storage => 'pond'"):
        scan = f"iceberg_scan({arguments})"
        assert ids(reader, scan) == [1, 2]
        assert stranger.is_denied(f"SELECT * FROM {scan}")


def test_a_folder_is_refused_if_only_a_catalog_knows_its_current_file(db, s3, name):
    # The embedded catalog names its files as most do: SeaweedFS's are `vN.metadata.json`.
    db.run(s3.storage_sql(name))
    write_birds(db, name)
    folder, newest = max(path for path in s3.files() if path.endswith(".json")).split("/metadata/")

    failure = db.failure(f"SELECT * FROM iceberg_scan('{s3.url}/{folder}', storage => '{name}')")

    assert newest in failure.message


def test_metadata_leads_to_no_file_outside_the_allowed_folders(own_skein, table, tmp_path):
    copy = tmp_path / "warehouse" / "copy.metadata.json"
    copy.write_bytes((table.folder / "metadata" / "v3.metadata.json").read_bytes())

    with own_skein.connect() as db:
        failure = db.failure(f"SELECT count(*) FROM iceberg_scan('{copy}')")

    assert failure.code == "PERMISSION_DENIED"


def test_a_durable_table_is_granted_by_name_and_outlasts_a_restart(own_skein, table):
    own_skein.flags += ["--allow-path", table.folder]
    own_skein.restart()
    with own_skein.connect() as db:
        db.run(
            f"CREATE EXTERNAL TABLE public.birds STORED AS ICEBERG LOCATION '{table.folder}'",
            "CREATE USER ada PASSWORD 'geese'",
            "GRANT SELECT ON birds TO ada",
        )

    own_skein.restart()

    with own_skein.connect("geese", user="ada") as ada:
        assert ids(ada, "birds") == [1, 2]
        assert ada.failure(f"SELECT * FROM {table.in_skein}").code == "PERMISSION_DENIED"
