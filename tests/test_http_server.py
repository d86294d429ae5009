"""The HTTP listener: who is answered, its limits, TLS, and many clients at once."""

import json
import random
import re
import resource
import shutil
import socket
import ssl
import time
from contextlib import closing

import pytest

from harness import eventually, free_port
from harness.process import HOST
from http_support import Api

TOKEN = "sesame-4-http"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.sanitize
def test_on_loopback_the_pages_of_other_sites_are_refused(new_freshet):
    api = Api(new_freshet())
    own = f"{HOST}:{api.port}"
    for headers in (
        {},
        {"Host": "localhost:9"},
        {"Host": f"[::1]:{api.port}"},
        {"Origin": f"http://{own}", "Sec-Fetch-Site": "same-origin"},
        {"Sec-Fetch-Site": "none"},
    ):
        assert api.call("GET", "/v1/status", headers).status == 200, headers
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": f"http://{HOST}:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Host": "127.0.0.1.other.example", "Sec-Fetch-Site": "same-origin"},
    ):
        for method, path in (("GET", "/v1/status"), ("GET", "/metrics"), ("POST", "/connectors")):
            reply = api.call(method, path, headers)
            assert reply.problem[0] == 403, headers
            assert "Access-Control-Allow-Origin" not in reply.headers
        assert api.call("GET", "/readyz", headers).status == 200
    page = api.call("GET", "/", {"Sec-Fetch-Site": "cross-site"})
    assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert page.status == 200

    # A form of another site may post any text, also one that reads as a request.
    inner = f"GET /v1/status HTTP/1.1\r\nHost: {own}\r\n\r\n"
    outer = f"POST /connectors HTTP/1.1\r\nHost: {own}\r\nOrigin: http://other.example\r\n"
    replies = api.exchange(f"{outer}Content-Length: {len(inner)}\r\n\r\n{inner}".encode())
    assert replies.startswith(b"HTTP/1.1 403")
    assert replies.count(b"HTTP/1.1 ") == 1


@pytest.mark.sanitize
def test_bad_requests_are_refused_with_a_cure(new_freshet):
    api = Api(new_freshet())
    assert "/v1/status?" in api.get("/v1/statu").problem[1]
    assert api.post("/v1/status").problem == (405, "this path does not take that method: use GET")
    assert "twice" in api.get("/v1/rejected?limit=1&limit=2").problem[1]
    assert api.get("/v1/" + "a" * 9000).problem[0] == 414
    assert api.call("GET", "/healthz", {f"X-{i}": "a" * 4000 for i in range(20)}).problem[0] == 400
    assert api.call("POST", "/connectors", body=b" " * (2**20 + 1)).problem[0] == 413
    assert api.call("POST", "/connectors", body=iter([b" " * 2**16] * 17)).problem[0] == 413
    assert "error_code" in api.call("POST", "/connectors", body=iter([b"{", b"}"])).json
    assert api.exchange(b"\x00\xff nonsense\r\n\r\n").startswith(b"HTTP/1.1 400")

    # Pipelined, and as `curl -X POST` sends it: with no Content-Length.
    first = b"POST /v1/rejected/retry HTTP/1.1\r\n\r\nHEAD /v1/info HTTP/1.1\r\n\r\n"
    replies = api.exchange(first + b"GET /healthz HTTP/1.0\r\n\r\n")
    assert replies.count(b"HTTP/1.1 200") == 3
    assert replies.endswith(b"\r\n\r\nok\n")


@pytest.mark.sanitize
def test_damaged_requests_get_a_whole_reply_or_none(new_freshet):
    api = Api(new_freshet())
    whole = [
        b"GET /v1/keys/a%2Fb?consistency= HTTP/1.1\r\nHost: [::1]:1\r\nRange: bytes=0-1\r\n\r\n",
        b"POST /v1/rejected/retry?id=1 HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}",
        b"POST /connectors HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n",
        b"GET /v1/info HTTP/1.1\r\nRange: bytes=" + b"0-1," * 2000 + b"0-1\r\n\r\n",
    ]
    chance = random.Random(6)
    statuses = set()
    for _ in range(400):
        request = bytearray(chance.choice(whole))
        for _ in range(chance.randrange(3)):
            at = chance.randrange(min(len(request), 100))
            request[at : at + chance.randrange(3)] = chance.randbytes(chance.randrange(3))
        head, _, rest = api.exchange(request).partition(b"\r\n\r\n")
        if head:
            statuses.add(int(head.split()[1]))
            length = int(re.search(rb"Content-Length: (\d+)", head)[1])
            assert isinstance(json.loads(rest[:length]), dict), request
    assert {200, 400, 404} <= statuses
    assert max(statuses) < 500


