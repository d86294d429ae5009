"""An SVG of how each rate compares with its peer, or else with its limit."""

import math
from collections.abc import Sequence
from html import escape

from bench.figure import Figure

_LABELS, _PLOT, _ROW, _TOP = 400, 400, 17, 34
_LOWEST, _HIGHEST = -2, 4  # Powers of two.
_STYLE = """
  text { font: 11px sans-serif; fill: #1f2328 } line { stroke: #d0d7de } .ground { fill: #fff }
  .peer { fill: #0e8a94 } .limit { fill: #8c959f }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 } line { stroke: #30363d } .ground { fill: #0d1117 }
  }
"""


def _x(ratio: float) -> int:
    power = min(max(math.log2(ratio), _LOWEST), _HIGHEST)
    return round(_LABELS + _PLOT * (power - _LOWEST) / (_HIGHEST - _LOWEST))


def _text(x: int, y: int, text: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def chart(figures: Sequence[Figure]) -> str:
    """Of the rates that have a peer, and the five that are furthest from their limits."""
    rates = [figure for figure in figures if figure.unit.endswith("/s")]
    peers = [(f.freshet / f.peer.value, f.work, f.peer.name, "peer") for f in rates if f.peer]
    limits = [
        (f.freshet / f.limit.value, f.work, f.limit.name, "limit")
        for f in rates
        if f.limit and not f.peer
    ]
    bars = sorted(peers, reverse=True) + sorted(limits)[4::-1]
    width, height = _LABELS + _PLOT + 200, _TOP + _ROW * len(bars) + 8
    parts = [f'<rect class="ground" width="{width}" height="{height}"/>']
    for power in range(_LOWEST, _HIGHEST + 1):
        x = _x(2.0**power)
        parts.append(f'<line x1="{x}" x2="{x}" y1="{_TOP - 8}" y2="{height - 4}"/>')
        parts.append(_text(x, _TOP - 14, f"{2.0**power:g}x", "middle"))
    for row, (ratio, work, other, kind) in enumerate(bars):
        y, (left, right) = _TOP + _ROW * row, sorted((_x(1), _x(ratio)))
        parts.append(_text(_LABELS - 12, y + 10, work, "end"))
        parts.append(
            f'<rect class="{kind}" x="{left}" y="{y}" width="{right - left}" height="12"/>'
        )
        parts.append(_text(right + 6, y + 10, f"{ratio:.2g}x {other}"))
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">'
    return "\n".join([head, f"<style>{_STYLE}</style>", *parts, "</svg>\n"])
