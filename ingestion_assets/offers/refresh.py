"""Brings the config, and what the sweeps have stored, to the `offers` view."""

import json
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.offers.discounts import list_discounts, save_discounts
from ingestion_assets.offers.matching.groups import MatchRules
from ingestion_assets.offers.matching.store import SECONDS_TO_WAIT_FOR_A_FROZEN_RUN, match_meanwhile, update_matches
from ingestion_assets.offers.rates import MAX_FETCHED_AGE_DAYS, fetch_rates, save_typed_rates
from ingestion_assets.offers.tables import read_links
from resources.config.loader import Config, reload_config
from resources.config.settings import OffersSettings
from resources.database.engine import limit_idle_transactions
from resources.database.queries import query
from resources.errors import ConfigError
from resources.text import format_count, format_first_few
from resources.threads import run_in_background

_MOST_PRODUCTS_KEPT_BY_A_COMMAND = 100_000
_PRODUCTS_ALWAYS_REPORTED = 2000
_PRODUCTS_REPORTED_FOR_A_CHANGE = 10
_MATCHES_KEPT_AT_ONCE = 10_000
_LANES = 2
"""Connections that compare at once. PostgreSQL runs no INSERT in parallel by itself."""


def refresh_offers(engine: Engine, config: Config) -> None:
    """It costs a few queries if nothing has changed. An unreadable table of discounts puts its source in doubt."""
    save_terms(engine, config)
    fetch_rates(engine, config)
    try:
        rules = MatchRules.from_config(read_offers_settings(config))
    except ConfigError:
        rules = None  # The stored ones stand, and `list_warnings` says why.
    update_matches(engine, rules)
    with _begin(engine) as connection:
        connection.execute(query("matching/lock"))
        connection.execute(query("offers/forget_changed"))


def keep_offers(engine: Engine) -> int:
    """Compare and keep the matches that are not kept, and count them. The view is as true without this, but slower."""
    with engine.connect() as connection:
        match_ids = connection.scalars(query("offers/list_matches_to_keep")).all()

    def keep(lane: int) -> None:
        own = [match_id for match_id in match_ids if match_id % _LANES == lane]
        for start in range(0, len(own), _MATCHES_KEPT_AT_ONCE):
            with _begin(engine) as connection:
                connection.execute(query("offers/lock_lane"), {"lane": lane})
                connection.execute(query("offers/keep"), {"match_ids": own[start : start + _MATCHES_KEPT_AT_ONCE]})

    for kept in [run_in_background(partial(keep, lane)) for lane in range(_LANES)]:
        kept.result()
    return len(match_ids)


def keep_few_offers(engine: Engine) -> int:
    """For the end of a command, after which no `offers` asset may run. A large market is left to that asset."""
    return keep_offers(engine) if _has_at_most(engine, _MOST_PRODUCTS_KEPT_BY_A_COMMAND) else 0


def report_after_sweeps(engine: Engine, config: Config, sources: Collection[str]) -> tuple[list[str], list[str]]:
    """Keeps offers, and gives comparisons and warnings. A large source is read whole only if much has changed."""
    most = _PRODUCTS_ALWAYS_REPORTED + _PRODUCTS_REPORTED_FOR_A_CHANGE * keep_few_offers(engine)
    worth_reading = [name for name in config.sources if _has_at_most(engine, most, name)]
    comparisons = (describe_comparison(engine, name) for name in worth_reading if name in sources)
    return list(filter(None, comparisons)), list_warnings(engine, config, worth_reading)


@contextmanager
def keep_offers_current(engine: Engine, config: Config) -> Iterator[None]:
    """Around work that stores products or prices. What it stored before it failed is matched too."""
    save_terms(engine, config)
    try:
        with match_meanwhile(engine):
            yield
    except Exception:
        with suppress(SQLAlchemyError):
            refresh_offers(engine, reload_config(config))
        raise
    refresh_offers(engine, reload_config(config))  # A sweep may take hours, and must not bring back an older config.


