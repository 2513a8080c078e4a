"""A server whose disk can be filled."""

import os
import resource
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support.skein import Skein

_MOUNT = 'mount -t tmpfs -o size=48m tmpfs "$0" && exec "$@"'
_SURVIVE_THE_LIMIT = ["sh", "-c", 'trap "" XFSZ; exec "$@"', "sh"]


class CrampedSkein(Skein):
    """Keeps its data, and the allowed folder `exports`, on a tmpfs that goes with the process.

    Where none can be mounted, a limit on the size of each file stands in for it.
    """

    def __init__(self, home: Path) -> None:
        self._disk = home / "disk"
        self.exports = self._disk / "exports"
        self.exports.mkdir(parents=True)
        mount: list[str | Path] = ["unshare", "-rm", "sh", "-c", _MOUNT, self._disk]
        self._is_mounted = bool(shutil.which("unshare")) and subprocess.call([*mount, "true"]) == 0
        if not self._is_mounted:
            warnings.warn("no tmpfs: RLIMIT_FSIZE stands in for a full disk", stacklevel=2)
        launcher = mount if self._is_mounted else _SURVIVE_THE_LIMIT
        super().__init__(self._disk, ["--allow-path", home], launcher=launcher)
        self.data_dir = self.seen(self.data_dir)

    def seen(self, path: Path) -> Path:
        """Where this process finds what the server has at `path`."""
        return Path(f"/proc/{self.pid}/root{path}")

    @contextmanager
    def full_disk(self, room: int) -> Iterator[None]:
        """Meanwhile no write of more than `room` bytes succeeds."""
        if self._is_mounted:
            ballast = self.seen(self._disk / "ballast")
            with ballast.open("wb") as file:
                os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(ballast).free - room)
            yield
            ballast.unlink()
        else:
            limits = resource.prlimit(self.pid, resource.RLIMIT_FSIZE)
            resource.prlimit(self.pid, resource.RLIMIT_FSIZE, (room, limits[1]))
            yield
            resource.prlimit(self.pid, resource.RLIMIT_FSIZE, limits)
