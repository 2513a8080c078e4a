"""Times contenders against each other."""

import sys
from collections.abc import Callable, Mapping

Contender = Callable[[], float]
"""Does the work once, checks its answer, and returns the seconds that it took."""


def alternate(contenders: Mapping[str, Contender], rounds: int) -> dict[str, list[float]]:
    """Warms each contender up, then has them take turns, so that drift hits them all alike."""
    for contender in contenders.values():
        contender()
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(1, rounds + 1):
        for name, contender in contenders.items():
            seconds[name].append(contender())
            print(f"round {number}: {name}: {seconds[name][-1]:.3f} s", file=sys.stderr)
    return seconds


def check(contender: str, answer: object, expected: object) -> None:
    if answer != expected:
        sys.exit(f"error: {contender} answered {answer}, but the right answer is {expected}")
