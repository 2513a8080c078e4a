"""The Schema Registry. It is the one service that is a double: see `harness.registry_double`."""

import sys
from pathlib import Path

from harness import paths
from harness.loopback import HOST, answers_http, free_ports
from harness.server import Launch, Server


def _prepare(_directory: Path) -> Launch:
    (port,) = free_ports(1)
    url = f"http://{HOST}:{port}"
    return Launch(
        command=[sys.executable, "-m", "harness.registry_double", str(port)],
        environment={"PYTHONPATH": str(paths.CHECKOUT / "tests")},
        addresses={"registry": url},
        steps=[lambda: answers_http(f"{url}/subjects")],
    )


SERVER = Server("registry", services=("registry",), prepare=_prepare)
