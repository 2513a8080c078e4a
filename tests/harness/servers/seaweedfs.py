"""SeaweedFS: S3 and an Iceberg REST catalog in one process."""

import json
import subprocess
from pathlib import Path

from harness import install
from harness.loopback import HOST, answers_http, free_ports
from harness.server import Launch, Server

ACCESS_KEY = "testkey"
SECRET_KEY = "testsecret"
REGION = "us-east-1"

# The catalog serves the table bucket of this name to clients that give no prefix.
WAREHOUSE_BUCKET = "warehouse"

_VERSION = "4.18"
_IDENTITIES = {
    "identities": [
        {
            "name": "admin",
            "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
            "actions": ["Admin", "Read", "Write", "List", "Tagging"],
        }
    ]
}
_PORT_FLAGS = (
    "master.port",
    "master.port.grpc",
    "volume.port",
    "volume.port.grpc",
    "filer.port",
    "filer.port.grpc",
    "s3.port",
    "s3.port.grpc",
    "s3.port.iceberg",
)


def _prepare(directory: Path) -> Launch:
    weed = str(install.from_conda_forge("seaweedfs", _VERSION) / "weed")
    (directory / "s3.json").write_text(json.dumps(_IDENTITIES))

    ports = dict(zip(_PORT_FLAGS, free_ports(len(_PORT_FLAGS)), strict=True))
    master = f"{HOST}:{ports['master.port']}.{ports['master.port.grpc']}"
    s3 = f"http://{HOST}:{ports['s3.port']}"
    iceberg = f"http://{HOST}:{ports['s3.port.iceberg']}"
    return Launch(
        command=[
            weed,
            "server",
            f"-dir={directory}",
            f"-ip={HOST}",
            f"-ip.bind={HOST}",
            "-master.telemetry=false",
            "-master.raftHashicorp",
            "-master.electionTimeout=1s",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=200",
            "-volume.preStopSeconds=0",
            "-filer",
            "-s3",
            "-s3.config=s3.json",
            *(f"-{flag}={port}" for flag, port in ports.items()),
        ],
        addresses={"s3": s3, "iceberg": iceberg},
        steps=[
            lambda: answers_http(s3),
            lambda: _create_warehouse(weed, master),
            lambda: answers_http(f"{iceberg}/v1/namespaces"),
        ],
    )


def _create_warehouse(weed: str, master: str) -> bool:
    create = f"s3tables.bucket -create -name {WAREHOUSE_BUCKET} -account 000000000000"
    try:
        shell = subprocess.run(
            [weed, "shell", f"-master={master}"],
            input=f"{create}\ns3tables.bucket -list -account 000000000000\n",
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return False
    # The shell's exit status does not say whether its commands worked.
    return f"bucket/{WAREHOUSE_BUCKET}" in shell.stdout


SERVER = Server("seaweedfs", services=("s3", "iceberg"), prepare=_prepare)
