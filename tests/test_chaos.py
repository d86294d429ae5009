"""Short chaos runs, and proof that their checks can fail. `./dev chaos` makes longer ones."""

import subprocess
import sys
from dataclasses import replace

import pytest

import harness
from chaos.faults import SETUPS
from chaos.footprint import Trend
from chaos.gateless import build_gateless
from chaos.history import Replay
from chaos.run import SLOW_TAKEOVER, Plan, run
from chaos.workload import PROJECT
from harness.process import REPOSITORY

pytestmark = pytest.mark.usefixtures("go")


def problems(plan, logs):
    print(f"logs are in {logs}")
    try:
        return run(plan, logs).problems
    except harness.ServerUnavailableError as error:
        pytest.skip(str(error))


def assert_passes(plan, logs):
    found = problems(plan, logs)
    found.pop(SLOW_TAKEOVER, None)  # Other tests share the machine.
    assert not found, "\n".join(f"{kind}: {example}" for kind, example in found.items())


@pytest.fixture(scope="module")
def gateless(tmp_path_factory):
    return build_gateless(tmp_path_factory.mktemp("gateless"))


def test_the_checker_judges_known_histories():
    subprocess.run(["go", "test", "."], cwd=PROJECT, check=True)


def test_the_promises_hold_under_faults(engine, tmp_path):
    plan = Plan(engine, seed=1, operations=40_000, faults=18)  # Each fault once.
    if engine != "mariadb":  # Freezes take half of the time.
        kinds = [kind for kind in SETUPS["plain"] if kind != "freeze-freshet"]
        plan = replace(plan, faults=16, kinds=kinds)
    assert_passes(plan, tmp_path)


@pytest.mark.parametrize(
    ("server", "setup", "kinds"),
    [
        ("postgres", "standby", ["kill-leader", "stop-leader"]),
        ("mariadb", "cluster", ["reshard", "switch-redis"]),
        ("mariadb", "failover", ["switch-database", "lose-database"]),
    ],
)
def test_the_quick_faults_of_other_setups(server, setup, kinds, tmp_path):
    assert_passes(Plan(server, 1, operations=10_000, faults=2, setup=setup, kinds=kinds), tmp_path)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "arguments",
    [
        "--database mysql-8.4 --setup standby --faults 6",
        "--database mariadb --setup partitions --faults 30",
        "--database postgres --setup cluster --faults 8",
        "--database postgres --setup sentinel --faults 8",
        "--database postgres-18 --setup failover --faults 4",
        "--database mysql-8.4 --setup failover --faults 4",
    ],
)
def test_each_fault_of_each_setup(arguments):
    command = [sys.executable, "-m", "chaos", "--seed=1", "--operations=20000", *arguments.split()]
    subprocess.run(command, cwd=REPOSITORY, check=True)


def test_the_replay_notices_events_that_are_lost_repeated_or_misplaced():
    def found(*changes):
        """Each is a transaction, and the row before and after it."""
        events = (
            {"id": number, "table": "churn", "key": "1", "op": "update"}
            | dict(zip(["txn", "before", "after"], change, strict=True))
            for number, change in enumerate(changes, 1)
        )
        return set(Replay(from_empty=True).take(events).problems)

    first, second, third = ("a", None, 1), ("b", 1, 2), ("c", 2, None)
    assert not found(first, second, third)
    for wrong in [second, third], [first, third], [first, second, second], [first, third, second]:
        assert found(*wrong) == {"an event does not follow from the last"}
    assert found(first, second, third, first) == {"the history has a transaction twice"}


def test_a_trend_tells_a_leak_from_warming_up():
    assert not Trend.of("descriptors", [min(n, 100) + n % 7 for n in range(400)]).grows
    assert Trend.of("descriptors", [100 + n // 10 for n in range(400)]).grows


def test_eventual_reads_fail_the_checks(tmp_path):
    plan = Plan(
        "mariadb", seed=1, operations=10_000, faults=4, kinds=["cut-database"], eventual=True
    )
    assert problems(plan, tmp_path).keys() >= {"not linearizable", "older than the bound"}


# Under this load, MariaDB lets a held commit into Redis too seldom for a short run to be sure.
@pytest.mark.engines("mysql-8.4", "postgres")
def test_without_the_gate_the_checks_fail(engine, gateless, tmp_path):
    plan = Plan(
        engine, seed=1, operations=15_000, faults=4, kinds=["hold-commits"], binary=gateless
    )
    assert "not linearizable" in problems(plan, tmp_path)
