"""MariaDB servers: the shared one, and private ones that can be reconfigured."""

from pathlib import Path

from harness.servers.mariadb import prepare
from support.certificates import Identity
from support.private_server import PrivateServer


class MariaDb:
    def __init__(self, address: str) -> None:
        """`address` is `host:port`."""
        self.address = address
        self.host, self.port = address.split(":")


class PrivateMariaDb(MariaDb, PrivateServer):
    def __init__(self, directory: Path, identity: Identity | None = None) -> None:
        """With an identity, it insists on TLS."""
        launch, flags = prepare(directory), []
        if identity:
            flags = [f"--ssl-cert={identity.certificate}", f"--ssl-key={identity.key}"]
            flags.append("--require-secure-transport")
        MariaDb.__init__(self, launch.addresses["mariadb"])
        PrivateServer.__init__(self, directory, launch, *flags)

    def stop(self) -> None:
        self._process.stop()
