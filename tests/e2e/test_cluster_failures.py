"""Workers that die, freeze, leave and come back, and statements that are stopped or too large."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import pyarrow as pa
import pytest
from pyarrow import flight

from support.cluster import VARIABLES, Cluster, put_files, states
from support.common import PATIENCE_SECONDS, wait_until
from support.flight import FlightSql
from support.relay import Relay
from support.skein import ADMIN_PASSWORD

IDS = range(60_000)
TOTALS = [(0, sum(IDS[0::2])), (1, sum(IDS[1::2]))]
NOISE = " || ".join(f"md5(CAST(id + {n} AS TEXT) || '{n}')" for n in range(4))


class Gate(Relay):
    """While it is shut, new connections wait."""

    def __init__(self, target):
        super().__init__(target)
        self.is_open, self.waiting = Event(), []
        self.is_open.set()

    def _carry(self, client, onward):
        self.waiting.append(client)
        self.is_open.wait()
        self.waiting.remove(client)
        super()._carry(client, onward)


class Scene:
    """A cluster of one test's own, with the table `t` behind a gate."""

    def __init__(self, stack, home, s3, **options):
        self.gate = stack.enter_context(Gate(s3.address["endpoint"].removeprefix("http://")))
        stack.callback(self.gate.is_open.set)
        self.cluster = stack.enter_context(Cluster(home, **options))
        self.db = stack.enter_context(self.cluster.connect())
        self.wire = stack.enter_context(
            FlightSql(self.cluster.coordinator.url, "admin", ADMIN_PASSWORD)
        )
        self.wire.set_session_options(distributed="always")
        files = put_files(s3, "t", pa.table({"id": IDS}))
        self.db.run(
            s3.storage_sql("s3", endpoint=f"http://{self.gate.address}"),
            f"CREATE EXTERNAL TABLE public.t STORED AS PARQUET LOCATION {files}",
        )

    def plan(self, sql):
        return self.wire.query(self.wire.prepare(sql).handle)

    def totals(self):
        return self.db.rows("SELECT id % 2, sum(id) FROM t GROUP BY 1 ORDER BY 1")

    def wait_until_state(self, worker, state):
        wait_until(lambda: states(self.db)[worker.url] == state, f"the worker is {state}")

    def wait_until_all_work(self):
        nodes = "SELECT count(DISTINCT node) FROM system.execs WHERE node <> 'local'"
        wait_until(lambda: self.db.value(nodes) == 3, "each worker has a task")
        for worker in self.cluster.workers:
            wait_until(lambda: worker.metrics()["worker_jobs",] > 0, "it has the task")  # noqa: B023

    def check_that_it_rejoins(self, worker):
        for each in self.cluster.workers:
            self.wait_until_state(each, "ready")
        with self.cluster.scanning() as scanned:
            assert self.totals() == TOTALS
        assert scanned[self.cluster.workers.index(worker)] > 0


@pytest.fixture
def scene(tmp_path, s3):
    with ExitStack() as stack:
        yield lambda **options: Scene(stack, tmp_path, s3, **options)


@pytest.fixture(params=["killed", "frozen"])
def accident(request, scene):
    """A scene, one of its workers, and a block during which that is gone."""
    is_killed = request.param == "killed"
    scene = scene(
        variables=VARIABLES if is_killed else {**VARIABLES, "SKEIN_CLUSTER_TIMEOUT": "8s"}
    )
    worker = scene.cluster.workers[1]

    def kill():
        worker.kill()
        stack = ExitStack()
        stack.callback(worker.restart)
        return stack

    return scene, worker, kill if is_killed else worker.frozen


def test_a_statement_that_has_sent_no_row_is_run_again_without_it(accident):
    scene, worker, gone = accident
    planned = scene.plan("SELECT id % 2 AS odd, sum(id) AS total FROM t GROUP BY 1 ORDER BY 1")
    scene.gate.is_open.clear()

    with ThreadPoolExecutor(1) as pool:
        rows = pool.submit(lambda: scene.wire.fetch(planned, 3 * PATIENCE_SECONDS).read_all())
        scene.wait_until_all_work()
        with gone():
            scene.gate.is_open.set()

            assert [tuple(row.values()) for row in rows.result().to_pylist()] == TOTALS
            assert "running a fragment again" in scene.cluster.coordinator.log.read_text()
            scene.wait_until_state(worker, "absent")
            assert scene.totals() == TOTALS

    scene.check_that_it_rejoins(worker)


def test_one_that_has_sent_rows_fails_and_names_the_worker(accident):
    scene, worker, gone = accident
    rows = scene.wire.fetch(scene.plan("SELECT a.id, b.id FROM t a, t b"), 3 * PATIENCE_SECONDS)
    assert rows.read_chunk().data.num_rows > 0

    with gone():
        scene.wait_until_state(worker, "absent")
        with pytest.raises(flight.FlightUnavailableError, match=f"lost worker {worker.url}"):
            for _ in rows:
                pass

        assert scene.totals() == TOTALS
        assert "workers=2" in scene.db.column("EXPLAIN SELECT sum(id) FROM t")[0]

    scene.check_that_it_rejoins(worker)


