"""`skein backup` copies a running server's data directory, and the copy can be served."""

import base64
import os
import secrets
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from support.common import wait_until
from support.skein import BINARY, Skein, run_skein
from support.team import PASSWORD


def back_up(data_dir, home, *flags):
    """Returns what it printed. `Skein(home)` then serves the backup."""
    result = run_skein("backup", "--data-dir", data_dir, home / "data", *flags)
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(*arguments):
    result = run_skein(*arguments)
    assert result.returncode == 1, result.stdout
    return result.stderr


def refusal_to_serve(data_dir):
    return refusal("serve", "--listen", "127.0.0.1:0", "--data-dir", data_dir)


def test_a_backup_has_the_rows_users_grants_views_and_secrets(own_skein, team, pg, tmp_path):
    table = pg.create_table("n INT", [(7,)])
    team.admin.run(
        "CREATE TABLE birds AS SELECT id FROM generate_series(1, 300000) id",
        # So few that they are marked, and the file is not rewritten.
        "DELETE FROM birds WHERE id IN (2, 4)",
        "CREATE VIEW few AS SELECT id FROM birds WHERE id < 6",
        pg.secret_sql("login"),
        "CREATE POSTGRES CATALOG shop WITH (secret = 'login')",
    )
    reader = team.member("SELECT ON few")

    printed = back_up(own_skein.data_dir, tmp_path / "backup")
    assert "holds the key" in printed
    team.admin.run("DROP VIEW few", "DELETE FROM birds", f"DROP USER {reader}")

    with Skein(tmp_path / "backup") as restored, restored.connect() as db:
        assert db.value("SELECT count(*) FROM birds") == 300_000 - 2
        assert db.column(f"SELECT n FROM shop=>{table}") == [7]
        with restored.connect(PASSWORD, user=reader.name) as theirs:
            assert theirs.column("SELECT id FROM few ORDER BY id") == [1, 3, 5]
            assert theirs.failure("SELECT id FROM birds").code == "PERMISSION_DENIED"
        assert db.count("INSERT INTO birds VALUES (0)") == 1


def test_a_backup_taken_during_writes_is_of_one_moment(own_skein, team, tmp_path):
    """Each round adds its number to `first` and then to `second`, and moves money."""
    team.admin.run(
        "CREATE TABLE first (n INT)",
        "CREATE TABLE second (n INT)",
        "CREATE TABLE accounts AS SELECT * FROM (VALUES (1, 100), (2, 100)) v (id, money)",
    )
    done, stop = [], Event()

    def write():
        with own_skein.connect() as db:
            while not stop.is_set():
                db.count(f"INSERT INTO first VALUES ({len(done)})")
                db.count(f"INSERT INTO second VALUES ({len(done)})")
                db.count("UPDATE accounts SET money = money + CASE id WHEN 1 THEN -1 ELSE 1 END")
                done.append(True)

    homes = {}
    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            for number in range(1, 4):
                wait_until(lambda n=number: len(done) >= 3 * n or writer.done(), "more is written")
                home = tmp_path / f"backup{number}"
                homes[home] = len(done)
                back_up(own_skein.data_dir, home)
        finally:
            stop.set()
        writer.result()

    for home, rounds_before in homes.items():
        with Skein(home) as restored, restored.connect() as db:
            first, second = (
                db.column(f"SELECT n FROM {t} ORDER BY n") for t in ("first", "second")
            )
            payer, payee = db.column("SELECT money FROM accounts ORDER BY id")
        moved = payee - 100
        assert (first, second) == (list(range(len(first))), list(range(len(second))))
        assert payer == 100 - moved
        assert rounds_before <= moved <= len(second) <= len(first) <= moved + 1


