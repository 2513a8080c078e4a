"""The `skein` binary, run as a user would run it."""

import os
import re
import select
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self
from urllib.request import urlopen

import psutil
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness import paths
from support.client import Client
from support.common import PATIENCE_SECONDS

BINARY = Path(os.environ.get("SKEIN_BIN") or paths.TARGET / "debug" / "skein")

# With "admin:" in front, its base64 needs padding, which ADBC leaves out.
ADMIN_PASSWORD = "wild-geese-fly"


class Program:
    """A running command of `skein` that listens, and logs to a file."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        flags: Sequence[str | Path],
        variables: Mapping[str, str] | None,
    ) -> None:
        """`flags` and `variables` may be changed before a restart."""
        self._command = list(command)
        self.log = log
        self.flags = list(flags)
        self.variables = dict(variables or {})
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.stop()

    @property
    def address(self) -> str:
        """`host:port`."""
        return self.url.partition("://")[2]

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def metrics_url(self) -> str:
        """For a server with `--metrics-listen`."""
        return str(re.findall(r"metrics on (http://[\d.:]+)", self.log.read_text())[-1])

    def restart(self) -> None:
        self.stop()
        self._start()

    def kill(self) -> None:
        """Sends SIGKILL. It can then be restarted."""
        self._process.kill()
        self._process.wait()

    def terminate(self) -> None:
        """Sends SIGTERM, and does not wait."""
        self._process.terminate()

    def exit_code(self) -> int:
        """Waits for it to end."""
        return self._process.wait(PATIENCE_SECONDS)

    def stop(self) -> None:
        """Sends SIGTERM. A server that ignores it is killed, and that is an error."""
        with self._process:
            self._process.terminate()
            try:
                self._process.wait(PATIENCE_SECONDS)
            finally:
                self._process.kill()

    def cpu_percent(self, seconds: float) -> float:
        """How much of one core the server uses over the next `seconds`."""
        return psutil.Process(self._process.pid).cpu_percent(seconds)

    def cpu_seconds(self) -> float:
        """Since it started."""
        times = psutil.Process(self._process.pid).cpu_times()
        return times.user + times.system

    def metrics(self) -> dict[tuple[str, ...], float]:
        """By name and label values. Prometheus's own parser reads them."""
        with urlopen(f"{self.metrics_url}/metrics", timeout=PATIENCE_SECONDS) as reply:
            families = text_string_to_metric_families(reply.read().decode())  # type: ignore[no-untyped-call]
        samples = (sample for family in families for sample in family.samples)
        return {(it.name.removeprefix("skein_"), *it.labels.values()): it.value for it in samples}

    def resident_bytes(self) -> int:
        return psutil.Process(self._process.pid).memory_info().rss

    def peak_resident_bytes(self) -> int:
        """The most that it has held since it started, as Linux counts it."""
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        (kibibytes,) = re.findall(r"^VmHWM:\s+(\d+) kB$", status, re.MULTILINE)
        return int(kibibytes) * 1024

    def _start(self) -> None:
        # A test may leave a stream open, which would hold the stop up.
        usual = {"SKEIN_ADMIN_PASSWORD": ADMIN_PASSWORD, "SKEIN_DRAIN_TIMEOUT": "5s"}
        environment = {**os.environ, **usual, **self.variables}
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                [*self._command, *self.flags],
                env=environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        stdout = self._process.stdout
        assert stdout is not None
        readable, _, _ = select.select([stdout], [], [], PATIENCE_SECONDS)
        line = stdout.readline() if readable else ""
        ready = re.fullmatch(r"listening on (grpc(?:\+tls)?://127\.0\.0\.\d+:\d+)\n", line)
        if not ready:
            self.stop()
            raise RuntimeError(f"skein did not start: printed {line!r}\n{self.log.read_text()}")
        self.url = ready[1]
        side_doors = sum(flag in self.flags for flag in ("--postgres-listen", "--http-listen"))
        self.side_urls = [stdout.readline().split()[-1] for _ in range(side_doors)]


class Skein(Program):
    """A running `skein serve`, whose data and log are kept under `home`."""

    def __init__(
        self,
        home: Path,
        flags: Sequence[str | Path] = (),
        binary: Path = BINARY,
        variables: Mapping[str, str] | None = None,
        launcher: Sequence[str | Path] = (),
    ) -> None:
        """`launcher` prepares the process, and then `exec`s its further arguments."""
        self.data_dir = home / "data"
        command: list[str | Path] = [*launcher, binary, "serve", "--listen", "127.0.0.1:0"]
        command += ["--data-dir", self.data_dir]
        super().__init__(command, home / "skein.log", flags, variables)

    def table_files(self) -> set[str]:
        """The names of the native tables' files, whether or not a table lists them."""
        return {file.name for file in self.data_dir.glob("tables/*")}

    def connect(
        self,
        password: str = ADMIN_PASSWORD,
        options: Mapping[str, str] | None = None,
        user: str = "admin",
    ) -> Client:
        return Client(self.url, {"username": user, "password": password, **(options or {})})


def run_skein(*arguments: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    """Runs a command that ends by itself, with extra environment variables."""
    return subprocess.run(
        [BINARY, *arguments],
        env={**os.environ, **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE_SECONDS,
        check=False,
    )
