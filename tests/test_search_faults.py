"""The search sink behind a proxy that refuses, holds and loses requests, or asks for a login."""

import base64
import json
import random
import ssl
import threading

import pytest

from harness import eventually, free_port
from harness.opensearch import OpenSearch
from harness.search_front import Request, SearchFront
from workload import churn, create_items, writing

pytestmark = [pytest.mark.xdist_group("jvm"), pytest.mark.engines("mysql-8.4")]

TABLE = {"table": "t"}


@pytest.fixture
def table(database):
    database.run("CREATE TABLE t (id INT PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, 0)")


def numbers(indexer):
    return {int(id): row["n"] for id, row in indexer.search("t").items()}


def items_of(body):
    """Each action of a bulk, with its lines."""
    lines = iter(body.splitlines(keepends=True))
    for line in lines:
        ((verb, action),) = json.loads(line).items()
        yield action, line + (next(lines) if verb == "index" else b"")


@pytest.mark.usefixtures("table")
def test_a_busy_server_gets_every_write_in_the_end(database, indexer, search_front):
    chance = random.Random(1)
    seen = set()

    def struggle(request):
        if not request.is_bulk:
            return (429, b"{}") if chance.random() < 0.1 else None
        items = [text for _, text in items_of(request.body)]
        if len(items) > 200 or b'"n":-1}' in request.body:
            seen.add(413)
            return 413, b""
        if chance.random() < 0.3:
            seen.add(429)
            return 429, b"{}"
        taken = (len(items) + 1) * 3 // 4
        part = Request("POST", request.path, None, b"".join(items[:taken]))
        results = json.loads(search_front.forward(part)[1])["items"]
        busy = {"index": {"status": 429, "error": {"type": "rejected_execution_exception"}}}
        results += [busy] * (len(items) - taken)
        return 200, json.dumps({"errors": True, "items": results}).encode()

    search_front.intercept = struggle
    indexer.start(TABLE, url=search_front.url)
    indexer.freshet.wait()
    database.execute_many("INSERT INTO t VALUES (%s, %s)", [(n, n) for n in range(2, 1200)])
    database.execute("UPDATE t SET n = -1 WHERE id = 1")
    assert numbers(indexer) == {n: n for n in range(2, 1200)}
    assert seen == {413, 429}
    assert "stalled" not in indexer.freshet.log
    assert "larger than the server takes" in indexer.freshet.run("rejected", expect=1).stdout


@pytest.mark.usefixtures("table")
def test_a_full_disk_and_a_closed_index_lose_nothing(database, indexer, search_front):
    indexer.start(TABLE, url=search_front.url)
    indexer.freshet.wait()
    (index,) = indexer.real_indexes("t")
    bulks = []
    search_front.intercept = lambda request: bulks.append(request) if request.is_bulk else None

    # The block that a node sets when its disk is full, under which it answers each item with 429.
    block = "index.blocks.read_only_allow_delete"
    indexer.server.call("PUT", f"/{index}/_settings", {block: True})
    database.execute("UPDATE t SET n = 1")
    eventually(lambda: len(bulks) >= 3, "the bulk to be sent again")
    indexer.server.call("PUT", f"/{index}/_settings", {block: None})
    assert numbers(indexer) == {1: 1}

    indexer.server.call("POST", f"/{index}/_close")
    database.execute("UPDATE t SET n = 2")
    eventually(lambda: "index_closed_exception" in indexer.freshet.log, "a stall")
    indexer.server.call("POST", f"/{index}/_open")
    assert numbers(indexer) == {1: 2}
    assert indexer.real_indexes("t") == [index]
    assert "0 rejected" in indexer.freshet.run("rejected").stdout


