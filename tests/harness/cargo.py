"""Runs cargo, always in the way that reuses one build."""

import os
import subprocess

from harness import install, paths
from harness.errors import SetupError


def run(subcommand: str, *arguments: str) -> None:
    """Takes the whole workspace: one package alone resolves other features, and rebuilds."""
    cargo = install.require("cargo", "install Rust with rustup")
    command = [cargo, subcommand, "--workspace", "--locked", *arguments]
    environment = {**os.environ, "CARGO_TARGET_DIR": str(paths.TARGET)}
    if subprocess.call(command, cwd=paths.CHECKOUT, env=environment) != 0:
        raise SetupError(f"cargo {subcommand} failed")
