"""The command line of `tests/services`."""

import argparse
import shlex
import sys

from harness import supervisor
from harness.errors import SetupError
from harness.servers import SERVICES


def main() -> int:
    arguments = _parser().parse_args()
    if arguments.command == "env":
        for variable, address in supervisor.environment().items():
            print(f"export {variable}={shlex.quote(address)}")
        return 0

    act = supervisor.start if arguments.command == "up" else supervisor.stop
    status = 0
    for server in supervisor.servers_for(arguments.names or SERVICES):
        try:
            act(server)
        except SetupError as error:
            print(f"error: {server.name}: {error}", file=sys.stderr)
            status = 1
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tests/services", description="Runs the services that the tests need, on loopback."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    up = commands.add_parser("up", help="install and start services, and leave them running")
    commands.add_parser("env", help="print an export line for each service that is up")
    down = commands.add_parser("down", help="stop services and delete their data")
    for command in (up, down):
        command.add_argument(
            "names",
            nargs="*",
            type=_service,
            metavar="NAME",
            help=f"{', '.join(SERVICES)} (default: all)",
        )
    return parser


def _service(name: str) -> str:
    if name not in SERVICES:
        raise argparse.ArgumentTypeError(f'no service "{name}": choose from {", ".join(SERVICES)}')
    return name
