"""An HTTP proxy for OpenSearch, which adds what the plain server lacks: TLS, logins and faults."""

import contextlib
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from harness.opensearch import SearchClient
from harness.process import HOST, free_port

Reply = tuple[int, bytes]


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    authorization: str | None
    body: bytes

    @property
    def is_bulk(self) -> bool:
        return self.path.startswith("/_bulk")


class SearchFront:
    """Passes requests on, unless `intercept` returns a reply. That runs on many threads."""

    def __init__(self, server: SearchClient, tls: ssl.SSLContext | None = None) -> None:
        self.server = server
        self.tls = tls
        self.intercept: Callable[[Request], Reply | None] = lambda _: None
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.port}"
        self._listener = ThreadingHTTPServer((HOST, self.port), self._serve)
        threading.Thread(target=self._listener.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown()
        self._listener.server_close()

    def forward(self, request: Request) -> Reply:
        return self.server.send(request.method, request.path, request.body or None)

    def _serve(self, connection: Any, address: Any, listener: Any) -> Any:
        front = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def answer(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"] or 0))
                request = Request(self.command, self.path, self.headers["Authorization"], body)
                status, reply = front.intercept(request) or front.forward(request)
                self.send_response_only(status)
                self.send_header("Content-Length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

            do_GET = do_PUT = do_POST = do_DELETE = answer  # noqa: N815

        # A client may be killed, or refuse the certificate.
        with (
            contextlib.suppress(OSError),
            self.tls.wrap_socket(connection, server_side=True)
            if self.tls
            else connection as stream,
        ):
            Handler(stream, address, listener)
