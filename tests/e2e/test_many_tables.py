"""The short form of `benchmarks/run tables`: listings stay whole, and show each user their own."""

import pytest

from support import many_tables
from support.databases import PostgresDatabase
from support.flight import FlightSql
from support.many_tables import OWNER, READER
from support.skein import ADMIN_PASSWORD, Skein
from support.team import PASSWORD

TABLES = 100
"""Several times as many as are opened at once."""


@pytest.fixture(scope="module")
def crowded(tmp_path_factory, postgres):
    """A server that has been restarted since it got its tables, and where those are."""
    flags = ["--listing-timeout", "60s"]
    with Skein(tmp_path_factory.mktemp("skein"), flags) as skein, PostgresDatabase(postgres) as pg:
        with skein.connect() as admin:
            places = many_tables.create_native(skein, admin, TABLES)
            places.append(many_tables.create_in_database(admin, pg, "pg", TABLES))
        skein.restart()
        yield skein, places


@pytest.mark.parametrize(("user", "password"), [("admin", ADMIN_PASSWORD), (READER, PASSWORD)])
def test_every_listing_is_right(crowded, user, password):
    skein, places = crowded
    with skein.connect(password, user=user) as db, FlightSql(skein.url, user, password) as wire:
        for place in places:
            for name, (ask, expected) in many_tables.questions(db, wire, user, place).items():
                assert ask() == expected, f"{name} in {place}"


def test_a_view_has_the_rights_that_its_owner_has_now(crowded):
    skein, _ = crowded
    with skein.connect() as admin:
        assert admin.value("SELECT * FROM viewed.t1") == 1

        admin.run("ALTER TABLE stored.t1 OWNER TO admin")
        assert admin.failure("SELECT * FROM viewed.t1").code == "PERMISSION_DENIED"

        admin.run(f"GRANT SELECT ON stored.t1 TO {OWNER}")
        assert admin.value("SELECT * FROM viewed.t1") == 1
