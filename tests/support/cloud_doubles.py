"""Loopback stand-ins for the parts of a cloud that hand out and check identities."""

import base64
import http.client
import json
import ssl
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Self
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness.loopback import HOST
from harness.servers import minio
from support.certificates import Identity

ROLE = "arn:aws:iam::123456789012:role/reader"
"""The one role that may be assumed."""

APPLICATION = {"tenant_id": "tenant", "client_id": "application", "client_secret": "swan-song"}
"""The one Azure application that may log in."""

AWS_METADATA = "/latest/meta-data/iam/security-credentials/"
GOOGLE_METADATA = "/computeMetadata/v1/instance/service-accounts/default/token"
AZURE_METADATA = "/metadata/identity/oauth2/token"
AZURE_LOGIN = "/tenant/oauth2/v2.0/token"
STS = "/sts"

GOOGLE_INSTANCE_TOKEN = "token-of-the-instance"
_HOUR = 3600


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    """A path and query, or for a proxy a whole address."""
    headers: Mapping[str, str]
    """By their names in lower case."""
    body: bytes

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def fields(self) -> dict[str, str]:
        """Those of the query and of a form."""
        return dict(parse_qsl(f"{urlsplit(self.target).query}&{self.body.decode()}"))


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b""
    headers: Mapping[str, str] | None = None


class Double(ThreadingHTTPServer):
    def __init__(self, tls: Identity | None = None) -> None:
        super().__init__((HOST, 0), _Handler)
        self.address = f"{HOST}:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.certificate, tls.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, request: Request) -> Reply:
        raise NotImplementedError


class _Handler(BaseHTTPRequestHandler):
    server: Double
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        reply = self.server.answer(Request(self.command, self.path, headers, body))
        self.send_response_only(reply.status)
        for name, value in {"content-length": len(reply.body), **(reply.headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_CONNECT = do_GET  # noqa: N815 (the base class's names)


class Identities(Double):
    """The three metadata services, AWS's STS, Azure's login, and a proxy that forwards nothing.

    AWS credentials are temporary ones of MinIO's, which refuses them without their token.
    """

    def __init__(self, minio_url: str) -> None:
        super().__init__()
        self.requests: list[Request] = []
        self._minio_url = minio_url

    def paths(self) -> list[str]:
        return [request.path for request in self.requests]

    def variables(self, home: Path) -> dict[str, str]:
        """An environment in which whatever is not for loopback comes here."""
        proxies = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], self.url)
        proxies["no_proxy"] = HOST
        return {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            "HOME": str(home),
            "AWS_EC2_METADATA_DISABLED": "false",
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url,
            "AWS_ENDPOINT_URL_STS": self.url + STS,
            "GCE_METADATA_HOST": self.address,
            "GCE_METADATA_IP": self.address,
            "IDENTITY_ENDPOINT": self.url + AZURE_METADATA,
            "AZURE_AUTHORITY_HOST": self.url,
        }

    def temporary_keys(self) -> dict[str, str]:
        """By the names that STS gives them."""
        form = "Action=AssumeRole&Version=2011-06-15"
        _, reply = minio.signed_request("POST", f"{self._minio_url}/", form, service="sts")
        (keys,) = ElementTree.fromstring(reply).iterfind(".//{*}Credentials")
        return {key.tag.partition("}")[2]: key.text or "" for key in keys}

    def answer(self, request: Request) -> Reply:
        self.requests.append(request)
        routes: dict[str, Callable[[], Reply]] = {
            "/latest/api/token": lambda: Reply(HTTPStatus.OK, b"session"),
            AWS_METADATA: lambda: Reply(HTTPStatus.OK, b"instance"),
            f"{AWS_METADATA}instance": self._instance_keys,
            STS: lambda: self._assume_role(request.fields),
            GOOGLE_METADATA: lambda: json_reply(
                access_token=GOOGLE_INSTANCE_TOKEN, expires_in=_HOUR
            ),
            AZURE_METADATA: lambda: json_reply(
                access_token=_azure_token(), expires_on=str(int(time.time()) + _HOUR)
            ),
            AZURE_LOGIN: lambda: _log_in_to_azure(request.fields),
        }
        return routes.get(request.path, lambda: Reply(HTTPStatus.FORBIDDEN))()

    def _instance_keys(self) -> Reply:
        keys = self.temporary_keys()
        return json_reply(Code="Success", Token=keys.pop("SessionToken"), **keys)

    def _assume_role(self, fields: Mapping[str, str]) -> Reply:
        if fields["RoleArn"] != ROLE:
            refusal = b"<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"
            return Reply(HTTPStatus.FORBIDDEN, refusal)
        xml = "".join(f"<{name}>{value}</{name}>" for name, value in self.temporary_keys().items())
        for tag in ("Credentials", f"{fields['Action']}Result", f"{fields['Action']}Response"):
            xml = f"<{tag}>{xml}</{tag}>"
        return Reply(HTTPStatus.OK, xml.encode())