@pytest.mark.usefixtures("table")
@pytest.mark.parametrize("adopted", [False, True])
def test_an_index_restored_from_a_snapshot_is_rebuilt(database, indexer, adopted):
    if adopted:
        indexer.server.call("PUT", f"/{indexer.index('t')}/_doc/1", {"id": 1, "n": 0})
    indexer.start(TABLE | {"adopt": adopted}, backfill=not adopted)
    indexer.freshet.wait()
    restore = indexer.server.snapshot(indexer.index("t"))
    database.execute("UPDATE t SET id = 2")
    assert numbers(indexer) == {2: 0}
    restore()
    assert numbers(indexer) == {2: 0}


@pytest.mark.usefixtures("table")
def test_a_silent_server_does_not_hold_up_a_stop(database, indexer, search_front, cleanup):
    indexer.start(TABLE, url=search_front.url)
    indexer.freshet.wait()
    asked, over = threading.Event(), threading.Event()
    cleanup.callback(over.set)

    def keep_silent(request):
        if request.method != "GET":
            asked.set()
            over.wait()

    search_front.intercept = keep_silent
    database.execute("UPDATE t SET n = 1")
    assert asked.wait(20)
    indexer.freshet.stop()  # It has 30 s, and a request has 40.
    assert "a server that is not answering" in indexer.freshet.log
    indexer.start(TABLE)
    assert numbers(indexer) == {1: 1}


@pytest.mark.slow
def test_too_many_refused_documents_are_a_stall(database, indexer):
    create_items(database, 100_001)
    strict = {"properties": {"n": {"type": "geo_point"}}}
    indexer.start(TABLE | {"mappings": strict})
    eventually(lambda: "over 100,000 documents" in indexer.freshet.log, "the stall", 120)


def test_no_request_holds_an_excluded_column(database, indexer, search_front):
    database.run(
        "CREATE TABLE t (id INT PRIMARY KEY, n VARCHAR(9), ssn VARCHAR(9), boss INT)",
        "INSERT INTO t VALUES (1, '1', 'hush', 1), (2, 'two', 'hush', 1)",
    )
    requests = []
    search_front.intercept = requests.append
    entry = TABLE | {
        "embed": {"above": {"table": "t", "match": {"id": "boss"}}},
        "mappings": {"properties": {"n": {"type": "long"}}},
    }
    freshet = indexer.freshet
    section = indexer.section(entry, url=search_front.url)
    freshet.start(search=section, tables={"t": {"exclude": ["ssn"]}})
    freshet.wait()
    database.execute("INSERT INTO t VALUES (3, 'three', 'hush', 1)")
    assert numbers(indexer) == {1: "1"}

    sent = sum(request.is_bulk for request in requests)
    database.execute("UPDATE t SET ssn = 'hush-hush'")
    freshet.wait()
    assert sum(request.is_bulk for request in requests) == sent

    listed = freshet.run("rejected", "--retry", expect=1).stdout
    assert "2 rejected" in listed
    everything = f"{requests} {listed} {freshet.run('verify', expect=1).stdout} {freshet.log}"
    assert "three" in everything
    assert "hush" not in everything
    assert "ssn" not in everything


@pytest.mark.usefixtures("table")
def test_an_outage_delays_no_other_sink(database, indexer, redis, new_proxy):
    proxy = new_proxy(indexer.server.port)
    hosts = f"http://127.0.0.1:{free_port()},127.0.0.1:{proxy.port}"
    freshet = indexer.freshet
    freshet.start(search=indexer.section(TABLE, url=hosts), redis=redis.url, keys=[TABLE])
    freshet.wait()

    def write(n):
        database.execute(f"UPDATE t SET n = {n}")
        eventually(lambda: redis.client.hget("t:1", "n") == b"%d" % n, "Redis to follow")

    def states():
        return {each["sink"]: each["state"] for each in freshet.status()["pipelines"]}

    proxy.black_hole(new_too=True)
    write(1)
    write(2)
    proxy.cut(new_too=True)
    write(3)
    eventually(lambda: states() == {"redis": "streaming", "search": "stalled"})
    freshet.run("wait", "--timeout", "200ms", expect=1)
    freshet.kill()
    freshet.start()
    write(4)
    proxy.heal()
    assert numbers(indexer) == {1: 4}


