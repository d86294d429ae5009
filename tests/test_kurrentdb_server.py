"""What the sink assumes of KurrentDB, asked through the official client.

On the stand-in these check the stand-in. On a real server they check the assumptions.
"""

import json
import uuid

import pytest
from kurrentdbclient import KurrentDBClient, NewEvent, StreamState, exceptions

from harness import eventually


@pytest.fixture
def stream():
    return f"rules{uuid.uuid4().hex}-1-2"


def events(count):
    return [NewEvent("Happened", b"{}") for _ in range(count)]


def ids(some):
    return [event.id for event in some]


def test_an_append_is_idempotent_only_for_the_same_ids_after_the_same_revision(kurrentdb, stream):
    a, b, c, d = events(4)

    def append(some, after):
        kurrentdb.append_to_stream(stream, events=some, current_version=after)

    with pytest.raises(exceptions.WrongCurrentVersionError, match="does not exist"):
        append([a], 2**62)
    append([a, b, c], StreamState.NO_STREAM)
    append([a, b], StreamState.NO_STREAM)
    append([b, c], 0)
    for some, after in [([c, d], 1), ([b], StreamState.NO_STREAM), ([d], 1), ([d], 3)]:
        with pytest.raises(exceptions.WrongCurrentVersionError) as refusal:
            append(some, after)
        assert refusal.value.actual_version == 2
    append([a], 2)
    assert ids(kurrentdb.get_stream(stream)) == ids([a, b, c, a])
    page = kurrentdb.get_stream(stream, backwards=True, stream_position=2, limit=2)
    assert [(event.id, event.stream_position) for event in page] == [(c.id, 2), (b.id, 1)]


def test_metadata_and_deletion_hide_events_and_keep_the_revision(kurrentdb, stream):
    some = events(5)
    kurrentdb.append_to_stream(stream, events=some, current_version=StreamState.NO_STREAM)
    kurrentdb.set_stream_metadata(stream, metadata={"$maxCount": 2})
    assert ids(kurrentdb.get_stream(stream)) == ids(some[3:])

    kurrentdb.delete_stream(stream, current_version=StreamState.ANY)
    with pytest.raises(exceptions.NotFoundError):
        kurrentdb.get_stream(stream)
    kurrentdb.append_to_stream(stream, events=events(1), current_version=StreamState.NO_STREAM)
    eventually(lambda: kurrentdb.get_stream_metadata(stream)[0].get("$tb") == 5)
    assert [event.stream_position for event in kurrentdb.get_stream(stream)] == [5]

    kurrentdb.tombstone_stream(stream, current_version=StreamState.ANY)
    with pytest.raises(exceptions.StreamIsDeletedError):
        kurrentdb.get_stream(stream)
    with pytest.raises(exceptions.StreamIsDeletedError):
        kurrentdb.append_to_stream(stream, events=events(1), current_version=5)


def test_projections_go_by_the_first_dash_the_type_and_the_correlation_id(kurrentdb, stream):
    word = stream.partition("-")[0]
    event = NewEvent(word, b"{}", json.dumps({"$correlationId": word}).encode())
    kurrentdb.append_to_stream(stream, events=[event], current_version=StreamState.NO_STREAM)
    for name in (f"$ce-{word}", f"$et-{word}", f"$bc-{word}"):
        eventually(lambda name=name: kurrentdb.get_current_version(name) == 0, name)
        assert ids(kurrentdb.get_stream(name, resolve_links=True)) == [event.id]


def test_the_client_understands_the_stand_ins_refusals(stand_in, certificates, stream):
    leader, follower = stand_in.add_node(certificates.server), stand_in.add_node()
    follower.leader, leader.login, leader.read_only = leader, "ada:secret", ("locked",)

    def append(url, name, data=b"{}"):
        with KurrentDBClient(url, root_certificates=certificates.ca.read_text()) as client:
            some = [NewEvent("Happened", data)]
            client.append_to_stream(name, events=some, current_version=StreamState.ANY)

    with pytest.raises(exceptions.NodeIsNotLeaderError) as redirect:
        append(follower.url, stream)
    assert redirect.value.port == leader.port
    with pytest.raises(exceptions.UnauthenticatedError):
        append(f"kurrentdb://ada:wrong@{leader.address}", stream)
    url = f"kurrentdb://ada:secret@{leader.address}"
    with pytest.raises(exceptions.AccessDeniedError):
        append(url, "locked-1")
    with pytest.raises(exceptions.MaximumAppendSizeExceededError):
        append(url, stream, b" " * 2**21)
    append(url, stream)
