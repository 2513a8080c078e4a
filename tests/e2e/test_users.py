"""Users and their passwords, the anonymous user, configuration as SQL, and the audit log."""

import re

import pytest

from support.client import Client, Failure
from support.skein import ADMIN_PASSWORD, Skein, run_skein
from support.team import PASSWORD, Team


def login_failure(skein, user, password):
    return Failure.of_call(lambda: skein.connect(password, user=str(user)).run("SELECT 1"))


def test_changing_ones_own_password_keeps_that_session_and_ends_the_others(own_skein, team):
    ada = team.member()
    with own_skein.connect(PASSWORD, user=ada.name) as other:
        ada.run("ALTER USER CURRENT_USER WITH PASSWORD 'new'")

        assert ada.value("SELECT current_user") == ada.name
        assert other.failure("SELECT 1").code == "UNAUTHENTICATED"
    assert login_failure(own_skein, ada, PASSWORD).code == "UNAUTHENTICATED"
    with own_skein.connect("new", user=ada.name) as again:
        assert again.value("SELECT 1") == 1
    assert ada.is_denied(f"ALTER USER {ada} SUPERUSER")


def test_a_token_cannot_be_turned_into_a_password(own_skein, team):
    ada = team.member()
    with own_skein.connect(team.admin.value(f"CREATE TOKEN t FOR {ada}"), user=ada.name) as holder:
        assert holder.failure("ALTER USER CURRENT_USER PASSWORD 'x'").code == "PERMISSION_DENIED"


def test_a_demotion_holds_from_the_next_statement(team):
    ada = team.member()
    team.admin.run(f"ALTER USER {ada} SUPERUSER")
    ada.run("CREATE ROLE first")
    for protected in (f"DROP USER {ada}", "DROP USER admin", "ALTER USER admin NOSUPERUSER"):
        assert ada.failure(protected).code == "INVALID_ARGUMENT"

    team.admin.run(f"ALTER USER {ada} NOSUPERUSER")
    assert ada.is_denied("CREATE ROLE second")


def test_a_group_and_a_user_without_connect_cannot_log_in(own_skein, team):
    ada = team.member()
    team.admin.run("CREATE ROLE flock", f"REVOKE CONNECT ON DATABASE default FROM {ada}")

    assert login_failure(own_skein, "flock", "anything").code == "UNAUTHENTICATED"
    assert "CONNECT" in login_failure(own_skein, ada, PASSWORD).message


def test_the_audit_log_has_a_line_for_each_login_denial_grant_and_secret_change(tmp_path):
    with Skein(tmp_path, variables={"SKEIN_LOG": "error"}) as skein, Team(skein) as team:
        team.admin.run('CREATE TABLE "two\nlines" (n INT)')
        ada = team.member("SECRET_ADMIN")
        assert ada.is_denied('SELECT * FROM "two\nlines"')
        ada.run(
            *["CREATE OR REPLACE PERSISTENT SECRET s (TYPE CA, PEM 'x')"] * 2,
            "DROP PERSISTENT SECRET s",
        )
        team.admin.run(f"REVOKE SECRET_ADMIN FROM {ada}")
        login_failure(skein, ada, "wrong")
        login_failure(skein, "typed-in-the-wrong-field", "wrong")

    lines = [
        re.search(r'skein::audit: event=(\w+) (?:user="(\w+)" )?from=127.0.0.1 detail=(.*)', line)
        for line in skein.log.read_text().splitlines()
    ]
    assert [(line[1], line[2]) for line in lines] == [
        ("login", "admin"),
        ("user_created", "admin"),
        ("grant", "admin"),
        ("login", ada.name),
        ("denied", ada.name),
        ("secret_stored", ada.name),
        ("secret_stored", ada.name),
        ("secret_dropped", ada.name),
        ("revoke", "admin"),
        ("login_failed", ada.name),
        ("login_failed", None),
    ]
    assert "SECRET_ADMIN" in lines[2][3]
    assert "version 2" in lines[6][3]


