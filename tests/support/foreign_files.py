"""Commits a kind of Iceberg file that pyiceberg does not write by itself."""

import pyarrow as pa
from pyarrow import orc
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.table import Table
from pyiceberg.typedef import Record

from support.common import unique


def append_orc(table: Table, rows: pa.Table) -> None:
    """Adds an ORC data file to an unpartitioned table."""
    buffer = pa.BufferOutputStream()
    orc.write_table(rows, buffer)
    data = buffer.getvalue().to_pybytes()
    path = f"{table.location()}/data/{unique('file')}.orc"
    with table.io.new_output(path).create() as output:
        output.write(data)
    file = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=path,
        file_format=FileFormat.ORC,
        partition=Record(),
        record_count=rows.num_rows,
        file_size_in_bytes=len(data),
    )
    with table.transaction() as transaction, transaction.update_snapshot().fast_append() as commit:
        commit.append_data_file(file)
