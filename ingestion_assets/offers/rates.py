"""Exchange rates by date: typed in the config, or fetched from the Bank of Russia."""

import json
from datetime import date, datetime, time
from decimal import Decimal

import httpx
from sqlalchemy import Connection, Engine

from resources.config.loader import Config
from resources.database.queries import query
from resources.errors import SupplierError
from resources.formats.xml import as_list, parse_document

MAX_FETCHED_AGE_DAYS = 14
"""The bank sets no rate over the New Year holidays, which last up to 12 days."""

_TIMEOUT_SECONDS = 10


def save_typed_rates(connection: Connection, config: Config) -> None:
    """A rate with no date holds from when it is first seen."""
    if (typed := config.offers.exchange_rates) == "cbr":
        return
    assert isinstance(typed, dict)
    rates = [
        (currency, day, rate)
        for currency, given in typed.items()
        for day, rate in (given.items() if isinstance(given, dict) else [(None, given)])
    ]
    _save(connection, config, rates, is_fetched=False)


def fetch_rates(engine: Engine, config: Config, day: date | None = None) -> None:
    """Today's are asked for once a day, and again soon after a failure. Until then the stored rates stand, and age."""
    if config.offers.exchange_rates != "cbr":
        return
    today = datetime.now(config.timezone).date()
    with engine.begin() as connection:
        if not (day or connection.scalar(query("offers/claim_rates_request"))):
            return
    rates, failure = [], None
    try:
        rates = _ask_bank(config, day or today)
    except httpx.HTTPStatusError as error:
        failure = f"it answered with the status {error.response.status_code}"
    except httpx.HTTPError as error:
        failure = f"it did not answer ({type(error).__name__})"
    except (SupplierError, LookupError, TypeError, ValueError, ArithmeticError):
        failure = f"its answer is not the Bank of Russia's daily XML with a rate for {config.offers.currency}"
    with engine.begin() as connection:
        _save(connection, config, rates, is_fetched=True)
        if not day:
            connection.execute(query("offers/note_rates_failure"), {"failure": failure})


def _ask_bank(config: Config, day: date) -> list[tuple[str, date | None, Decimal]]:
    """Its rates are in roubles, each for `Nominal` units. `Date` is the day from which they hold."""
    url = httpx.URL(config.offers.rates_url).copy_merge_params({"date_req": f"{day:%d/%m/%Y}"})
    reply = httpx.get(url, timeout=_TIMEOUT_SECONDS, follow_redirects=True).raise_for_status()
    document = parse_document(reply.content)["ValCurs"]
    since = date(*map(int, reversed(document["@Date"].split("."))))
    roubles = {"RUB": Decimal(1)} | {
        entry["CharCode"]: Decimal(entry["Value"].replace(",", ".")) / Decimal(entry["Nominal"])
        for entry in as_list(document["Valute"])
    }
    ours = roubles.pop(config.offers.currency or "")
    return [(currency, since, round(rate / ours, 12)) for currency, rate in roubles.items() if rate > 0]


def _save(
    connection: Connection, config: Config, rates: list[tuple[str, date | None, Decimal]], *, is_fetched: bool
) -> None:
    rows = [
        {"currency": currency, "valid_from": day and datetime.combine(day, time.min, config.timezone), "rate": rate}
        for currency, day, rate in rates
    ]
    values = {"rates": json.dumps(rows, default=str), "to_currency": config.offers.currency, "is_fetched": is_fetched}
    if config.offers.currency:
        connection.execute(query("offers/save_rates"), values)
