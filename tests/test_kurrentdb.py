"""The KurrentDB sink, read back by the official client.

Tests that take `store` run on the server that FRESHET_TEST_KURRENTDB names, if it is set.
"""

import json
import random
import threading
import uuid
from collections import defaultdict

import pytest
from kurrentdbclient import KurrentDBClient, NewEvent, StreamState, exceptions

from harness import eventually

both = pytest.mark.engines("mysql-8.4", "postgres")
one = pytest.mark.engines("mariadb")


class Store:
    """A table with a new name, a Freshet that sends it to KurrentDB, and what has arrived."""

    def __init__(self, client, url, database, new_freshet, suffix=""):
        self.client, self.database = client, database
        self.name = f"k{uuid.uuid4().hex[:12]}"
        self.table = self.name + suffix
        self.checkpoints = f"freshet:{self.name}:checkpoint"
        self.section = {"url": url, "tables": [self.table]}
        self.new_freshet = lambda: new_freshet(
            name=self.name, source=database.url, kurrentdb=self.section
        )
        self.freshet = self.new_freshet()
        self.freshet.configure()

    def sql(self, *statements):
        table = self.database.server.quote(self.table)
        self.database.run(*(statement.replace("@", table) for statement in statements))

    def create(self, rows, columns="id INT PRIMARY KEY, v INT"):
        self.sql(f"CREATE TABLE @ ({columns})")
        if self.database.is_postgres:
            self.sql("ALTER TABLE @ REPLICA IDENTITY FULL")
        if rows:
            self.sql("INSERT INTO @ (id, v) VALUES " + ",".join(f"({i}, 0)" for i in range(rows)))

    def read(self, stream):
        try:
            return self.client.get_stream(stream, resolve_links=True)
        except exceptions.NotFoundError:
            return ()

    def projected(self, stream, count):
        """Projections lag behind the streams."""
        return eventually(lambda: len(found := self.read(stream)) >= count and found, stream)

    def history(self, key):
        return [(e.type, value(e)) for e in self.read(f"{self.table}-{key}")]

    def gaps(self):
        return [json.loads(e.data) for e in self.read(f"freshet:{self.name}:gaps:{self.table}")]

    def last_checkpoint(self):
        return self.client.get_stream(self.checkpoints, backwards=True, limit=1)[0]

    def append(self, stream, *events):
        self.client.append_to_stream(stream, events=events, current_version=StreamState.ANY)


def payload(event):
    return json.loads(event.data)["value"]["payload"]


def value(event):
    return (payload(event)["after"] or {}).get("v")


@pytest.fixture
def new_store(kurrentdb, kurrentdb_url, database, new_freshet):
    return lambda suffix="": Store(kurrentdb, kurrentdb_url, database, new_freshet, suffix)


@pytest.fixture
def store(new_store):
    return new_store()


@both
@pytest.mark.sanitize
def test_events_follow_the_conventions_that_projections_need(new_store):
    store = new_store("-items")
    category = f"{store.name}%2Ditems"
    store.create(2, "id INT PRIMARY KEY, v INT, ssn VARCHAR(20) DEFAULT 'hidden-ssn'")
    store.freshet.configure(tables={store.table: {"exclude": ["ssn"]}})
    store.freshet.run("check")
    assert not store.read(store.checkpoints)
    store.freshet.start()
    store.freshet.wait()
    with store.database.transaction():
        store.sql("INSERT INTO @ (id, v) VALUES (2, 5)", "UPDATE @ SET v = 6 WHERE id = 2")
        store.sql("DELETE FROM @ WHERE id = 0")
    store.sql("UPDATE @ SET id = 9 WHERE id = 1")
    store.freshet.wait()
    store.sql("TRUNCATE TABLE @")
    store.freshet.wait()

    events = store.projected(f"$ce-{category}", 8)
    streams = defaultdict(list)
    for event in events:
        streams[event.stream_name.removeprefix(f"{category}-")].append(event)
        assert event.content_type == "application/json"
        assert b"ssn" not in event.data
    assert {key: [(e.type, payload(e)["op"]) for e in some] for key, some in streams.items()} == {
        "0": [("Snapshot", "r"), ("Delete", "d")],
        "1": [("Snapshot", "r"), ("Delete", "d")],
        "2": [("Insert", "c"), ("Update", "u")],
        "9": [("Insert", "c")],
        "$truncate": [("Truncate", "t")],
    }
    assert events[-1].type == "Truncate"

    insert, update = streams["2"]
    assert json.loads(update.data)["key"]["payload"] == {"id": 2}
    assert (payload(update)["before"], payload(update)["after"]) == (
        {"id": 2, "v": 5},
        {"id": 2, "v": 6},
    )
    source = payload(update)["source"]
    transaction = json.loads(update.metadata)["$correlationId"]
    assert transaction == str(source["txId" if store.database.is_postgres else "gtid"])
    assert "$correlationId" not in json.loads(streams["0"][0].metadata)
    ours = {event.id for event in events}
    eventually(
        lambda: (
            ours & {e.id for e in store.read(f"$bc-{transaction}")}
            == {insert.id, update.id, streams["0"][1].id}
        )
    )
    eventually(lambda: ours & {e.id for e in store.read("$et-Update")} == {update.id})

    assert store.client.get_stream_metadata(store.checkpoints)[0]["$maxCount"] == 8
    store.freshet.stop()
    assert store.checkpoints in store.freshet.run("uninstall", "--yes").stdout
    assert not store.read(store.checkpoints)
    assert len(store.read(f"{category}-2")) == 2


