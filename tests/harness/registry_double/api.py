"""The registry's REST routes and their JSON."""

import json
import threading
from dataclasses import asdict
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from harness.loopback import HOST
from harness.registry_double.store import Reference, RegistryError, Schema, Store, Version


class RegistryServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int) -> None:
        super().__init__((HOST, port), _Handler)
        self.store = Store()
        self.lock = threading.Lock()


class _Handler(BaseHTTPRequestHandler):
    server: RegistryServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = [unquote(part) for part in urlsplit(self.path).path.strip("/").split("/")]
        try:
            with self.server.lock:
                answer = _route(self.server.store, self.command, path, body)
        except RegistryError as error:
            self._reply(error.status, {"error_code": error.code, "message": str(error)})
        else:
            self._reply(HTTPStatus.OK, answer)

    do_POST = do_DELETE = do_GET  # noqa: N815 (the base class fixes these names)

    def _reply(self, status: int, answer: object) -> None:
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _route(store: Store, method: str, path: list[str], body: bytes) -> object:
    match method, path:
        case "GET", ["schemas", "ids", schema_id] if schema_id.isdecimal():
            return _schema_json(store.schema(int(schema_id)))
        case "GET", ["subjects"]:
            return store.subjects()
        case "GET", ["subjects", subject, "versions"]:
            return [version.number for version in store.versions(subject)]
        case "GET", ["subjects", subject, "versions", number]:
            return _version_json(store.version(subject, number))
        case "POST", ["subjects", subject, "versions"]:
            return {"id": store.register(subject, _parse_schema(body)).schema_id}
        case "POST", ["subjects", subject]:
            return _version_json(store.find(subject, _parse_schema(body)))
        case "DELETE", ["subjects", subject]:
            return [version.number for version in store.delete(subject)]
        case _:
            raise RegistryError(404, "HTTP 404 Not Found")


def _parse_schema(body: bytes) -> Schema:
    try:
        request = json.loads(body)
        references = tuple(Reference(**each) for each in request.get("references") or ())
        return Schema(request["schema"], request.get("schemaType") or "AVRO", references)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise RegistryError(42201, f"Invalid schema: {error!r}") from error


def _schema_json(schema: Schema) -> dict[str, object]:
    """Leaves out what a real registry leaves out: Avro's type, and an empty list of references."""
    answer: dict[str, object] = {"schema": schema.text}
    if schema.kind != "AVRO":
        answer["schemaType"] = schema.kind
    if schema.references:
        answer["references"] = [asdict(reference) for reference in schema.references]
    return answer


def _version_json(version: Version) -> dict[str, object]:
    identity = {"subject": version.subject, "version": version.number, "id": version.schema_id}
    return {**identity, **_schema_json(version.schema)}
