"""Listings, names and retries of a REST catalog, against Apache Iceberg's own server."""

import pytest

from support.client import Failure
from support.cloud_doubles import Reply
from support.common import unique
from support.rest_catalog import Space
from support.rest_door import refusal

SIGV4 = {
    "auth_type": "aws_sigv4",
    "aws_region": "eu-west-1",
    "aws_access_key_id": "id",
    "aws_secret_access_key": "secret",
}


@pytest.fixture(scope="module")
def skein(module_skein):
    return module_skein


@pytest.fixture(scope="module")
def root(reference):
    """A namespace with a table `t` in each of `.a`, `.a.x`, `.a.x.y`, `.b` and `.c`."""
    root = reference.space().name
    for number, path in enumerate(["a", "a.x", "a.x.y", "b", "c"]):
        namespace = f"{root}.{path}"
        reference.client.create_namespace(namespace)
        Space(reference, namespace).write("t", number)
    return root


def listed(db, catalog, root):
    """Each namespace that starts with `root`, with its tables, as a client's browser sees them."""
    objects = db.connection.adbc_get_objects(
        depth="tables", catalog_filter=catalog, db_schema_filter=f"{root}%"
    )
    (found,) = objects.read_all().to_pylist()
    return {
        schema["db_schema_name"].removeprefix(root): sorted(
            table["table_name"] for table in schema["db_schema_tables"]
        )
        for schema in found["catalog_db_schemas"]
    }


def test_listings_cover_every_page_and_level(db, reference, door, root, space):
    names = [f"t{number}" for number in range(5)]
    for name in names:
        space.write(name)
    door.page_size = 2
    catalog = reference.attach(db, uri=door.url, allowed_namespaces=f"{root},{space.name}")

    inner = {path: ["t"] for path in (".a", ".a.x", ".a.x.y", ".b", ".c")}
    assert listed(db, catalog, root) == {"": [], **inner}
    assert listed(db, catalog, space.name) == {"": names}
    paged = {
        request.path.rsplit("/")[-1] for request in door.requests if "pageToken" in request.fields
    }
    assert paged == {"namespaces", "tables"}


@pytest.mark.parametrize("separator", ["%2E", "%1F"])
def test_levels_are_joined_as_the_catalog_says(db, reference, door, root, separator):
    door.overrides["namespace-separator"] = separator
    catalog = reference.attach(db, uri=door.url)

    assert db.value(f"SELECT id FROM {catalog}=>{root}.a.x.y.t") == 2
    assert separator.join([root, "a", "x", "y"]) in door.requests[-1].path


def test_one_level_cannot_pass_for_two(db, reference, root):
    failure = db.failure(f'SELECT * FROM {reference.attach(db)}=>"{root}\x1fa".t')

    assert failure.lacks("between levels") == []


@pytest.mark.parametrize("name", ["MiXed", "a+b", "50%", "é?#&=", "a/b", "a b"])
def test_odd_names_stay_names(db, reference, space, name):
    table = f'{reference.attach(db)}=>{space.name}."{name}"'
    db.run(f"CREATE TABLE {table} AS SELECT 1 AS id")

    assert space.tables() == [name]
    assert db.value(f"SELECT id FROM {table}") == 1


@pytest.mark.parametrize(
    ("options", "is_flat"),
    [
        ({"flat_namespaces": "true"}, True),
        (SIGV4, True),
        ({**SIGV4, "aws_service_name": "s3tables"}, True),
        ({**SIGV4, "aws_service_name": "execute-api"}, False),
        ({**SIGV4, "flat_namespaces": "false"}, False),
    ],
)
def test_a_flat_catalog_is_not_asked_for_children(db, reference, door, root, options, is_flat):
    catalog = reference.attach(db, uri=door.url, allowed_namespaces=root, **options)

    assert (list(listed(db, catalog, root)) == [""]) == is_flat
    assert any("parent" in request.fields for request in door.requests) != is_flat


