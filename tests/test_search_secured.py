"""The search tests again, on secured servers of both makes, with the roles of docs/search.md."""

import json
import re

import pytest

import test_search
from harness import ServerUnavailableError, eventually
from harness.certificates import Certificates
from harness.process import REPOSITORY
from harness.secured_search import Elasticsearch, SecuredOpenSearch

pytestmark = [pytest.mark.slow, *test_search.pytestmark]

SERVERS = [SecuredOpenSearch, Elasticsearch]  # In the order of their roles in the docs.
globals().update(
    (name, test)
    for name, test in vars(test_search).items()
    # That one needs the optional right to simulate.
    if name.startswith("test_") and name != "test_mistakes_are_named"
)


@pytest.fixture(scope="module", params=SERVERS)
def secured(request, tmp_path_factory):
    try:
        server = request.param(Certificates(tmp_path_factory.mktemp("certificates")))
    except ServerUnavailableError as error:
        pytest.skip(str(error))
    with server:
        yield server


@pytest.fixture
def opensearch(secured):
    return secured.client


@pytest.fixture
def indexer(indexer, secured):
    roles = re.findall(r"```json\n(.*?)```", (REPOSITORY / "docs/search.md").read_text(), re.DOTALL)
    role = roles[SERVERS.index(type(secured))].replace("shop", indexer.name)
    indexer.login = secured.login(json.loads(role.replace("orders", indexer.index("*"))))
    return indexer


@pytest.mark.engines("postgres")  # This Elasticsearch lacks the module for `unsigned_long`.
def test_every_value_can_be_indexed(database, indexer):
    test_search.test_every_value_can_be_indexed(database, indexer)


def test_each_credential_is_needed(database, indexer):
    test_search.create_orders(database)

    def check(**changes):
        indexer.freshet.configure(search=indexer.section({"table": "orders"}) | changes)
        return indexer.freshet.run("check", expect=None).stdout

    assert "are in order" in check()
    assert "refused the login" in check(password="wrong")
    assert "cert_file" in check(tls={"ca_file": indexer.login["tls"]["ca_file"]})
    assert "TLS with the search server" in check(tls=True)
    check(indexes=[{"table": "orders"}])  # A name that the role does not have.
    indexer.freshet.start()
    eventually(lambda: "grant what docs/search.md lists" in indexer.freshet.log, "a refusal")
    assert indexer.server.indexes("orders") == []