def _has_at_most(engine: Engine, products: int, source: str | None = None) -> bool:
    with engine.connect() as connection:
        return bool(connection.scalar(query("offers/has_few_products"), {"most": products, "source": source}))


def read_offers_settings(config: Config) -> OffersSettings:
    """With the pairs of `offers.links` among `same` and `different`."""
    if not config.offers.links:
        return config.offers
    return read_links(config.environment.config_path.parent / config.offers.links.expanduser(), config.offers)


def save_terms(engine: Engine, config: Config) -> None:
    """Store what the config says of prices, and which partitions still compete."""
    offers = config.offers
    sources = [
        source.settings.model_dump(include={"own", "vat_rate", "price_type"})
        | {"source": name, "is_file": source.settings.connector == "file"}
        | {"max_age_days": source.settings.max_age_days or offers.max_age_days}
        for name, source in config.sources.items()
    ]
    is_fetched = offers.exchange_rates == "cbr"
    values = {
        "currency": offers.currency,
        "vat_rate": offers.vat_rate,
        "timezone": config.timezone.key,
        "max_rate_age_days": min(offers.max_age_days, MAX_FETCHED_AGE_DAYS) if is_fetched else offers.max_age_days,
        "rates_from": f"{offers.currency} {offers.rates_url}" if is_fetched else None,
        "partitions": [str(partition) for partition in config.partitions],
    }
    with _begin(engine) as connection:
        connection.execute(query("offers/lock_terms"))
        connection.execute(query("offers/save_terms"), values)
        connection.execute(query("offers/save_source_terms"), {"sources": json.dumps(sources, default=str)})
        save_typed_rates(connection, config)
        unreadable = []
        for source in config.sources.values():
            try:
                save_discounts(connection, source, offers.brand_aliases)
            except ConfigError:
                unreadable.append(source.name)
        connection.execute(query("offers/doubt_sources"), {"sources": unreadable})


def list_warnings(engine: Engine, config: Config, read_whole: Collection[str] | None = None) -> list[str]:
    """What the config asks for, and the offers do not get. Only the sources of `read_whole`, or all, are searched."""
    warnings = []
    with engine.connect() as connection:
        for name, source in config.sources.items():
            values, discounts = {"source": name}, {}
            try:
                discounts = list_discounts(source)
            except ConfigError as error:
                warnings.append(f"{name}: its offers are in doubt until its discounts can be read. {error}")
            if read_whole is not None and name not in read_whole:
                continue
            if discounts and (idle := connection.scalars(query("offers/list_idle"), values).all()):
                warnings.append(f"{name}: these discounts fit no product's list price: {format_first_few(idle)}.")
            if source.settings.price_type and connection.scalar(query("offers/lacks_price_type"), values):
                warnings.append(f"{name}: no price is of the type `{source.settings.price_type}`. Check `price_type`.")
        if failure := connection.scalar(query("offers/get_rates_failure")):
            warnings.append(f"No new exchange rates have come from offers.rates_url: {failure}.")
    try:
        read_offers_settings(config)
    except ConfigError as error:
        warnings.append(f"The earlier links and rules of matching stand. {error}")
    return warnings


def describe_comparison(engine: Engine, source: str) -> str | None:
    """How many of a source's offers can be compared, and why the rest cannot. None if there is no other source."""
    with engine.connect() as connection:
        counts = dict(connection.execute(query("offers/count_compared"), {"source": source}).tuples().all())
    if not counts:
        return None
    total, compared = sum(counts.values()), counts.pop(None, 0)
    reasons = format_first_few([f"{count:,}: {reason}" for reason, count in counts.items()])
    summary = f"{source}: {compared:,} of {format_count(total, 'offer')} can be compared."
    return f"{summary} Of the rest, {reasons}." if counts else summary


def _begin(engine: Engine) -> AbstractContextManager[Connection]:
    return limit_idle_transactions(engine, SECONDS_TO_WAIT_FOR_A_FROZEN_RUN).begin()
