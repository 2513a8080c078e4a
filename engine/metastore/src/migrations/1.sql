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
    verifier  TEXT NOT NULL
) STRICT;

CREATE TABLE tokens (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    name        TEXT NOT NULL UNIQUE,
    user        TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    -- SHA-256. A token is random, so a slow hash would add nothing.
    digest      BLOB NOT NULL UNIQUE,
    -- Microseconds since the epoch.
    valid_until INTEGER
) STRICT;

CREATE TABLE schemas (
    name  TEXT PRIMARY KEY,
    owner TEXT REFERENCES users
) STRICT;

INSERT INTO schemas (name) VALUES ('public');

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

CREATE TABLE native_tables (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    schema  TEXT NOT NULL REFERENCES schemas,
    name    TEXT NOT NULL,
    owner   TEXT NOT NULL REFERENCES users,
    columns BLOB NOT NULL,
    UNIQUE (schema, name)
) STRICT;

CREATE TABLE native_files (
    -- Ascends in the order of publication.
    id           INTEGER PRIMARY KEY,
    native_table INTEGER NOT NULL REFERENCES native_tables ON DELETE CASCADE,
    path         TEXT NOT NULL UNIQUE,
    size         INTEGER NOT NULL CHECK (size >= 0),
    row_count    INTEGER NOT NULL CHECK (row_count >= 0)
) STRICT;

CREATE INDEX native_files_by_table ON native_files (native_table);
