"""./dev chaos"""

import argparse
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import harness
from chaos import network, workload
from chaos.faults import KINDS, RESTARTS, SETUPS
from chaos.gateless import build_gateless
from chaos.run import SOAK_LEAST_RATE, SOAK_SECONDS_PER_FAULT, Outcome, Plan, run
from harness.freshet import BINARY


def duration(text: str) -> int:
    found = re.fullmatch(r"(\d+)([smh])", text)
    seconds = int(found[1]) * {"s": 1, "m": 60, "h": 3600}[found[2]] if found else 0
    if seconds < 60:
        raise argparse.ArgumentTypeError("write 1m or longer, in s, m or h")
    return seconds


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
    parser.add_argument("--faults", type=int, help="default: 36, or in a soak one each 20 s")
    parser.add_argument(
        "--setup", choices=SETUPS, default="plain", help="each has its own faults; default: plain"
    )
    parser.add_argument(
        "--soak",
        type=duration,
        default=0,
        metavar="DURATION",
        help="such as 1h: so long at a low rate, in place of --operations, and with no restart of"
        " Freshet; fails if its memory or descriptors grow",
    )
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
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.faults is None:
        arguments.faults = arguments.soak // SOAK_SECONDS_PER_FAULT or 36
    if min(arguments.seed, arguments.operations, arguments.faults) < 0:
        parser.error("--seed, --operations and --faults cannot be negative")
    for kind in arguments.only or []:
        if kind not in SETUPS[arguments.setup]:
            setup = next(name for name, kinds in SETUPS.items() if kind in kinds)
            parser.error(f"{kind} needs --setup {setup}")
        if arguments.soak and kind in RESTARTS:
            parser.error(f"{kind} would hide a leak: leave it out of a soak")
    if arguments.soak:
        arguments.operations = arguments.soak * SOAK_LEAST_RATE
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
    for note in outcome.notes:
        print(f"  {note}")
    for kind, example in outcome.problems.items():
        print(f"  FAILED, {kind}: {example}".replace("\n", "\n  "))
    if not outcome.problems:
        print("  every check passed")


def passes_in_isolation(engine: str, seed: int) -> bool:
    """Runs this command again for one database, with a network of its own."""
    workload.build()  # It may need to download.
    again = [sys.executable, "-m", "chaos", *sys.argv[1:], f"--seed={seed}", f"--inside={engine}"]
    return subprocess.call(["setpriv", "--pdeathsig=SIGKILL", *network.ISOLATED, *again]) == 0


def passes(engine: str, arguments: argparse.Namespace) -> bool:
    if arguments.setup == "partitions" and not arguments.inside:
        return passes_in_isolation(engine, arguments.seed)
    logs = Path(tempfile.mkdtemp(prefix="freshet-chaos-"))
    print(f"{engine}, seed {arguments.seed}; logs go to {logs}", flush=True)
    plan = Plan(
        engine,
        arguments.seed,
        arguments.operations,
        arguments.faults,
        setup=arguments.setup,
        kinds=arguments.only or (),
        soak_seconds=arguments.soak,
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
    engines = [arguments.inside] if arguments.inside else arguments.database
    results = [passes(each, arguments) for each in engines or harness.DEFAULT_DATABASES]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
