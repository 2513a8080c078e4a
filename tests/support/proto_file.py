"""`.proto` text, compiled by Google's own compiler."""

import subprocess
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # type: ignore[import-untyped]


class ProtoFile:
    def __init__(
        self, body: str, *imports: "ProtoFile", name: str = "main.proto", syntax: str = "proto3"
    ) -> None:
        """`body` imports well-known files itself, since a registry lists no reference for them."""
        self.name = name
        self.imports = imports
        header = [f'syntax = "{syntax}";', *(f'import "{each.name}";' for each in imports)]
        self.text = "\n".join([*header, body])

    def message_class(self, full_name: str) -> Any:  # noqa: ANN401
        return message_factory.GetMessageClass(self._pool.FindMessageTypeByName(full_name))

    @cached_property
    def _pool(self) -> Any:  # noqa: ANN401
        with TemporaryDirectory() as directory:
            for file in self._with_imports():
                path = Path(directory, file.name)
                path.parent.mkdir(exist_ok=True)
                path.write_text(file.text)
            protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports"]
            subprocess.run([*protoc, "-oset", self.name], cwd=directory, check=True)
            files = descriptor_pb2.FileDescriptorSet.FromString(Path(directory, "set").read_bytes())
        pool = descriptor_pool.DescriptorPool()
        for descriptor in files.file:
            pool.Add(descriptor)
        return pool

    def _with_imports(self) -> Iterator["ProtoFile"]:
        yield self
        for each in self.imports:
            yield from each._with_imports()
