"""Delta tables that other people's tools write, and the SQL that registers them."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from support.client import Client
from support.common import unique
from support.stores import Store

Action = dict[str, Any]


def literal(text: object) -> str:
    return "'{}'".format(str(text).replace("'", "''"))


class DeltaFolder:
    """A table on disk. Options are those of `write_deltalake`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.log = path / "_delta_log"

    def __str__(self) -> str:
        """As an item of FROM."""
        return f"delta_scan({literal(self.path)})"

    def at(self, version: int) -> str:
        return f"delta_scan({literal(self.path)}, version => {version})"

    def append(self, rows: pa.Table | Mapping[str, Any], **options: Any) -> Self:  # noqa: ANN401
        write_deltalake(self.path, pa.table(rows), **{"mode": "append", **options})
        return self

    def open(self) -> DeltaTable:
        return DeltaTable(self.path)

    def commit_file(self, version: int) -> Path:
        return self.log / f"{version:020}.json"

    def actions(self, version: int) -> list[Action]:
        return [json.loads(line) for line in self.commit_file(version).read_text().splitlines()]

    def adds(self, version: int) -> list[Action]:
        return [action["add"] for action in self.actions(version) if "add" in action]

    def commit(self, version: int, actions: list[Action]) -> None:
        """Writes a commit by hand, in the place of any that is there."""
        self.commit_file(version).write_text("".join(f"{json.dumps(it)}\n" for it in actions))

    def edit(self, version: int, kind: str, change: Callable[[Action], object]) -> None:
        """Changes every action of one kind in a commit, for what no writer at hand produces."""
        actions = self.actions(version)
        chosen = [action[kind] for action in actions if kind in action]
        assert chosen, f"commit {version} has no {kind} action"
        for action in chosen:
            change(action)
        self.commit(version, actions)

    def alter(self, change: Callable[[dict[str, Action]], object], **metadata: object) -> None:
        """Commits a change to the first schema, whose fields are given by name."""
        (first,) = (action["metaData"] for action in self.actions(0) if "metaData" in action)
        fields = {field["name"]: field for field in json.loads(first["schemaString"])["fields"]}
        change(fields)
        schema = json.dumps({"type": "struct", "fields": list(fields.values())})
        version = len(list(self.log.glob("*.json")))
        self.commit(version, [{"metaData": {**first, **metadata, "schemaString": schema}}])

    def copy_to(self, store: Store, folder: str, only_new: bool = False) -> str:
        """Returns its location there."""
        kept = store.files() if only_new else {}
        for file in self.path.rglob("*"):
            path = f"{folder}/{file.relative_to(self.path)}"
            if file.is_file() and path not in kept:
                store.put(path, file.read_bytes())
        return f"{store.url}/{folder}"


class DeltaCatalog:
    """A new catalog, on a new storage."""

    def __init__(self, db: Client, store: Store) -> None:
        self.name, self.storage = unique("delta"), unique("storage")
        self._db = db
        db.run(store.storage_sql(self.storage))
        db.run(f"CREATE DELTA CATALOG {self.name} STORAGE {self.storage}")

    @classmethod
    def on_disk(cls, db: Client, folder: Path) -> Self:
        return cls(db, replace(Store.local(folder.parent), prefix=folder.name))

    def __str__(self) -> str:
        return self.name

    def register_sql(self, name: str, location: object) -> str:
        return f"CREATE TABLE {self.name}=>{name} WITH (location = {literal(location)})"

    def register(self, location: object, name: str | None = None) -> str:
        """Returns the table's full name. `name` is SQL, with its namespace."""
        name = name or f"ns.{unique('t')}"
        self._db.run(self.register_sql(name, location))
        return f"{self.name}=>{name}"


def create(
    db: Client, folder: Path, rows: pa.Table, name: str | None = None, **options: object
) -> str:
    """Writes rows as a table in a folder that the server may reach, and returns its full name."""
    DeltaFolder(folder).append(rows, **options)
    return DeltaCatalog.on_disk(db, folder).register(folder, name)
