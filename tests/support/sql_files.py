"""The records of `tests/sql/*.slt`, run by psql, psycopg and curl.

The files spell values as Arrow prints them, so each client's are respelt that way.
"""

import csv
import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import starmap
from pathlib import Path
from typing import Any

import psycopg

from support.common import unique
from support.doc_examples import statements_in
from support.doors import Doors, client_environment

_TOKEN = re.compile(r"""--.*|'[^']*'|"[^"]*"|[\s\S]""")
_FIELD, _ROW, _NULL, _END = "\x01", "\x02", "\x03", "\x04"


@dataclass(frozen=True)
class Record:
    line: int
    connection: str
    skipped_for: str
    expectation: list[str]
    """The words of its first line, such as `query`, `error` and a pattern."""
    sql: str
    rows: list[str]


@dataclass(frozen=True)
class Outcome:
    rows: list[list[Any]] = field(default_factory=list)
    written: int = 0
    error: str | None = None


def records_in(file: Path, scratch: Path) -> Iterator[Record]:
    text = file.read_text()
    for block in re.finditer(r"(?:.+\n)+", text):
        lines = block[0].replace("${SCRATCH}", str(scratch)).splitlines()
        prefixes = {}
        while lines and not lines[0].startswith(("statement ", "query ")):
            word, _, rest = lines.pop(0).partition(" ")
            assert word in {"#", "control", "connection", "skipif"}, f"{file.name} has {word!r}"
            prefixes[word] = rest
        if lines:
            sql, _, rows = "\n".join(lines[1:]).partition("\n----")
            yield Record(
                line=text.count("\n", 0, block.start()) + 1,
                connection=prefixes.get("connection", ""),
                skipped_for=prefixes.get("skipif", ""),
                expectation=lines[0].split(" ", 2),
                sql=sql,
                rows=rows.splitlines()[1:],
            )


def mismatch(record: Record, client: "Psql | Psycopg | Curl") -> object:
    """Runs a record. Returns what came instead of what it expects, or None."""
    if record.expectation[1] == "count" and client.door == "postgres":
        # This protocol counts each statement's rows apart.
        each = [client.run(sql) for sql in statements_in(record.sql)]
        failed = (it for it in each if it.error)
        outcome = next(failed, Outcome(written=sum(it.written for it in each)))
    else:
        outcome = client.run(record.sql)
    match record.expectation:
        case [_, "error", pattern]:
            is_right = outcome.error is not None and bool(re.search(pattern, outcome.error))
        case _ if outcome.error is not None:
            is_right = False
        case ["statement", "ok"]:
            is_right = True
        case ["statement", "count", count]:
            is_right = outcome.written == int(count)
        case ["query", letters, *order]:
            cells = (starmap(_shown, zip(row, letters, strict=True)) for row in outcome.rows)
            rows = [" ".join(" ".join(row).split()) for row in cells]
            if len(fragments := "\n".join(record.rows).split("<slt:ignore>")) > 1:
                return (
                    None
                    if re.search("(?s:.*)".join(map(re.escape, fragments)), "\n".join(rows))
                    else rows
                )
            expected = [" ".join(row.split()) for row in record.rows]
            arrange = sorted if order == ["rowsort"] else list
            return None if arrange(rows) == arrange(expected) else rows
        case other:
            raise AssertionError(f"line {record.line} expects {other}")
    return None if is_right else outcome


def _shown(value: object, letter: str = "T") -> str:
    match value, letter:
        case None, _:
            return "NULL"
        case "", _:
            return "(empty)"
        case bool(), _:
            return str(value).lower()
        case "t" | "f", "B":
            return _shown(value == "t")
        case float() | str() | Decimal() | int(), "R":
            return repr(float(str(value))).replace("e+", "e").replace("nan", "NaN")
        case Decimal(), _:
            return f"{value:f}"
        case str(text), "D":
            kind = datetime if text[10:11] in {" ", "T"} else time if ":" in text else date
            return _shown(kind.fromisoformat(text))
        case datetime(tzinfo=zone) as moment, _ if zone:
            return _shown(moment.astimezone(UTC).replace(tzinfo=None)) + "Z"
        case date() | time() as moment, _:
            return moment.isoformat()
        case bytes(raw), _:
            return raw.hex()
        case str(text), "?":
            return _shown(_from_text(text))
        case list(items), _:
            return f"[{', '.join(map(_shown, items))}]"
        case dict(fields), _:
            return "{" + ", ".join(f"{name}: {_shown(it)}" for name, it in fields.items()) + "}"
    return str(value)


