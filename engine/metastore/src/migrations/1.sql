-- AUTOINCREMENT keeps an id from being used again. An `options` column is a JSON array, in which
-- each sensitive value is encrypted by itself.

-- A known text, encrypted under the master key, so that a wrong key is found out at start-up.
CREATE TABLE key_check (
    id     INTEGER PRIMARY KEY CHECK (id = 1),
    sealed BLOB NOT NULL
) STRICT;

CREATE TABLE users (
    name      TEXT PRIMARY KEY,
    superuser INTEGER NOT NULL,
    -- NULL for a group, which cannot log in.
    verifier  TEXT
) STRICT;

CREATE TABLE memberships (
    member TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    role   TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    PRIMARY KEY (member, role)
) STRICT, WITHOUT ROWID;

CREATE TABLE tokens (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    name        TEXT NOT NULL UNIQUE,
    user        TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    -- SHA-256. A token is random, so a slow hash would add nothing.
    digest      BLOB NOT NULL UNIQUE,
    -- For SCRAM, which names one salt for a user: that of their password and of their other tokens.
    verifier    TEXT NOT NULL,
    -- Microseconds since the epoch.
    valid_until INTEGER
) STRICT;

CREATE TABLE schemas (
    name  TEXT PRIMARY KEY,
    owner TEXT REFERENCES users
) STRICT;

INSERT INTO schemas (name) VALUES ('public'), ('staging');

-- A dropped secret keeps its row, with no owner, so that its version numbers are not used again.
CREATE TABLE secrets (
    name    TEXT PRIMARY KEY,
    owner   TEXT REFERENCES users,
    kind    TEXT NOT NULL,
    version INTEGER NOT NULL,
    -- Microseconds since the epoch.
    created INTEGER NOT NULL,
    updated INTEGER NOT NULL
) STRICT;

CREATE TABLE secret_versions (
    secret  TEXT NOT NULL REFERENCES secrets,
    version INTEGER NOT NULL,
    options TEXT NOT NULL,
    PRIMARY KEY (secret, version)
) STRICT;

CREATE TABLE storages (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    revision INTEGER NOT NULL DEFAULT 1,
    schema   TEXT NOT NULL REFERENCES schemas,
    name     TEXT NOT NULL,
    owner    TEXT NOT NULL REFERENCES users,
    kind     TEXT NOT NULL,
    options  TEXT NOT NULL,
    UNIQUE (schema, name)
) STRICT;

CREATE TABLE catalogs (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    revision INTEGER NOT NULL DEFAULT 1,
    schema   TEXT NOT NULL REFERENCES schemas,
    name     TEXT NOT NULL UNIQUE,
    owner    TEXT NOT NULL REFERENCES users,
    kind     TEXT NOT NULL,
    storage  INTEGER REFERENCES storages,
    link     INTEGER REFERENCES catalogs,
    options  TEXT NOT NULL
) STRICT;