@both
def test_a_replay_adds_nothing_although_rows_have_changed_since(store):
    """The checkpoint is put back, as if Freshet had been killed with all of this in flight."""
    store.create(40)
    store.section["backfill"] = {"rate": 20}
    store.freshet.start(kurrentdb=store.section)
    eventually(lambda: store.history(0), "the first rows")
    early = store.last_checkpoint()
    assert "ready" not in json.loads(early.data)["checkpoint"]
    for v in (1, 2, 1, 2):
        store.sql(f"UPDATE @ SET v = {v} WHERE id = 0")
    store.freshet.wait()
    store.freshet.stop()
    before = {key: store.history(key) for key in range(40)}
    assert before[0] == [("Snapshot", 0), *(("Update", v) for v in (1, 2, 1, 2))]
    assert before[39] == [("Snapshot", 0)]

    if store.database.is_postgres:
        # Its slot has moved on, so of the old checkpoint only the snapshot's progress can be used.
        now = json.loads(store.last_checkpoint().data)
        lines = now["checkpoint"].splitlines(keepends=True)[:2]
        lines += json.loads(early.data)["checkpoint"].splitlines(keepends=True)[2:]
        data = json.dumps({**now, "checkpoint": "".join(lines)}).encode()
    else:
        data = early.data
    notes = [NewEvent("Note", b'{"value": {"payload": {"after": null}}}') for _ in range(300)]
    store.append(f"{store.table}-0", *notes)
    store.append(store.checkpoints, NewEvent(early.type, data))
    store.sql("UPDATE @ SET v = 7 WHERE id IN (0, 39)")
    del store.section["backfill"]
    store.freshet.start(kurrentdb=store.section)
    store.freshet.wait()

    before[0] += [("Note", None)] * len(notes) + [("Update", 7)]
    before[39] += [("Update", 7)]
    assert {key: store.history(key) for key in range(40)} == before
    assert store.gaps() == []


@both
def test_kills_under_load_leave_each_change_once_and_in_order(store):
    rows, seeded, done = 150, random.Random(7), threading.Event()
    store.create(rows)
    store.freshet.start()
    store.freshet.wait()

    def load():
        for _ in range(400):
            if done.wait(0.02):
                return
            store.sql(f"UPDATE @ SET v = v + 1 WHERE id % 5 = {seeded.randrange(5)}")

    writer = threading.Thread(target=load)
    writer.start()
    try:
        for _ in range(4):
            seen = len(store.history(0))
            eventually(lambda seen=seen: len(store.history(0)) > seen, "more events")
            store.freshet.kill()
            store.freshet.start()
    finally:
        done.set()
        writer.join()
    store.freshet.wait()

    for key, last in store.database.query(f"SELECT id, v FROM {store.table}"):
        updates = [("Update", v) for v in range(1, last + 1)]
        assert store.history(key) == [("Snapshot", 0), *updates]


