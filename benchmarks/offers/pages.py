"""Each page through the real server, beside the same page of a small market."""

import socket
import statistics
from collections.abc import Callable
from functools import partial

import httpx
from sqlalchemy import Engine

from benchmarks.harness import Report, require
from benchmarks.offers.market import Market
from benchmarks.sweeps.catalog import make_record
from ingestion_assets.offers.refresh import refresh_offers
from ingestion_assets.offers.search import update_index
from ingestion_assets.web.server import serve_health
from resources.config.loader import Config

FEW_PRODUCTS = 8000

_SAMPLES = 9
_MOST_SLOWDOWN = 2
_OF = "partition_id = (SELECT partition_id FROM ingest.partition WHERE (source, kind) = ('{}', 'commerce'))"
# A tenth of the prices of `bench` have risen. Every price of `near` is held, and `far` has a tenth in quarantine.
_TROUBLES = (
    f"""
    WITH moved AS (
        INSERT INTO ingest.price_version
            (id, valid_from, valid_to, is_active, amount, currency, on_request, vat_included)
        SELECT id, changed_at, now(), true, amount, currency, on_request, vat_included
        FROM ingest.price_row WHERE {_OF.format("bench")} AND mod(id, 10) = 0 RETURNING id
    )
    UPDATE ingest.price_row SET amount = amount + 1, changed_at = now() WHERE id IN (TABLE moved)
    """,
    f"""
    INSERT INTO ingest.staged_change (partition_id, is_held, entity, sku, part, cause, old_values, new_values, reason)
    SELECT partition_id, true, 'price', sku, price_type, 'sent',
           ingest.describe_price(r), ingest.describe_price(r), 'fell'
    FROM ingest.price_row r WHERE {_OF.format("near")}
    """,
    """
    INSERT INTO ingest.hold (partition_id, sweep_id, number, alert_number, rows, findings)
    SELECT partition_id, 1, 1, 1, count(*), '[]' FROM ingest.staged_change GROUP BY 1
    """,
    f"""
    INSERT INTO ingest.quarantined_record (partition_id, digest, sweep_id, listing, sku, reason, cause, payload)
    SELECT partition_id, id, 1, '', sku, 'no number', 'no number', to_jsonb(r)
    FROM ingest.price_row r WHERE {_OF.format("far")} AND mod(id, 10) = 0
    """,
)


def time_pages(market: Market, engine: Engine, config: Config) -> dict[str, float]:
    """It spoils the market, so it comes last."""
    for statement in _TROUBLES:
        market.database.execute(statement)
    refresh_offers(engine, config)
    update_index(engine)
    market.database.settle()
    record = make_record(market.swept // 800 * 400 + 4, day=0)
    order = "\n".join(f"{make_record(number * 4 + 2, day=0)['barcode']} 1" for number in range(50))
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        serve_health(config.environment, listener),
        httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=600, trust_env=False) as site,
    ):
        pages = {
            "status": ("/", "near/commerce"),
            "product": (f"/products/bench/{record['sku']}", "They are one product"),
            "search by article": (f"/products?q={record['article']}", "They are one product"),
            "search by words": ("/products?q=выключатель 2P 16А", "most like it"),
            "sources": ("/sources", "far"),
            "source with changes": ("/sources/bench", "Became"),
            "source with a hold": ("/sources/near", "fell"),
            "source with a quarantine": ("/sources/far", "no number"),
        }
        seconds = {name: _time(partial(site.get, path), words) for name, (path, words) in pages.items()}
        return seconds | {"quote of 50 lines": _time(partial(site.post, "/quote", data={"lines": order}), "50 of 50")}


def compare(seconds: dict[str, float], with_few: dict[str, float], report: Report) -> None:
    for name, taken in seconds.items():
        report.note(f"Page: {name}", f"{taken * 1000:,.0f} ms, or {with_few[name] * 1000:,.0f} ms")
        report.at_most(
            f"Its time beside that at {FEW_PRODUCTS:,} products", taken / with_few[name], _MOST_SLOWDOWN, "x"
        )


def _time(ask: Callable[[], httpx.Response], words: str) -> float:
    answers = [ask() for _ in range(_SAMPLES)]
    require(f"Pages that say `{words}`", sum(words in answer.text for answer in answers), _SAMPLES)
    return statistics.median(answer.elapsed.total_seconds() for answer in answers)
