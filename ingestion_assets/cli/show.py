"""`ingest show`."""

from collections.abc import Iterator
from datetime import tzinfo
from typing import Annotated

import typer

from ingestion_assets.cli.console import connect, find_environment
from ingestion_assets.offers.comparison import MOST_OFFERS, USUAL_DAYS, Comparison, Offer, read_comparison
from ingestion_assets.offers.search import search_matches
from resources.config.loader import load_config
from resources.errors import ConfigError
from resources.redaction import printable, shorten
from resources.text import format_age, format_decimal, format_time

_MOST_FOUND = 50
_STEPS_SHOWN = 10


def show_product(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="An article, a SKU, source/sku, a barcode or a name.")],
    days: Annotated[int, typer.Option(min=1, max=36_500, help="How much history.")] = USUAL_DAYS,
) -> None:
    config, text = load_config(find_environment()), printable(text)
    with connect(config.environment) as engine:
        source, _, sku = text.partition("/")
        named = read_comparison(engine, source, sku, days)  # The search finds no retired product.
        matches = [] if named else search_matches(engine, text, _MOST_FOUND)
        exact = [read_comparison(engine, p.source, p.sku, days) for p, *_ in matches if p.way != "likeness"]
    if comparisons := list(filter(None, (named, *exact))):
        print("\n\n\n".join("\n".join(_describe(each, config.timezone)) for each in comparisons))
    elif matches:
        print("No product has that code. These are the most like it; give one's source/sku to see its offers.")
        for first, *_ in matches:
            print(" ", printable(f"{first.source}/{first.sku}: {first.brand or ''} {first.name or ''}"))
    else:
        raise ConfigError(f'No product is like "{shorten(text, 80)}". Check it, or try a few words of the name.')


def _describe(comparison: Comparison, zone: tzinfo) -> Iterator[str]:
    product = comparison.product
    yield _line(0, product.name or product.sku)
    yield _line(0, ", ".join(filter(None, (product.brand, product.article, product.barcode))))
    for offer in comparison.offers:
        yield ""
        yield from _describe_offer(offer)
    yield ""
    if comparison.has_more:
        yield f"These are its first {MOST_OFFERS} offers. The view `offers` has them all."
    yield _line(0, comparison.describe_match())
    for other in comparison.near_misses:
        yield _line(0, f"Kept apart from {other.source}/{other.sku}: {other.reason}")
    if comparison.is_cut:
        yield f"It changed so often that its history is shown only from {format_time(comparison.since)}."
    for title, series in (comparison.trace_prices() | comparison.trace_stock()).items():
        yield ""
        yield _line(0, title)
        for name, (*steps, _) in series.items():
            yield _line(1, name + f" (the last {_STEPS_SHOWN} of {len(steps):,})" * (len(steps) > _STEPS_SHOWN))
            for at, value in steps[-_STEPS_SHOWN:]:
                yield _line(2, f"{at.astimezone(zone):%Y-%m-%d %H:%M}: {format_decimal(value)}")


def _describe_offer(offer: Offer) -> Iterator[str]:
    verdict = offer.standing + ", cheapest" * offer.is_cheapest
    yield _line(0, f"{offer.label}: {' '.join(offer.describe_unit_price()).strip()} ({verdict})")
    yield _line(1, f"{offer.product.sku}: {offer.product.name or 'no name'}")
    if offer.remark:
        yield _line(1, offer.remark)
    for name, value in (*offer.list_working(), ("Stock", offer.describe_stock())):
        yield _line(1, f"{name}: {value}")
    yield from (_line(2, f"{name}: {quantity}") for name, quantity in offer.list_warehouses())
    yield from (_line(1, f"Also {name}: {amount}") for name, amount in offer.list_other_prices())
    if offer.row and offer.row.as_of:
        yield _line(1, f"Price as of {format_time(offer.row.as_of)} ({format_age(offer.row.as_of)})")


def _line(depth: int, text: str) -> str:
    return "  " * depth + printable(text)
