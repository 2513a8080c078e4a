"""Each source that workers can read is shared among them. The others stay, and still join."""

import pyarrow as pa
import pytest
from pyarrow import parquet

from support.archive import Link, send_ids
from support.cluster import put_files
from support.common import unique, wait_until
from support.databases import MariaDatabase, PostgresDatabase, SqliteDatabase
from support.delta import DeltaCatalog
from support.ducklake import DuckLake
from support.flight import FlightSql
from support.kafka import options_sql
from support.skein import ADMIN_PASSWORD

IDS = range(600)


@pytest.fixture
def db(cluster_db):
    return cluster_db


@pytest.fixture
def numbers(db, s3):
    db.run(s3.storage_sql(unique("s3")))
    return put_files(s3, "numbers", pa.table({"id": IDS, "square": [n * n for n in IDS]}))


def fill(topic, ids):
    for partition in range(6):
        send_ids(topic, ids[partition::6], partition)


def test_a_topic_joins_a_lake(cluster, db, lake, create_topic, create_catalog):
    topic, name = create_topic(partitions=6), unique("lake")
    fill(topic, IDS)
    lake.catalog.create_namespace(name)
    table = lake.write_table(f"{name}.t", pa.table({"id": [-1], "square": [1]}))
    for start in range(5):
        table.append(pa.table({"id": IDS[start::10], "square": [n * n for n in IDS[start::10]]}))
    bus = create_catalog()
    db.run(lake.storage_sql(name), lake.catalog_sql(name, name))
    db.run(f"""CREATE TABLE {bus}=>t (id BIGINT)
               WITH (topic = '{topic.name}', value_decode_mode = 'json')""")

    rows = db.rows(f"SELECT id, square FROM {bus}=>t JOIN {name}=>{name}.t USING (id) ORDER BY id")

    assert rows == [(n, n * n) for n in IDS if n % 10 < 5]
    for worker in cluster.workers:
        worker.wait_until_idle()
        assert min(worker.metrics()["source_rows_total", source] for source in (bus, name)) > 0
    lake.drop_namespace(name)


def test_a_topic_is_read_with_its_history(cluster, db, kafka, space, create_topic):
    with Link(db, kafka, space) as link:
        table = link.id_table(create_topic(partitions=6))
        for start in range(0, 300, 100):
            fill(table.topic, IDS[start : start + 100])
            table.move()
        fill(table.topic, IDS[300:400])
        table.archive()
        fill(table.topic, IDS[400:])

        with cluster.scanning() as scanned:
            assert table.ids() == list(IDS)

    assert (sum(scanned), min(scanned) > 0) == (len(IDS), True)


def test_deleted_rows_of_a_ducklake_stay_deleted(cluster, db, tmp_path, s3):
    with DuckLake(tmp_path, store=s3, options="DATA_INLINING_ROW_LIMIT 10") as ducks:
        ducks.run("CREATE TABLE t (id BIGINT)")
        ducks.run(*(f"INSERT INTO t FROM range({n}, {n + 100})" for n in range(0, 600, 100)))
        ducks.run("DELETE FROM t WHERE id % 3 = 0", "INSERT INTO t VALUES (-1)")
        ducks.register(db)

        with cluster.scanning() as scanned:
            ids = db.column(f"SELECT id FROM {ducks['t']} ORDER BY id")

    assert ids == [-1, *(n for n in IDS if n % 3)]
    assert min(scanned) > 0


def test_a_delta_table_is_shared_out(cluster, db, delta, s3):
    for start in range(6):
        delta.append({"id": list(IDS[start::6])})
    table = DeltaCatalog(db, s3).register(delta.copy_to(s3, "t"))

    with cluster.scanning() as scanned:
        assert db.column(f"SELECT id FROM {table} ORDER BY id") == list(IDS)

    assert scanned == [200] * 3


@pytest.mark.parametrize("kind", ["s3", "gcs", "azure"])
def test_so_are_text_files_in_each_cloud(request, cluster, db, s3, gcs, azure, kind):
    store = request.getfixturevalue(kind)
    for part in range(3):
        store.put(f"{part}.csv", f"id\n{part}\n".encode())
    db.run(store.storage_sql(unique("cloud")))

    with cluster.scanning() as scanned:
        assert db.column(f"SELECT id FROM '{store.url}/*.csv' ORDER BY id") == [0, 1, 2]

    assert scanned == [1] * 3


