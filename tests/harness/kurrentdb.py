"""A stand-in for KurrentDB, on the official Python client's generated stubs.

It keeps events in memory, and follows the server's rules for expected revisions, idempotent
appends, deletion, stream metadata and the standard projections. It has no subscriptions.
"""

import base64
import contextlib
import json
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, Self

import grpc
from google.protobuf.message import Message
from kurrentdbclient.protos.v1 import shared_pb2, streams_pb2, streams_pb2_grpc

from harness.certificates import Identity
from harness.process import HOST, free_port

Expected = int | Literal["no_stream", "any", "stream_exists"]
Context = grpc.ServicerContext

_DELETED = 2**63 - 1  # The $tb of a stream that has been deleted softly.


@dataclass(frozen=True)
class _Event:
    stream: str
    revision: int
    position: int
    id: uuid.UUID
    system_metadata: dict[str, str]
    metadata: bytes
    data: bytes


class _RefusedError(Exception):
    def __init__(self, details: Message) -> None:
        self.details = details


def _uuid(message: shared_pb2.UUID) -> uuid.UUID:
    if message.string:
        return uuid.UUID(message.string)
    halves = message.structured
    return uuid.UUID(
        int=halves.most_significant_bits % 2**64 << 64 | halves.least_significant_bits % 2**64
    )


def _expected(options: Any) -> Any:
    kind = next(iter(options.DESCRIPTOR.oneofs)).name
    field = options.WhichOneof(kind)
    return getattr(options, field) if field in ("revision", "stream_position") else field