def test_with_no_worker_left_a_statement_runs_here_unless_told_not_to(scene):
    scene = scene(size=1, flags=["--distributed-min-rows", "1"])
    (worker,) = scene.cluster.workers
    worker.kill()

    scene.db.run("SET distributed = auto")
    assert scene.totals() == TOTALS
    scene.wait_until_state(worker, "absent")
    failure = scene.db.failure("SET distributed = always", "SELECT sum(id) FROM t")
    assert (failure.code, failure.lacks("no worker is ready", worker.url, "refused")) == (
        "UNAVAILABLE",
        [],
    )


def test_a_worker_that_is_told_to_stop_finishes_its_tasks(scene):
    scene = scene(worker_flags=["--drain-timeout", "60s"])
    worker, planned = scene.cluster.workers[0], scene.plan("SELECT sum(id) AS total FROM t")
    scene.gate.is_open.clear()

    with ThreadPoolExecutor(1) as pool:
        rows = pool.submit(lambda: scene.wire.fetch(planned).read_all())
        scene.wait_until_all_work()
        worker.terminate()
        scene.wait_until_state(worker, "draining")
        scene.gate.is_open.set()

        assert rows.result().to_pylist() == [{"total": sum(IDS)}]

    assert worker.exit_code() == 0
    assert "running a fragment again" not in scene.cluster.coordinator.log.read_text()


@pytest.mark.parametrize("how", ["KILL QUERY", "a lost coordinator"])
def test_the_workers_stop_when_the_statement_does(scene, how):
    scene = scene()
    sql = "SELECT count(*) FROM t a, t b, t c WHERE (a.id + b.id + c.id) % 7 = 9"
    planned = scene.plan(sql)

    with ThreadPoolExecutor(1) as pool:
        # `read_all` would answer a cancel with SIGINT.
        rows = pool.submit(lambda: list(scene.wire.fetch(planned, 3 * PATIENCE_SECONDS)))
        scene.wait_until_all_work()
        if how == "KILL QUERY":
            qid = scene.db.value("SELECT DISTINCT qid FROM system.execs WHERE node <> 'local'")
            scene.db.run(f"KILL QUERY {qid}")
        else:
            scene.cluster.coordinator.kill()
        with pytest.raises((pa.ArrowException, OSError)):
            rows.result()

    if how == "KILL QUERY":
        scene.db.wait_until_all_is_freed()
    for worker in scene.cluster.workers:
        worker.wait_until_idle()
        wait_until(lambda: worker.cpu_percent(0.5) < 10, "the worker rests")  # noqa: B023


def test_a_worker_spills_or_fails_under_its_own_memory_limit(scene):
    scene = scene(worker_flags=["--memory-limit", "24MiB"])
    wide = "(SELECT id, lpad(CAST(id AS TEXT), 600, 'x') AS pad FROM t)"
    join = f"SELECT sum(length(a.pad || b.pad) + a.id) FROM {wide} a FULL JOIN {wide} b USING (pad)"

    assert scene.db.value(join) == 1200 * len(IDS) + sum(IDS)
    plan = scene.db.column(f"EXPLAIN ANALYZE {join}")
    assert [line for line in plan if "HashJoin" in line and "spilled_bytes=" in line]

    failure = scene.db.failure(f"SELECT length(string_agg(pad || pad || pad, '')) FROM {wide} w")
    assert failure.code == "RESOURCE_EXHAUSTED"
    assert not failure.lacks("memory limit of 24", "on worker grpc://")
    assert scene.totals() == TOTALS


def test_a_merge_goes_on_though_one_partition_has_all_the_first_rows(scene):
    # Each partition is then larger than what the coordinator buffers.
    scene = scene(flags=["--memory-limit", "64MiB"])

    rows = scene.db.arrow(f"SELECT id, {NOISE} AS noise FROM t ORDER BY id")

    assert rows["id"].to_pylist() == list(IDS)


def test_a_join_goes_on_though_most_of_its_partitions_hold_no_row(scene):
    # They never read the other side, of which each is sent more than is buffered.
    scene = scene(worker_flags=["--memory-limit", "32MiB"])
    large = f"(SELECT id, {NOISE} AS noise FROM t)"
    sql = f"""SELECT length(noise) FROM (SELECT id FROM t WHERE id = 7) one
              LEFT JOIN {large} large ON one.id = large.id % 60000 AND noise <> one.id::TEXT"""

    rows = scene.wire.fetch(scene.plan(sql), 3 * PATIENCE_SECONDS).read_all()

    assert rows.column(0).to_pylist() == [128]
    assert scene.cluster.total("worker_bytes_to_workers") > 0
