"""TLS, SASL and ACLs between Freshet and a real broker."""

from pathlib import Path

import confluent_kafka
import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from harness import eventually
from harness.kafka import KafkaServer, Listener, unique_name

pytestmark = [pytest.mark.xdist_group("jvm"), pytest.mark.engines("mariadb")]

PASSWORD = "open-sesame-7"
LOGINS = {
    "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
    "plain.sasl.jaas.config": "org.apache.kafka.common.security.plain.PlainLoginModule required"
    f' user_app="{PASSWORD}";',
    "scram-sha-512.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule"
    " required;",
}
ACLS = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS;User:CN=freshet",
}


@pytest.fixture(scope="module")
def broker(certificates, tmp_path_factory):
    def showing(identity):
        store = tmp_path_factory.mktemp("kafka") / "keystore.pem"
        store.write_text(identity.key.read_text() + identity.cert.read_text())
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": store,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": certificates.ca,
        }

    listeners = {
        "mutual": Listener("SSL", showing(certificates.server) | {"ssl.client.auth": "required"}),
        "login": Listener("SASL_SSL", showing(certificates.server) | LOGINS),
        "misnamed": Listener("SSL", showing(certificates.wrong_name)),
        "expired": Listener("SSL", showing(certificates.expired)),
    }
    with KafkaServer(ACLS, listeners) as server:
        yield server


@pytest.fixture
def secured(database, broker, certificates, new_freshet):
    """secured(listener, **options): a Freshet, configured and not started, and its prefix."""
    database.run("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")

    def make(listener, **options):
        prefix = unique_name()
        own = {"brokers": broker.address(listener), "prefix": prefix, "tables": "t"}
        freshet = new_freshet(source=database.url)
        freshet.configure(kafka={**own, "tls": {"ca_file": str(certificates.ca)}, **options})
        return freshet, prefix

    return make


def refusal(freshet):
    done = freshet.run("check", expect=None)
    assert done.returncode != 0
    assert PASSWORD not in done.stdout + done.stderr
    return done.stdout + done.stderr


def grant_what_the_docs_list(broker, prefix):
    topic, own = ResourceType.TOPIC, f"freshet-checkpoint.test.{prefix}"
    writing = [AclOperation.CREATE, AclOperation.WRITE, AclOperation.DESCRIBE_CONFIGS]
    grants = [
        *(
            (topic, name, each)
            for name in (f"{prefix}.", f"freshet-gaps.{prefix}")
            for each in writing
        ),
        *((topic, own, each) for each in [*writing, AclOperation.READ]),
        (ResourceType.TRANSACTIONAL_ID, own, AclOperation.WRITE),
    ]
    grant(broker, grants)


def grant(broker, grants):
    prefixed, allow = ResourcePatternType.PREFIXED, AclPermissionType.ALLOW
    bindings = [
        AclBinding(kind, name, prefixed, "User:app", "*", operation, allow)
        for kind, name, operation in grants
    ]
    for future in broker.client.admin.create_acls(bindings).values():
        future.result()


def assert_it_sends(freshet, database, broker, prefix):
    freshet.start()
    freshet.wait()
    assert [r.key for r in broker.client.read(f"{prefix}.{database.name}.t")] == [{"id": 1}]
    assert PASSWORD not in freshet.log


def test_tls_is_verified_and_a_client_certificate_is_shown(database, broker, certificates, secured):
    for listener in ("misnamed", "expired"):
        assert "certificate verify failed" in refusal(secured(listener)[0])
    stranger = {"ca_file": str(certificates.other_ca.ca)}
    assert "certificate verify failed" in refusal(secured("mutual", tls=stranger)[0])
    assert "cannot connect to Kafka" in refusal(secured("mutual")[0])
    assert "cannot connect to Kafka" in refusal(secured("plaintext")[0])

    files = {"ca_file": "ca", "cert_file": "cert", "key_file": "key"}
    tls = {option: str(getattr(certificates.client, part)) for option, part in files.items()}
    freshet, prefix = secured("mutual", tls=tls)
    assert_it_sends(freshet, database, broker, prefix)


def test_a_login_with_the_least_grants_and_a_password_file(database, broker, secured, tmp_path):
    file = tmp_path / "password"
    freshet, prefix = secured("login", user="app", password_file=str(file))
    file.write_text("wrong\n")
    assert "check Kafka's `user`, `password` and `sasl`" in refusal(freshet)
    file.write_text(PASSWORD + "\n")
    assert "ACLs" in refusal(freshet)
    grant_what_the_docs_list(broker, prefix)
    eventually(lambda: freshet.run("check", expect=None).returncode == 0, "the grants")
    assert_it_sends(freshet, database, broker, prefix)

    # The broker comes back while the file is wrong, and the file is then put right.
    file.write_text("wrong\n")
    broker.kill()
    database.execute("INSERT INTO t VALUES (2)")
    broker.start()
    eventually(lambda: "SASL authentication error" in freshet.log, "the login to fail", 60)
    file.write_text(PASSWORD + "\n")
    freshet.wait(60)
    keys = [record.key["id"] for record in broker.client.read(f"{prefix}.{database.name}.t")]
    assert keys == [1, 2]


def test_scram_works_or_check_says_which_librdkafka_it_needs(database, broker, secured):
    credential = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    user = UserScramCredentialUpsertion("app", credential, PASSWORD.encode())
    broker.client.admin.alter_user_scram_credentials([user])["app"].result()
    freshet, prefix = secured("login", user="app", password=PASSWORD, sasl="scram-sha-512")
    grant_what_the_docs_list(broker, prefix)
    done = freshet.run("check", expect=None)
    assert done.returncode == 0 or "librdkafka before 2.6.1" in done.stdout + done.stderr

    # The Python client brings a recent librdkafka.
    libraries = Path(confluent_kafka.__file__).parents[1] / "confluent_kafka.libs"
    freshet.env["LD_PRELOAD"] = str(next(libraries.glob("librdkafka*")))
    assert_it_sends(freshet, database, broker, prefix)


def test_the_source_verifies_tls_and_logs_in_with_the_documented_rights(
    broker, certificates, redis, new_freshet
):
    prefix = unique_name()
    topic = f"{prefix}.shop.t"
    broker.client.create_topic(topic)
    producer = broker.client.producer()
    producer.produce(topic, key=b'{"id":1}', value=b'{"id":1,"n":5}')
    assert producer.flush(30) == 0
    readable = [
        (ResourceType.TOPIC, f"{prefix}."),
        (ResourceType.TOPIC, f"freshet-gaps.{prefix}"),
        (ResourceType.GROUP, prefix),
    ]
    grant(broker, [(kind, name, AclOperation.READ) for kind, name in readable])
    freshet = new_freshet(redis=redis.url, keys=[{"table": "t"}])

    def configure(listener, **options):
        url, tls = f"kafka://{broker.address(listener)}/{prefix}", {"ca_file": str(certificates.ca)}
        freshet.configure(source={"url": url, "tls": tls, "group": prefix, **options})

    for listener in ("misnamed", "expired"):
        configure(listener)
        assert "certificate" in refusal(freshet)
    configure("login", user="app", password=PASSWORD, sasl="plain")
    freshet.start()
    freshet.wait(60)
    assert redis.client.hget("t:1", "n") == b"5"
    assert PASSWORD not in freshet.log
