"""Freshet's memory and descriptors over a soak, and whether they grow."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import Freshet

_SAMPLE_INTERVAL_S = 2.0
# What may be added to the sum of both processes: they trade roles, and the allocator settles.
_SLACK = {"memory in MB": 4.0, "descriptors": 8.0}
_SLACK_SHARE = 0.05


@dataclass(frozen=True)
class Trend:
    what: str
    quarters: list[float]  # The median of each quarter of the run.

    @classmethod
    def of(cls, what: str, samples: Sequence[float]) -> "Trend":
        cuts = [len(samples) * n // 4 for n in range(5)]
        return cls(what, [median(samples[cuts[n] : cuts[n + 1]]) for n in range(4)])

    @property
    def grows(self) -> bool:
        """The first quarter is for warming up."""
        return self.quarters[3] > self.quarters[1] * (1 + _SLACK_SHARE) + _SLACK[self.what]

    def __str__(self) -> str:
        return f"{self.what}, by quarter: " + ", ".join(f"{each:.1f}" for each in self.quarters)


class Footprints:
    """Each line of `log` is a time, and each process's memory and descriptors."""

    def __init__(self, processes: Sequence[Freshet], log: Path) -> None:
        self._processes = processes
        self._log = log
        self._samples: dict[str, list[float]] = {what: [] for what in _SLACK}

    def sample_until(self, deadline: float) -> None:
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, _SAMPLE_INTERVAL_S))
            now = [_footprint(each.process.pid) for each in self._processes]
            for samples, values in zip(self._samples.values(), zip(*now, strict=True), strict=True):
                samples.append(sum(values))
            with self._log.open("a") as log:
                print(time.strftime("%T"), *(f"{mb:.1f} {count}" for mb, count in now), file=log)

    def trends(self) -> list[Trend]:
        return [Trend.of(what, samples) for what, samples in self._samples.items() if samples]


def _footprint(pid: int) -> tuple[float, int]:
    """Memory is what no file backs, whether it is resident or swapped out."""
    sizes = re.findall(r"(?:RssAnon|VmSwap):\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert sizes, "Freshet has exited by itself"
    return sum(map(int, sizes)) / 1024, len(list(Path(f"/proc/{pid}/fd").iterdir()))