@one
def test_a_leader_that_wakes_up_writes_nothing(store):
    store.create(1)
    first, second = store.freshet, store.new_freshet()
    first.start()
    first.wait()
    second.configure()
    second.start()
    eventually(lambda: "standing by" in second.log, "the standby")
    first.process.pause()
    store.sql("UPDATE @ SET v = 1", "UPDATE @ SET v = 2")
    eventually(lambda: len(store.history(0)) == 3, "the takeover")
    first.process.resume()
    eventually(lambda: "standing by" in first.log, "the old leader to give way")
    store.sql("UPDATE @ SET v = 3")
    second.wait()
    assert store.history(0) == [("Snapshot", 0), ("Update", 1), ("Update", 2), ("Update", 3)]


@one
@pytest.mark.sanitize
def test_streams_that_users_delete_and_rows_that_change_unlogged(store):
    store.create(4)
    store.freshet.start()
    store.freshet.wait()
    soft, hard, emptied = (f"{store.table}-{key}" for key in range(3))
    store.client.delete_stream(soft, current_version=0)
    store.client.tombstone_stream(hard, current_version=0)
    store.client.set_stream_metadata(emptied, metadata={"$tb": 1})
    store.freshet.stop()
    store.freshet.start()
    store.sql("UPDATE @ SET v = 1 WHERE id < 3")
    store.freshet.wait()
    assert store.history(0) == store.history(2) == [("Update", 1)]
    [gap] = store.gaps()
    assert (gap["reason"], gap["snapshot_follows"]) == (f"the stream {hard} has a tombstone", False)
    assert hard not in store.freshet.log
    status = store.freshet.status()["pipelines"][-1]
    assert status["gaps"] == 1
    assert status["last_gap"] == f"table {store.table}: a stream has a tombstone"

    store.sql(
        "DELETE FROM @ WHERE id = 1", "SET sql_log_bin = 0", "UPDATE @ SET v = 8 WHERE id = 3"
    )
    store.sql("SET sql_log_bin = 1")
    store.freshet.run("backfill", store.table)
    assert store.history(3) == [("Snapshot", 0), ("Snapshot", 8)]


@one
@pytest.mark.private_server
def test_a_lost_log_is_a_gap_and_then_a_snapshot_of_every_row(store):
    store.create(2)
    store.freshet.start()
    store.freshet.wait()
    store.freshet.stop()
    store.sql("UPDATE @ SET v = 1 WHERE id = 1", "RESET MASTER")
    store.freshet.start()
    store.freshet.wait()

    [gap] = store.read(f"freshet:{store.name}:gaps:{store.table}")
    assert (gap.type, json.loads(gap.data)["snapshot_follows"]) == ("Gap", True)
    for key in (0, 1):
        assert store.history(key) == [("Snapshot", 0), ("Snapshot", key)]
        old, new = store.read(f"{store.table}-{key}")
        assert old.commit_position < gap.commit_position < new.commit_position


@one
def test_a_transaction_of_many_streams_and_many_megabytes(store):
    """More appends than may be unanswered, more bytes than are held, and than one append takes."""
    store.create(0, "id INT PRIMARY KEY, v INT, big MEDIUMTEXT")
    store.freshet.start()
    store.freshet.wait()
    with store.database.transaction():
        store.sql("INSERT INTO @ SELECT seq, 0, '' FROM seq_1_to_1500")
        store.sql("INSERT INTO @ VALUES (0, 0, REPEAT('x', 100000))")
        store.sql(*["UPDATE @ SET v = v + 1 WHERE id = 0"] * 100)
    store.freshet.wait()
    events = store.projected(f"$ce-{store.table}", 1601)
    assert len(events) == 1601
    assert {e.stream_name for e in events} == {f"{store.table}-{key}" for key in range(1501)}
    assert store.history(0) == [("Insert", 0), *(("Update", v) for v in range(1, 101))]


@one
def test_odd_keys_have_streams_of_their_own_and_a_cascade_is_a_gap(store):
    store.sql("CREATE TABLE parent (id INT PRIMARY KEY)", "INSERT INTO parent VALUES (1)")
    store.create(
        0,
        "a VARCHAR(20), b VARBINARY(4), v INT, PRIMARY KEY (a, b), "
        "FOREIGN KEY (v) REFERENCES parent (id) ON DELETE CASCADE",
    )
    store.sql("INSERT INTO @ VALUES ('x:', 'y', 1), ('x', ':y', 1), ('$é-%', X'FF00', 1)")
    store.freshet.start()
    store.freshet.wait()
    store.sql("DELETE FROM parent")
    store.freshet.wait()
    for key in ("x%3A:y", "x:%3Ay", "%24é-%25:%FF%00"):
        assert store.history(key) == [("Snapshot", 1)]
    assert [(gap["table"], gap["snapshot_follows"]) for gap in store.gaps()] == [
        (store.table, False)
    ]


