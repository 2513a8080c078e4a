"""Reads the scans out of EXPLAIN's text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_SCAN = re.compile(r"\bScan (?P<table>\S+): (?P<properties>.*)")
_PROPERTY = re.compile(r"(\w+)=(?:\[(.*?)\]|([^\s,]+))(?=, \w+=|$)")
_MULTIPLES = {"": 1, "K": 10**3, "M": 10**6, "B": 10**9}


@dataclass(frozen=True)
class Scan:
    table: str
    pinned: str
    columns: set[str]
    filters: str
    files: str | None
    """Files to read out of files in the table, such as "3/5"."""
    offsets: str | None
    """Offsets to read out of offsets in the topic, such as "10/1000"."""
    splits: int


def scans_in(plan: Iterable[str]) -> list[Scan]:
    return [_parse(found) for line in plan if (found := _SCAN.search(line))]


def total(plan: Iterable[str], counter: str) -> float:
    """The sum of a counter in EXPLAIN ANALYZE, which rounds large ones: "1.25 M"."""
    found = re.findall(rf"\b{counter}=([\d.]+) ?([KMB]?)", "\n".join(plan))
    assert found, f"the plan has no {counter}"
    return sum(float(number) * _MULTIPLES[suffix] for number, suffix in found)


def _parse(line: re.Match[str]) -> Scan:
    properties = {key: many or one for key, many, one in _PROPERTY.findall(line["properties"])}
    return Scan(
        table=line["table"],
        pinned=properties.get("pinned", ""),
        columns=set(properties.get("columns", "").replace(",", " ").split()),
        filters=properties.get("filters", ""),
        files=properties.get("files"),
        offsets=properties.get("offsets"),
        splits=int(properties["splits"]),
    )
