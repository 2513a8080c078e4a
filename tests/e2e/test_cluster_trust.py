"""Whom a worker works for, and what becomes of the credentials that it is sent."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack

import grpc
import pyarrow as pa
import pytest

from harness.loopback import free_ports
from support.certificates import Authority
from support.cluster import TOKEN, VARIABLES, Cluster, Worker, put_files, states
from support.common import PATIENCE_SECONDS, wait_until
from support.skein import BINARY, Skein, run_skein
from support.stores import S3_KEYS
from support.team import PASSWORD

IDS = range(60)


@pytest.fixture
def files(s3):
    return put_files(s3, "open", pa.table({"id": IDS}))


@pytest.fixture
def running():
    """Keeps a worker or a server until the test ends."""
    with ExitStack() as stack:

        def keep(program):
            stack.enter_context(program)
            stack.callback(program.kill)
            return program

        yield keep


def shuffled(db, files):
    return db.column(f"SELECT sum(id) FROM {files} GROUP BY id % 2 ORDER BY 1") == [870, 900]


def refusal(coordinator, s3, files):
    """Why its one worker is not used. A query that needs one is told the same."""
    with coordinator.connect() as db:
        reason = db.value("SELECT error FROM system.nodes WHERE state = 'absent'")
        db.run(s3.storage_sql("s3"), "SET distributed = always")
        assert not db.failure(f"SELECT sum(id) FROM {files}").lacks("no worker is ready")
        db.run("SET distributed = auto")
        assert shuffled(db, files)
    return reason


def test_neither_side_starts_with_nothing_to_know_the_other_by(tmp_path):
    worker = run_skein("worker", "--listen", "127.0.0.1:0")
    server = run_skein(
        "serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path, "--workers", "127.0.0.1:1"
    )

    for run in worker, server:
        assert (run.returncode, "SKEIN_CLUSTER_TOKEN" in run.stderr) == (1, True)


def test_plaintext_goes_no_further_than_loopback(tmp_path):
    serve = ["serve", "--listen", "127.0.0.1:0", "--data-dir", tmp_path]

    worker = run_skein("worker", "--listen", "0.0.0.0:0", **VARIABLES)
    # If it were called after all, this address would lead to this machine.
    server = run_skein(*serve, "--workers", f"grpc://0.0.0.0:{free_ports(1)[0]}", **VARIABLES)

    for run in worker, server:
        assert (run.returncode, "--allow-plaintext" in run.stderr) == (1, True)


def test_a_caller_with_another_token_is_refused(tmp_path, running, s3, files):
    worker = running(Worker(tmp_path / "worker.log"))
    variables = {"SKEIN_CLUSTER_TOKEN": "a-guess"}
    coordinator = running(Skein(tmp_path, ["--workers", worker.url], variables=variables))

    assert "another SKEIN_CLUSTER_TOKEN" in refusal(coordinator, s3, files)
    with grpc.insecure_channel(worker.address) as channel:
        for method in ("ExecuteTask", "CoordinatorChannel", "GetWorkerInfo"):
            with pytest.raises(grpc.RpcError) as refused:
                channel.unary_unary(f"/worker.WorkerService/{method}")(b"", PATIENCE_SECONDS)
            assert refused.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_a_worker_of_another_version_is_refused(tmp_path, running, s3, files):
    version = run_skein("--version").stdout.strip()
    other = re.sub(r"\d", "9", version)
    binary = shutil.copy(BINARY, tmp_path / "other")
    binary.write_bytes(binary.read_bytes().replace(version.encode(), other.encode()))
    worker = running(Worker(tmp_path / "worker.log", binary=binary))
    binary.unlink()
    coordinator = running(Skein(tmp_path, ["--workers", worker.url], variables=VARIABLES))

    reason = refusal(coordinator, s3, files)

    assert f'the worker runs "{other}" and its caller "{version}"' in reason


def test_a_server_is_no_worker(tmp_path, running, skein, s3, files):
    coordinator = running(Skein(tmp_path, ["--workers", skein.url], variables=VARIABLES))

    assert refusal(coordinator, s3, files) == "it is not a Skein worker"


def test_mutual_tls_needs_no_token(tmp_path, running, s3, files):
    ours, theirs = Authority(tmp_path, "ours"), Authority(tmp_path, "theirs")
    identity, trusted = ours.issue("worker"), ["--worker-ca", ours.certificate]
    of_worker = ["--tls-cert", identity.certificate, "--tls-key", identity.key]
    of_worker += ["--tls-client-ca", ours.certificate, *trusted]
    patient = {"SKEIN_CLUSTER_TIMEOUT": VARIABLES["SKEIN_CLUSTER_TIMEOUT"]}

    def showing(identity):
        return ["--worker-cert", identity.certificate, "--worker-key", identity.key, *trusted]

    with (
        Cluster(tmp_path, showing(ours.issue("server")), of_worker, variables=patient) as cluster,
        cluster.connect() as db,
    ):
        db.run(s3.storage_sql("s3"))
        assert shuffled(db, files)
        assert min(cluster.totals("worker_bytes_to_workers")) > 0

        (home := tmp_path / "stranger").mkdir()
        flags = ["--workers", cluster.workers[0].url, *showing(theirs.issue("stranger"))]
        assert refusal(running(Skein(home, flags)), s3, files)
        assert "a TLS handshake failed" in cluster.workers[0].log.read_text()


def test_credentials_are_neither_logged_nor_kept(tmp_path, s3, files):
    variables = {**VARIABLES, "SKEIN_LOG": "trace", "SKEIN_LOG_FORMAT": "json"}
    with Cluster(tmp_path, size=2, variables=variables) as cluster, cluster.connect() as db:
        db.run(s3.storage_sql("s3"))
        assert shuffled(db, files)
        shown = str(db.rows(f"EXPLAIN ANALYZE SELECT sum(id) FROM {files}"))
        shown += db.failure(f"SELECT 1 / id FROM {files}").message
        qid = db.value("SELECT min(qid) FROM system.queries WHERE query LIKE 'SELECT sum%'")
        cluster.totals("worker_tasks")

        for worker in cluster.workers:
            lines = map(json.loads, worker.log.read_text().splitlines())
            assert qid in [line["qid"] for line in lines if line["target"] == "skein::job"]
            # A storage keeps its connections for as long as it is held.
            port = int(s3.address["endpoint"].rpartition(":")[2])
            wait_until(lambda: port not in worker.ports_called(), "the storage is let go")  # noqa: B023

    shown += "".join(log.read_text() for log in tmp_path.glob("*.log"))
    for secret in (TOKEN, S3_KEYS["secret_access_key"]):
        assert secret not in shown
        assert str(list(secret.encode()))[1:-1] not in shown


def test_a_worker_is_held_to_the_users_part_of_a_storage(cluster, cluster_db, s3, files, delta):
    hidden = put_files(s3, "hidden", pa.table({"id": IDS}), 1)
    for _ in range(3):
        delta.append({"id": [1]})
    delta.edit(
        0, "add", lambda add: add.update(path=hidden.strip("'").replace("*", "0"), stats=None)
    )
    table = delta.copy_to(s3, "open/delta")
    cluster_db.run(
        s3.storage_sql("part"),
        f"CREATE USER reader WITH PASSWORD '{PASSWORD}'",
        "GRANT SELECT ON STORAGE part => 'open/*' TO reader",
    )

    with cluster.coordinator.connect(PASSWORD, user="reader") as db:
        db.run("SET distributed = always")
        with cluster.scanning() as scanned:
            assert shuffled(db, files)
        failure = db.failure(f"SELECT sum(id) FROM delta_scan('{table}')")

    assert min(scanned) > 0
    assert (failure.code, failure.lacks("hidden", "reader")) == ("PERMISSION_DENIED", [])


def can_have_its_own_hosts():
    command = ["unshare", "--map-root-user", "--mount", "mount", "--bind", os.devnull, "/etc/hosts"]
    return shutil.which("unshare") and subprocess.run(command, check=False).returncode == 0


@pytest.mark.skipif(not can_have_its_own_hosts(), reason="needs a mount namespace")
def test_a_name_is_looked_up_again_as_workers_come_and_go(tmp_path, running, s3, files):
    (port,), hosts = free_ports(1), tmp_path / "hosts"
    workers = [
        running(
            Worker(
                tmp_path / f"{n}.log",
                variables={**VARIABLES, "SKEIN_LISTEN": f"127.0.0.{n}:{port}"},
            )
        )
        for n in (1, 2, 3)
    ]

    def list_only(*listed):
        hosts.write_text("".join(f"{it.address.split(':')[0]} pool.test\n" for it in listed))

    list_only(workers[0])
    mount = f'mount --bind {hosts} /etc/hosts && exec "$@"'
    launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    variables = {**VARIABLES, "RESOLV_MULTI": "on"}
    coordinator = running(
        Skein(tmp_path, ["--workers", f"pool.test:{port}"], BINARY, variables, launcher)
    )

    with coordinator.connect() as db:
        db.run(s3.storage_sql("s3"), "SET distributed = always")
        assert states(db) == {workers[0].url: "ready"}
        list_only(*workers[1:])
        wait_until(
            lambda: states(db) == {it.url: "ready" for it in workers[1:]}, "the others are found"
        )
        assert shuffled(db, files)