def test_a_worker_asks_the_catalog_for_vended_keys(cluster, db, reference, door, space, identities):
    keys = identities.temporary_keys()
    table = space.write("t", 0)
    for number in range(1, 6):
        table.append(pa.table({"id": [number]}))
    names = {"access-key-id": "AccessKeyId", "secret-access-key": "SecretAccessKey"}
    names["session-token"] = "SessionToken"
    door.vends = {"config": {f"s3.{name}": keys[key] for name, key in names.items()}}
    lake = reference.attach(db, reference.store.using(vended_only="true"), uri=door.url)

    with cluster.scanning() as scanned:
        assert db.column(f"SELECT id FROM {lake}=>{space.name}.t ORDER BY id") == list(range(6))

    assert min(scanned) > 0


def test_workers_read_postgresql_as_it_was_when_the_statement_was_planned(cluster, db, postgres):
    with (
        PostgresDatabase(postgres) as pg,
        FlightSql(cluster.coordinator.url, "admin", ADMIN_PASSWORD) as wire,
    ):
        pg.run(f"CREATE TABLE t AS SELECT n, repeat('x', 230) AS pad FROM {pg.series(40_000)}")
        right = pg.column("SELECT n FROM t ORDER BY n")
        pg.register(db)
        wire.set_session_options(distributed="always")
        planned = wire.query(wire.prepare(f"SELECT n FROM {pg['t']}").handle)
        pg.run("DELETE FROM t WHERE n % 2 = 0")

        with cluster.scanning() as scanned:
            rows = wire.fetch(planned).read_all()

        assert sorted(rows["n"].to_pylist()) == right
        assert (sum(scanned), min(scanned) > 0) == (len(right), True)
        wait_until(lambda: not any(pg.sessions().values()), "no transaction is open")


@pytest.fixture(params=["native", "file", "sqlite", "mysql", "cursor", "view"])
def few(request, db, tmp_path, mariadb, kafka, create_topic):
    """A table of the ids 3 and 595, which only the coordinator can read."""
    name, rows = unique("t"), pa.table({"id": [3, 595]})
    match request.param:
        case "native" | "view":
            db.ingest(name, rows)
            db.run(f"CREATE VIEW {name}_view AS SELECT id FROM {name}")
            yield name if request.param == "native" else f"{name}_view"
        case "file":
            parquet.write_table(rows, tmp_path / "few.parquet")
            yield f"'{tmp_path}/few.parquet'"
        case "cursor":
            (topic := create_topic(partitions=1)).send([b"3", b"595"])
            options = options_sql(
                {"brokers": kafka.brokers, "topic": topic.name, "autocommit": "true"}
            )
            db.run(f"CREATE EXTERNAL TABLE {name} (id BIGINT) ENGINE = KAFKA {options}")
            yield name
        case kind:
            with SqliteDatabase(tmp_path) if kind == "sqlite" else MariaDatabase(mariadb) as source:
                source.write_table("few", rows)
                yield source.register(db)["few"]


def test_what_stays_with_the_coordinator_still_joins(cluster, db, numbers, few):
    sql = f"SELECT id, square FROM {few} few JOIN {numbers} numbers USING (id) ORDER BY id"

    with cluster.scanning() as scanned:
        assert db.rows(sql) == [(3, 9), (595, 354_025)]

    assert sum(scanned) > 0


def test_the_keys_of_a_table_that_stays_narrow_the_workers_scans(cluster, db, numbers, name):
    db.ingest(name, pa.table({"id": [3, 5]}))

    with cluster.scanning() as scanned:
        assert db.value(f"SELECT sum(square) FROM {name} JOIN {numbers} n USING (id)") == 34

    assert 0 < sum(scanned) <= len(IDS) / 6


def test_workers_feed_a_write_and_their_reads_are_counted(cluster, db, numbers, name):
    sql = f"CREATE TABLE {name} AS SELECT id % 2 AS odd, sum(id) AS total FROM {numbers} GROUP BY 1"

    with cluster.scanning() as scanned:
        db.run(sql)

    assert db.rows(f"SELECT * FROM {name} ORDER BY 1") == [(0, 89_700), (1, 90_000)]
    assert sum(scanned) == len(IDS)
    writes = "SELECT bytes_read FROM system.queries WHERE query = 'CREATE TABLE' ORDER BY qid"
    assert db.column(writes)[-1] > 0


def test_a_worker_caches_columns_from_one_statement_to_the_next(db, numbers):
    sql = f"EXPLAIN ANALYZE SELECT sum(square) FROM {numbers}"

    # A file is not cached in its first seconds.
    wait_until(lambda: "chunks_cached=6" in db.column(sql)[-1], "each file is cached")
