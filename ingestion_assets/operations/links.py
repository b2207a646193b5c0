"""Where each page is, below `status_url`. Alerts, checks and the pages themselves link by these."""

from urllib.parse import quote, urlencode

from ingestion_assets.offers.movements import Period

PRODUCTS, SOURCES, CODES, DELIVERIES = "/products", "/sources", "/codes", "/deliveries"


def to_source(name: str, section: str | None = None) -> str:
    return f"{SOURCES}/{quote(name, safe='')}" + (f"#{section}" if section else "")


def to_movements(name: str, period: Period) -> str:
    return f"{to_source(name)}?from={period.first}&to={period.last}#changes"


def to_product(source: str, sku: str) -> str:
    is_lost_in_a_path = sku in (".", "..") or not sku.isprintable()
    return f"{PRODUCTS}/{quote(source, safe='')}/{'?sku=' * is_lost_in_a_path}{quote(sku, safe='')}"


def to_delivery(import_id: int) -> str:
    return f"{DELIVERIES}/{import_id}"


def to_code(cis: str) -> str:
    return f"{CODES}?{urlencode({'q': cis})}"
