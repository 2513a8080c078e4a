"""Apache Kafka: one KRaft node that is both broker and controller."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness import install
from harness.errors import StartError
from harness.loopback import HOST, free_ports
from harness.server import LOG_FILE, Launch, Server

_CLUSTER_ID = "MkU3OEVBNTcwNTJENDM2Qg"
_PROPERTIES_FILE = "server.properties"
_COMMON_PROPERTIES = """\
node.id=1
process.roles=broker,controller
controller.listener.names=CONTROLLER
log.dirs=data

# Tests choose their records' timestamps, and expect a missing topic to stay missing.
log.retention.ms=-1
auto.create.topics.enable=false

# There is one node, which may be starved of CPU for a while without being dead.
broker.session.timeout.ms=120000
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
"""


def libraries() -> str:
    """Kafka's jars, as a class path."""
    return str(install.from_maven(Path(__file__).with_name("kafka.xml")) / "*")


def configure(
    directory: Path, properties: str, scram_logins: Sequence[str] = (), classes: Sequence[Path] = ()
) -> list[str]:
    """Sets a node up in `directory`, and returns the command that runs it there.

    `properties` must name the listeners and the controller.
    """
    java = install.require("java", "install Java 17 or later (Debian: default-jre-headless)")
    jvm = [java, "-Xmx768m", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true"]
    jvm += ["-Dorg.slf4j.simpleLogger.showDateTime=true"]
    jvm += ["-cp", os.pathsep.join([libraries(), *map(str, classes)])]

    (directory / _PROPERTIES_FILE).write_text(_COMMON_PROPERTIES + properties)
    _format_storage(jvm, directory, scram_logins)
    return [*jvm, "kafka.Kafka", _PROPERTIES_FILE]


def has_started(log: Path) -> bool:
    return b"Kafka Server started" in log.read_bytes()


def _prepare(directory: Path) -> Launch:
    broker, controller = (f"{HOST}:{port}" for port in free_ports(2))
    listeners = f"""
listeners=PLAINTEXT://{broker},CONTROLLER://{controller}
advertised.listeners=PLAINTEXT://{broker}
controller.quorum.voters=1@{controller}
"""
    return Launch(
        command=configure(directory, listeners),
        addresses={"kafka": broker},
        steps=[lambda: has_started(directory / LOG_FILE)],
    )


def _format_storage(jvm: list[str], directory: Path, scram_logins: Sequence[str]) -> None:
    command = [*jvm, "kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", _PROPERTIES_FILE]
    command += [f"--add-scram={login}" for login in scram_logins]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise StartError(f"could not format Kafka's storage:\n{result.stdout}{result.stderr}")


SERVER = Server("kafka", services=("kafka",), prepare=_prepare)
