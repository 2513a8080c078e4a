"""How a path finds its store and credentials, who may use it, and what an export leaves there."""

import base64
import json
from dataclasses import replace
from datetime import date

import pyarrow as pa
import pytest
from pyarrow import dataset, flight

from harness.servers.azurite import ACCOUNT, ACCOUNT_KEY
from harness.servers.seaweedfs import ACCESS_KEY, REGION, SECRET_KEY
from support.cloud_doubles import APPLICATION, AZURE_LOGIN
from support.common import wait_until
from support.skein import Skein
from support.stores import CONTAINER, Store
from support.team import Team

BIRDS = [(1, "goose"), (2, "swan"), (3, None)]
BIRDS_CSV = b"1,goose\n2,swan\n3,\n"
WRONG_KEY = "not-the-secret-key"


@pytest.fixture(scope="module")
def allowed(tmp_path_factory):
    return tmp_path_factory.mktemp("allowed")


@pytest.fixture(scope="module")
def skein(allowed, cloud_variables):
    """Its data directory lies within the folder that it may reach."""
    with Skein(allowed, ["--allow-path", allowed], variables=cloud_variables) as server:
        yield server


@pytest.fixture
def team(skein):
    with Team(skein) as team:
        yield team


@pytest.fixture
def disk(allowed):
    return Store.local(allowed)


@pytest.fixture
def stores(s3, gcs, azure, disk):
    return {"s3": s3, "gcs": gcs, "azure": azure, "disk": disk}


@pytest.fixture(params=["s3", "gcs", "azure", "disk"])
def store(request, db, stores, name):
    """Has a storage of the test's `name`."""
    db.run(stores[request.param].storage_sql(name))
    return stores[request.param]


def only(*names):
    return pytest.mark.parametrize("store", names, indirect=True)


def assert_copies_both_ways(db, birds, store, options="", origin=None):
    path = f"{origin or store.origin}/{store.prefix}/birds.csv"

    assert db.count(f"COPY {birds} TO '{path}' {options}") == len(BIRDS)
    assert store.files() == {"birds.csv": BIRDS_CSV}

    db.run(f"TRUNCATE {birds}")
    assert db.count(f"COPY {birds} FROM '{path}' {options}") == len(BIRDS)
    assert db.rows(f"SELECT * FROM {birds} ORDER BY id") == BIRDS


def aws_cred(endpoint, key=SECRET_KEY):
    return f"""(AWS_CRED(AWS_REGION '{REGION}', AWS_KEY_ID '{ACCESS_KEY}',
        AWS_PRIVATE_KEY '{key}', ENDPOINT '{endpoint}'))"""


def gcs_cred(gcs):
    key = json.loads(gcs.credentials["service_account_key"])
    return f"(GCS_CRED('{json.dumps({**key, 'gcs_base_url': gcs.address['endpoint']})}'))"


def azure_cred(azure):
    options = {**azure.address, **azure.credentials}
    pairs = (f"{key.upper()} '{value}'" for key, value in options.items())
    return f"(AZURE_CRED({', '.join(pairs)}))"


@pytest.mark.parametrize(
    ("store", "origin"),
    [
        ("s3", None),
        ("gcs", None),
        ("azure", f"az://{CONTAINER}"),
        ("azure", f"wasbs://{CONTAINER}"),
        ("azure", f"wasbs://{CONTAINER}@{ACCOUNT}.blob.core.windows.net"),
        ("azure", f"abfss://{CONTAINER}@{ACCOUNT}.dfs.core.windows.net"),
        ("disk", None),
    ],
    indirect=["store"],
)
def test_each_scheme_finds_its_storage(db, birds, store, origin):
    assert_copies_both_ways(db, birds, store, origin=origin)


@pytest.mark.parametrize("scheme", ["local://", ""])
def test_an_allowed_folder_needs_no_storage(db, birds, disk, allowed, scheme):
    assert_copies_both_ways(db, birds, disk, origin=f"{scheme}{allowed}")


