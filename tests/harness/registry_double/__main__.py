"""Serves an empty registry on the loopback port given as the only argument."""

import sys

from harness.registry_double.api import RegistryServer

RegistryServer(int(sys.argv[1])).serve_forever()
