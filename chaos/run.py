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
from chaos.faults import RESTARTS, SETUPS, all_faults, schedule
from chaos.footprint import Footprints
from chaos.history import Follower, check_history
from chaos.workload import Workload
from harness import eventually
from harness.freshet import BINARY

_RECOVERY_LIMIT_S = 60
_TAKEOVER_LIMIT_S = 5
SLOW_TAKEOVER = f"a takeover took over {_TAKEOVER_LIMIT_S} s"
_KINDS_FOR_EACH_GATEWAY = 16  # 4 entries x 4 actions.
_KINDS_BY_SQL = 3  # Read, set and increment.
_LEAST_SHARE = 0.001
# About 200 clients, so about 70 operations a second.
_SOAK_PAUSE_MS = 3000
SOAK_SECONDS_PER_FAULT = 20
SOAK_LEAST_RATE = 20


@dataclass(frozen=True)
class Plan:
    engine: str
    seed: int
    operations: int  # At least this many must succeed through the gateways.
    faults: int
    setup: str = "plain"
    kinds: Sequence[str] = ()  # Some of the setup's, or none for all.
    soak_seconds: float = 0  # If given, it lasts so long at a low rate, and no Freshet restarts.
    eventual: bool = False
    binary: Path = BINARY


@dataclass
class Outcome:
    seconds: float
    faults: Counter[str]
    succeeded: dict[str, int]
    unknown: int  # Writes that failed, and so may or may not have happened.
    problems: dict[str, str]  # Each kind that was found, and an example.
    notes: list[str]


def run(plan: Plan, logs: Path) -> Outcome:
    """Leaves in `logs` the faults' times, the clients' errors, every log and each bad history."""
    workload.build()
    # A soak's near cache must be full early, or it would pass for a leak.
    near_cache, pause_ms = ("256KB", _SOAK_PAUSE_MS) if plan.soak_seconds else ("16MB", 0)
    with ExitStack() as stack:
        deployment = Deployment(stack, plan.engine, plan.binary, plan.setup, near_cache)
        stack.callback(_keep_logs, deployment, logs)
        deployment.start()
        clients = stack.enter_context(
            workload.workload(deployment, plan.seed, plan.eventual, pause_ms, logs / "clients.log")
        )
        followers = [stack.enter_context(Follower(node)) for node in deployment.nodes]
        footprints = Footprints(deployment.nodes, logs / "footprints.log")
        faults = _cause_faults(plan, deployment, clients, footprints, logs / "faults.log")
        seconds = clients.ask("progress")["seconds"]
        eventually(lambda: clients.ask("stop"), "every client to be served", _RECOVERY_LIMIT_S)
        eventually(lambda: clients.ask("drain"), "write-behind to drain", _RECOVERY_LIMIT_S)
        report = clients.ask("check")
        deployment.leader_of("history").wait(_RECOVERY_LIMIT_S)
        problems, notes = check_history(deployment, followers)
        problems |= _problems(plan, len(deployment.nodes), report, logs)
        if drift := deployment.drift():
            problems["Redis differs from the database"] = drift
        for name, taken in sorted(deployment.slowest_takeovers.items()):
            notes.append(f"the slowest takeover of {name} took {taken:.2f} s")
            if taken > _TAKEOVER_LIMIT_S:
                problems[SLOW_TAKEOVER] = notes[-1]
        for trend in footprints.trends():
            notes.append(str(trend))
            if trend.grows:
                problems[f"{trend.what} grew"] = str(trend)
        return Outcome(seconds, faults, report["succeeded"], report["unknown"], problems, notes)


def _cause_faults(
    plan: Plan, deployment: Deployment, clients: Workload, footprints: Footprints, log: Path
) -> Counter[str]:
    """Paced by the clients' progress, so that the faults meet a system that is doing something."""
    kinds = set(plan.kinds or SETUPS[plan.setup]) - (RESTARTS if plan.soak_seconds else set())
    faults = [fault for fault in all_faults(deployment, clients, plan.seed) if fault.kind in kinds]
    done: Counter[str] = Counter()
    began = time.monotonic()

    def await_turn(shares: int) -> None:
        _await_served(deployment, clients, plan, shares)
        footprints.sample_until(began + plan.soak_seconds * shares / (plan.faults + 1))

    with log.open("w", buffering=1) as diary:

        def note(event: str) -> None:
            now = clients.ask("progress")
            print(f"{time.strftime('%T')} {now['seconds']:.3f} {now['served']} {event}", file=diary)

        for group, seconds in schedule(faults, plan.seed, plan.faults):
            await_turn(done.total() + 1)
            with ExitStack() as ongoing:
                for fault in group:
                    note(f"{fault.kind} ({fault.target})")
                    ongoing.enter_context(fault.begin())
                    done[fault.kind] += 1
                time.sleep(seconds)
            note("healed")
        await_turn(plan.faults + 1)
    return done


def _await_served(deployment: Deployment, clients: Workload, plan: Plan, shares: int) -> None:
    def served() -> bool:
        for number, node in enumerate(deployment.nodes):
            assert node.running, f"freshet {number} exited by itself with {node.process.wait()}"
        return bool(
            clients.ask("progress")["served"] * (plan.faults + 1) >= plan.operations * shares
        )

    eventually(served, "the gateways to serve the clients again", _RECOVERY_LIMIT_S)


def _problems(plan: Plan, gateways: int, report: Any, logs: Path) -> dict[str, str]:
    problems = {}
    for kind, violation in report["violations"].items():
        (logs / f"{kind}.log").write_text(violation["history"] + "\n")
        problems[kind] = f"{violation['count']} times, first in {violation['example']}"
    succeeded = report["succeeded"]
    if len(succeeded) < gateways * _KINDS_FOR_EACH_GATEWAY + _KINDS_BY_SQL or (
        min(succeeded.values()) < plan.operations * _LEAST_SHARE
    ):
        problems["too few operations of some kind succeeded"] = str(succeeded)
    return problems


def _keep_logs(deployment: Deployment, logs: Path) -> None:
    for server in [*deployment.database_servers, *deployment.redis_servers]:
        shutil.copy(server.log_file, logs / f"{server.name}-{server.port}.log")
    for number, node in enumerate(deployment.nodes):
        shutil.copy(node.log_file, logs / f"freshet-{number}.log")
