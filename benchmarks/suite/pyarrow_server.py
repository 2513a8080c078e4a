"""pyarrow's Flight server, holding one Parquet file in memory, and answering every query with it.

It prints the port that it listens on. Python is not involved in sending the batches.
"""

import sys

import pyarrow as pa
from pyarrow import flight, parquet


class Server(flight.FlightServerBase):  # type: ignore[misc]
    def __init__(self, rows: pa.Table) -> None:
        super().__init__("grpc://127.0.0.1:0")
        self._rows = rows

    def get_flight_info(
        self, _context: object, descriptor: flight.FlightDescriptor
    ) -> flight.FlightInfo:
        # ADBC also asks what the server is.
        if b"CommandStatementQuery" not in descriptor.command:
            raise NotImplementedError
        return flight.FlightInfo(
            self._rows.schema, descriptor, [flight.FlightEndpoint(b"rows", [])], -1, -1
        )

    def do_get(self, _context: object, _ticket: flight.Ticket) -> flight.RecordBatchStream:
        return flight.RecordBatchStream(self._rows)


def main(file: str, batch_rows: str) -> None:
    rows = parquet.read_table(file).combine_chunks()
    # Each batch has buffers of its own, so that no offsets need be shifted as it is sent.
    batches = [pa.concat_batches([batch]) for batch in rows.to_batches(int(batch_rows))]
    server = Server(pa.Table.from_batches(batches))
    del rows
    print(server.port, flush=True)
    server.serve()


if __name__ == "__main__":
    main(*sys.argv[1:])
