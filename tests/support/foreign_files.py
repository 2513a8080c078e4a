"""Commits the kinds of Iceberg file that pyiceberg does not write by itself."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa
from pyarrow import orc, parquet
from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestContent,
    ManifestWriterV2,
)
from pyiceberg.table import Table
from pyiceberg.typedef import Record

from support.common import unique

# The field ids are fixed by the Iceberg specification.
_POSITION_DELETES = pa.schema(
    [
        pa.field("file_path", pa.string(), False, {"PARQUET:field_id": "2147483546"}),
        pa.field("pos", pa.int64(), False, {"PARQUET:field_id": "2147483545"}),
    ]
)


class _DeleteManifestWriter(ManifestWriterV2):
    def content(self) -> ManifestContent:
        return ManifestContent.DELETES

    @property
    def _meta(self) -> dict[str, str]:
        return {**super()._meta, "content": "deletes"}


def append_orc(table: Table, rows: pa.Table) -> None:
    """Adds an ORC data file to an unpartitioned table."""
    file = _upload(table, rows, orc.write_table, FileFormat.ORC, DataFileContent.DATA)
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as commit:
        commit.append_data_file(file)


def delete_first_row(table: Table) -> None:
    """Adds a position delete file to an unpartitioned table of one data file."""
    (task,) = table.scan().plan_files()
    positions = pa.table([[task.file.file_path], [0]], schema=_POSITION_DELETES)
    file = _upload(
        table, positions, parquet.write_table, FileFormat.PARQUET, DataFileContent.POSITION_DELETES
    )
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as commit:
        commit.new_manifest_writer = partial(  # type: ignore[method-assign]
            _DeleteManifestWriter,
            schema=table.schema(),
            output_file=commit.new_manifest_output(),
            snapshot_id=commit.snapshot_id,
            avro_compression="deflate",
        )
        commit.append_data_file(file)


def _upload(
    table: Table,
    rows: pa.Table,
    write: Callable[[pa.Table, pa.NativeFile], None],
    file_format: FileFormat,
    content: DataFileContent,
) -> DataFile:
    buffer = pa.BufferOutputStream()
    write(rows, buffer)
    data = buffer.getvalue().to_pybytes()
    path = f"{table.location()}/data/{unique('file')}.{file_format.value.lower()}"
    with table.io.new_output(path).create() as output:
        output.write(data)
    return DataFile.from_args(
        content=content,
        file_path=path,
        file_format=file_format,
        partition=Record(),
        record_count=rows.num_rows,
        file_size_in_bytes=len(data),
    )