def test_aws_cred_lasts_for_one_statement(db, birds, s3):
    assert_copies_both_ways(db, birds, s3, aws_cred(s3.address["endpoint"]))

    assert "no storage covers" in db.failure(f"COPY {birds} FROM '{s3.url}/birds.csv'").message


def test_aws_cred_serves_gcs_with_hmac_keys(db, birds, gcs, minio_url):
    assert_copies_both_ways(db, birds, gcs, aws_cred(minio_url))


def test_gcs_cred_is_the_text_of_a_key_and_never_its_path(db, birds, gcs, allowed):
    assert_copies_both_ways(db, birds, gcs, gcs_cred(gcs))

    by_path = f"COPY {birds} FROM '{gcs.url}/birds.csv' (GCS_CRED('{allowed}/key.json'))"
    assert "not its path" in db.failure(by_path).message


@pytest.mark.parametrize("origin", [None, f"az://{CONTAINER}"])
def test_azure_cred_takes_an_accounts_key(db, birds, azure, origin):
    assert_copies_both_ways(db, birds, azure, azure_cred(azure), origin)


def test_azure_cred_takes_an_applications_login(db, birds, azure_tls, identities):
    assert_copies_both_ways(db, birds, azure_tls, azure_cred(azure_tls))

    assert set(identities.paths()) == {AZURE_LOGIN}


def test_credentials_of_another_cloud_are_refused(db, birds, s3, azure):
    failure = db.failure(f"COPY {birds} TO '{s3.url}/birds.csv' {azure_cred(azure)}")

    assert "not for the kind of store" in failure.message


@pytest.mark.parametrize("cloud", ["s3", "gcs", "azure"])
@pytest.mark.parametrize("is_named", [True, False], ids=["by name", "by scope"])
def test_a_secret_serves_a_path(db, birds, stores, cloud, is_named):
    store = stores[cloud]
    db.run(store.secret_sql(birds))

    assert_copies_both_ways(db, birds, store, f"(SECRET {birds})" if is_named else "")

    db.run(f"DROP PERSISTENT SECRET {birds}")
    assert "no storage covers" in db.failure(f"SELECT * FROM '{store.url}/birds.csv'").message


@pytest.mark.parametrize("define", [Store.storage_sql, Store.secret_sql])
def test_the_longest_scope_wins(db, birds, s3, define):
    inner = replace(s3, prefix=f"{s3.prefix}/inner")
    db.run(define(s3, f"{birds}_outer", secret_access_key=WRONG_KEY), define(inner, birds))

    assert_copies_both_ways(db, birds, inner)

    assert db.failure(f"COPY {birds} TO '{inner.url}-old/x.csv'").code == "PERMISSION_DENIED"


@pytest.mark.parametrize(
    ("define", "option"), [(Store.storage_sql, "STORAGE"), (Store.secret_sql, "SECRET")]
)
def test_a_tie_is_an_error_until_one_is_named(db, birds, s3, define, option):
    db.run(define(s3, f"{birds}_a", secret_access_key=WRONG_KEY), define(s3, f"{birds}_b"))

    message = db.failure(f"COPY {birds} TO '{s3.url}/birds.csv'").message

    assert f'"{birds}_a"' in message
    assert f'"{birds}_b"' in message
    assert_copies_both_ways(db, birds, s3, f"({option} {birds}_b)")


def test_a_storage_with_no_url_comes_last(request, db, birds, s3):
    db.run(s3.storage_sql(f"{birds}_any", url=None))
    request.addfinalizer(lambda: db.run(f"DROP STORAGE {birds}_any"))
    assert_copies_both_ways(db, birds, s3)

    db.run(s3.storage_sql(birds, secret_access_key=WRONG_KEY))

    assert db.failure(f"COPY {birds} FROM '{s3.url}/birds.csv'").code == "PERMISSION_DENIED"


