"""Trino on one node, with only its Kafka connector."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from harness import install, supervisor
from harness.errors import SetupError
from harness.loopback import HOST, free_ports
from harness.server import LOG_FILE, Launch, Server
from support.kafka import Kafka

VERSION = "434"

JsonTables = Mapping[str, Mapping[str, str]]
"""For each topic of JSON, the types of its columns."""

# Larger than the defaults, which suit small topics.
_CONSUMER = {"max.poll.records": 10_000, "max.partition.fetch.bytes": 4 << 20}
_CONNECTOR = {"kafka.messages-per-split": 1_000_000, "kafka.buffer-size": "1MB"}


class Trino:
    """The catalog `avro` has the registry's topics, and `json` those described here."""

    def __init__(self, stack: ExitStack, kafka: Kafka, json_tables: JsonTables) -> None:
        server = Server("trino", ("trino",), partial(_prepare, kafka, json_tables))
        stack.enter_context(supervisor.running(server))
        self._url = supervisor.environment([server])[supervisor.variable("trino")]

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = []
        page = _ask(f"{self._url}/v1/statement", sql.encode())
        while True:
            if "error" in page:
                raise SetupError(f"Trino failed: {page['error']['message']}")
            rows += map(tuple, page.get("data", ()))
            if "nextUri" not in page:
                return rows
            page = _ask(page["nextUri"])


def _ask(url: str, body: bytes | None = None) -> Any:  # noqa: ANN401
    request = Request(url, body, {"X-Trino-User": "benchmark"})
    with build_opener(ProxyHandler({})).open(request) as answer:
        return json.load(answer)


def _prepare(kafka: Kafka, json_tables: JsonTables, directory: Path) -> Launch:
    programs = install.from_conda_forge("trino-server", VERSION)
    home = programs.parent / "opt" / "trino-server"
    (port,) = free_ports(1)
    url = f"http://{HOST}:{port}"

    for folder in ("plugin", "etc/catalog", "etc/kafka"):
        (directory / folder).mkdir(parents=True)
    (directory / "plugin" / "kafka").symlink_to(home / "plugin" / "kafka")
    connector = {
        "connector.name": "kafka",
        "kafka.nodes": kafka.brokers,
        "kafka.config.resources": "etc/consumer.properties",
        **_CONNECTOR,
    }
    files: dict[str, Mapping[str, object]] = {
        "config": {
            "node.environment": "benchmark",
            "node.bind-ip": HOST,
            "node.internal-address": HOST,
            "http-server.http.port": port,
            "discovery.uri": url,
        },
        "consumer": _CONSUMER,
        "catalog/avro": {
            **connector,
            "kafka.table-description-supplier": "CONFLUENT",
            "kafka.confluent-schema-registry-url": kafka.registry_url,
        },
        "catalog/json": {**connector, "kafka.table-names": ",".join(json_tables)},
    }
    for name, properties in files.items():
        lines = (f"{key}={value}\n" for key, value in properties.items())
        (directory / "etc" / f"{name}.properties").write_text("".join(lines))
    for topic, columns in json_tables.items():
        fields = [{"name": name, "mapping": name, "type": kind} for name, kind in columns.items()]
        message = {"dataFormat": "json", "fields": fields}
        table = {"tableName": topic, "topicName": topic, "message": message}
        (directory / "etc" / "kafka" / f"{topic}.json").write_text(json.dumps(table))

    jvm = [str(programs / "java"), "-Xmx4G", "-XX:+UseG1GC", "-Djdk.attach.allowAttachSelf=true"]
    jvm += ["-Dconfig=etc/config.properties", "-cp", str(home / "lib" / "*")]
    return Launch(
        command=[*jvm, "io.trino.server.TrinoServer"],
        addresses={"trino": url},
        steps=[lambda: b"SERVER STARTED" in (directory / LOG_FILE).read_bytes()],
    )
