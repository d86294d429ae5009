"""Each file of cases/ is a kind of change that a mirror can get wrong in silence.

Its `setup` makes a table `t`, which is backfilled. Redis must then equal the table after every
statement of `change` that commits: a late rebuild could hide a missed step.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

import harness
from harness import assert_mirrored


@dataclass(frozen=True)
class Case:
    name: str
    engines: list[str]
    setup: list[str]
    change: list[str]


def read_case(path: Path) -> Case:
    head, setup, change = re.split(r"^-- (?:setup|change)\n", path.read_text(), flags=re.MULTILINE)
    engines = head.split("-- engines:")[1].split()
    return Case(path.stem, engines, _statements(setup), _statements(change))


def _statements(text: str) -> list[str]:
    return [statement for statement in text.split(";\n") if statement.strip()]


CASES = [read_case(path) for path in sorted((Path(__file__).parent / "cases").glob("*.sql"))]
# The oldest and newest releases, beside the usual ones.
OTHER_VERSIONS = ("mysql-8.0", "mysql-9", "postgres-14", "postgres-18")
RUNS = [
    pytest.param(server, case, id=f"{server}-{case.name}")
    for server in (*harness.DEFAULT_DATABASES, *OTHER_VERSIONS)
    for case in CASES
    if server.split("-")[0] in case.engines
]


@pytest.fixture
def case_database(server, shared_server):
    database = shared_server(server).create_database()
    yield database
    database.drop()


@pytest.mark.parametrize(("server", "case"), RUNS)
def test_case(case, case_database, redis, new_freshet):
    database = case_database
    database.run(*case.setup)
    freshet = new_freshet(source=database.url, redis=redis.url)
    freshet.start(keys=[{"key": "t:{id}", "table": "t"}])
    freshet.wait()
    assert_mirrored(database, redis, "t", "t:{id}")

    in_transaction = False
    for statement in case.change:
        database.execute(statement)
        in_transaction = statement == "BEGIN" or (in_transaction and statement != "COMMIT")
        if not in_transaction:
            freshet.wait()
            diff = harness.mirror_diff(database, redis, "t", "t:{id}")
            assert not diff, f"after {statement[:200]}:\n{diff}"
