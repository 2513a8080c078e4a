"""What a hosted Iceberg catalog has in front: a login, TLS, vended keys, and faults."""

import base64
import hashlib
import json
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from support.certificates import Identity
from support.cloud_doubles import Double, Reply, Request, forward, json_reply

CLIENT = {"client_id": "goose", "client_secret": "honk&hiss=+/%"}
"""The one OAuth2 client that may log in."""

Admits = Callable[[Request], bool]


class CatalogDoor(Double):
    """Passes what it admits to a real catalog. A path that ends in `/tokens` issues tokens."""

    def __init__(self, catalog_url: str, tls: Identity | None = None) -> None:
        super().__init__(tls)
        self._catalog = urlsplit(catalog_url).netloc
        self.requests: list[Request] = []
        self.admits: Admits = lambda _: True
        self.tokens: list[str] = []
        """Those that are valid."""
        self.token_life = 3600
        self.overrides: dict[str, str] = {}
        """Added to the catalog's configuration. The door removes any `prefix` from paths."""
        self.page_size: int | None = None
        self.vends: Mapping[str, Any] = {}
        """Added to each table that is loaded with a request for keys."""
        self.meddle: Callable[[Request], Reply | None] = lambda _: None
        """May answer in the catalog's place."""

    def has_token(self, request: Request) -> bool:
        return request.headers.get("authorization", "").removeprefix("Bearer ") in self.tokens

    def token_requests(self) -> list[Request]:
        return [request for request in self.requests if request.path.endswith("/tokens")]

    def answer(self, request: Request) -> Reply:
        self.requests.append(request)
        if reply := self.meddle(request):
            return reply
        if request.path.endswith("/tokens"):
            return self._issue_token(request)
        if not self.admits(request):
            return refusal(HTTPStatus.UNAUTHORIZED, f"Unknown login in {dict(request.headers)}")
        return self.pass_on(request)

    def pass_on(self, request: Request) -> Reply:
        path, _, query = request.target.partition("?")
        if prefix := self.overrides.get("prefix"):
            path = path.replace(f"/v1/{prefix}/", "/v1/")
        if self.page_size and request.method == "GET":
            first_page = "" if "pageToken" in query else "&pageToken="
            query += f"&pageSize={self.page_size}{first_page}"
        sent = replace(request, target=f"{path}?{query.lstrip('&')}")
        reply = forward(self._catalog, sent, {"content-type": "application/json"})
        body = json.loads(reply.body or "{}")
        if "overrides" in body:
            body["overrides"].update(self.overrides)
        elif "metadata" in body and "x-iceberg-access-delegation" in request.headers:
            body.update(self.vends)
        else:
            return reply
        return json_reply(**body)

    def handle_error(self, *_connection: object) -> None:
        """`meddle` raises to lose a reply, and the connection is then closed."""

    def _issue_token(self, request: Request) -> Reply:
        fields, form = request.fields, request.body
        if not {**CLIENT, "grant_type": "client_credentials"}.items() <= fields.items():
            said = {"error": "invalid_client", "error_description": f"Who is {fields}, {form!r}?"}
            return Reply(HTTPStatus.UNAUTHORIZED, json.dumps(said).encode())
        self.tokens.append(token := secrets.token_urlsafe())
        return json_reply(access_token=token, token_type="bearer", expires_in=self.token_life)


def refusal(status: int, message: str = "Refused") -> Reply:
    error = {"message": message, "type": "Exception", "code": status}
    return Reply(status, json.dumps({"error": error}).encode())


def is_commit(request: Request) -> bool:
    return request.method == "POST" and "/tables/" in request.path


def bearer(token: str) -> Admits:
    return lambda request: request.headers.get("authorization") == f"Bearer {token}"


def basic(user: str, password: str) -> Admits:
    encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
    return lambda request: request.headers.get("authorization") == f"Basic {encoded}"


def sigv4(service: str, region: str, key: str, secret: str, token: str | None = None) -> Admits:
    """Has botocore sign each request again, and compares."""

    def admits(request: Request) -> bool:
        _, _, listed = request.headers.get("authorization", "").partition(" ")
        given = dict(part.strip().partition("=")[::2] for part in listed.split(","))
        names = given.get("SignedHeaders", "").split(";")
        digest = hashlib.sha256(request.body).hexdigest()
        if (
            not {"host", "x-amz-date"} <= set(names)
            or request.headers.get("x-amz-security-token") != token
            or request.headers.get("x-amz-content-sha256", digest) != digest
        ):
            return False
        again = AWSRequest(
            request.method,
            f"http://{request.headers['host']}{request.path}",
            {name: request.headers[name] for name in names},
            data=request.body,
            params=dict(parse_qsl(urlsplit(request.target).query, keep_blank_values=True)),
        )
        again.context["timestamp"] = request.headers["x-amz-date"]
        signer = SigV4Auth(Credentials(key, secret, token), service, region)
        signature = signer.signature(
            signer.string_to_sign(again, signer.canonical_request(again)), again
        )
        return (given["Credential"], given["Signature"]) == (signer.scope(again), signature)

    return admits
