"""The release build, which is the only one that benchmarks run."""

import argparse
from pathlib import Path

from harness import cargo, paths
from harness.errors import SetupError

SKEIN = paths.TARGET / "release" / "skein"
BARE_CONSUME = paths.TARGET / "release" / "examples" / "bare_consume"
IDLE_SERVER = paths.TARGET / "release" / "examples" / "idle_server"


def ensure(arguments: argparse.Namespace, *examples: Path) -> None:
    if not arguments.no_build:
        flags = (f"--example={example.name}" for example in examples)
        cargo.run("build", "--release", "--bin", "skein", *flags)
    for program in (SKEIN, *examples):
        if not program.exists():
            raise SetupError(f"{program} is missing: run without --no-build")
