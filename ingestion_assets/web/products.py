"""The search for products, and a product's page."""

from itertools import cycle

from starlette.responses import Response

from ingestion_assets.offers.comparison import USUAL_DAYS, read_comparison
from ingestion_assets.offers.search import search_matches
from ingestion_assets.web.charts import draw_steps
from ingestion_assets.web.visit import Visit

MOST_FOUND = 50

_SPANS = {7: "7 days", 30: "30 days", USUAL_DAYS: f"{USUAL_DAYS} days", 365: "A year", 36_500: "All"}
_SERIES_STYLES = [f"series-{number}" for number in range(8)]


def search(visit: Visit) -> Response:
    """A code that means one product leads straight to it."""
    text = visit.get("q").strip()
    matches = search_matches(visit.engine, text, MOST_FOUND) if text else []
    if len(matches) == 1 and (first := matches[0][0]).way != "likeness":
        return _show(visit, first.source, first.sku)
    return visit.render("products.html", text=text, matches=matches, is_cut=sum(map(len, matches)) == MOST_FOUND)


def show_product(visit: Visit) -> Response:
    return _show(visit, visit.get("source"), visit.get("sku"))


def _show(visit: Visit, source: str, sku: str) -> Response:
    days = next((days for days in _SPANS if days == visit.get_number("days")), USUAL_DAYS)
    if not (comparison := read_comparison(visit.engine, source, sku, days)):
        return visit.render("products.html", 404, text=sku, missing_from=source)
    prices, stock, zone = comparison.trace_prices(), comparison.trace_stock(), visit.config.timezone
    names = [offer.label for offer in comparison.offers] + [name for series in prices.values() for name in series]
    styles = dict(zip(dict.fromkeys(names), cycle(_SERIES_STYLES)))
    charts = [draw_steps(title, series, styles, zone) for title, series in prices.items()]
    charts += [draw_steps(title, series, styles, zone, from_zero=True) for title, series in stock.items()]
    return visit.render("product.html", comparison=comparison, charts=charts, days=days, spans=_SPANS)