@only("s3")
def test_a_named_storage_keeps_to_its_scope(db, birds, store):
    beside = f"COPY {birds} TO '{store.url}-old/birds.csv' (STORAGE {birds})"

    assert db.failure(beside).code == "PERMISSION_DENIED"


def test_a_file_is_overwritten_but_a_folder_only_on_request(db, birds, store):
    store.put("birds.csv", b"an older and longer file\n" * 9)
    store.put("pond/old.csv", b"9,duck\n")

    db.run(f"COPY {birds} TO '{store.url}/birds.csv'")
    for folder in ("pond", "pond/"):
        assert "OVERWRITE" in db.failure(f"COPY {birds} TO '{store.url}/{folder}'").message
    assert store.files() == {"birds.csv": BIRDS_CSV, "pond/old.csv": b"9,duck\n"}

    db.run(f"COPY {birds} TO '{store.url}/pond/' (OVERWRITE)")
    assert list(store.files().values()) == [BIRDS_CSV, BIRDS_CSV]


def test_pyarrow_and_copy_read_partition_folders(db, store, name, tmp_path):
    keys = ["plain", None, "a/b", "a=b", "50%", "a%2Fb", "two words", "鵝", "..", "*?#", "NULL", ""]
    days = [date(2024, 2, 29), None] * (len(keys) // 2)
    rows = pa.table({"id": range(len(keys)), "site": keys, "day": days})
    db.ingest(name, rows)

    export = f"COPY {name} TO '{store.url}/out' (FORMAT PARQUET, PARTITION_BY (site, day))"
    assert db.count(export) == len(keys)

    fetched = Store.local(tmp_path)
    for path, data in store.files().items():
        fetched.put(path, data)
    hive = dataset.partitioning(rows.schema.remove(0), flavor="hive")
    found = dataset.dataset(tmp_path / fetched.prefix, partitioning=hive).to_table()
    assert found.sort_by("id").to_pylist() == rows.to_pylist()
    db.run(f"TRUNCATE {name}", f"COPY {name} FROM '{store.url}/out'")
    assert db.records(f"SELECT * FROM {name} ORDER BY id") == rows.to_pylist()
    assert db.records(f"SELECT * FROM '{store.url}/out/' ORDER BY id") == rows.to_pylist()


@pytest.mark.parametrize("target", ["out/old.csv'", "out/' (OVERWRITE, PARTITION_BY side)"])
def test_a_failed_export_leaves_what_was_there(db, store, target):
    store.put("out/old.csv", BIRDS_CSV)
    fails_after_30_mb = """SELECT n % 2 AS side, repeat('goose', 60) AS call, 1 / (100000 - n) AS x
        FROM generate_series(1, 100000) n"""

    failure = db.failure(f"COPY ({fails_after_30_mb}) TO '{store.url}/{target}")

    assert "zero" in failure.message
    assert store.files() == {"out/old.csv": BIRDS_CSV}


@pytest.mark.parametrize("bad_row", [b"four,duck\n", b",duck\n"], ids=["not a number", "NULL"])
def test_a_failed_load_adds_nothing(db, skein, birds, disk, bad_row):
    disk.put("a.csv", BIRDS_CSV)
    disk.put("b.csv", b"4,duck\n" * 200_000 + bad_row)
    before = skein.table_files()

    message = db.failure(f"COPY {birds} FROM '{disk.url}/*.csv'").message

    assert '"id"' in message
    assert "b.csv" in message
    assert "line 200001" in message
    assert db.rows(f"SELECT * FROM {birds} ORDER BY id") == BIRDS
    wait_until(lambda: skein.table_files() <= before, "the load's files are gone")


def test_credentials_are_never_shown_or_kept_in_the_clear(db, skein, birds, stores, azure_tls):
    s3, gcs, azure = stores["s3"], stores["gcs"], stores["azure"]
    wrong_account_key = base64.b64encode(WRONG_KEY.encode()).decode()
    private_key = json.loads(gcs.credentials["service_account_key"])["private_key"].split("\n")[1]
    right, wrong = aws_cred(s3.address["endpoint"]), aws_cred(s3.address["endpoint"], WRONG_KEY)
    db.run(
        f"COPY {birds} TO '{s3.url}/birds.csv' {right}",
        f"COPY {birds} TO '{gcs.url}/birds.csv' {gcs_cred(gcs)}",
        f"COPY {birds} TO '{azure_tls.url}/birds.csv' {azure_cred(azure_tls)}",
        f"SELECT id INTO '{azure.url}/birds.csv' {azure_cred(azure)} FROM {birds}",
        f"""CREATE EXTERNAL TABLE public.{birds}_file STORED AS CSV LOCATION '{s3.url}/birds.csv'
            OPTIONS ('endpoint' '{s3.address["endpoint"]}', 'access_key_id' '{ACCESS_KEY}',
                     'secret_access_key' '{SECRET_KEY}')""",
    )
    assert db.rows(f"SELECT * FROM {birds}_file") == BIRDS
    mistakes = [
        f"COPY {birds} FROM '{s3.url}/birds.csv' {wrong}",
        f"COPY {birds} TO '{azure.url}/x' {azure_cred(azure.using(account_key=wrong_account_key))}",
        f"COPY {birds} FROM '{gcs.url}/missing.csv' {gcs_cred(gcs)}",
        f"COPY missing FROM '{s3.url}/birds.csv' {right}",
        f"COPY (SELECT missing) TO '{s3.url}/birds.csv' {right}",
        f"COPY {birds} INTO '{s3.url}/birds.csv' {right}",
        f"COPY {birds} TO '{s3.url}/birds.csv' {right.replace('AWS_PRIVATE_KEY', '')}",
    ]
    reports = [
        f"SHOW CREATE TABLE {birds}_file",
        f"EXPLAIN SELECT * FROM {birds}_file",
        "SELECT * FROM system.queries",
    ]

    places = {sql: db.failure(sql).message for sql in mistakes}
    places |= {sql: str(db.rows(sql)) for sql in reports}
    files = [skein.log, *skein.data_dir.glob("*")]
    places |= {file: file.read_text("latin1") for file in files if file.is_file()}

    secrets = [SECRET_KEY, WRONG_KEY, ACCOUNT_KEY, wrong_account_key, private_key]
    for secret in [*secrets, APPLICATION["client_secret"]]:
        assert [place for place, text in places.items() if secret in text] == []


def reads_of(path, table):
    return [
        f"SELECT * FROM '{path}'",
        f"SELECT * FROM read_csv('{path}')",
        f"COPY {table} FROM '{path}'",
    ]


@only("s3", "disk")
def test_select_on_a_storage_reads_and_insert_writes(team, birds, store):
    store.put("birds.csv", BIRDS_CSV)
    reads = reads_of(f"{store.url}/birds.csv", birds)
    write = f"COPY (SELECT 1) TO '{store.url}/one.csv'"
    stranger = team.member(f"INSERT ON {birds}")
    reader = team.member(f"INSERT ON {birds}", f"SELECT ON STORAGE {birds}")
    writer = team.member(f"INSERT ON {birds}", f"INSERT ON STORAGE {birds}")

    assert all(map(stranger.is_denied, [*reads, write]))
    assert all(map(writer.is_denied, reads))
    assert reader.is_denied(write)
    assert list(store.files()) == ["birds.csv"]

    reader.run(*reads)
    writer.run(write)
    assert store.files()["one.csv"] == b"1\n"


@only("s3", "disk")
def test_a_grant_keeps_to_its_pattern(team, name, store):
    store.put("open/birds.csv", BIRDS_CSV)
    store.put("shut/birds.csv", BIRDS_CSV)
    ada = team.member(
        f"SELECT ON STORAGE {name} => 'open/*'", f"INSERT ON STORAGE {name} => 'drop/*'"
    )

    for path in ("open/birds.csv", "open/*.csv", "open/"):
        assert ada.rows(f"SELECT * FROM '{store.url}/{path}'") == BIRDS
    ada.run(f"COPY (SELECT 1) TO '{store.url}/drop/one.csv'")

    for path in ("shut/birds.csv", "open/../shut/birds.csv", "*/birds.csv", "", "drop/one.csv"):
        assert ada.is_denied(f"SELECT * FROM '{store.url}/{path}'"), path
    for target in ("open/birds.csv'", "drop/../shut/birds.csv'", "' (OVERWRITE)"):
        assert ada.is_denied(f"COPY (SELECT 1) TO '{store.url}/{target}"), target
    assert sorted(store.files()) == ["drop/one.csv", "open/birds.csv", "shut/birds.csv"]


@only("disk")
def test_copy_needs_rights_on_its_table_too(team, birds, store):
    store.put("birds.csv", BIRDS_CSV)
    ada = team.member(f"SELECT, INSERT ON STORAGE {birds}")
    team.admin.run(f"GRANT SELECT ON {birds} TO {ada}")
    assert ada.is_denied(f"COPY {birds} FROM '{store.url}/birds.csv'")

    team.admin.run(f"REVOKE SELECT ON {birds} FROM {ada}", f"GRANT INSERT ON {birds} TO {ada}")
    assert ada.is_denied(f"COPY {birds} TO '{store.url}/birds.csv'")


def test_inline_credentials_and_bare_local_paths_need_source_admin(team, name, s3, disk):
    statements = [
        f"COPY (SELECT 1) TO '{s3.url}/one.csv' {aws_cred(s3.address['endpoint'])}",
        f"COPY (SELECT 1) TO '{disk.url}/one.csv'",
        f"SELECT * FROM '{disk.url}/one.csv'",
        f"CREATE EXTERNAL TABLE {name} STORED AS CSV LOCATION '{disk.url}/one.csv'",
    ]
    ada = team.member()
    assert all(map(ada.is_denied, statements))
    assert s3.files() == disk.files() == {}

    team.admin.run(f"GRANT SOURCE_ADMIN TO {ada}")

    ada.run(*statements)
    assert s3.files() == disk.files() == {"one.csv": b"1\n"}


@only("s3")
@pytest.mark.parametrize(
    "definition",
    ["VIEW {} AS SELECT * FROM '{}'", "EXTERNAL TABLE {} STORED AS CSV LOCATION '{}'"],
    ids=["view", "external table"],
)
def test_a_named_file_is_read_with_its_owners_rights(team, name, store, definition):
    store.put("birds.csv", BIRDS_CSV)
    path, table = f"{store.url}/birds.csv", f"public.{name}_file"
    owner = team.member("SOURCE_ADMIN", "CREATE ON SCHEMA public", f"SELECT ON STORAGE {name}")
    owner.run(f"CREATE {definition.format(table, path)}")
    ada = team.member(f"SELECT ON {table}")

    assert ada.rows(f"SELECT * FROM {table}") == BIRDS
    assert ada.is_denied(f"SELECT * FROM '{path}'")

    team.admin.run(f"REVOKE SOURCE_ADMIN FROM {owner}")
    team.admin.run(f"REVOKE SELECT ON STORAGE {name} FROM {owner}")
    assert ada.is_denied(f"SELECT * FROM {table}")


@only("s3")
def test_a_revoke_stops_a_query_that_is_not_yet_fetched(team, name, store):
    store.put("birds.csv", BIRDS_CSV)
    ada = team.member(f"SELECT ON STORAGE {name}")
    wire = team.wire(ada)
    unfetched = wire.query(wire.prepare(f"SELECT * FROM '{store.url}/birds.csv'").handle)

    team.admin.run(f"REVOKE SELECT ON STORAGE {name} FROM {ada}")

    with pytest.raises(flight.FlightUnauthorizedError):
        wire.fetch(unfetched).read_all()


@pytest.mark.parametrize("way", ["direct", "dots", "link", "data directory", "link to data"])
def test_nothing_beyond_the_allowed_folder_is_reached(db, skein, birds, allowed, tmp_path, way):
    forbidden = (skein.data_dir if "data" in way else tmp_path) / birds
    forbidden.mkdir()
    (forbidden / "birds.csv").write_bytes(BIRDS_CSV)
    folder = allowed / ".." / tmp_path.name / birds if way == "dots" else forbidden
    if "link" in way:
        folder = allowed / birds
        folder.symlink_to(forbidden)

    for path in (f"{folder}/birds.csv", f"local://{folder}/*.csv", f"{folder}/"):
        for sql in reads_of(path, birds):
            assert db.failure(sql).code == "PERMISSION_DENIED", sql
        external = f"CREATE EXTERNAL TABLE {birds}_file STORED AS CSV LOCATION '{path}'"
        assert db.failure(external).code == "PERMISSION_DENIED", path
    for target in ("birds.csv'", "new/deep.csv'", "' (OVERWRITE)", "new' (PARTITION_BY id)"):
        assert db.failure(f"COPY {birds} TO '{folder}/{target}").code == "PERMISSION_DENIED", target

    assert list(forbidden.iterdir()) == [forbidden / "birds.csv"]
    assert (forbidden / "birds.csv").read_bytes() == BIRDS_CSV


def test_a_link_that_appears_among_allowed_files_is_not_followed(db, name, disk, allowed, tmp_path):
    disk.put("birds.csv", BIRDS_CSV)
    db.run(f"CREATE EXTERNAL TABLE public.{name} STORED AS CSV LOCATION '{disk.url}/'")
    outside = tmp_path / "outside.csv"
    outside.write_text("9,duck\n")

    (allowed / disk.prefix / "link.csv").symlink_to(outside)

    for sql in (
        f"SELECT * FROM {name}",
        f"SELECT * FROM '{disk.url}/*.csv'",
        f"SELECT * FROM '{disk.url}/link.csv'",
        f"COPY (SELECT 1) TO '{disk.url}/link.csv'",
    ):
        assert db.failure(sql).code == "PERMISSION_DENIED", sql
    assert outside.read_text() == "9,duck\n"


def test_a_folder_that_holds_the_data_directory_is_neither_read_nor_replaced(tmp_path):
    with Skein(tmp_path, ["--allow-path", tmp_path]) as skein, skein.connect() as db:
        db.run("CREATE TABLE kept AS SELECT 1 AS n")

        for sql in (
            f"SELECT * FROM '{tmp_path}/*/tables/*.parquet'",
            f"SELECT * FROM '{tmp_path}/**/*.parquet'",
            f"COPY kept TO '{tmp_path}/' (OVERWRITE)",
        ):
            assert db.failure(sql).code == "PERMISSION_DENIED", sql
        assert db.column("SELECT n FROM kept") == [1]


def test_a_restart_loses_only_the_external_tables_in_staging(own_skein, tmp_path):
    file = tmp_path / "warehouse" / "birds.csv"
    file.write_bytes(BIRDS_CSV)
    with own_skein.connect() as db:
        for table in ("bare", "staging.named", "public.durable"):
            db.run(f"CREATE EXTERNAL TABLE {table} STORED AS CSV LOCATION '{file}'")
        assert db.rows("SELECT * FROM staging.bare") == BIRDS
        assert db.rows("SELECT * FROM staging.named") == BIRDS

    own_skein.restart()

    with own_skein.connect() as db:
        assert db.failure("SELECT * FROM staging.bare").code == "NOT_FOUND"
        assert db.failure("SELECT * FROM staging.named").code == "NOT_FOUND"
        assert db.rows("SELECT * FROM durable") == BIRDS
