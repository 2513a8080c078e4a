"""Java objects, called from Python through `tests/java/Bridge.java`."""

import base64
import json
import select
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from support.common import PATIENCE_SECONDS

JAVA = [
    "java",
    "--add-opens=java.base/java.nio=ALL-UNNAMED",
    "-Duser.timezone=UTC",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
]


class JavaError(Exception):
    """An exception in Java, and its causes."""


class Java:
    """An object or a class, whose attributes are its methods. A class also has `new`."""

    def __init__(self, jvm: "Jvm", reference: Mapping[str, Any]) -> None:
        self.jvm = jvm
        self.reference = reference
        self.class_name: str = reference["class"]

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return lambda *arguments: self.jvm.call(self, method, arguments)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


class Jvm:
    def __init__(
        self,
        classpath: str,
        log: Path,
        flags: Sequence[str] = (),
        patience_seconds: float = PATIENCE_SECONDS,
    ) -> None:
        self.classpath = classpath
        self._patience_seconds = patience_seconds
        self._log = log
        with log.open("wb") as errors:
            self._process = subprocess.Popen(
                [*JAVA, *flags, "-cp", classpath, "Bridge"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                encoding="utf-8",
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        with self._process:
            self._process.kill()

    def __getitem__(self, class_name: str) -> Java:
        return Java(self, {"class": class_name})

    def call(self, target: Java, method: str, arguments: Sequence[object]) -> object:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        request = {"target": target, "method": method, "arguments": arguments}
        print(json.dumps(request, default=_tagged), file=requests, flush=True)

        answered, _, _ = select.select([replies], [], [], self._patience_seconds)
        line = replies.readline() if answered else ""
        if not line:
            # A late reply would be taken for that of the next call.
            self._process.kill()
            raise RuntimeError(f"Java did not return from {method}\n{self._log.read_text()}")
        reply = json.loads(line, object_hook=self._untagged)
        if "error" in reply:
            raise JavaError(reply["error"])
        return reply["value"]

    def _untagged(self, value: dict[str, Any]) -> object:
        if "bytes" in value:
            return base64.b64decode(value["bytes"])
        return Java(self, value) if "object" in value else value


def _tagged(value: Java | bytes) -> Mapping[str, object]:
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    return value.reference
