"""A source's page: what is held, its sweeps, what it changed in a period, and its quarantine."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec
from sqlalchemy import Row
from starlette.responses import Response

from ingestion_assets.offers.movements import MOST_IN_A_SHEET, SORTS, Period, read_movements, write_movements
from ingestion_assets.operations.problems.review import Review, read_last_review
from ingestion_assets.operations.problems.rules.holds import find_holds
from ingestion_assets.sweeps.summary import SweepSummary
from ingestion_assets.web.charts import Chart, draw_bars
from ingestion_assets.web.status import judge_sweep, list_problems, list_rows
from ingestion_assets.web.visit import PageError, Visit, send_workbook
from resources.database.queries import query
from resources.errors import ConfigError
from resources.redaction import shorten
from resources.text import format_count

MOST_WEIGHED = 2000
"""Of a period's changes, unless the visitor asks for them all. It bounds the page's time."""

_SWEEPS_LISTED = 8
_SWEEPS_CHARTED = 40
_SWEEP_STYLES = {"added": "well", "changed": "busy", "retired": "notice", "quarantined": "warning", "held": "error"}


def list_sources(visit: Visit) -> Response:
    by_source: dict[str, list[object]] = {name: [] for name in visit.config.sources}
    for row in list_rows(read_last_review(visit.engine, visit.config)):
        by_source.setdefault(row.status.partition.source, []).append(row)
    return visit.render("sources.html", by_source=by_source)


def show_source(visit: Visit) -> Response:
    # The hold's number is read before its rows, so that no approval covers a row that could not be seen.
    name, review = _find_source(visit)
    sweeps = visit.read_stretch("sweeps", "pages/list_sweeps", _SWEEPS_LISTED, source=name, kind=None)
    held = visit.read_stretch("held", "pages/list_held", source=name)
    problems = [p for p in list_problems(review) if p.subject.partition("/")[0] == name and p.kind != "held"]
    return visit.render(
        "source.html",
        name=name,
        rows=(rows := [row for row in list_rows(review) if row.status.partition.source == name]),
        has_several=len({row.status.partition.credential for row in rows}) > 1,
        problems=problems,
        hold=next((problem for problem in find_holds.find(review.overview) if problem.subject == name), None),
        held=held._replace(rows=[(row, _measure_change(row)) for row in held.rows]),
        sweeps=sweeps._replace(rows=[(row.credential, _read_sweep(row)) for row in sweeps.rows]),
        judge_sweep=judge_sweep,
        sum_up=_sum_up,
        charts=list(_chart_sweeps(visit, name)),
        quarantine=visit.read_stretch("quarantine", "pages/list_quarantined", source=name),
        changes=_read_changes(visit, name),
    )


def download_changes(visit: Visit) -> Response:
    name, period = _find_source(visit)[0], _read_period(visit)
    movements = read_movements(visit.engine, visit.config, name, period, shown=MOST_IN_A_SHEET)
    return send_workbook(f"{name} {period}", lambda path: write_movements(path, name, period, movements))


def _find_source(visit: Visit) -> tuple[str, Review]:
    """One that has left the config is found while it has data."""
    name, review = visit.get("name"), read_last_review(visit.engine, visit.config)
    if all(status.partition.source != name for status in review.overview.partitions):
        raise PageError(404, f"There is no source “{shorten(name, 80)}”", "It may have been renamed. See Sources.")
    return name, review


def _read_period(visit: Visit) -> Period:
    try:
        last = date.fromisoformat(visit.get("to")) if visit.get("to") else datetime.now(visit.config.timezone).date()
        return Period(date.fromisoformat(visit.get("from")), last) if visit.get("from") else Period.of_week(last)
    except (ValueError, OverflowError):
        raise ConfigError("That is no period. Write each day like 2026-03-31.") from None


def _read_changes(visit: Visit, name: str) -> dict[str, object]:
    """A mistake in the period must not hide the rest of the page."""
    today, stretch = datetime.now(visit.config.timezone).date(), visit.choose_stretch("changes")
    shortcuts = {days: Period(today - timedelta(days=days - 1), today) for days in (1, 7, 30, 90)}
    most = None if visit.get("all") else MOST_WEIGHED
    try:
        period = _read_period(visit)
        found = read_movements(
            visit.engine, visit.config, name, period, shown=stretch.size + 1, offset=stretch.offset, most=most
        )
    except ConfigError as error:
        return {"mistake": str(error), "period": shortcuts[7], "shortcuts": shortcuts}
    choices = (visit.get("show"), *(sort for sort in ("raised", "lowered", *SORTS) if found.counts[sort]), "raised")
    sort = next(choice for choice in choices if choice in SORTS)
    return {
        "mistake": None,
        "period": period,
        "shortcuts": shortcuts,
        "found": found,
        "sorts": SORTS,
        "sort": sort,
        "stretch": stretch.fill(found.rows[sort]),
        "most_in_a_sheet": MOST_IN_A_SHEET,
    }


def _measure_change(held: Row[Any]) -> str | None:
    if held.field not in ("amount", "quantity"):
        return None
    try:
        ratio = Decimal(held.new_value or "") / Decimal(held.old_value or "")
        return f"×{ratio:,.0f}" if ratio >= 10 else f"÷{1 / ratio:,.0f}" if 0 < 10 * ratio <= 1 else f"{ratio - 1:+.2%}"
    except (InvalidOperation, ZeroDivisionError):
        return None


def _read_sweep(row: Row[Any]) -> SweepSummary:
    return msgspec.convert(row.sweep, SweepSummary)


def _sum_up(sweep: SweepSummary) -> str:
    if sweep.state != "complete" or sweep.message:
        return sweep.message or sweep.describe_progress()
    counts = ", ".join(f"{count:,} {part}" for part in _SWEEP_STYLES if (count := getattr(sweep, part)))
    read = f"{format_count(sweep.records, 'record')} read; " if sweep.records else ""
    return f"{read}{counts or 'no change'}. {sweep.shortfall or ''}"


def _chart_sweeps(visit: Visit, name: str) -> Iterator[Chart]:
    for kind, title in (("catalog", "Products, in each sweep"), ("commerce", "Prices and stock, in each sweep")):
        with visit.engine.connect() as connection:
            values = {"source": name, "kind": kind, "offset": 0, "limit": _SWEEPS_CHARTED}
            sweeps = list(map(_read_sweep, connection.execute(query("pages/list_sweeps"), values)))
        if stacks := [(s.started_at, {part: getattr(s, part) for part in _SWEEP_STYLES}) for s in reversed(sweeps)]:
            yield draw_bars(title, stacks, _SWEEP_STYLES, visit.config.timezone)
