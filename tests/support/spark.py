"""Apache Spark with Iceberg's and Delta's own libraries, through `tests/java/SparkLake.java`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from pyarrow import parquet

from harness import java
from harness.loopback import HOST
from harness.servers.seaweedfs import REGION
from support.common import PATIENCE_SECONDS, unique
from support.jvm import Jvm
from support.lake import Lake

_OPENED = (
    "java.lang",
    "java.lang.invoke",
    "java.net",
    "java.util",
    "sun.nio.ch",
    "sun.util.calendar",
)
_FLAGS = ["-Xmx1g", *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED)]
_ICEBERG_CATALOG = "org.apache.iceberg.spark.SparkCatalog"
_SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.host": HOST,
    "spark.driver.bindAddress": HOST,
    "spark.ui.enabled": "false",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions,"
    "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    # The tables are small, so that compiling and shuffling would take most of the time.
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.databricks.delta.snapshotPartitions": "1",
    # Without its native library, Hadoop starts a process to set each file's permissions.
    "spark.hadoop.fs.file.impl": "SparkLake$LocalFiles",
}


class Spark:
    """Has the Iceberg catalogs `lake`, and `disk`, whose tables are folders under `warehouse`.

    A Delta table is named by its path: ``delta.`/some/folder` ``.
    """

    def __init__(self, home: Path, warehouse: Path, lake: Lake) -> None:
        self.warehouse = warehouse
        self._exports = home / "exports"
        settings = {
            **_SETTINGS,
            "spark.local.dir": home,
            "spark.sql.warehouse.dir": home / "tables",
            **_catalog("disk", {"type": "hadoop", "warehouse": warehouse.as_uri()}),
            # This one opens tables by their paths, and would otherwise look for Hive.
            **_catalog("default_iceberg", {"type": "hadoop", "warehouse": home.as_uri()}),
            **_catalog("lake", {"type": "rest", "uri": lake.catalog_url, **_s3_options(lake)}),
        }
        flags = [*_FLAGS, f"-Djava.io.tmpdir={home}"]
        self._jvm = Jvm(java.spark_classpath(), home / "spark.log", flags, 10 * PATIENCE_SECONDS)
        self.driver = self._jvm["SparkLake"].new(
            [f"{key}={value}" for key, value in settings.items()]
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._jvm.__exit__(*exception)

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.driver.run(statement)

    def arrow(self, query: str) -> pa.Table:
        self.driver.export(query, str(self._exports))
        return parquet.read_table(self._exports)

    def records(self, query: str) -> list[dict[str, Any]]:
        """Rows by column name, with structs and maps as dicts."""
        return list(self.arrow(query).to_pylist(maps_as_pydicts="strict"))

    def view(self, location: str | Path, columns: Sequence[str] = ("*",)) -> str:
        """Names the Iceberg table of a metadata file. Only `columns` can show its hidden ones."""
        name = unique("v")
        self.driver.createView(name, str(location), list(columns))
        return name


def _catalog(name: str, options: Mapping[str, str]) -> dict[str, str]:
    prefix = f"spark.sql.catalog.{name}"
    # Other clients commit to the same tables.
    uncached = {**options, "cache-enabled": "false"}
    return {prefix: _ICEBERG_CATALOG} | {
        f"{prefix}.{key}": value for key, value in uncached.items()
    }


def _s3_options(lake: Lake) -> dict[str, str]:
    return {
        **lake.s3_properties,
        "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
        "s3.path-style-access": "true",
        "client.region": REGION,
        "rest-metrics-reporting-enabled": "false",
    }
