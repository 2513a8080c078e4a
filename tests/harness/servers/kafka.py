"""Apache Kafka: one KRaft node that is both broker and controller."""

import subprocess
from pathlib import Path

from harness import install
from harness.errors import StartError
from harness.loopback import HOST, free_ports
from harness.server import LOG_FILE, Launch, Server

_CLUSTER_ID = "MkU3OEVBNTcwNTJENDM2Qg"
_PROPERTIES_FILE = "server.properties"


def _prepare(directory: Path) -> Launch:
    java = install.require("java", "install Java 17 or later (Debian: default-jre-headless)")
    jars = install.from_maven(Path(__file__).with_name("kafka.xml"))
    jvm = [java, "-Xmx768m", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true"]
    jvm += ["-Dorg.slf4j.simpleLogger.showDateTime=true", "-cp", str(jars / "*")]

    broker, controller = (f"{HOST}:{port}" for port in free_ports(2))
    (directory / _PROPERTIES_FILE).write_text(_properties(broker, controller))
    _format_storage(jvm, directory)
    return Launch(
        command=[*jvm, "kafka.Kafka", _PROPERTIES_FILE],
        addresses={"kafka": broker},
        steps=[lambda: b"Kafka Server started" in (directory / LOG_FILE).read_bytes()],
    )


def _properties(broker: str, controller: str) -> str:
    return f"""\
node.id=1
process.roles=broker,controller
listeners=PLAINTEXT://{broker},CONTROLLER://{controller}
advertised.listeners=PLAINTEXT://{broker}
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{controller}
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


def _format_storage(jvm: list[str], directory: Path) -> None:
    command = [*jvm, "kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", _PROPERTIES_FILE]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise StartError(f"could not format Kafka's storage:\n{result.stdout}{result.stderr}")


SERVER = Server("kafka", services=("kafka",), prepare=_prepare)