class TestAllowedNamespaces:
    def test_nothing_else_is_listed_or_asked_about(self, db, reference, door, root):
        allowed = f" {root}.a.x , {root}.c,{root}.missing"
        catalog = reference.attach(db, uri=door.url, allowed_namespaces=allowed)

        assert listed(db, catalog, root) == {".a.x": ["t"], ".a.x.y": ["t"], ".c": ["t"]}
        assert db.value(f"SELECT id FROM {catalog}=>{root}.a.x.y.t") == 2
        assert "/v1/namespaces" not in [request.target for request in door.requests]

    @pytest.mark.parametrize(
        "statement",
        [
            "SELECT * FROM {}.a.t",
            "SELECT * FROM {}.b.missing",
            "REFRESH {}.b.t",
            "INSERT INTO {}.b.t VALUES (1)",
            "CREATE TABLE {}.b.u (id INT)",
            "CREATE TABLE {}.b.u AS SELECT 1 AS id",
            "DROP TABLE {}.b.t",
            "CREATE NAMESPACE {}.d",
            "DROP NAMESPACE {}.b",
        ],
    )
    def test_anything_outside_is_an_error(self, db, reference, door, root, statement):
        catalog = reference.attach(db, uri=door.url, allowed_namespaces=f"{root}.a.x")
        failure = db.failure(statement.format(f"{catalog}=>{root}"))

        assert not failure.lacks("allowed_namespaces") or failure.code == "NOT_FOUND"
        assert {request.method for request in door.requests} <= {"GET"}

    def test_an_unquoted_name_finds_its_case(self, db, reference):
        name = unique("Upper")
        reference.client.create_namespace(name)
        Space(reference, name).write("t", 5)
        catalog = reference.attach(db, allowed_namespaces=name)

        assert db.value(f"SELECT id FROM {catalog}=>{name}.t") == 5

    @pytest.mark.parametrize(
        ("value", "others", "complaint"),
        [
            ("", {}, "empty"),
            ("a,,b", {}, "empty"),
            ("a..b", {}, "empty"),
            ("a.b, a", {}, "prefix"),
            ("a.b", {"flat_namespaces": "true"}, "flat"),
            ("a.b", SIGV4, "flat"),
        ],
    )
    def test_a_bad_list_is_refused(self, db, reference, value, others, complaint):
        failure = Failure.of_call(lambda: reference.attach(db, allowed_namespaces=value, **others))

        assert failure.lacks("allowed_namespaces", complaint) == []


class TestRetries:
    @staticmethod
    def fail(door, method, *replies):
        """Answers the next requests of a method so. None drops the connection."""
        pending = list(replies)

        def meddle(request):
            if request.method != method or not pending:
                return None
            if (reply := pending.pop(0)) is None:
                raise ConnectionAbortedError
            return reply

        door.meddle = meddle

    def test_a_read_is_repeated_and_counted(self, db, reference, door, root):
        query = f"SELECT id FROM {reference.attach(db, uri=door.url)}=>{root}.b.t"
        self.fail(door, "GET", refusal(503), None, Reply(429, headers={"retry-after": "0"}))
        before = db.counters()

        assert db.value(query) == 3
        after = db.counters()
        assert after["catalog_retries"] - before["catalog_retries"] == 3
        assert after["catalog_calls"] - before["catalog_calls"] == len(door.requests) - 3

    def test_a_denial_is_counted_and_not_repeated(self, db, reference, door, root):
        query = f"SELECT id FROM {reference.attach(db, uri=door.url)}=>{root}.b.t"
        door.meddle = lambda request: "/tables/" in request.path and refusal(403, "No entry")
        before = db.counters()["catalog_denials"]

        assert db.failure(query).lacks("denied access", "No entry") == []
        loads = sum("/tables/" in request.path for request in door.requests)
        assert (loads, db.counters()["catalog_denials"]) == (1, before + 1)

    @pytest.mark.parametrize("reply", [refusal(503), None], ids=["503", "lost"])
    @pytest.mark.parametrize(
        ("method", "statement"),
        [("POST", "CREATE TABLE {}.u (id INT)"), ("DELETE", "DROP TABLE {}.t")],
    )
    def test_a_change_is_sent_once(self, db, reference, door, space, method, statement, reply):
        space.write("t")
        catalog = reference.attach(db, uri=door.url)
        self.fail(door, method, reply)

        assert db.failure(statement.format(f"{catalog}=>{space.name}")).code == "UNAVAILABLE"
        assert [request.method for request in door.requests].count(method) == 1

    def test_a_throttled_change_is_sent_again(self, db, reference, door, space):
        self.fail(door, "POST", refusal(429))
        db.run(f"CREATE TABLE {reference.attach(db, uri=door.url)}=>{space.name}.t (id INT)")

        assert space.tables() == ["t"]


def test_a_catalog_cannot_send_the_server_elsewhere(db, reference, door, root):
    query = f"SELECT id FROM {reference.attach(db, uri=door.url)}=>{root}.b.t"
    door.overrides["uri"] = reference.url
    assert db.value(query) == 3
    assert door.requests[-1].path.endswith("/tables/t")

    door.meddle = lambda request: Reply(307, headers={"location": reference.url + request.target})
    assert db.failure(query).lacks("307") == []