class ServiceAccount:
    def __init__(self) -> None:
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        pem = self._key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        self.key_file = json.dumps(
            {
                "type": "service_account",
                "client_email": "skein@project.invalid",
                "private_key_id": "1",
                "private_key": pem.decode(),
            }
        )

    def signed(self, token: str) -> bool:
        message, _, encoded = token.rpartition(".")
        try:
            signature = base64.urlsafe_b64decode(f"{encoded}==")
            self._key.public_key().verify(
                signature, message.encode(), padding.PKCS1v15(), hashes.SHA256()
            )
        except (InvalidSignature, ValueError):
            return False
        return True


class GoogleDoor(Double):
    """Checks tokens as GCS does, and passes what it admits to MinIO's public bucket."""

    def __init__(self, minio_url: str) -> None:
        super().__init__()
        self.account = ServiceAccount()
        self._minio = urlsplit(minio_url).netloc

    def answer(self, request: Request) -> Reply:
        headers = dict(request.headers)
        token = headers.pop("authorization", "").removeprefix("Bearer ")
        if token != GOOGLE_INSTANCE_TOKEN and not self.account.signed(token):
            refusal = b"<Error><Code>AuthenticationRequired</Code></Error>"
            return Reply(HTTPStatus.UNAUTHORIZED, b"" if request.method == "HEAD" else refusal)
        return forward(self._minio, request, headers)


class RegistryDoor(Double):
    """Stands before the Schema Registry, as a hosted one's login, TLS and load balancer do."""

    def __init__(self, registry_url: str, tls: Identity | None = None) -> None:
        super().__init__(tls)
        self.login: str | None = None
        """The `user:password` to insist on."""
        self.logins_seen: set[str | None] = set()
        self.is_down = False
        self._registry = urlsplit(registry_url).netloc

    def answer(self, request: Request) -> Reply:
        basic = request.headers.get("authorization", "").removeprefix("Basic ")
        login = base64.b64decode(basic).decode() or None
        self.logins_seen.add(login)
        if self.is_down:
            return Reply(HTTPStatus.SERVICE_UNAVAILABLE)
        if self.login not in (None, login):
            refusal = {"error_code": 401, "message": f"Unauthorized: {login} ({basic})"}
            return Reply(HTTPStatus.UNAUTHORIZED, json.dumps(refusal).encode())
        return forward(self._registry, request, {})


def forward(address: str, request: Request, headers: Mapping[str, str]) -> Reply:
    connection = http.client.HTTPConnection(address)
    try:
        connection.request(request.method, request.target, request.body, headers)
        response = connection.getresponse()
        kept = {name.lower(): value for name, value in response.getheaders()}
        kept.pop("transfer-encoding", None)
        return Reply(response.status, response.read(), kept)
    finally:
        connection.close()


def _log_in_to_azure(fields: Mapping[str, str]) -> Reply:
    if any(fields[name] != APPLICATION[name] for name in ("client_id", "client_secret")):
        return Reply(HTTPStatus.UNAUTHORIZED, b'{"error": "invalid_client"}')
    return json_reply(access_token=_azure_token(), expires_in=_HOUR)


def _azure_token() -> str:
    """Azurite checks the claims, and not the signature."""
    now = int(time.time())
    claims = {
        "aud": "https://storage.azure.com",
        "iss": "https://sts.windows.net/tenant/",
        "iat": now - 60,
        "nbf": now - 60,
        "exp": now + _HOUR,
    }
    parts = (json.dumps(part).encode() for part in ({"alg": "RS256", "typ": "JWT"}, claims, ""))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def json_reply(**fields: object) -> Reply:
    return Reply(HTTPStatus.OK, json.dumps(fields).encode())
