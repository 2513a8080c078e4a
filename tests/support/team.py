"""Users of one server, each with a password and a connection."""

from contextlib import ExitStack
from typing import Self

from support.client import Client
from support.common import unique
from support.flight import FlightSql
from support.skein import Skein

PASSWORD = "a-members-password"


class Member(Client):
    """Prints as its name, to go into SQL."""

    def __init__(self, url: str, name: str) -> None:
        super().__init__(url, {"username": name, "password": PASSWORD})
        self.name = name

    def __str__(self) -> str:
        return self.name

    def is_denied(self, sql: str) -> bool:
        return self.failure(sql).code == "PERMISSION_DENIED"


class Team:
    def __init__(self, skein: Skein) -> None:
        self._skein = skein
        self._open = ExitStack()
        self.admin: Client = self._open.enter_context(skein.connect())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._open.close()

    def member(self, *gifts: str) -> Member:
        """A new user. Each gift is what stands between GRANT and TO."""
        name = unique("u")
        self.admin.run(f"CREATE USER {name} PASSWORD '{PASSWORD}'")
        self.admin.run(*(f"GRANT {gift} TO {name}" for gift in gifts))
        return self._open.enter_context(Member(self._skein.url, name))

    def wire(self, member: Member) -> FlightSql:
        wire = self._open.enter_context(FlightSql(self._skein.url, member.name, PASSWORD))
        # An unfetched ticket would go on counting as a running statement.
        self._open.callback(wire.close_session)
        return wire
