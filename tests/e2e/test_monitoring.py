"""What an operator can see: `system.queries`, Prometheus metrics, health and logs."""

import json
from urllib.error import HTTPError
from urllib.request import urlopen

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.client import Failure
from support.common import PATIENCE_SECONDS, wait_until
from support.flight import FlightSql
from support.skein import ADMIN_PASSWORD, Skein, run_skein


@pytest.fixture
def skein(tmp_path):
    (files := tmp_path / "files").mkdir()
    flags = ["--metrics-listen", "127.0.0.1:0", "--log-format", "json", "--allow-path", files]
    with Skein(tmp_path, flags) as server:
        yield server


@pytest.fixture
def numbers(skein, tmp_path):
    """Three files of ten rows, as an item of FROM."""
    for part in range(3):
        pq.write_table(pa.table({"n": range(10)}), tmp_path / "files" / f"{part}.parquet")
    return f"'{tmp_path}/files/*.parquet'"


def get(skein, path):
    with urlopen(skein.metrics_url + path, timeout=PATIENCE_SECONDS) as reply:
        return reply.read().decode()


def lines(skein, target):
    logged = map(json.loads, skein.log.read_text().splitlines())
    return [line for line in logged if line["target"] == target]


def test_a_statement_is_listed_and_logged_under_one_id(skein, db, numbers):
    sql = f"SELECT n FROM {numbers} WHERE n < 4"
    db.run(sql, "CREATE TABLE t (n INT)", "INSERT INTO t VALUES (1), (2)")
    db.failure("SELECT 1 / (n - 1) FROM t")
    db.wait_until_all_is_freed()

    read, _, written, failed = db.records("SELECT * FROM system.queries ORDER BY qid LIMIT 4")

    assert (read["query"], read["state"], read["rows"], read["bytes"]) == (sql, "finished", 12, 96)
    assert read["bytes_read"] > 0
    assert read["created"] <= read["finished"]
    assert (written["rows"], written["error"]) == (2, None)
    assert (failed["state"], failed["error"]) == ("failed", "division by zero")
    logged = {line["span"]["qid"]: line for line in lines(skein, "skein::statement")}
    assert {"user": "admin", "state": "finished", "rows": 12}.items() <= logged[read["qid"]].items()
    assert logged[read["qid"]]["ms"] == read["elapsed_ms"]
    assert logged[failed["qid"]]["error"] == "Invalid"


def test_metrics_count_what_each_source_gave(skein, db, numbers, kafka, create_topic):
    topic = create_topic()
    topic.send([b"goose"] * 7)
    odd = 'a "bus"\\\n'
    quoted = '"{}"'.format(odd.replace('"', '""'))
    db.run(f"CREATE KAFKA CATALOG {quoted} WITH (initial_brokers = '{kafka.brokers}')")

    db.run(f"SELECT * FROM {quoted}=>{topic.name}", f"CREATE TABLE t AS SELECT n FROM {numbers}")
    db.run(*["SELECT sum(n) FROM t"] * 3)
    db.wait_until_all_is_freed()

    metrics = skein.metrics()
    assert metrics["source_rows_total", odd] == 7
    assert metrics["source_bytes_total", odd] > 0
    assert metrics["catalog_seconds_count", odd, "pin"] == 1
    assert metrics["source_rows_total", "(files)"] == 30
    assert metrics["source_rows_total", "default"] >= 90
    assert metrics["source_files_total", "(files)"] == 3
    assert metrics["storage_read_bytes_total", "local"] > 0
    assert metrics["data_cache_hits_total",] == metrics["source_cache_hits_total", "default"] == 1
    assert metrics["statement_seconds_count", "finished"] >= 5
    assert metrics["resident_memory_bytes",] > 0


def test_metrics_count_denials_and_failed_scans(skein, db, numbers, tmp_path):
    Failure.of_call(lambda: skein.connect("wrong").run("SELECT 1"))
    assert db.failure("SELECT * FROM '/nowhere/a.parquet'").code == "PERMISSION_DENIED"
    with FlightSql(skein.url, "admin", ADMIN_PASSWORD) as wire:
        info = wire.query(wire.prepare(f"SELECT n FROM {numbers}").handle)
        (tmp_path / "files" / "1.parquet").unlink()
        with pytest.raises((pa.ArrowException, OSError)):
            wire.fetch(info).read_all()

    metrics = skein.metrics()
    assert metrics["denials_total", "login_failed"] >= 1
    assert metrics["denials_total", "denied"] >= 1
    assert metrics["source_failures_total", "(files)"] == 1


def test_health_turns_bad_during_a_drain(skein):
    skein.flags += ["--drain-timeout", "1h"]
    skein.restart()
    assert get(skein, "/healthz") == "ok\n"
    with FlightSql(skein.url, "admin", ADMIN_PASSWORD) as wire:
        stream = wire.stream("SELECT * FROM generate_series(1, 1000000000000)", timeout=None)
        stream.read_chunk()

        skein.terminate()
        # The restart logged it too.
        wait_until(lambda: skein.log.read_text().count("stopping") == 2, "the drain has begun")

        with pytest.raises(HTTPError, match="503"):
            get(skein, "/healthz")
        stream.cancel()
        assert skein.exit_code() == 0


def test_a_metrics_address_that_is_taken_is_named(skein, tmp_path):
    taken = skein.metrics_url.removeprefix("http://")
    data = tmp_path / "other"

    done = run_skein(
        "serve", "--listen", "127.0.0.1:0", "--data-dir", data, "--metrics-listen", taken
    )

    assert done.returncode == 1
    assert "--metrics-listen" in done.stderr
    assert not data.exists()


def test_metrics_count_a_sources_refusals_and_retries(skein, db, s3, dead_address):
    s3.put("a.csv", b"n\n1\n")
    db.run(s3.storage_sql("s3", secret_access_key="mistaken"))
    assert db.failure(f"SELECT * FROM '{s3.url}/a.csv'").code == "PERMISSION_DENIED"
    db.run("DROP STORAGE s3", s3.storage_sql("s3", endpoint=f"http://{dead_address}"))
    assert db.failure(f"SELECT * FROM '{s3.url}/a.csv'").code == "UNAVAILABLE"

    metrics = skein.metrics()
    assert metrics["source_denials_total", "(files)"] == 1
    assert metrics["retries_total", "storage"] == metrics["storage_retries_total",] > 0


def test_only_the_start_of_an_error_is_kept(db):
    db.failure("SELECT CAST(repeat('x', 100000) AS INT)")

    failed = "SELECT length(error) FROM system.queries WHERE state = 'failed'"
    wait_until(lambda: db.column(failed), "the statement is listed")
    assert db.column(failed) == [2000]