CREATE TABLE catalog_state (
    catalog INTEGER NOT NULL REFERENCES catalogs ON DELETE CASCADE,
    key     TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (catalog, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE registered_tables (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    catalog          INTEGER NOT NULL REFERENCES catalogs,
    -- A JSON array of levels, since a level may hold a dot.
    namespace        TEXT NOT NULL,
    name             TEXT NOT NULL,
    options          TEXT NOT NULL,
    declared_columns BLOB,
    shape            BLOB NOT NULL,
    UNIQUE (catalog, namespace, name)
) STRICT;

-- The tables of a source that were created or refreshed here.
CREATE TABLE noted_tables (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    catalog INTEGER NOT NULL REFERENCES catalogs ON DELETE CASCADE,
    path    TEXT NOT NULL,
    UNIQUE (catalog, path)
) STRICT;

-- Views and external tables too, since they share the names and the grants of tables.
CREATE TABLE native_tables (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    schema  TEXT NOT NULL REFERENCES schemas,
    name    TEXT NOT NULL,
    owner   TEXT NOT NULL REFERENCES users,
    columns BLOB NOT NULL,
    -- JSON. NULL for a table.
    view    TEXT,
    UNIQUE (schema, name)
) STRICT;

CREATE TABLE native_files (
    -- Ascends in the order of a table's rows.
    id           INTEGER PRIMARY KEY,
    native_table INTEGER NOT NULL REFERENCES native_tables ON DELETE CASCADE,
    path         TEXT NOT NULL UNIQUE,
    size         INTEGER NOT NULL CHECK (size >= 0),
    row_count    INTEGER NOT NULL CHECK (row_count >= 0),
    -- The positions of its deleted rows, in the engine's encoding. Empty if there are none.
    deleted      BLOB NOT NULL
) STRICT;

CREATE INDEX native_files_by_table ON native_files (native_table);

CREATE TABLE external_tables (
    id      INTEGER PRIMARY KEY REFERENCES native_tables ON DELETE CASCADE,
    options TEXT NOT NULL
) STRICT;

CREATE TABLE types (
    schema     TEXT NOT NULL REFERENCES schemas,
    name       TEXT NOT NULL,
    owner      TEXT NOT NULL REFERENCES users,
    -- SQL that names no other type.
    definition TEXT NOT NULL,
    PRIMARY KEY (schema, name)
) STRICT;

CREATE VIEW objects (kind, schema, name, owner) AS
          SELECT 'schema', '', name, owner FROM schemas
UNION ALL SELECT 'secret', '', name, owner FROM secrets WHERE owner IS NOT NULL
UNION ALL SELECT 'storage', schema, name, owner FROM storages
UNION ALL SELECT 'catalog', schema, name, owner FROM catalogs
UNION ALL SELECT 'type', schema, name, owner FROM types
UNION ALL SELECT 'table', schema, name, owner FROM native_tables;

-- What each view names, and who owned it then. It outlives the object, whose name may be taken again.
CREATE TABLE view_reads (
    view   INTEGER NOT NULL REFERENCES native_tables ON DELETE CASCADE,
    kind   TEXT NOT NULL,
    schema TEXT NOT NULL,
    name   TEXT NOT NULL,
    owner  TEXT REFERENCES users ON DELETE SET NULL,
    PRIMARY KEY (view, kind, schema, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE grants (
    grantee   TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    -- A row of `objects`, or 'server' with no name.
    kind      TEXT NOT NULL,
    schema    TEXT NOT NULL,
    name      TEXT NOT NULL,
    privilege TEXT NOT NULL,
    -- JSON: the part of a source that it covers.
    part      TEXT NOT NULL,
    -- NULL for what every new user is given. The grantor may have been dropped since.
    grantor   TEXT,
    PRIMARY KEY (grantee, kind, schema, name, privilege, part)
) STRICT, WITHOUT ROWID;

-- So that a new object never inherits the grants of one that had its name.
CREATE TRIGGER schema_dropped AFTER DELETE ON schemas
BEGIN DELETE FROM grants WHERE kind = 'schema' AND name = old.name; END;

CREATE TRIGGER secret_dropped AFTER UPDATE OF owner ON secrets WHEN new.owner IS NULL
BEGIN DELETE FROM grants WHERE kind = 'secret' AND name = old.name; END;

CREATE TRIGGER storage_dropped AFTER DELETE ON storages
BEGIN DELETE FROM grants WHERE (kind, schema, name) = ('storage', old.schema, old.name); END;

CREATE TRIGGER catalog_dropped AFTER DELETE ON catalogs
BEGIN DELETE FROM grants WHERE (kind, schema, name) = ('catalog', old.schema, old.name); END;

CREATE TRIGGER table_dropped AFTER DELETE ON native_tables
BEGIN DELETE FROM grants WHERE (kind, schema, name) = ('table', old.schema, old.name); END;