def test_a_stopped_server_is_backed_up_for_its_owner_alone_and_restored_by_a_copy(tmp_path):
    with Skein(tmp_path, variables={"SKEIN_ADMIN_PASSWORD": ""}) as skein:
        password = (skein.data_dir / "admin-password").read_text().strip()
        with skein.connect(password) as db:
            db.run("CREATE TABLE birds AS SELECT 'goose' AS name")
    backup = tmp_path / "backup" / "data"

    assert "does not hold the file admin-password" in back_up(skein.data_dir, backup.parent)
    assert {file.name for file in backup.iterdir()} == {"key", "lock", "metastore.db", "tables"}
    for path in (backup, *backup.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path

    shutil.rmtree(skein.data_dir)
    shutil.copytree(backup, skein.data_dir)
    with Skein(tmp_path) as restored, restored.connect(password) as db:
        assert db.column("SELECT name FROM birds") == ["goose"]


@pytest.mark.parametrize("is_generated", [True, False], ids=["--without-key", "--key-file"])
def test_a_key_that_is_kept_apart_is_needed_to_serve_the_backup(is_generated, tmp_path):
    key = tmp_path / "data" / "key" if is_generated else tmp_path / "key"
    if not is_generated:
        key.write_bytes(base64.b64encode(secrets.token_bytes(32)))
    home = tmp_path / "backup"
    with Skein(tmp_path, [] if is_generated else ["--key-file", key]) as skein:
        with skein.connect() as db:
            db.run("CREATE VIEW answer AS SELECT 42")
        printed = back_up(skein.data_dir, home, *["--without-key"] * is_generated)

    assert "does not hold the key" in printed
    assert "master key is missing" in refusal_to_serve(home / "data")
    with Skein(home, ["--key-file", key]) as restored, restored.connect() as db:
        assert db.value("SELECT * FROM answer") == 42


def test_an_embedded_catalog_is_restored_to_the_moment_of_the_backup(own_skein, team, tmp_path):
    team.admin.run(
        f"CREATE STORAGE disk TYPE = LOCAL WITH (url = '{(tmp_path / 'warehouse').as_uri()}')",
        "CREATE ICEBERG CATALOG shop STORAGE disk WITH (uri = 'local:', writable = 'true')",
        "CREATE NAMESPACE shop=>till",
        "CREATE TABLE shop=>till.sales (id BIGINT)",
        "INSERT INTO shop=>till.sales VALUES (1)",
    )
    assert 'catalog "shop". Copy their storage' in back_up(own_skein.data_dir, tmp_path / "backup")
    team.admin.run("INSERT INTO shop=>till.sales VALUES (2)")

    with Skein(tmp_path / "backup", own_skein.flags) as restored, restored.connect() as db:
        db.run("INSERT INTO shop=>till.sales VALUES (3)")
        assert db.column("SELECT id FROM shop=>till.sales ORDER BY id") == [1, 3]


def test_a_backup_that_was_killed_cannot_be_served_or_taken_for_whole(tmp_path):
    with Skein(tmp_path) as skein, skein.connect() as db:
        db.run("CREATE TABLE birds AS SELECT 1 AS id")
    # A pipe with no writer holds the backup up, after the table's file.
    (skein.data_dir / "key").unlink()
    os.mkfifo(skein.data_dir / "key")
    half = tmp_path / "half"
    with subprocess.Popen([BINARY, "backup", "--data-dir", skein.data_dir, half]) as backup:
        try:
            wait_until(lambda: any(half.glob("tables/*")), "a file is copied")
        finally:
            backup.kill()

    assert "has not finished" in refusal_to_serve(half)
    assert "has not finished" in refusal("backup", "--data-dir", half, tmp_path / "other")
    assert not (half / "metastore.db").exists()


def test_a_wrong_source_or_target_is_refused_and_left_alone(skein, tmp_path):
    taken = tmp_path / "taken"
    taken.mkdir()
    (taken / "notes").write_text("mine")
    from_server = ("backup", "--data-dir", skein.data_dir)

    assert "is not empty" in refusal(*from_server, taken)
    assert "is not empty" in refusal(*from_server, skein.data_dir)
    assert "Not a directory" in refusal(*from_server, taken / "notes")
    assert "not a data directory" in refusal("backup", "--data-dir", taken, tmp_path / "new")
    assert sorted(tmp_path.rglob("*")) == [taken, taken / "notes"]


def test_a_second_server_on_one_data_directory_is_refused(skein, db, birds):
    assert "in use by another Skein process" in refusal_to_serve(skein.data_dir)
    assert db.value(f"SELECT count(*) FROM {birds}") == 3