def test_idle_connections_make_room_for_a_probe(new_freshet, cleanup):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    cleanup.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))  # For Freshet to inherit.
    api = Api(new_freshet())
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    pool = [cleanup.enter_context(closing(api.connect())) for _ in range(1100)]
    for connection in [*pool, pool[-1000]]:
        connection.request("GET", "/healthz")
        assert connection.getresponse().read() == b"ok\n"
    assert pool[0].sock.recv(1) == b""


def test_a_token_guards_all_but_the_probes_and_the_page(new_freshet, tmp_path):
    file = tmp_path / "token"
    file.write_text(TOKEN + "\n")
    api = Api(new_freshet(), http={"token_file": str(file)})
    for path in ("/v1/status", "/metrics", "/connectors", "/v1/history/follow", "/nowhere"):
        for headers in ({}, bearer(TOKEN[:-1]), bearer("")):
            reply = api.call("GET", path, headers)
            assert (reply.problem[0], reply.headers["WWW-Authenticate"]) == (401, "Bearer")
    for path in ("/healthz", "/readyz", "/"):
        assert api.get(path).status == 200
    assert api.call("GET", "/v1/status", {**bearer(TOKEN), "Host": "proxy.example"}).status == 200

    file.write_text("another")
    assert api.call("GET", "/v1/status", bearer(TOKEN)).status == 401
    assert api.call("GET", "/v1/status", bearer("another")).status == 200
    file.write_text("")
    assert api.call("GET", "/v1/status", bearer("")).problem[0] == 503
    assert TOKEN not in api.freshet.log

    refused = new_freshet()
    refused.configure(http={"listen": f"{HOST}:{free_port()}", "token_file": str(file)})
    assert "token of `http` is empty" in refused.run("run", expect=2).stderr
    refused.configure(http=f"{HOST}:{api.port}")
    assert "`http` cannot listen" in refused.run("run", expect=2).stderr


@pytest.mark.sanitize
def test_tls_and_client_certificates(new_freshet, certificates, tmp_path):
    def install(identity):
        shutil.copy(identity.cert, tmp_path / "cert")
        shutil.copy(identity.key, tmp_path / "key")

    install(certificates.server)
    tls = {"cert_file": str(tmp_path / "cert"), "key_file": str(tmp_path / "key")}
    api = Api(new_freshet(), http={"tls": {**tls, "ca_file": str(certificates.ca)}})
    assert b"HTTP" not in api.exchange(b"GET /healthz HTTP/1.0\r\n\r\n")
    for identity in (None, certificates.expired, certificates.other_ca):
        api.tls = certificates.client_context(identity)
        with pytest.raises(ssl.SSLError, match="ALERT"):
            api.get("/healthz")

    api.tls = certificates.client_context(certificates.client)
    assert api.call("GET", "/v1/info", {"Origin": f"https://{HOST}:{api.port}"}).status == 200
    assert api.get("/console/chart.min.js").text.count("Chart.js") > 0
    assert "error_code" in api.call("POST", "/connectors", body=b" " * 100_000).json

    for renewed, reason in (
        (certificates.wrong_name, "mismatch"),
        (certificates.expired, "expired"),
    ):
        install(renewed)
        with pytest.raises(ssl.SSLCertVerificationError, match=reason):
            api.get("/healthz")

    refused = new_freshet()
    mismatched = {**tls, "key_file": str(certificates.client.key)}
    refused.configure(http={"listen": f"{HOST}:{free_port()}", "tls": mismatched})
    assert "`key_file`" in refused.run("run", expect=2).stderr


