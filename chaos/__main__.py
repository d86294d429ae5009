"""./dev chaos"""

import argparse
import random
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import harness
from chaos.faults import KINDS
from chaos.gateless import build_gateless
from chaos.run import Outcome, Plan, run
from harness.freshet import BINARY


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev chaos",
        description="Checks Freshet's promises while servers are killed, paused, flushed and cut "
        "off. Exits with 1 if one is broken.",
    )
    parser.add_argument(
        "--database",
        action="append",
        choices=harness.ALL_DATABASES,
        metavar="SERVER",
        help=f"%(choices)s; may be repeated; default: {', '.join(harness.DEFAULT_DATABASES)}",
    )
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: random")
    parser.add_argument("--operations", type=int, default=100_000, help="default: %(default)s")
    parser.add_argument("--faults", type=int, default=36, help="default: %(default)s")
    parser.add_argument(
        "--only",
        action="append",
        choices=KINDS,
        metavar="FAULT",
        help="%(choices)s; may be repeated",
    )
    parser.add_argument("--eventual", action="store_true", help="read at that level: must fail")
    parser.add_argument("--no-gate", action="store_true", help="remove the gate: must fail")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    arguments = parser.parse_args()
    if min(arguments.seed, arguments.operations, arguments.faults) < 0:
        parser.error("--seed, --operations and --faults cannot be negative")
    return arguments


def show(outcome: Outcome) -> None:
    actions: Counter[str] = Counter()
    for name, count in outcome.succeeded.items():
        route, action = name.split(": ")
        if route == "SQL":
            actions["by SQL"] += count
        else:
            mode = "write-behind" if "behind" in route else "write-through"
            actions[f"{action}s" if "read" in action else mode] += count
    for title, counts in [("operations", actions), ("faults", outcome.faults)]:
        parts = ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()))
        print(f"  {counts.total():,} {title}: {parts}")
    print(f"  {outcome.unknown:,} more writes of unknown outcome; {outcome.seconds:.0f} s")
    for kind, example in outcome.problems.items():
        print(f"  FAILED, {kind}: {example}".replace("\n", "\n  "))
    if not outcome.problems:
        print("  every check passed")


def passes(engine: str, arguments: argparse.Namespace) -> bool:
    logs = Path(tempfile.mkdtemp(prefix="freshet-chaos-"))
    print(f"{engine}, seed {arguments.seed}; logs go to {logs}", flush=True)
    plan = Plan(
        engine,
        arguments.seed,
        arguments.operations,
        arguments.faults,
        kinds=arguments.only or KINDS,
        eventual=arguments.eventual,
        binary=build_gateless(logs) if arguments.no_gate else BINARY,
    )
    outcome = run(plan, logs)
    show(outcome)
    if not outcome.problems and not arguments.keep:
        shutil.rmtree(logs)
    return not outcome.problems


def main() -> int:
    arguments = parse_arguments()
    results = [passes(each, arguments) for each in arguments.database or harness.DEFAULT_DATABASES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
