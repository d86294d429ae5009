"""Measured figures, and the table that shows them."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Reference:
    """What something other than Freshet did with the same work, in the same run."""

    name: str
    value: float


@dataclass(frozen=True)
class Target:
    rule: str
    bound: float
    at_most: bool = False

    def is_met_by(self, value: float) -> bool:
        return value <= self.bound if self.at_most else value >= self.bound


@dataclass(frozen=True)
class Figure:
    work: str
    unit: str
    freshet: float
    peer: Reference | None = None
    limit: Reference | None = None
    target: Target | None = None

    def cells(self) -> list[str]:
        references = [
            f"{_number(each.value)} ({each.name})" if each else ""
            for each in (self.peer, self.limit)
        ]
        verdict = ["", ""]
        if target := self.target:
            verdict = [
                f"{'≤' if target.at_most else '≥'} {_number(target.bound)} ({target.rule})",
                "yes" if target.is_met_by(self.freshet) else "**no**",
            ]
        return [self.work, self.unit, _number(self.freshet), *references, *verdict]


def markdown_table(figures: Sequence[Figure]) -> str:
    header = ["Work", "Unit", "Freshet", "Peer", "Limit", "Target", "Met"]
    rows = [figure.cells() for figure in figures]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, row, widths)) + " |"
        for row in [header, ["-" * width for width in widths], *rows]
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
