"""Iceberg tables, written with pyiceberg through a REST catalog."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import Table
from pyiceberg.transforms import Transform

from harness.servers.seaweedfs import ACCESS_KEY, REGION, SECRET_KEY


class Lake:
    """An Iceberg REST catalog and the S3 that holds its tables."""

    def __init__(self, catalog_url: str, s3_url: str) -> None:
        self.catalog_url = catalog_url
        self.s3_url = s3_url
        self.s3_properties = {
            "s3.endpoint": s3_url,
            "s3.region": REGION,
            "s3.access-key-id": ACCESS_KEY,
            "s3.secret-access-key": SECRET_KEY,
        }
        self.catalog = RestCatalog("lake", uri=catalog_url, **self.s3_properties)

    def storage_sql(self, name: str, **overrides: str) -> str:
        options = {
            "endpoint": self.s3_url,
            "region": REGION,
            "access_key_id": ACCESS_KEY,
            "secret_access_key": SECRET_KEY,
            "path_style": "true",
            "use_http": "true",
            **overrides,
        }
        pairs = ", ".join(f"{key} = '{value}'" for key, value in options.items())
        return f"CREATE STORAGE {name} TYPE = S3 WITH ({pairs})"

    def catalog_sql(self, name: str, storage: str) -> str:
        return f"CREATE ICEBERG CATALOG {name} STORAGE {storage} WITH (uri = '{self.catalog_url}')"

    def write_table(
        self,
        name: str,
        rows: pa.Table,
        partition_by: Mapping[str, Transform[Any, Any]] | None = None,
    ) -> Table:
        """Creates a table that holds `rows`, in one file a partition."""
        table: Table = self.catalog.create_table(name, rows.schema)
        if partition_by:
            with table.update_spec() as spec:
                for column, transform in partition_by.items():
                    spec.add_field(column, transform)
        if rows.num_rows:
            table.append(rows)
        return table

    def drop_namespace(self, namespace: str) -> None:
        for table in self.catalog.list_tables(namespace):
            self.catalog.purge_table(table)
        self.catalog.drop_namespace(namespace)
