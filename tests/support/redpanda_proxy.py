"""A double of the one call of Redpanda's HTTP Proxy that says how far topics have been archived."""

import base64
from collections.abc import Callable
from functools import cache
from http import HTTPStatus
from typing import Any

from google.protobuf import json_format  # type: ignore[import-untyped]

from support.certificates import Identity
from support.cloud_doubles import Double, Reply, Request
from support.proto_file import ProtoFile

PATH = "/v1/redpanda/datalake/translation_state"
JSON, PROTO = "application/json", "application/proto"
DISABLED, ENABLED = 1, 2

_MESSAGES = ProtoFile("""
    message Request { repeated string topics_filter = 1; }
    message Response { map<string, Topic> topic_states = 1; }
    message Topic {
        map<int32, Partition> partition_states = 1;
        Status translation_status = 2;
        optional uint64 last_committed_snapshot_id = 3;
        repeated string namespace_name = 4;
        string table_name = 5;
        string dlq_table_name = 6;
    }
    message Partition { optional int64 last_catalog_committed_offset = 1; }
    enum Status {
        TRANSLATION_STATUS_UNSPECIFIED = 0;
        TRANSLATION_STATUS_DISABLED = 1;
        TRANSLATION_STATUS_ENABLED = 2;
    }
""")
_message_class = cache(_MESSAGES.message_class)


class HttpProxy(Double):
    def __init__(self, tls: Identity | None = None) -> None:
        super().__init__(tls)
        self.states: dict[str, dict[str, Any]] = {}
        """The fields of each topic's state. A topic with none is left out of replies."""
        self.asked: list[list[str]] = []
        """The topics of each request."""
        self.login: str | None = None
        """The `user:password` to insist on."""
        self.fault: Reply | None = None
        """What to send instead of the state."""
        self.before_reading: Callable[[], object] | None = None
        """Called once, when a request has come and the state is yet to be read."""
        self.before_replying: Callable[[], object] | None = None
        """Called once, when the reply is ready and yet to be sent."""
        self._request, self._response = map(_message_class, ("Request", "Response"))

    def answer(self, request: Request) -> Reply:
        if (request.method, request.path) != ("POST", PATH):
            return Reply(HTTPStatus.NOT_FOUND)
        basic = request.headers.get("authorization", "").removeprefix("Basic ")
        login = base64.b64decode(basic).decode()
        if self.login not in (None, login):
            return Reply(HTTPStatus.UNAUTHORIZED, f"Unauthorized: {login} ({basic})".encode())

        sent = request.headers.get("content-type")
        if sent not in (JSON, PROTO):
            return Reply(HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        if sent == JSON:
            topics = json_format.Parse(request.body, self._request()).topics_filter
        else:
            topics = self._request.FromString(request.body).topics_filter
        self.asked.append(list(topics))
        if not topics:
            return Reply(HTTPStatus.BAD_REQUEST)

        if call := self.before_reading:
            self.before_reading = None
            call()
        reply = self.fault or self._state_of(list(topics), request.headers.get("accept"))
        if call := self.before_replying:
            self.before_replying = None
            call()
        return reply

    def _state_of(self, topics: list[str], accepted: str | None) -> Reply:
        """In JSON unless Protobuf is asked for, whichever the request was in."""
        known = {topic: self.states[topic] for topic in topics if topic in self.states}
        response = self._response(topic_states=known)
        if accepted == PROTO:
            return Reply(HTTPStatus.OK, response.SerializeToString(), {"content-type": PROTO})
        text = json_format.MessageToJson(response)
        return Reply(HTTPStatus.OK, text.encode(), {"content-type": JSON})
