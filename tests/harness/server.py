"""What the supervisor needs to know about a server."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

LOG_FILE = "output.log"


@dataclass(frozen=True)
class Launch:
    """One run of a server, configured and ready to start."""

    command: Sequence[str]
    addresses: Mapping[str, str]
    """Where clients reach each service, by the service's name."""
    steps: Sequence[Callable[[], bool]]
    """Probes and provisioning. Each is retried until it succeeds; then the server is ready."""
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Server:
    """One process, which offers one or more services."""

    name: str
    services: tuple[str, ...]
    prepare: Callable[[Path], Launch]
    """Installs the software if need be, and configures it in the given empty directory."""
