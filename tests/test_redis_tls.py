"""TLS to Redis and on the gateway's listener, and passwords in files."""

import shutil
import socket
import ssl

import pytest
import redis as redis_py

from gateway_support import Gateway, encode
from harness import assert_mirrored, eventually
from harness.process import HOST
from harness.redis_server import tls_settings
from workload import create_items

pytestmark = pytest.mark.engines("mariadb")


def files(identity):
    return {"cert_file": str(identity.cert), "key_file": str(identity.key)}


def ping(port, context):
    """The reply, and the serial number of the gateway's certificate."""
    with (
        socket.create_connection((HOST, port), timeout=30) as plain,
        context.wrap_socket(plain, server_hostname="localhost") as secure,
    ):
        secure.sendall(encode("PING"))
        return secure.recv(100), secure.getpeercert()["serialNumber"]


@pytest.mark.sanitize
@pytest.mark.redis_versions("redis", "valkey-9")
def test_both_sides_with_client_certificates(
    database, redis_version, start_server, new_freshet, certificates, cleanup, tmp_path
):
    create_items(database, 5000)
    settings = {**tls_settings(certificates.server), "tls_auth_clients": "yes"}
    redis = start_server(redis_version, **settings)
    listener = {"cert_file": str(tmp_path / "crt"), "key_file": str(tmp_path / "key")}

    def install(identity):
        shutil.copy(identity.cert, listener["cert_file"])
        shutil.copy(identity.key, listener["key_file"])

    install(certificates.server)
    trust = {"ca_file": str(certificates.ca)}
    freshet = new_freshet(
        source=database.url,
        redis={"url": redis.tls_url, "tls": {**trust, **files(certificates.client)}},
    )
    gateway = Gateway(
        freshet, cleanup, tls={**trust, **listener}, keys=[{"table": "t", "write": "through"}]
    )
    client = gateway.connect(
        ssl=True,
        ssl_ca_certs=certificates.ca,
        ssl_certfile=certificates.client.cert,
        ssl_keyfile=certificates.client.key,
    )
    assert client.hincrby("t:1", "n", 5) == 5
    assert client.hget("t:1", "n") == "5"
    assert_mirrored(database, redis, "t")
    for size in (1, 16_383, 16_385, 70_000, 9_000_000):
        value = str(size) * (size // len(str(size)))
        pipeline = client.pipeline(transaction=False).set("large", value).get("large").get("large")
        assert pipeline.execute() == [True, value, value]

    for stranger in (None, certificates.expired, certificates.other_ca):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            ping(gateway.port, certificates.client_context(stranger))
    assert b"PONG" not in gateway.wire().call("PING")

    known = certificates.client_context(certificates.client)
    reply, serial = ping(gateway.port, known)
    assert reply == b"+PONG\r\n"
    install(certificates.authority.issue(f"renewed-{redis_version}"))
    assert ping(gateway.port, known)[1] != serial
    assert client.ping()


def test_a_server_that_cannot_be_verified_gets_nothing(
    database, start_server, new_freshet, certificates, cleanup
):
    create_items(database, 1)
    trust = {"ca_file": str(certificates.ca)}
    cases = [
        (certificates.wrong_name, trust, "hostname mismatch"),
        (certificates.expired, trust, "certificate has expired"),
        (certificates.other_ca, trust, "certificate is refused"),
        (certificates.server, "on", "certificate is refused"),
        (certificates.server, {"ca_file": "absent.pem"}, "cannot use `ca_file` absent.pem"),
    ]
    freshet = new_freshet(source=database.url, keys=[{"table": "t"}])
    for identity, tls, complaint in cases:
        redis = start_server("redis", **tls_settings(identity))
        freshet.configure(redis={"url": redis.tls_url, "tls": tls})
        done = freshet.run("check", expect=None)
        assert done.returncode != 0
        assert complaint in done.stdout + done.stderr
        assert "cmdstat_hello" not in redis.client.info("commandstats")

    # The gateway's own connections are judged alike, when a certificate changes under it.
    gateway = Gateway(freshet, cleanup, redis={"url": redis.tls_url, "tls": trust})
    wire = gateway.wire()
    assert wire.call("SET a 1") == b"+OK\r\n"
    bad = certificates.wrong_name
    redis.restart(tls_cert_file=bad.cert, tls_key_file=bad.key)
    eventually(lambda: "hostname mismatch" in freshet.log, "the log to say why")
    assert wire.call("SET a 2").startswith(b"-ERR Freshet cannot reach Redis")
    assert redis.client.dbsize() == 0


def test_a_password_file_is_read_at_each_connect(database, redis, new_freshet, cleanup, tmp_path):
    create_items(database, 10)
    secret = tmp_path / "password"

    def rotate(password):
        secret.write_text(password + "\n")
        rules = ["on", "resetpass", f">{password}", "~*", "&*", "+@all"]
        redis.client.execute_command("ACL", "SETUSER", "freshet", *rules)
        redis.client.client_kill_filter(user="freshet")

    rotate("first")
    login = {"url": redis.url, "user": "freshet", "password_file": str(secret)}
    freshet = new_freshet(source=database.url, redis=login)
    client = Gateway(freshet, cleanup, keys=[{"table": "t"}]).connect()
    rotate("second")
    database.execute("UPDATE t SET n = 7")
    freshet.wait()
    assert_mirrored(database, redis, "t")

    def waited():
        """WAIT opens a new connection as Freshet."""
        try:
            return client.execute_command("WAIT", 0, 0) == 0
        except redis_py.ResponseError:
            return False

    eventually(waited, "the gateway to log in")
