"""The whole test suite: Rust first, then the end-to-end tests against real services."""

import os
import subprocess
import sys
from contextlib import ExitStack

from harness import cargo, paths, supervisor, venv
from harness.errors import InstallError, SetupError
from harness.servers import SERVERS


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
    with ExitStack() as servers:
        for server in SERVERS:
            try:
                servers.enter_context(supervisor.running(server))
            except InstallError as error:
                if os.environ.get("CI") == "true":
                    raise
                print(
                    f"\n!!! SKIPPING the tests that need {server.name}: {error}\n", file=sys.stderr
                )
        return subprocess.call(
            [pytest, *arguments],
            cwd=paths.CHECKOUT / "tests",
            env={**os.environ, **supervisor.environment()},
        )
