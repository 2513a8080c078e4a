"""Finds the SQL in the README and the docs, and runs it as it is printed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from harness.loopback import HOST
from harness.paths import CHECKOUT
from support.client import Client

Rows = list[tuple[Any, ...]]

_BLOCK = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
_QUERIES = "SELECT|WITH|VALUES|SHOW|DESCRIBE|EXPLAIN|TEST|CREATE TOKEN"
_COMMANDS = (
    "CREATE|ALTER|DROP|INSERT|UPDATE|DELETE|TRUNCATE|COPY|GRANT|REVOKE|ARCHIVE|REFRESH|KILL"
    "|SET|RESET|USE|ATTACH|DETACH"
)
# At the start of a line or after a prompt. In code, also at the start of a string.
_STATEMENT = re.compile(rf"(?:^|[>#] ) *(?:{_QUERIES}|{_COMMANDS})\s", re.MULTILINE)
_QUOTED_STATEMENT = re.compile(rf"""["'] *(?:{_QUERIES}|{_COMMANDS})\s""")
_GRAMMAR = re.compile(r", \.\.\.|\[[A-Z]+[] ]|\{[^}]+ \| ")
_TOKEN = re.compile(r"""--.*|'[^']*'|"[^"]*"|[\s\S]""")
_HOST_NAMES = (
    r"\b(?:https?|grpc|grpc\+tls|postgres|postgresql|mysql)://(?:[^\s@'/]*@)?([\w.-]+)",
    r"""['",]([\w.-]+):\d{4,5}\b(?!@)""",
    r"(?i)\bhost[ =]+'([^']+)'",
)


@dataclass(frozen=True)
class Example:
    page: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"


def examples_in(page: str, markdown: str) -> list[Example]:
    """Each `sql` block, and any other that holds a statement and is not a grammar."""
    return [
        Example(page, markdown.count("\n", 0, block.start()) + 1, block[3])
        for block in _BLOCK.finditer(markdown)
        if _is_example(block[2], block[3])
    ]


def _is_example(language: str, text: str) -> bool:
    if language == "text":
        return bool(_STATEMENT.search(text)) and not _GRAMMAR.search(text)
    return language == "sql" or bool(_STATEMENT.search(text) or _QUOTED_STATEMENT.search(text))


def all_examples() -> list[Example]:
    pages = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
    return [example for page in pages for example in examples_in(page.name, page.read_text())]


def find_example(page: str, words: str) -> Example:
    found = [it for it in all_examples() if it.page == page and words in it.text]
    assert len(found) == 1, f"{len(found)} examples of {page} have the words {words!r}, not one"
    return found[0]


def statements_in(script: str) -> list[str]:
    """Without the comments before them. They end where a table of results begins."""
    statements = [""]
    for token in _TOKEN.findall(script.partition("\n┌")[0]):
        if token == ";":
            statements.append("")
        elif statements[-1] or not (token.isspace() or token.startswith("--")):
            statements[-1] += token
    return [statement for statement in statements if statement]


def outside_hosts(text: str) -> set[str]:
    return {host for pattern in _HOST_NAMES for host in re.findall(pattern, text)} - {HOST}


class Examples:
    """Those that one test must run, in order."""

    def __init__(self, examples: Iterable[Example]) -> None:
        self.waiting = list(examples)
        self._stand_ins: dict[str, str] = {}

    def replace(self, stand_ins: Mapping[str, object]) -> None:
        """Only for addresses, buckets and credentials."""
        self._stand_ins |= {printed: str(real) for printed, real in stand_ins.items()}

    def take(self) -> str:
        """The text of the next, with its stand-ins."""
        example = self.waiting.pop(0)
        text = example.text
        if self._stand_ins:
            longest_first = sorted(self._stand_ins, key=len, reverse=True)
            printed = "|".join(map(re.escape, longest_first))
            text = re.sub(printed, lambda found: self._stand_ins[found[0]], text)
        assert not outside_hosts(text), f"{example} needs a stand-in for {outside_hosts(text)}"
        return text

    def run(self, db: Client) -> list[Rows]:
        """Runs the next. Returns the rows of each query, sorted unless it has an ORDER BY."""
        results = []
        for sql in statements_in(self.take()):
            rows = db.rows(sql)
            if re.match(rf"(?i)({_QUERIES})\b", sql):
                is_ordered = re.search(r"^EXPLAIN|ORDER BY[^)]*$", sql)
                results.append(rows if is_ordered else sorted(rows, key=repr))
        return results
