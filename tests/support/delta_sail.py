"""Sail, a quick writer of the Delta features that `deltalake` lacks, such as deletion vectors."""

import os
from typing import Self

from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession

from harness.loopback import HOST
from support.common import unique
from support.delta import DeltaFolder


class Sail:
    def __init__(self) -> None:
        # By default it ends a session after 15 idle minutes, which other tests can fill.
        os.environ["SAIL_SPARK__SESSION_TIMEOUT_SECS"] = str(24 * 60 * 60)
        self._server = SparkConnectServer(ip=HOST, port=0)
        self._server.start()
        assert self._server.listening_address
        host, port = self._server.listening_address
        self._session = SparkSession.builder.remote(f"sc://{host}:{port}").create()
        self._session.conf.set("spark.sql.session.timeZone", "UTC")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._session.stop()
        self._server.stop()

    def create(self, folder: DeltaFolder, columns: str, clauses: str = "", **features: str) -> str:
        """Returns Sail's name for it. Each feature is a property, less its `delta.`."""
        name = unique("t")
        self.run(
            f"""CREATE TABLE {name} ({columns}) USING delta {clauses} LOCATION '{folder.path}'
                {properties_sql(**features)}"""
        )
        return name

    def run(self, *statements: str) -> None:
        for statement in statements:
            self._session.sql(statement).collect()


def properties_sql(**features: str) -> str:
    """For Sail and for Spark. An underscore in a name stands for a dot."""
    pairs = (f"'delta.{key.replace('_', '.')}' = '{value}'" for key, value in features.items())
    return f"TBLPROPERTIES ({', '.join(pairs)})" if features else ""
