"""Where things live. Nothing that is installed or built goes into the checkout."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]

_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("SKEIN_CACHE") or _USER_CACHE / "skein").resolve()

INSTALLS = CACHE / "installs"
STATE = CACHE / "services"
VENV = CACHE / "venv"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR") or CACHE / "target").resolve()
