"""Short chaos runs, and proof that their checks can fail. `./dev chaos` makes longer ones."""

import subprocess
from dataclasses import replace

import pytest

import harness
from chaos.faults import KINDS
from chaos.gateless import build_gateless
from chaos.run import Plan, run
from chaos.workload import PROJECT

pytestmark = pytest.mark.usefixtures("go")


def problems(plan, logs):
    print(f"logs are in {logs}")
    try:
        return run(plan, logs).problems
    except harness.ServerUnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def gateless(tmp_path_factory):
    return build_gateless(tmp_path_factory.mktemp("gateless"))


def test_the_checker_judges_known_histories():
    subprocess.run(["go", "test", "."], cwd=PROJECT, check=True)


def test_the_promises_hold_under_faults(engine, tmp_path):
    plan = Plan(engine, seed=1, operations=40_000, faults=18)  # Each fault once.
    if engine != "mariadb":  # Freezes take half of the time.
        plan = replace(plan, faults=16, kinds=[kind for kind in KINDS if kind != "freeze-freshet"])
    found = problems(plan, tmp_path)
    assert not found, "\n".join(f"{kind}: {example}" for kind, example in found.items())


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
