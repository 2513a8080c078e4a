"""Reads the scans out of EXPLAIN's text."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

_SCAN = re.compile(r"\bScan (?P<table>\S+): (?P<properties>.*)")
_PROPERTY = re.compile(r"(\w+)=(?:\[(.*?)\]|([^\s,]+))(?=, \w+=|$)")


@dataclass(frozen=True)
class Scan:
    table: str
    pinned: str
    columns: set[str]
    filters: str
    files: str | None
    """Files to read out of files in the table, such as "3/5"."""
    splits: int


def scans_in(plan: Iterable[str]) -> list[Scan]:
    return [_parse(found) for line in plan if (found := _SCAN.search(line))]


def _parse(line: re.Match[str]) -> Scan:
    properties = {key: many or one for key, many, one in _PROPERTY.findall(line["properties"])}
    return Scan(
        table=line["table"],
        pinned=properties.get("pinned", ""),
        columns=set(properties.get("columns", "").replace(",", " ").split()),
        filters=properties.get("filters", ""),
        files=properties.get("files"),
        splits=int(properties["splits"]),
    )
