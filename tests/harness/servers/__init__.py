"""The servers that the harness can run. A new one is a module here and an entry below."""

from harness.servers import azurite, kafka, minio, postgres, registry, seaweedfs

SERVERS = (
    kafka.SERVER,
    registry.SERVER,
    seaweedfs.SERVER,
    minio.SERVER,
    azurite.SERVER,
    postgres.SERVER,
)
SERVICES = tuple(service for server in SERVERS for service in server.services)
