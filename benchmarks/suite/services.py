"""The services that a benchmark needs."""

from contextlib import ExitStack

from harness import supervisor


def start(stack: ExitStack, *names: str) -> list[str]:
    """Has them up until the stack closes, and returns their addresses."""
    for server in supervisor.servers_for(names):
        stack.enter_context(supervisor.running(server))
    addresses = supervisor.environment()
    return [addresses[supervisor.variable(name)] for name in names]