@pytest.mark.engines("mysql-8.4", "postgres")
@pytest.mark.usefixtures("table")
def test_a_replay_never_takes_a_document_back(database, indexer, search_front):
    """The process dies with documents written and their checkpoint not, and with a bulk delayed."""
    indexer.start(TABLE, url=search_front.url)
    indexer.freshet.wait()
    indexer.freshet.stop()
    # More changes than a batch holds, so that a replay could be cut elsewhere than the first run.
    database.execute("INSERT INTO t VALUES (2, 0)")
    database.execute_many("INSERT INTO t VALUES (%s, 0)", [[n] for n in range(10, 2500)])
    database.execute("UPDATE t SET n = 1 WHERE id < 3")
    bulks = []
    written = threading.Event()

    def lose_the_checkpoint(request):
        if request.is_bulk:
            bulks.append(request)
            reply = search_front.forward(request)
            if b'{"id":1,"n":1}' in request.body:
                written.set()
            return reply
        return (503, b"{}") if written.is_set() else None

    search_front.intercept = lose_the_checkpoint
    indexer.freshet.start()
    assert written.wait(20)
    indexer.freshet.kill()
    late, bulks[:] = bulks[:], []
    database.run("DELETE FROM t WHERE id = 2", "UPDATE t SET n = 2 WHERE id = 1")

    search_front.intercept = lambda request: bulks.append(request) if request.is_bulk else None
    indexer.freshet.start()
    expected = {1: 2} | dict.fromkeys(range(10, 2500), 0)
    assert numbers(indexer) == expected
    assert not any(b'{"id":2,"n":0}' in bulk.body for bulk in bulks)

    for bulk in late:
        search_front.forward(bulk)
    indexer.server.call("POST", f"/{indexer.index('t')}/_refresh")
    assert numbers(indexer) == expected


def test_a_cascade_that_is_replayed_ends_the_same(database, indexer, search_front):
    database.run(
        "CREATE TABLE posts (id INT PRIMARY KEY)",
        "CREATE TABLE t (id INT PRIMARY KEY, n INT, post INT,"
        " FOREIGN KEY (post) REFERENCES posts (id) ON DELETE CASCADE)",
        "INSERT INTO posts VALUES (1), (2), (3)",
        "INSERT INTO t VALUES (1, 0, 1), (2, 0, 2)",
    )
    indexer.start(TABLE, url=search_front.url)
    indexer.freshet.wait()
    built = indexer.real_indexes("t")

    def die_at(doomed, *statements):
        reached = threading.Event()

        def fail(request):
            if doomed(request):
                reached.set()
            return (503, b"{}") if reached.is_set() else None

        search_front.intercept = fail
        with database.transaction():
            database.run(*statements)
        assert reached.wait(20)
        indexer.freshet.kill()
        search_front.intercept = lambda _: None
        indexer.freshet.start()

    # Before the checkpoint that holds the edits to the links, and then just after it.
    die_at(
        lambda request: b'"link_edits":"freshet' in request.body,
        "UPDATE t SET n = 1",
        "DELETE FROM posts WHERE id = 1",
    )
    assert numbers(indexer) == {2: 1}
    die_at(lambda request: request.is_bulk and b"._links." in request.body, "UPDATE t SET post = 3")
    database.execute("DELETE FROM posts WHERE id = 2")
    assert numbers(indexer) == {2: 1}
    database.execute("DELETE FROM posts WHERE id = 3")
    assert numbers(indexer) == {}
    assert indexer.real_indexes("t") == built


@pytest.mark.usefixtures("table")
def test_a_leader_that_wakes_up_writes_nothing(database, indexer, new_freshet):
    indexer.start(TABLE)
    indexer.freshet.wait()
    standby = new_freshet(**indexer.freshet.defaults)
    standby.start(search=indexer.section(TABLE))
    indexer.freshet.process.pause()
    path = f"/{indexer.index('t')}/_source/1"
    for n in (1, 2):
        database.execute(f"UPDATE t SET n = {n}")
        eventually(lambda n=n: indexer.server.call("GET", path)["n"] == n, "the standby to lead")
    before = indexer.server.call("GET", path.replace("_source", "_doc"))
    indexer.freshet.process.resume()
    eventually(lambda: "standing by" in indexer.freshet.log, "the old leader to stand by")
    assert indexer.server.call("GET", path.replace("_source", "_doc")) == before


