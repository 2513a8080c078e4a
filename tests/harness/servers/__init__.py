"""The servers that the harness can run. A new one is a module here and an entry below."""

from harness.servers import azurite, kafka, mariadb, minio, postgres, registry, seaweedfs

SERVERS = (
    kafka.SERVER,
    registry.SERVER,
    seaweedfs.SERVER,
    minio.SERVER,
    azurite.SERVER,
    postgres.SERVER,
    mariadb.SERVER,
)
SERVICES = tuple(service for server in SERVERS for service in server.services)
