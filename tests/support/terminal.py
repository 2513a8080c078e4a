"""`skein sql` on a pseudo-terminal, and the screen that a person would see."""

import os
import re
import select
import subprocess
import sys
import termios
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import pyte

from support.common import PATIENCE_SECONDS, wait_until
from support.skein import BINARY

PROMPT = "skein> "
CTRL_C, CTRL_D, CTRL_U, TAB, ENTER, UP = "\x03", "\x04", "\x15", "\t", "\r", "\x1b[A"

# Enough that nothing a test looks at scrolls away.
_ROWS = 300
# Ctrl-C becomes a signal only on a controlling terminal.
_LOG_IN = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    """Runs in `home`, which is also its home and its temporary folder."""

    def __init__(
        self, home: Path, *arguments: str | Path, columns: int = 80, **variables: str
    ) -> None:
        self._screen = pyte.Screen(columns, _ROWS)
        self._stream = pyte.ByteStream(self._screen)
        self._pty, device = os.openpty()
        termios.tcsetwinsize(self._pty, (_ROWS, columns))
        self.process = subprocess.Popen(
            [sys.executable, "-c", _LOG_IN, BINARY.absolute(), "sql", *arguments],
            stdin=device,
            cwd=home,
            env={"HOME": str(home), "TMPDIR": str(home), "TERM": "xterm", **variables},
        )
        os.close(device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._pty)

    @property
    def text(self) -> str:
        return "\n".join(map(self._line, range(self._screen.cursor.y + 1)))

    @property
    def echoes(self) -> bool:
        return bool(termios.tcgetattr(self._pty)[3] & termios.ECHO)

    def press(self, keys: str) -> None:
        os.write(self._pty, keys.encode())

    def enter(self, text: str) -> str:
        """Types at the next prompt. Returns what is shown between that and the one after."""
        return self._answer(text.replace("\n", ENTER) + ENTER, text.count("\n") + 1)

    def paste(self, text: str) -> str:
        return self._answer(f"\x1b[200~{text}\x1b[201~{ENTER}", text.count("\n") + 1)

    def completed(self, text: str) -> str:
        """What Tab makes of the text. The line is left empty."""
        self.wait_for_prompt()
        self.press(f"{text}{TAB}#")
        self._wait(lambda: self._current_line().endswith("#"), "Tab is answered")
        line = self._current_line()
        self.press(CTRL_U)
        self.wait_for_prompt()
        return line.removeprefix(PROMPT).removesuffix("#")

    def resize(self, columns: int) -> None:
        self._screen.resize(_ROWS, columns)
        termios.tcsetwinsize(self._pty, (_ROWS, columns))

    def wait_for(self, pattern: str) -> None:
        self._wait(lambda: re.search(pattern, self.text), f"the screen shows {pattern!r}")

    def wait_for_prompt(self) -> None:
        self._wait(self._is_at_prompt, "the prompt shows")

    def leave(self) -> int:
        self.wait_for_prompt()
        self.press(CTRL_D)
        return self.exit_code()

    def exit_code(self) -> int:
        self._wait(lambda: self.process.poll() is not None, "the shell ends")
        self._read()
        return self.process.wait(PATIENCE_SECONDS)

    def _answer(self, keys: str, lines: int) -> str:
        self.wait_for_prompt()
        cursor = self._screen.cursor
        first = cursor.y + lines
        self.press(keys)
        self._wait(lambda: cursor.y >= first and self._is_at_prompt(), "the prompt is back")
        return "\n".join(map(self._line, range(first, cursor.y)))

    def _is_at_prompt(self) -> bool:
        return self._current_line() == PROMPT.rstrip()

    def _current_line(self) -> str:
        return self._line(self._screen.cursor.y)

    def _line(self, row: int) -> str:
        cells = self._screen.buffer[row]
        return "".join(cells[column].data for column in range(self._screen.columns)).rstrip()

    def _read(self) -> None:
        # Reading fails once the other end is closed.
        with suppress(OSError):
            for _ in range(16):
                if select.select([self._pty], [], [], 0)[0]:
                    self._stream.feed(os.read(self._pty, 4096))

    def _wait(self, condition: Callable[[], object], what: str) -> None:
        def holds() -> object:
            self._read()
            return condition()

        try:
            wait_until(holds, what)
        except TimeoutError as error:
            error.add_note(self.text)
            raise