@pytest.mark.slow
def test_a_server_that_is_killed_under_writes_ends_right(database, new_freshet, cleanup):
    create_items(database, 500)
    server = cleanup.enter_context(OpenSearch())
    freshet = new_freshet(source=database.url)
    freshet.start(search={"url": server.url, "indexes": [TABLE]})
    freshet.wait()
    built = server.client.indexes("t")
    with writing(database, churn(500), most=5000):
        freshet.wait()
        server.kill()
    server.start()
    freshet.wait(90)
    found = {int(id): row["n"] for id, row in server.client.search("t").items()}
    assert found == dict(database.query("SELECT id, n FROM t"))
    assert server.client.indexes("t") == built


def server_context(identity, *, client_ca=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity.cert, identity.key)
    if client_ca:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(client_ca)
    return context


@pytest.mark.usefixtures("table")
def test_tls_is_verified(indexer, certificates, cleanup, search_front):
    front = cleanup.enter_context(SearchFront(indexer.server, server_context(certificates.server)))
    requests = []
    front.intercept = search_front.intercept = requests.append
    trust = {"ca_file": str(certificates.ca)}

    def refused(url=front.url, **options):
        indexer.freshet.configure(search=indexer.section(TABLE, url=url, **options))
        done = indexer.freshet.run("check", expect=None)
        assert done.returncode != 0
        assert not requests
        return done.stdout + done.stderr

    assert "certificate" in refused()
    assert "cannot reach" in refused(search_front.url, tls=trust)
    for identity, expected in [
        (certificates.wrong_name, "name"),
        (certificates.expired, "expired"),
        (certificates.other_ca, "issuer"),
    ]:
        front.tls = server_context(identity)
        assert expected in refused(tls=trust).partition("failed:")[2].partition("fix:")[0]
    front.tls = server_context(certificates.server, client_ca=certificates.ca)
    assert "cert_file" in refused(tls=trust)

    own = {"cert_file": str(certificates.client.cert), "key_file": str(certificates.client.key)}
    indexer.start(TABLE, url=front.url, tls=trust | own)
    assert numbers(indexer) == {1: 0}


@pytest.mark.usefixtures("table")
def test_logins_are_sent_and_read_again_from_their_files(database, indexer, search_front, tmp_path):
    secret = tmp_path / "secret"

    def require(header):
        def check(request):
            if request.authorization != header:
                return 401, b"Unauthorized"
            path = request.path.removeprefix("/behind/here")
            assert path != request.path
            return search_front.forward(Request(request.method, path, None, request.body))

        search_front.intercept = check

    url = f"{search_front.url}/behind/here/"
    for login, header in [
        (
            {"user": "ada", "password_file": str(secret)},
            lambda word: "Basic " + base64.b64encode(f"ada:{word}".encode()).decode(),
        ),
        ({"api_key_file": str(secret)}, lambda word: f"ApiKey {word}"),
    ]:
        secret.write_text("hush:1\n")
        require(header("hush:2"))
        indexer.freshet.configure(search=indexer.section(TABLE, url=url, **login))
        error = indexer.freshet.run("run", expect=2).stderr
        assert "refused the login" in error

        require(header("hush:1"))
        indexer.freshet.start()
        indexer.freshet.wait()
        require(header("hush:2"))
        secret.write_text("hush:2\n")
        database.execute("UPDATE t SET n = n + 1")
        assert numbers(indexer) == {1: database.scalar("SELECT n FROM t")}
        assert "hush" not in error + indexer.freshet.log + str(indexer.freshet.status())
        indexer.freshet.stop()
