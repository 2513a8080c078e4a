"""A service of the harness, started for one test to stop and to reconfigure."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from harness.process import Process
from harness.server import LOG_FILE, Launch
from support.common import wait_until


class PrivateServer(ABC):
    def __init__(self, directory: Path, launch: Launch, *flags: str) -> None:
        self._directory, self._launch, self._flags = directory, launch, flags
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stop()

    def start(self) -> None:
        command, log = [*self._launch.command, *self._flags], self._directory / LOG_FILE
        self._process = Process.spawn(command, self._directory, self._launch.environment, log)
        for step in self._launch.steps:
            wait_until(step, f"{type(self).__name__} is ready")

    @abstractmethod
    def stop(self) -> None:
        """Without waiting for its clients to leave."""
