"""Names that do not collide, and waiting that does not hang."""

import secrets
import time
from collections.abc import Callable

PATIENCE_SECONDS = 25
"""Far longer than anything should take, even in a debug build on a busy machine."""


def unique(prefix: str) -> str:
    """A name that no other test, in this run or an earlier one, has used."""
    return f"{prefix}_{secrets.token_hex(4)}"


def wait_until(
    condition: Callable[[], object], what: str, seconds: float = PATIENCE_SECONDS
) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.02)
