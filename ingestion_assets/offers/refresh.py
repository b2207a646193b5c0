"""Brings the config, and what the sweeps have stored, to the `offers` view."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.offers.matching.groups import MatchRules
from ingestion_assets.offers.matching.store import SECONDS_TO_WAIT_FOR_A_FROZEN_RUN, match_meanwhile, update_matches
from resources.config.loader import Config, reload_config
from resources.database.engine import limit_idle_transactions
from resources.database.queries import query


def refresh_offers(engine: Engine, config: Config) -> None:
    """It costs a few queries if nothing has changed."""
    save_terms(engine, config)
    update_matches(engine, MatchRules.from_config(config.offers))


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


def save_terms(engine: Engine, config: Config) -> None:
    """Store the rates, and which partitions still compete."""
    vat_rates = {name: source.settings.vat_rate for name, source in config.sources.items()}
    values = {
        "currency": config.offers.currency,
        "exchange_rates": json.dumps(config.offers.exchange_rates, default=str),
        "vat_rate": config.offers.vat_rate,
        "vat_rates_by_source": json.dumps(vat_rates, default=str),
        "partitions": [str(partition) for partition in config.partitions],
    }
    with limit_idle_transactions(engine, SECONDS_TO_WAIT_FOR_A_FROZEN_RUN).begin() as connection:
        connection.execute(query("offers/save_terms"), values)
