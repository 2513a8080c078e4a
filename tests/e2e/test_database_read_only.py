"""Skein changes nothing in a live database, even with a login that could."""


def test_statements_that_would_write_are_refused(module_db, database, remote_table):
    remote = database.create_table("id INT", [(1,)])
    c, ns, table = database.name, database.namespace, database[remote]
    for sql in (
        f"INSERT INTO {table} VALUES (2)",
        f"INSERT INTO {remote_table(database, remote)} VALUES (2)",
        f"DROP TABLE {table}",
        f"CREATE TABLE {c}=>{ns}.more (id INT)",
        f"CREATE TABLE {c}=>{ns}.more AS SELECT 1 AS id",
        f"CREATE NAMESPACE {c}=>more",
        f"DROP NAMESPACE {c}=>{ns}",
    ):
        assert not module_db.failure(sql).lacks("read-only"), sql
    for sql in (f"DELETE FROM {table}", f"UPDATE {table} SET id = 2"):
        assert not module_db.failure(sql).lacks("native table"), sql
    assert database.column(f"SELECT id FROM {remote}") == [1]


def test_a_postgresql_view_that_writes_is_stopped(module_db, pg):
    pg.run("CREATE SEQUENCE tickets", "CREATE VIEW ticket AS SELECT nextval('tickets') AS id")

    assert not module_db.failure(f"SELECT id FROM {pg['ticket']}").lacks("read-only")

    assert pg.column("SELECT id FROM ticket") == [1]


def test_a_mysql_view_that_writes_is_stopped(module_db, maria):
    maria.run(
        # No rollback would undo a write to this engine.
        "CREATE TABLE visits (id INT) ENGINE = MyISAM",
        "CREATE FUNCTION visit() RETURNS INT BEGIN INSERT INTO visits VALUES (1); RETURN 1; END",
        "CREATE VIEW visitor AS SELECT visit() AS id",
    )

    assert not module_db.failure(f"SELECT id FROM {maria['visitor']}").lacks("read", "only")

    assert maria.rows("SELECT * FROM visits") == []


def test_a_sqlite_file_is_left_as_it_was(module_db, lite):
    table = lite[lite.create_table("id INT", [(n,) for n in range(100)])]
    before = lite.file.read_bytes()

    assert module_db.value(f"SELECT count(*) FROM {table} a JOIN {table} b USING (id)") == 100

    assert lite.file.read_bytes() == before
    assert list(lite.file.parent.iterdir()) == [lite.file]
