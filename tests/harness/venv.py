"""The virtual environment that holds the clients, pytest and the linters."""

import subprocess
import sys
from pathlib import Path

from harness import paths
from harness.errors import InstallError

_REQUIREMENTS = paths.CHECKOUT / "tests" / "requirements.txt"


def ensure(requirements: Path = _REQUIREMENTS, folder: Path = paths.VENV) -> Path:
    """Brings the environment in line with the requirements, and returns its `bin` directory."""
    programs = folder / "bin"
    installed = folder / requirements.name
    wanted = requirements.read_text()
    if not installed.exists() or installed.read_text() != wanted:
        print(f"installing Python packages into {folder}", file=sys.stderr)
        _run([sys.executable, "-m", "venv", str(folder)], "Debian needs python3-venv")
        _run([str(programs / "pip"), "install", "--quiet", "-r", str(requirements)], "see above")
        installed.write_text(wanted)
    return programs


def _run(command: list[str], advice: str) -> None:
    if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
        raise InstallError(f"`{' '.join(command)}` failed ({advice})")


if __name__ == "__main__":
    try:
        print(ensure())
    except InstallError as error:
        sys.exit(f"error: {error}")
