"""MariaDB servers: the shared one, and private ones that can be reconfigured."""

from pathlib import Path
from typing import Self

from harness.process import Process
from harness.server import LOG_FILE
from harness.servers.mariadb import prepare
from support.certificates import Identity
from support.common import wait_until


class MariaDb:
    def __init__(self, address: str) -> None:
        """`address` is `host:port`."""
        self.address = address
        self.host, self.port = address.split(":")


class PrivateMariaDb(MariaDb):
    def __init__(self, directory: Path, identity: Identity | None = None) -> None:
        """With an identity, it insists on TLS."""
        self._directory = directory
        self._launch = prepare(directory)
        self._command = list(self._launch.command)
        if identity:
            self._command += [f"--ssl-cert={identity.certificate}", f"--ssl-key={identity.key}"]
            self._command.append("--require-secure-transport")
        super().__init__(self._launch.addresses["mariadb"])
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stop()

    def start(self) -> None:
        environment, log = self._launch.environment, self._directory / LOG_FILE
        self._process = Process.spawn(self._command, self._directory, environment, log)
        for step in self._launch.steps:
            wait_until(step, "MariaDB is ready")

    def stop(self) -> None:
        """Without waiting for its clients to leave."""
        self._process.stop()
