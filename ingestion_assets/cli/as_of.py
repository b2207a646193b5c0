"""`ingest export --as-of`: what a view showed at a past moment."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, column, null, or_, select, table

from ingestion_assets.offers.past import OFFER_VIEWS, recall_offers
from resources.config.loaded import Config
from resources.errors import ConfigError

_HISTORIES = {
    "products": "product_history",
    "prices": "price_history",
    "price_breaks": "price_break_history",
    "stock": "stock_history",
}


def read_moment(text: str, config: Config | None) -> datetime:
    """A date alone is the end of that day. A moment that has not come is now."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ConfigError(
            f"--as-of `{text}` is not a time. Write it like 2026-03-01, 2026-03-01T09:00 or 2026-03-01T09:00+03:00."
        ) from None
    with suppress(ValueError):
        moment = datetime.combine(date.fromisoformat(text.strip()), time.max)
    zone = moment.tzinfo or (config.timezone if config else UTC)
    now = datetime.now(zone)
    moment = min(moment.replace(tzinfo=zone), now)
    if config and (days := config.operations.settings.retention.history_days) and moment < now - timedelta(days):
        raise ConfigError(
            f"History is kept for {days:g} days (retention.history_days), so rows of {moment:%Y-%m-%d} may be gone. "
            "Choose a later time, or restore a backup."
        )
    return moment


def recall(connection: Connection, view: str, views: Mapping[str, Collection[str]], moment: datetime) -> FromClause:
    """The view's rows at that moment, under its own name and columns. A column that has no history is null."""
    if view in OFFER_VIEWS:
        recall_offers(connection, moment)
        return table(view, *map(column, views[view]), schema="pg_temp")
    with_spans = [name for name, columns in views.items() if "valid_from" in columns]
    name = _HISTORIES.get(view, view)
    if name not in with_spans:
        raise ConfigError(
            f"`{view}` has no past. --as-of is for {', '.join([*_HISTORIES, *OFFER_VIEWS, *with_spans])}."
        )
    history = table(name, *map(column, views[name]), schema="ingest").c
    values: dict[str, ColumnElement[Any]] = {"changed_at": history.valid_from, **dict(history.items())}
    return (
        select(*(values.get(title, null()).label(title) for title in views[view]))
        .where(history.valid_from <= moment, or_(history.valid_to.is_(None), history.valid_to > moment))
        .subquery(view)
    )
