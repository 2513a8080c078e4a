"""The whole test suite: Rust first, then the end-to-end tests against real services."""

import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

from harness import cargo, paths, supervisor, venv
from harness.errors import InstallError, SetupError
from harness.server import Server
from harness.servers import SERVERS

_IN_PARALLEL = ["--numprocesses=2", "--dist=loadfile", "--durations=20"]


def main(pytest_arguments: list[str]) -> int:
    try:
        cargo.run("test")
        cargo.run("build", "--bin", "skein")
        return _run_pytest(pytest_arguments)
    except SetupError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


def _run_pytest(arguments: list[str]) -> int:
    pytest = venv.ensure() / "pytest"
    with ExitStack() as stack:
        installed = [server for server in SERVERS if _start(server, stack)]
        environment = {**os.environ, **supervisor.environment()}
        if not arguments:
            # Tests list topics and namespaces and count connections, so workers share no service.
            twins = [replace(server, name=f"{server.name}-2") for server in installed]
            for twin in twins:
                _start(twin, stack)
            environment |= supervisor.environment(twins, suffix="_gw1")
        return subprocess.call(
            [pytest, *(arguments or _IN_PARALLEL)], cwd=paths.CHECKOUT / "tests", env=environment
        )


def _start(server: Server, stack: ExitStack) -> bool:
    try:
        stack.enter_context(supervisor.running(server))
    except InstallError as error:
        if os.environ.get("CI") == "true":
            raise
        print(f"\n!!! SKIPPING the tests that need {server.name}: {error}\n", file=sys.stderr)
        return False
    return True
