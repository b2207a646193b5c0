"""Lays out charts. Places are percentages of the plot, so that it fits any width while its text keeps its size."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal
from itertools import pairwise
from math import ceil, floor
from typing import NamedTuple

from ingestion_assets.offers.comparison import Steps
from resources.text import format_decimal

_GRID_STEPS = 4
_LEAST_BARS = 12
_LEAST_HEIGHT = 1.5
"""Of a bar, so that three held rows show beside a first load."""


class Mark(NamedTuple):
    """A line from one point to the other, or a bar between them."""

    x1: float
    y1: float
    x2: float
    y2: float
    style: str
    title: str = ""


class Chart(NamedTuple):
    title: str
    grid: list[tuple[float, str]]
    ends: tuple[str, str]
    legend: Mapping[str, str]
    """Each series' style."""
    lines: Sequence[Mark] = ()
    bars: Sequence[Mark] = ()


class _Scale:
    """From a round number to a round number."""

    def __init__(self, low: Decimal, high: Decimal, least_step: Decimal = Decimal(0)) -> None:
        if low == high:
            low, high = (low - abs(low) / 10, high + abs(high) / 10) if low else (low, Decimal(1))
        rough = max((high - low) / _GRID_STEPS, least_step)
        step = next(step for n in (1, 2, 5, 10) if (step := Decimal(n).scaleb(rough.adjusted())) >= rough)
        self._ticks = [step * n for n in range(floor(low / step), ceil(high / step) + 1)]

    def place(self, value: Decimal | int) -> float:
        return round(float(100 * (self._ticks[-1] - value) / (self._ticks[-1] - self._ticks[0])), 2)

    def list_grid(self) -> list[tuple[float, str]]:
        return [(self.place(tick), format_decimal(tick)) for tick in self._ticks]


def draw_steps(
    title: str, series: Mapping[str, Steps], styles: Mapping[str, str], zone: tzinfo, *, from_zero: bool = False
) -> Chart:
    points = [point for steps in series.values() for point in steps]
    values = [value for _, value in points if value is not None] + [Decimal(0)] * from_zero
    scale, start, end = _Scale(min(values), max(values)), min(at for at, _ in points), max(at for at, _ in points)

    def place(moment: datetime) -> float:
        return round(100 * ((moment - start) / (end - start or timedelta(seconds=1))), 2)

    def trace(name: str) -> Iterator[Mark]:
        for (at, value), (until, following) in pairwise(series[name]):
            if value is not None:
                y, hint = scale.place(value), f"{name}: {format_decimal(value)} from {_format_moment(at, zone)}"
                yield Mark(place(at), y, place(until), y, styles[name], hint)
                if following is not None:
                    yield Mark(place(until), y, place(until), scale.place(following), styles[name])

    ends = (_format_moment(start, zone), _format_moment(end, zone))
    lines = [mark for name in series for mark in trace(name)]
    return Chart(title, scale.list_grid(), ends, {name: styles[name] for name in series}, lines)


def draw_bars(
    title: str, stacks: Sequence[tuple[datetime, Mapping[str, int]]], styles: Mapping[str, str], zone: tzinfo
) -> Chart:
    """One bar for each moment, evenly spaced, with its parts stacked."""
    highest = max(sum(parts.values()) for _, parts in stacks)
    scale, width, bars = _Scale(Decimal(0), Decimal(highest), Decimal(1)), 100 / len(stacks), []
    half = 0.35 * 100 / max(len(stacks), _LEAST_BARS)
    for number, (at, parts) in enumerate(stacks):
        middle, bottom = (number + 0.5) * width, 100.0
        for name, count in [part for part in parts.items() if part[1] > 0] or [("changes", 0)]:
            top = bottom - max(100 - scale.place(count), _LEAST_HEIGHT)
            hint = f"{_format_moment(at, zone)}: {count:,} {name}"
            bars.append(Mark(middle - half, top, middle + half, bottom, styles.get(name, "idle"), hint))
            bottom = top
    ends = (_format_moment(stacks[0][0], zone), _format_moment(stacks[-1][0], zone))
    return Chart(title, scale.list_grid(), ends, styles, bars=bars)


def _format_moment(moment: datetime, zone: tzinfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}"