class _Log:
    """The events. The caller holds the lock."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.all: list[_Event] = []
        self.tombstones: set[str] = set()
        self._streams: dict[str, list[_Event]] = defaultdict(list)
        self._projected: dict[str, list[_Event]] = defaultdict(list)

    def visible(self, stream: str) -> list[_Event] | None:
        """None for a stream that is not found."""
        if stream in self._projected:
            return self._projected[stream]
        events, metadata = self._streams.get(stream), self._metadata(stream)
        if not events or metadata.get("$tb") == _DELETED:
            return None
        first = max(metadata.get("$tb", 0), len(events) - metadata.get("$maxCount", _DELETED))
        return events[first:] if first else events

    def append(self, stream: str, expected: Expected, proposed: Sequence[Any]) -> _Event:
        """Returns the last of the events, whether it is stored now or was before."""
        if stream in self.tombstones:
            raise _RefusedError(shared_pb2.StreamDeleted())
        events, ids = self._streams[stream], [_uuid(event.id) for event in proposed]
        last = len(events) - 1
        deleted = self._metadata(stream).get("$tb") == _DELETED
        if expected == "any" or (expected == "stream_exists" and events and not deleted):
            follows = next((e.revision - 1 for e in events if e.id == ids[0]), last)
        else:
            follows = {"no_stream": -1, "stream_exists": _DELETED}.get(str(expected)) or int(
                expected
            )
        if [event.id for event in events[follows + 1 : follows + 1 + len(ids)]] == ids:
            return events[follows + len(ids)]
        if follows != last and not (deleted and follows == -1):
            wrong = shared_pb2.WrongExpectedVersion(current_stream_revision=max(last, 0))
            if not events:
                wrong.current_no_stream.SetInParent()
            raise _RefusedError(wrong)
        if deleted:
            self.set_metadata(stream, {**self._metadata(stream), "$tb": len(events)})
        for event, event_id in zip(proposed, ids, strict=True):
            self._add(stream, event_id, dict(event.metadata), event.custom_metadata, event.data)
        return events[-1]

    def set_metadata(self, stream: str, metadata: dict[str, Any]) -> None:
        system = {"type": "$metadata", "content-type": "application/json"}
        self._add(f"$${stream}", uuid.uuid4(), system, b"", json.dumps(metadata).encode())

    def _metadata(self, stream: str) -> Any:
        events = self._streams.get(f"$${stream}")
        return json.loads(events[-1].data) if events else {}

    def _add(
        self, stream: str, event_id: uuid.UUID, system: dict[str, str], metadata: bytes, data: bytes
    ) -> None:
        system["created"] = str(time.time_ns() // 100)
        events = self._streams[stream]
        event = _Event(stream, len(events), len(self.all), event_id, system, metadata, data)
        events.append(event)
        self.all.append(event)
        if stream.startswith("$"):
            return
        self._projected[f"$et-{system['type']}"].append(event)
        if "-" in stream:
            self._projected[f"$ce-{stream.partition('-')[0]}"].append(event)
        with contextlib.suppress(ValueError, KeyError):
            self._projected[f"$bc-{json.loads(metadata)['$correlationId']}"].append(event)


class Node(streams_pb2_grpc.StreamsServicer):
    """One listener. Its attributes may be changed while it runs."""

    def __init__(self, log: _Log, tls: Identity | None, client_certificates: bool) -> None:
        self.port = free_port()
        self.address = f"{HOST}:{self.port}"
        self.url = f"kurrentdb://{self.address}" + ("" if tls else "?tls=false")
        self.leader: Node | None = None  # Set for a follower.
        self.login: str | None = None  # user:password
        self.read_only: tuple[str, ...] = ()  # Prefixes of streams.
        self.max_append_size = 1 << 20
        self._log = log
        self._server = grpc.server(
            ThreadPoolExecutor(16), options=[("grpc.max_receive_message_length", 32 << 20)]
        )
        streams_pb2_grpc.add_StreamsServicer_to_server(self, self._server)  # type: ignore[no-untyped-call]
        if tls:
            credentials = grpc.ssl_server_credentials(
                [(tls.key.read_bytes(), tls.cert.read_bytes())],
                tls.ca.read_bytes() if client_certificates else None,
                require_client_auth=client_certificates,
            )
            self._server.add_secure_port(self.address, credentials)
        else:
            self._server.add_insecure_port(self.address)
        self._server.start()

    def stop(self) -> None:
        self._server.stop(None).wait()

    def Read(  # noqa: N802
        self, request: streams_pb2.ReadReq, context: Context
    ) -> Iterator[streams_pb2.ReadResp]:
        self._admit(context)
        options = request.options
        given = {field.name for field, _ in options.ListFields()}
        if not given >= {"uuid_option", "count", "no_filter"}:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "a required option is missing")
        stream = options.stream.stream_identifier.stream_name.decode()
        with self._log.lock:
            if stream in self._log.tombstones:
                self._abort_deleted(context, stream)
            events = self._log.visible(stream)
            page = None if events is None else _page(events, options)
        if page is None:
            not_found = streams_pb2.ReadResp()
            not_found.stream_not_found.stream_identifier.stream_name = stream.encode()
            yield not_found
        for event in page or []:
            yield _read_response(event, options.uuid_option.HasField("string"))

    def Append(  # noqa: N802
        self, request_iterator: Iterator[streams_pb2.AppendReq], context: Context
    ) -> streams_pb2.AppendResp:
        self._admit(context)
        first, *rest = request_iterator
        response = streams_pb2.AppendResp()
        try:
            last = self._append(first.options, [request.proposed_message for request in rest])
        except _RefusedError as refusal:
            if not isinstance(refusal.details, shared_pb2.WrongExpectedVersion):
                context.abort(grpc.StatusCode.FAILED_PRECONDITION, type(refusal.details).__name__)
            response.wrong_expected_version.current_revision = (
                refusal.details.current_stream_revision
            )
            return response
        response.success.current_revision = last.revision
        response.success.position.commit_position = last.position
        return response

    def BatchAppend(  # noqa: N802
        self, request_iterator: Iterator[streams_pb2.BatchAppendReq], context: Context
    ) -> Iterator[streams_pb2.BatchAppendResp]:
        parts: dict[uuid.UUID, list[streams_pb2.BatchAppendReq]] = defaultdict(list)
        for request in request_iterator:
            self._admit(context)
            correlation = _uuid(request.correlation_id)
            parts[correlation].append(request)
            if not request.is_final:
                continue
            whole = parts.pop(correlation)
            response = streams_pb2.BatchAppendResp(correlation_id=request.correlation_id)
            try:
                proposed = [event for part in whole for event in part.proposed_messages]
                last = self._append(whole[0].options, proposed)
                response.success.current_revision = last.revision
                response.success.position.commit_position = last.position
            except _RefusedError as refusal:
                response.error.details.Pack(refusal.details)
            yield response

    def Delete(  # noqa: N802
        self, request: streams_pb2.DeleteReq, context: Context
    ) -> streams_pb2.DeleteResp:
        self._admit(context)
        with self._log.lock:
            stream = request.options.stream_identifier.stream_name.decode()
            self._log.set_metadata(stream, {"$tb": _DELETED})
        return streams_pb2.DeleteResp()

    def Tombstone(  # noqa: N802
        self, request: streams_pb2.TombstoneReq, context: Context
    ) -> streams_pb2.TombstoneResp:
        self._admit(context)
        with self._log.lock:
            self._log.tombstones.add(request.options.stream_identifier.stream_name.decode())
        return streams_pb2.TombstoneResp()

    def _append(self, options: Any, proposed: Sequence[Any]) -> _Event:
        stream = options.stream_identifier.stream_name.decode()
        if stream.startswith(self.read_only):
            raise _RefusedError(shared_pb2.AccessDenied())
        if not proposed or any({"type", "content-type"} - set(e.metadata) for e in proposed):
            raise _RefusedError(shared_pb2.BadRequest(message="no event, or no type"))
        if sum(len(e.data) + len(e.custom_metadata) for e in proposed) > self.max_append_size:
            too_large = shared_pb2.MaximumAppendSizeExceeded(maxAppendSize=self.max_append_size)
            raise _RefusedError(too_large)
        with self._log.lock:
            return self._log.append(stream, _expected(options), proposed)

    def _admit(self, context: Context) -> None:
        if not self.login and not self.leader:
            return
        headers = dict(context.invocation_metadata())
        wanted = f"Basic {base64.b64encode((self.login or '').encode()).decode()}"
        if self.login and headers.get("authorization") != wanted:
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "Unauthenticated")
        if self.leader and headers.get("requires-leader") == "true":
            context.set_trailing_metadata(
                (
                    ("exception", "not-leader"),
                    ("leader-endpoint-host", HOST),
                    ("leader-endpoint-port", str(self.leader.port)),
                )
            )
            context.abort(grpc.StatusCode.NOT_FOUND, "Leader info available")

    @staticmethod
    def _abort_deleted(context: Context, stream: str) -> NoReturn:
        context.set_trailing_metadata((("exception", "stream-deleted"),))
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, f"Event stream '{stream}' is deleted.")


def _page(events: list[_Event], options: streams_pb2.ReadReq.Options) -> list[_Event]:
    backwards = options.read_direction == streams_pb2.ReadReq.Options.Backwards
    if options.stream.HasField("revision") and events:
        at = options.stream.revision - events[0].revision
    else:
        at = len(events) if options.stream.HasField("end") else 0
    if not backwards:
        return events[max(at, 0) :][: options.count]
    end = min(max(at + 1, 0), len(events))
    return events[max(end - options.count, 0) : end][::-1]


def _read_response(event: _Event, id_as_text: bool) -> streams_pb2.ReadResp:
    response = streams_pb2.ReadResp()
    response.event.commit_position = event.position
    recorded = response.event.event
    if id_as_text:
        recorded.id.string = str(event.id)
    else:
        halves = recorded.id.structured
        halves.most_significant_bits = int.from_bytes(event.id.bytes[:8], signed=True)
        halves.least_significant_bits = int.from_bytes(event.id.bytes[8:], signed=True)
    recorded.stream_identifier.stream_name = event.stream.encode()
    recorded.stream_revision = event.revision
    recorded.commit_position = recorded.prepare_position = event.position
    recorded.metadata.update(event.system_metadata)
    recorded.custom_metadata = event.metadata
    recorded.data = event.data
    return response


class StandIn:
    """A cluster in this process, whose nodes share one log. Leaving the context stops them."""

    def __init__(self) -> None:
        self._log = _Log()
        self._nodes: list[Node] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for node in self._nodes:
            node.stop()

    def add_node(self, tls: Identity | None = None, client_certificates: bool = False) -> Node:
        self._nodes.append(Node(self._log, tls, client_certificates))
        return self._nodes[-1]
