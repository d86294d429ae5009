"""A client of the HTTP API, which holds every reply to the OpenAPI file."""

import http.client
import json
import re
import socket
import ssl
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

import jsonschema
import yaml

from harness import Freshet, eventually, free_port
from harness.process import HOST, REPOSITORY, is_listening

OPENAPI = yaml.safe_load((REPOSITORY / "src" / "http" / "openapi.yaml").read_text())


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text, parse_float=Decimal)

    @property
    def problem(self) -> tuple[int, str]:
        """The status, and the cause with its cure."""
        error = self.json["error"]
        assert error["cause"]
        assert error["cure"]
        return self.status, f"{error['cause']}: {error['cure']}"


class Api:
    """Starts `freshet` with `options`, and waits until it listens for HTTP."""

    def __init__(
        self, freshet: Freshet, http: Mapping[str, object] | None = None, **options: object
    ) -> None:
        self.freshet = freshet
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}/"
        self.headers: dict[str, str] = {}
        self.tls: ssl.SSLContext | None = None
        listen = f"{HOST}:{self.port}"
        freshet.start({"http": {"listen": listen, **http} if http else listen, **options})
        eventually(self._listening, "the HTTP listener")

    def connect(self) -> http.client.HTTPConnection:
        if self.tls:
            return http.client.HTTPSConnection(HOST, self.port, timeout=30, context=self.tls)
        return http.client.HTTPConnection(HOST, self.port, timeout=30)

    def call(
        self, method: str, target: str, headers: Mapping[str, str] = {}, body: Any = None
    ) -> Reply:
        with closing(self.connect()) as connection:
            connection.request(method, target, body, {**self.headers, **headers})
            response = connection.getresponse()
            reply = Reply(response.status, response.headers, response.read().decode())
        _hold_to_openapi(method, target.partition("?")[0], reply)
        return reply

    def get(self, path: str, **query: object) -> Reply:
        return self.call("GET", f"{path}?{urlencode(query)}" if query else path)

    def post(self, path: str, **query: object) -> Reply:
        return self.call("POST", f"{path}?{urlencode(query)}" if query else path)

    def pipeline(self, sink: str) -> Any:
        (status,) = (p for p in self.get("/v1/status").json["pipelines"] if p["sink"] == sink)
        return status

    def exchange(self, request: bytes) -> bytes:
        """Sends raw bytes, and returns all that comes until the server closes."""
        with socket.create_connection((HOST, self.port), timeout=30) as raw:
            raw.sendall(request)
            raw.shutdown(socket.SHUT_WR)
            with raw.makefile("rb") as replies:
                return replies.read()

    def _listening(self) -> bool:
        assert self.freshet.running, self.freshet.log
        return is_listening(self.port)


def _hold_to_openapi(method: str, path: str, reply: Reply) -> None:
    for pattern, operations in OPENAPI["paths"].items():
        if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", pattern), path):
            if operation := operations.get(method.lower()):
                _hold_to(operation["responses"], reply)
            return


def _hold_to(responses: Any, reply: Reply) -> None:
    described = responses.get(str(reply.status))
    if not described:
        assert reply.status >= 400, f"{reply.status} is not in the OpenAPI file"
        name = responses["default"]["$ref"].rpartition("/")[2]
        described = OPENAPI["components"]["responses"][name]
    if "content" not in described:
        assert not reply.text
        return
    kind = reply.headers.get_content_type()
    schema = {**described["content"][kind]["schema"], "components": OPENAPI["components"]}
    value = json.loads(reply.text) if kind == "application/json" else reply.text
    jsonschema.Draft202012Validator(schema).validate(value)