@pytest.mark.engines("postgres")
def test_postgresql_needs_no_old_values(store):
    store.sql("CREATE TABLE @ (id INT PRIMARY KEY, v INT)", "INSERT INTO @ VALUES (1, 0)")
    store.freshet.start()
    store.freshet.wait()
    store.sql("UPDATE @ SET v = 1", "UPDATE @ SET id = 2")
    store.freshet.wait()
    assert store.history(1) == [("Snapshot", 0), ("Update", 1), ("Delete", None)]
    assert store.history(2) == [("Insert", 1)]


@pytest.fixture
def broken_store(stand_in, database, new_freshet, cleanup):
    """A Store that is always on the stand-in, read through a node of its own."""
    url = stand_in.add_node().url
    store = Store(cleanup.enter_context(KurrentDBClient(url)), url, database, new_freshet)
    store.create(1, "id INT PRIMARY KEY, v INT, big TEXT")
    return store


@one
@pytest.mark.sanitize
def test_it_finds_the_leader_follows_it_and_waits_out_a_limit(stand_in, broken_store):
    store = broken_store
    down, follower, first, second = (stand_in.add_node() for _ in range(4))
    down.stop()
    follower.leader = second.leader = first
    store.section["url"] = f"esdb://{down.address},{follower.address}?tls=false"
    store.freshet.start(kurrentdb=store.section)
    store.freshet.wait()

    second.leader, first.leader, follower.leader = None, second, second
    store.sql("UPDATE @ SET v = 1")
    store.freshet.wait()
    first.leader, follower.leader = None, first
    first.max_append_size = 20_000
    second.stop()
    store.sql("UPDATE @ SET v = 2, big = REPEAT('private', 5000)")
    eventually(lambda: "raise the server's MaxAppendSize" in store.freshet.log, "the cure")
    assert "private" not in store.freshet.log
    first.max_append_size = 1 << 20
    store.freshet.wait()
    assert store.history(0) == [("Snapshot", 0), ("Update", 1), ("Update", 2)]


@one
def test_tls_is_verified_and_logins_and_rights_are_checked(stand_in, broken_store, certificates):
    store, freshet = broken_store, broken_store.freshet
    password_file = freshet.folder / "password"
    ca = f"?tlsCaFile={certificates.ca}"

    def refusal(**section):
        freshet.configure(kurrentdb={**store.section, **section})
        done = freshet.run("check", expect=None)
        assert done.returncode != 0
        assert "s3cret" not in done.stdout + done.stderr
        return done.stdout + done.stderr

    for identity in (certificates.wrong_name, certificates.expired, certificates.other_ca):
        assert "TLS with KurrentDB" in refusal(url=stand_in.add_node(identity).url + ca)
    assert "tls" in refusal(url=f"kurrentdb://{stand_in.add_node().address}")
    secure = stand_in.add_node(certificates.server)
    assert "TLS with KurrentDB" in refusal(url=secure.url)
    bad_file = freshet.folder / "bad.pem"
    for text in ("", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"):
        bad_file.write_text(text)
        assert "PEM" in refusal(url=secure.url, tls={"ca_file": str(bad_file)})

    node = stand_in.add_node(certificates.server, client_certificates=True)
    node.login = "ada:s3cret"
    assert "KurrentDB" in refusal(url=f"kurrentdb://ada:s3cret@{node.address}{ca}")
    tls = {
        "ca_file": str(certificates.ca),
        "cert_file": str(certificates.client.cert),
        "key_file": str(certificates.client.key),
    }
    store.section.update(url=node.url, user="ada", password_file=str(password_file), tls=tls)
    password_file.write_text("not-s3cret\n")
    assert "refuses the login" in refusal()
    password_file.write_text("s3cret\n")
    node.read_only = (store.table,)
    assert f"denies this user a write to {store.table}-" in refusal()

    node.read_only = ()
    freshet.start(kurrentdb={**store.section, "schemas": False})
    freshet.wait()
    password_file.write_text("rotated\n")
    node.login = "ada:rotated"
    store.sql("UPDATE @ SET v = 1")
    freshet.wait()
    data = json.loads(store.read(f"{store.table}-0")[-1].data)
    assert (data["key"], data["value"]["after"]["v"]) == ({"id": 0}, 1)