def test_an_operator_resets_the_password_of_admin(tmp_path):
    with Skein(tmp_path) as skein:
        reset = ("reset-password", "--data-dir", skein.data_dir)
        assert "in use" in run_skein(*reset).stderr
    assert (
        "not a data directory" in run_skein("reset-password", "--data-dir", tmp_path / "no").stderr
    )

    assert run_skein(*reset).returncode == 0
    saved = skein.data_dir / "admin-password"
    with Skein(tmp_path) as skein:
        assert login_failure(skein, "admin", ADMIN_PASSWORD).code == "UNAUTHENTICATED"
        with skein.connect(saved.read_text().strip()) as db:
            db.run("ALTER USER admin PASSWORD 'soon forgotten'")
    assert not saved.exists()

    assert run_skein(*reset, SKEIN_ADMIN_PASSWORD="chosen").returncode == 0
    with Skein(tmp_path) as skein, skein.connect("chosen") as db:
        assert db.value("SELECT current_user") == "admin"


def test_callers_with_no_login_act_as_the_anonymous_user(tmp_path):
    script = tmp_path / "init.sql"
    script.write_text(
        "CREATE USER guest PASSWORD 'unused'; CREATE TABLE shown AS SELECT 1 AS n; "
        "CREATE TABLE kept (n INT); GRANT SELECT ON shown TO guest"
    )
    with (
        Skein(tmp_path, ["--init", script, "--anonymous-user", "guest"]) as skein,
        Client(skein.url, {}) as guest,
    ):
        assert guest.rows("SELECT current_user, n FROM shown") == [("guest", 1)]
        for sql in ("SELECT * FROM kept", "ALTER USER guest PASSWORD 'mine'"):
            assert guest.failure(sql).code == "PERMISSION_DENIED"
        assert login_failure(skein, "guest", "wrong").code == "UNAUTHENTICATED"

        with skein.connect() as db:
            db.run("ALTER USER guest SUPERUSER")
        assert guest.failure("SELECT * FROM kept").code == "UNAUTHENTICATED"

    for user, cause in (("guest", "may not be a superuser"), ("nobody", "does not exist")):
        with pytest.raises(RuntimeError, match=cause):
            Skein(tmp_path, ["--anonymous-user", user])


def test_an_init_file_can_be_edited_and_run_again_and_grants_stay(tmp_path, kafka, topic):
    topic.send([b"not JSON", b'{"n": 1}'])
    script, brokers = tmp_path / "init.sql", tmp_path / "brokers"
    brokers.write_text(f"{kafka.brokers}\n")

    def configure(policy):
        script.write_text(f"""
            CREATE OR ALTER USER ada PASSWORD env('ADA');
            CREATE OR ALTER STORAGE s TYPE = S3
              WITH (region = '{policy}', access_key_id = 'k', secret_access_key = env('ADA'));
            CREATE OR ALTER KAFKA CATALOG bus WITH (initial_brokers = file('{brokers}'));
            CREATE OR ALTER TABLE bus=>t (n INT)
              WITH (topic = '{topic.name}', value_decode_mode = 'json',
                    error_handling_policy = {policy});
        """)

    configure("FAIL")
    with Skein(tmp_path, ["--init", script], variables={"ADA": "first"}) as skein:
        with skein.connect() as db:
            db.run("GRANT SELECT ON bus=>t TO ada", "GRANT SELECT ON STORAGE s TO ada")
            assert "--init" in db.failure("CREATE USER eve PASSWORD env('ADA')").message
        configure("DROP_RECORD")
        skein.variables["ADA"] = "second"
        skein.restart()

        with skein.connect("second", user="ada") as ada:
            assert ada.column("SELECT n FROM bus=>t") == [1]
            assert ("region", "DROP_RECORD") in ada.rows("DESCRIBE STORAGE s")

    with pytest.raises(RuntimeError, match='"ADA" is not set'):
        Skein(tmp_path, ["--init", script])