def _from_text(text: str) -> object:
    """Bytes, JSON, or one of PostgreSQL's arrays."""
    if text.startswith("\\x"):
        return bytes.fromhex(text[2:])
    try:
        return json.loads(text)
    except ValueError:
        return next(csv.reader([text[1:-1]], escapechar="\\"))


def _as_skein_prints(message: str, place: object, detail: object, hint: object) -> str:
    parts = {" at ": place, "\nDETAIL: ": detail, "\nHINT: ": hint}
    return message + "".join(f"{label}{part}" for label, part in parts.items() if part)


class Psql:
    """One psql, which sends each record as one simple query and gets text."""

    door = "postgres"

    def __init__(self, server: Doors, stack: ExitStack) -> None:
        layout = [
            f"--pset={it}" for it in (f"fieldsep={_FIELD}", f"recordsep={_ROW}", f"null={_NULL}")
        ]
        self._process = stack.enter_context(
            subprocess.Popen(
                [*server.psql_command(), "-Atq", "--set=SHOW_ALL_RESULTS=off", *layout],
                env=client_environment(),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        )

    def run(self, sql: str) -> Outcome:
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin is not None
        assert stdout is not None
        unsplit = "".join("\\;" if it == ";" else it for it in _TOKEN.findall(sql.rstrip(";")))
        print(unsplit, "\\g", f"\\echo {_END} :ERROR :ROW_COUNT", sep="\n", file=stdin, flush=True)
        printed = ""
        while not (line := stdout.readline()).startswith(_END):
            assert line, f"psql ended: {printed}"
            printed += line
        _, has_failed, count = line.split()
        if has_failed == "true":
            return Outcome(error=self._error(printed))
        rows = printed.removesuffix("\n").split(_ROW) if printed else []
        cells = [[None if it == _NULL else it for it in row.split(_FIELD)] for row in rows]
        return Outcome(cells, int(count))

    @staticmethod
    def _error(printed: str) -> str:
        found = re.fullmatch(
            r"ERROR:  (.*?)(?:\n(LINE (\d+): )[^\n]*\n( *\^))?"
            r"(?:\nDETAIL:  (.*?))?(?:\nHINT:  (.*))?\n",
            printed,
            re.DOTALL,
        )
        assert found, printed
        message, margin, line, caret, detail, hint = found.groups()
        place = caret and f"line {line}, column {len(caret) - len(margin)}"
        return _as_skein_prints(message, place, detail, hint)


class Psycopg:
    """Extended queries with binary results, but for the records that can only be simple ones."""

    door = "postgres"

    def __init__(self, server: Doors, stack: ExitStack) -> None:
        self._connection = stack.enter_context(server.psycopg())

    def run(self, sql: str) -> Outcome:
        is_simple = ";" in _TOKEN.findall(sql.rstrip(";")) or re.match(
            r"(CREATE|DROP) [A-Z ]*SECRET ", sql
        )
        try:
            cursor = self._connection.execute(sql.encode(), binary=not is_simple, prepare=False)
        except psycopg.Error as error:
            said, before = error.diag, sql[: int(error.diag.statement_position or 0)].split("\n")
            place = before[-1] and f"line {len(before)}, column {len(before[-1])}"
            parts = (place, said.message_detail, said.message_hint)
            return Outcome(error=_as_skein_prints(said.message_primary or str(error), *parts))
        while cursor.nextset():
            pass
        rows = cursor.fetchall() if cursor.description else []
        return Outcome(list(map(list, rows)), max(cursor.rowcount, 0))


class Curl:
    """A curl for each record. Their cookie jar makes them one session."""

    door = "http"

    def __init__(self, server: Doors, _stack: ExitStack) -> None:
        self._server = server
        self._jar = server.data_dir.with_name(unique("cookies"))

    def run(self, sql: str) -> Outcome:
        reply = self._server.curl(sql, "--cookie", self._jar, "--cookie-jar", self._jar)
        if failure := re.search(r"^ERROR: (.*)\n", reply.body, re.MULTILINE | re.DOTALL):
            assert reply.status != 200 or reply.exit_code != 0
            return Outcome(error=failure[1])
        rows = [list(row.values()) for row in reply.rows(parse_float=Decimal)]
        return Outcome(rows, int(reply.headers.get("skein-rows-written", ["0"])[0]))
