"""The release build, which is the only one that benchmarks run."""

import argparse

from harness import cargo, paths
from harness.errors import SetupError

SKEIN = paths.TARGET / "release" / "skein"
BARE_CONSUME = paths.TARGET / "release" / "examples" / "bare_consume"


def ensure(arguments: argparse.Namespace) -> None:
    if not arguments.no_build:
        cargo.run("build", "--release", "--bin", "skein", "--example", "bare_consume")
    for program in (SKEIN, BARE_CONSUME):
        if not program.exists():
            raise SetupError(f"{program} is missing: run without --no-build")
