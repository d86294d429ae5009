"""TLS to the database is verified whenever it is asked for; passwords are read at each connect."""

import pytest

from gateway_support import Gateway
from harness import Session, assert_mirrored
from harness.database import PASSWORD, USER

KEYS = [{"table": "t"}]


@pytest.fixture(autouse=True)
def table(database):
    database.run("CREATE TABLE t (id int PRIMARY KEY, v text)", "INSERT INTO t VALUES (1, 'a')")


def refusal(freshet, source):
    freshet.configure(source=source, keys=KEYS)
    errors = freshet.run("run", expect=2).stderr
    assert PASSWORD not in errors
    return errors


def require_client_certificate(database):
    if database.is_postgres:
        rules = database.server.data / "pg_hba.conf"
        own = f"hostssl all {USER} 127.0.0.1/32 scram-sha-256 clientcert=verify-full\n"
        rules.write_text(f"{own}host all {USER} 127.0.0.1/32 reject\n{rules.read_text()}")
        database.server.restart()
    else:
        database.execute(f"ALTER USER {USER} REQUIRE SUBJECT '/CN={USER}'")


@pytest.mark.private_server
def test_only_a_trusted_server_is_accepted(database, freshet, certificates):
    server = database.server
    required = "sslmode=require" if database.is_postgres else "ssl-mode=REQUIRED"
    by_url = f"{database.url}?{required}&sslrootcert={certificates.ca}"
    by_map = {"url": database.url, "tls": {"ca_file": str(certificates.ca)}}
    # MySQL offers a certificate of its own making, and the others offer none.
    assert "SSL" in refusal(freshet, by_map)
    assert "SSL" in refusal(freshet, f"{database.url}?{required}")
    for identity in (certificates.wrong_name, certificates.expired, certificates.other_ca):
        server.serve_tls(identity)
        for source in (by_url, by_map):
            assert "current certificate for this host name" in refusal(freshet, source)

    server.serve_tls(certificates.server)
    assert "certificate" in refusal(freshet, {"url": database.url, "tls": True})
    freshet.env["SSL_CERT_FILE"] = str(certificates.ca)
    for source in (by_url, by_map, {"url": database.url, "tls": True}):
        freshet.configure(source=source, keys=KEYS)
        freshet.run("check")


@pytest.mark.sanitize
@pytest.mark.private_server
def test_everything_runs_on_a_client_certificate(database, redis, freshet, certificates, cleanup):
    """The server lets this account in no other way, so each connection has used it."""
    database.server.serve_tls(certificates.server)
    require_client_certificate(database)

    def source(identity=None):
        files = {"cert_file": str(identity.cert), "key_file": str(identity.key)} if identity else {}
        return {"url": database.url, "tls": {"ca_file": str(certificates.ca), **files}}

    expired = certificates.authority.issue("expired-client", common_name=USER, expired=True)
    for bad in (database.url, source(), source(expired), source(certificates.other_ca)):
        freshet.configure(source=bad, keys=KEYS)
        assert freshet.run("check", expect=None).returncode != 0

    keys = [{"table": "t", "write": "through"}]
    gateway = Gateway(freshet, cleanup, source=source(certificates.client), keys=keys)
    gateway.connect().hset("t:2", "v", "b")
    database.execute_many("INSERT INTO t VALUES (%s, %s)", [(n, "x" * 60000) for n in range(3, 40)])
    freshet.wait()
    database.server.kill()
    database.server.start()
    database.execute("DELETE FROM t WHERE id = 1")
    freshet.wait()
    assert_mirrored(database, redis, "t")


@pytest.mark.engines("mariadb")
def test_options_that_would_fall_back_or_disagree(database, freshet):
    assert "VERIFY_IDENTITY" in refusal(freshet, database.url + "?ssl-mode=PREFERRED")
    assert "turns it off" in refusal(freshet, database.url + "?ssl-mode=DISABLED&ssl-ca=ca.pem")
    assert "turns it off" in refusal(freshet, {"url": database.url + "?tls=true", "tls": False})


@pytest.mark.private_server
@pytest.mark.engines("mariadb", "postgres")
def test_a_rotated_password_is_read_at_the_next_connect(database, redis, freshet, tmp_path):
    secret = tmp_path / "password"
    secret.write_text(PASSWORD + "\n")
    source = {"url": database.url_for(password=""), "password_file": str(secret)}
    freshet.start(source=source, keys=KEYS)
    freshet.wait()
    with Session(database.server) as admin:
        change = "PASSWORD" if database.is_postgres else "IDENTIFIED BY"
        admin.execute(f"ALTER USER {USER} {change} 'second secret'")
    secret.write_text("second secret\n")
    database.server.restart()
    database.execute("UPDATE t SET v = 'b'")
    freshet.wait()
    assert_mirrored(database, redis, "t")
