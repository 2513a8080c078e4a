"""An Iceberg table that Spark writes, and that Spark and Skein both read."""

import json
from collections.abc import Mapping, Sequence

import pyarrow as pa
from pyarrow import parquet

from support import oracle
from support.client import Client
from support.common import unique
from support.jvm import Java
from support.spark import Spark

ALL_ROWS = "SELECT * FROM {t} ORDER BY id"

_MERGE_ON_READ = {
    f"write.{change}.mode": "merge-on-read" for change in ("delete", "update", "merge")
}
_DELETE_KINDS = {(1, "PARQUET"): "position", (1, "PUFFIN"): "vector", (2, "PARQUET"): "equality"}


class SparkTable:
    """In the SQL that its methods take, `{t}` stands for the table."""

    def __init__(
        self,
        spark: Spark,
        db: Client,
        columns: str,
        version: int = 2,
        properties: Mapping[str, object] | None = None,
        partition_by: str = "",
        rest_namespace: str | None = None,
    ) -> None:
        """The table is a folder on disk, unless it is given a namespace of the catalog `lake`."""
        self._spark, self._db = spark, db
        name = unique("t")
        self.folder = spark.warehouse / "tests" / name
        if rest_namespace:
            self.in_spark = f"lake.{rest_namespace}.{name}"
            self.in_skein = f"lake=>{rest_namespace}.{name}"
        else:
            self.in_spark = f"disk.tests.{name}"
            self.in_skein = f"iceberg_scan('{self.folder}')"
        settings = {"format-version": version, **_MERGE_ON_READ, **(properties or {})}
        pairs = ", ".join(f"'{key}' = '{value}'" for key, value in settings.items())
        layout = f"PARTITIONED BY ({partition_by})" if partition_by else ""
        self.run(f"CREATE TABLE {{t}} {columns} USING iceberg {layout} TBLPROPERTIES ({pairs})")

    @property
    def java(self) -> Java:
        """An `org.apache.iceberg.Table`."""
        table: Java = self._spark.driver.table(self.in_spark)
        return table

    def run(self, *statements: str) -> None:
        self._spark.run(*(statement.replace("{t}", self.in_spark) for statement in statements))

    def call(self, procedure: str, arguments: str) -> None:
        catalog, _, table = self.in_spark.partition(".")
        self.run(f"CALL {catalog}.system.{procedure}(table => '{table}', {arguments})")

    def delete_equal(
        self,
        keys: Sequence[str],
        query: str,
        partition: str | None = None,
        adding: str | None = None,
    ) -> None:
        """Commits the rows of `query` as an equality delete file, which Spark SQL never writes.

        It applies to the `partition` of that path, or else to all. `adding` is a query whose rows
        are added by the same commit.
        """
        driver, table = self._spark.driver, self.java
        commit = table.newRowDelta()
        commit.addDeletes(driver.equalityDeletes(table, list(keys), query, partition))
        if adding:
            commit.addRows(driver.dataFile(table, adding))
        commit.commit()

    def add_column(self, name: str, iceberg_type: str) -> None:
        """Takes the types that Spark has no name for."""
        self._spark.driver.addColumn(self.java, name, iceberg_type)

    def append_file(self, rows: pa.Table) -> None:
        """Has pyarrow write a file, with the table's field ids, for an unpartitioned table."""
        table, path = self.java, self.folder / f"{unique('file')}.parquet"
        ids = (table.schema().findField(name).fieldId() for name in rows.column_names)
        fields = [
            field.with_metadata({"PARQUET:field_id": str(id_)})
            for field, id_ in zip(rows.schema, ids, strict=True)
        ]
        parquet.write_table(rows.cast(pa.schema(fields)), path, store_schema=False)
        self._spark.driver.append(table, path.as_uri())

    def add_with_default(self, path: str, iceberg_type: str, default: object) -> None:
        parent, _, name = path.rpartition(".")
        arguments = (parent or None, name, iceberg_type, json.dumps(default))
        self._spark.driver.addWithDefault(self.java, *arguments)

    def delete_files(self) -> list[str]:
        """The kind of each that is live: `equality`, `position` or `vector`."""
        files = self._spark.records(
            f"SELECT content, file_format FROM {self.in_spark}.delete_files"
        )
        return sorted(_DELETE_KINDS[file["content"], file["file_format"]] for file in files)

    def check(self, *queries: str) -> list[int]:
        """Compares `SELECT *`, a count and the queries with Spark's rows, and returns their ids."""
        rows = self._spark.arrow(ALL_ROWS.replace("{t}", self.in_spark))
        oracle.check(self._db, self.in_skein, rows, ALL_ROWS, "SELECT count(*) FROM {t}", *queries)
        return list(rows["id"].to_pylist())
