"""One chaos run, from starting the servers to the verdict."""

import shutil
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chaos import workload
from chaos.deployment import Deployment
from chaos.faults import KINDS, all_faults, schedule
from chaos.workload import Workload
from harness import eventually
from harness.freshet import BINARY

_RECOVERY_LIMIT_S = 60
# 2 gateways x 4 entries x 4 actions, and by SQL: read, set and increment.
_KINDS_OF_OPERATION = 35
_LEAST_SHARE = 0.001


@dataclass(frozen=True)
class Plan:
    engine: str
    seed: int
    operations: int  # At least this many must succeed through the gateways.
    faults: int
    kinds: Sequence[str] = KINDS
    eventual: bool = False
    binary: Path = BINARY


@dataclass
class Outcome:
    seconds: float
    faults: Counter[str]
    succeeded: dict[str, int]
    unknown: int  # Writes that failed, and so may or may not have happened.
    problems: dict[str, str]  # Each kind that was found, and an example.


def run(plan: Plan, logs: Path) -> Outcome:
    """Leaves in `logs` the faults' times, the clients' errors, every log and each bad history."""
    workload.build()
    with ExitStack() as stack:
        deployment = Deployment(stack, plan.engine, plan.binary)
        stack.callback(_keep_logs, deployment, logs)
        deployment.start()
        clients = stack.enter_context(
            workload.workload(deployment, plan.seed, plan.eventual, logs / "clients.log")
        )
        faults = _cause_faults(plan, deployment, clients, logs / "faults.log")
        seconds = clients.ask("progress")["seconds"]
        eventually(lambda: clients.ask("stop"), "every client to be served", _RECOVERY_LIMIT_S)
        eventually(lambda: clients.ask("drain"), "write-behind to drain", _RECOVERY_LIMIT_S)
        report = clients.ask("check")
        problems = _problems(plan, report, logs)
        if drift := deployment.drift():
            problems["Redis differs from the database"] = drift
        return Outcome(seconds, faults, report["succeeded"], report["unknown"], problems)


def _cause_faults(plan: Plan, deployment: Deployment, clients: Workload, log: Path) -> Counter[str]:
    """Paced by the clients' progress, so that the faults meet a system that is doing something."""
    faults = [fault for fault in all_faults(deployment, clients) if fault.kind in plan.kinds]
    done: Counter[str] = Counter()
    with log.open("w", buffering=1) as diary:

        def note(event: str) -> None:
            now = clients.ask("progress")
            print(f"{time.strftime('%T')} {now['seconds']:.3f} {now['served']} {event}", file=diary)

        for group, seconds in schedule(faults, plan.seed, plan.faults):
            _await_served(deployment, clients, plan, done.total() + 1)
            with ExitStack() as ongoing:
                for fault in group:
                    note(f"{fault.kind} ({fault.target})")
                    ongoing.enter_context(fault.begin())
                    done[fault.kind] += 1
                time.sleep(seconds)
            note("healed")
        _await_served(deployment, clients, plan, plan.faults + 1)
    return done


def _await_served(deployment: Deployment, clients: Workload, plan: Plan, shares: int) -> None:
    def served() -> bool:
        for number, node in enumerate(deployment.nodes):
            assert node.running, f"freshet {number} exited by itself with {node.process.wait()}"
        return bool(
            clients.ask("progress")["served"] * (plan.faults + 1) >= plan.operations * shares
        )

    eventually(served, "the gateways to serve the clients again", _RECOVERY_LIMIT_S)


def _problems(plan: Plan, report: Any, logs: Path) -> dict[str, str]:
    problems = {}
    for kind, violation in report["violations"].items():
        (logs / f"{kind}.log").write_text(violation["history"] + "\n")
        problems[kind] = f"{violation['count']} times, first in {violation['example']}"
    succeeded = report["succeeded"]
    if len(succeeded) < _KINDS_OF_OPERATION or (
        min(succeeded.values()) < plan.operations * _LEAST_SHARE
    ):
        problems["too few operations of some kind succeeded"] = str(succeeded)
    return problems


def _keep_logs(deployment: Deployment, logs: Path) -> None:
    shutil.copy(deployment.database.server.log_file, logs / "database.log")
    shutil.copy(deployment.redis.log_file, logs / "redis.log")
    for number, node in enumerate(deployment.nodes):
        shutil.copy(node.log_file, logs / f"freshet-{number}.log")
