"""Installs pinned software into the cache, through the package managers' own clients."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from harness import paths
from harness.errors import InstallError

_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies"


def require(program: str, advice: str) -> str:
    """Finds a prerequisite on PATH, or says how to get it."""
    found = shutil.which(program)
    if found is None:
        raise InstallError(f"{program} was not found on PATH: {advice}")
    return found


def from_maven(pom: Path) -> Path:
    """Returns a directory holding every jar that `pom` depends on."""

    def copy_jars(directory: Path) -> None:
        mvn = require("mvn", "install Apache Maven (Debian: maven)")
        shutil.copy(pom, directory / "pom.xml")
        _run([mvn, "--batch-mode", "--quiet", _COPY_DEPENDENCIES], directory)

    return _install_once(pom.stem, pom.read_text(), copy_jars) / "target" / "dependency"


def from_conda_forge(package: str, version: str) -> Path:
    """Returns the directory holding the package's programs."""
    spec = f"{package}={version}"

    def create_environment(directory: Path) -> None:
        micromamba = require("micromamba", "install it to get programs from conda-forge")
        options = ["--yes", "--quiet", "--prefix", str(directory / "env")]
        _run([micromamba, "create", *options, "--channel", "conda-forge", spec], directory)

    return _install_once(package, spec, create_environment) / "env" / "bin"


def _install_once(name: str, recipe: str, install: Callable[[Path], None]) -> Path:
    """Keys the directory by its recipe, so that changing a pin installs afresh."""
    directory = paths.INSTALLS / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    finished = directory / ".installed"
    if not finished.exists():
        print(f"installing {name} into {directory}", file=sys.stderr)
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        install(directory)
        finished.touch()
    return directory


def _run(command: list[str], directory: Path) -> None:
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise InstallError(f"`{' '.join(command)}` failed:\n{result.stdout}{result.stderr}")