@pytest.mark.threads
@pytest.mark.engines("postgres")
def test_200_followers_and_a_stuck_one_hold_up_nothing(database, new_freshet, cleanup):
    database.run(
        "CREATE TABLE small (id int PRIMARY KEY)",
        "CREATE TABLE large (id int PRIMARY KEY, body text)",
        "ALTER TABLE small REPLICA IDENTITY FULL",
        "ALTER TABLE large REPLICA IDENTITY FULL",
    )
    freshet = new_freshet(source=database.url)
    api = Api(freshet, history={"tables": ["small", "large"]})
    freshet.wait()

    stuck = cleanup.enter_context(socket.socket())
    stuck.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    stuck.connect((HOST, api.port))
    stuck.sendall(b"GET /v1/history/follow?table=large HTTP/1.1\r\n\r\n")
    halfway = cleanup.enter_context(socket.create_connection((HOST, api.port)))
    halfway.sendall(b"GET /healthz HT")
    followers = []
    for _ in range(200):
        connection = cleanup.enter_context(closing(api.connect()))
        connection.request("GET", "/v1/history/follow?table=small")
        followers.append(connection.getresponse())

    database.execute(
        "INSERT INTO large SELECT n, repeat('x', 65536) FROM generate_series(1, 128) n"
    )
    database.execute("INSERT INTO small VALUES (7)")
    freshet.wait()
    for follower in followers:
        data = next(line for line in follower if line.startswith(b"data:"))
        assert json.loads(data.removeprefix(b"data:"))["after"] == {"id": 7}
    eventually(lambda: api.get("/readyz").text == "streaming\n")

    freshet.stop()
    assert "exiting without" not in freshet.log, "it had to leave a thread behind"


@pytest.mark.engines("postgres")
def test_the_513th_follower_is_refused(database, new_freshet, cleanup):
    database.run("CREATE TABLE t (id int PRIMARY KEY)", "ALTER TABLE t REPLICA IDENTITY FULL")
    api = Api(new_freshet(source=database.url), history={"tables": ["t"]})
    api.freshet.wait()

    def follow():
        connection = api.connect()
        connection.request("GET", "/v1/history/follow")
        return cleanup.enter_context(connection.getresponse())

    followers = [follow() for _ in range(513)]
    assert [follower.status for follower in followers] == [200] * 512 + [429]
    assert api.freshet.process.peak_rss_bytes() < 150 << 20
    followers[0].close()
    eventually(lambda: follow().status == 200, "the place to be free")


@pytest.mark.sanitize
def test_a_connection_outlasts_a_body_and_a_client_may_ask_before_sending_one(new_freshet):
    api = Api(new_freshet())
    head = b"POST /v1/rejected/retry HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
    with socket.create_connection((HOST, api.port), timeout=30) as raw, raw.makefile("rb") as got:
        raw.sendall(head)
        assert got.readline().startswith(b"HTTP/1.1 100")
        raw.sendall(b"{}GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
        assert got.read().count(b"HTTP/1.1 200") == 2


def test_a_client_that_reads_no_reply_is_not_read_from(new_freshet):
    api = Api(new_freshet())
    with socket.create_connection((HOST, api.port), timeout=0.5) as raw:
        requests = b"GET /console/chart.min.js HTTP/1.1\r\n\r\n" * 2_000_000
        with pytest.raises(TimeoutError):
            raw.sendall(requests)
        assert api.get("/healthz").status == 200
    assert api.freshet.process.peak_rss_bytes() < 70 << 20


@pytest.mark.slow
def test_slow_and_idle_clients_are_sent_away(new_freshet, cleanup):
    api = Api(new_freshet())
    head, body, idle, deaf = (
        cleanup.enter_context(socket.create_connection((HOST, api.port), timeout=40))
        for _ in range(4)
    )
    deaf.sendall(b"GET /console/chart.min.js HTTP/1.1\r\n\r\n" * 200)
    head.sendall(b"GET /healthz HT")
    body.sendall(b"POST /connectors HTTP/1.1\r\nContent-Length: 2\r\n\r\n{")
    assert head.recv(12) == body.recv(12) == b"HTTP/1.1 400"
    assert idle.recv(1) == b""
    time.sleep(2)
    assert b"".join(iter(lambda: deaf.recv(1 << 20), b"")).count(b"HTTP/1.1 200") < 200
