"""Installs pinned software into the cache, through the package managers' own clients."""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import paths
from harness.errors import InstallError
from harness.lock import locked

_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:2.8:copy-dependencies"
_POM = """<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>skein.tests</groupId><artifactId>{}</artifactId><version>1</version>
  <dependencies>{}</dependencies>
</project>"""
_DEPENDENCY = """<dependency>
  <groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>{}
</dependency>"""
_EXCLUDE_ALL = """<exclusions>
  <exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion>
</exclusions>"""


def require(program: str, advice: str) -> str:
    """Finds a prerequisite on PATH, or says how to get it."""
    found = shutil.which(program)
    if found is None:
        raise InstallError(f"{program} was not found on PATH: {advice}")
    return found


def from_maven(pom: Path) -> Path:
    """Returns a directory holding every jar that `pom` depends on."""
    return _copy_dependencies(pom.stem, pom.read_text())


def maven_artifacts(name: str, coordinates: Sequence[str], *, transitive: bool) -> Path:
    """Returns a directory holding the jar of each `group:artifact:version`."""
    dependencies = "".join(
        _DEPENDENCY.format(*artifact.split(":"), "" if transitive else _EXCLUDE_ALL)
        for artifact in coordinates
    )
    return _copy_dependencies(name, _POM.format(name, dependencies))


def compiled_java(sources: Sequence[Path], classpath: str) -> Path:
    """Returns a directory holding the classes."""

    def compile_into(directory: Path) -> None:
        javac = require("javac", "install JDK 17 or later (Debian: default-jdk-headless)")
        _run([javac, "-proc:none", "-cp", classpath, "-d", ".", *map(str, sources)], directory)

    recipe = "".join([classpath, *(source.read_text() for source in sources)])
    return _install_once("classes", recipe, compile_into)


def from_conda_forge(package: str, version: str) -> Path:
    """Returns the directory holding the package's programs."""
    spec = f"{package}={version}"

    def create_environment(directory: Path) -> None:
        micromamba = require("micromamba", "install it to get programs from conda-forge")
        options = ["--yes", "--quiet", "--prefix", str(directory / "env")]
        _run([micromamba, "create", *options, "--channel", "conda-forge", spec], directory)

    return _install_once(package, spec, create_environment) / "env" / "bin"


def from_debian(package: str) -> Path:
    """Returns a root that holds the package, and those it needs which the system lacks.

    Needs no privileges, and leaves the system as it was. The version is the distribution's own.
    """

    def unpack(directory: Path) -> None:
        apt = [require("apt-get", f"{package} comes from Debian's or Ubuntu's packages"), "-qq"]
        for setting, folder in (("Dir::State::Lists", "lists"), ("Dir::Cache::Archives", "debs")):
            (directory / folder / "partial").mkdir(parents=True)
            apt += ["--option", f"{setting}={directory / folder}"]
        for setting in ("Debug::NoLocking=1", "Dir::Cache::pkgcache=", "Dir::Cache::srcpkgcache="):
            apt += ["--option", setting]
        _run([*apt, "update"], directory)
        options = ["--download-only", "--reinstall", "--no-install-recommends"]
        _run([*apt, "install", *options, package], directory)
        for archive in directory.glob("debs/*.deb"):
            _run(["dpkg-deb", "--extract", str(archive), "root"], directory)
        for folder in ("lists", "debs"):
            shutil.rmtree(directory / folder)

    return _install_once(package, package, unpack) / "root"


def from_npm(package: str, version: str) -> Path:
    """Returns the directory holding the package's programs."""
    spec = f"{package}@{version}"

    def install_package(directory: Path) -> None:
        npm = require("npm", "install Node.js and npm (Debian: nodejs npm)")
        options = ["--prefix", ".", "--ignore-scripts", "--no-audit", "--no-fund"]
        _run([npm, "install", *options, spec], directory)

    return _install_once(package, spec, install_package) / "node_modules" / ".bin"


def _copy_dependencies(name: str, pom: str) -> Path:
    def copy_jars(directory: Path) -> None:
        mvn = require("mvn", "install Apache Maven (Debian: maven)")
        (directory / "pom.xml").write_text(pom)
        _run([mvn, "--batch-mode", "--quiet", _COPY_DEPENDENCIES], directory)

    return _install_once(name, pom, copy_jars) / "target" / "dependency"


def _install_once(name: str, recipe: str, install: Callable[[Path], None]) -> Path:
    """Keys the directory by its recipe, so that changing a pin installs afresh."""
    directory = paths.INSTALLS / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    finished = directory / ".installed"
    with locked(directory):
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
