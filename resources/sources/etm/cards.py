"""A product's unit, barcode and smallest pack. They are only on its card, which costs a request and is asked once."""

from decimal import Decimal
from typing import Any
from urllib.parse import quote

from resources.errors import SupplierError
from resources.formats.expressions import pick
from resources.formats.xml import as_list
from resources.http.client import HttpClient
from resources.sources.details import DetailRequest, Details
from resources.sources.memory import Memory
from resources.sources.values import parse_positive, parse_text

_BY_ETM_CODE = {"type": "etm"}


def build_cards(http: HttpClient, memory: Memory) -> Details:
    def plan(record: dict[str, Any]) -> DetailRequest | None:
        code = str(record.get("id")).strip()
        return DetailRequest(f"card {code}", 0, lambda: _ask(http, code)) if code.isdecimal() else None

    return Details(memory, concurrency=1, max_age_days=None, plan=plan)


def read_card(card: dict[str, Any]) -> dict[str, str | Decimal | None]:
    return {
        "unit": parse_text(card.get("unit"), "gdsUnitName"),
        "barcode": parse_text(card.get("barcode"), "barcodes"),
        "order_multiple": parse_positive(card.get("min_pack"), "minPack"),
    }


def _ask(http: HttpClient, code: str) -> dict[str, Any]:
    """Only what we read is kept, as a whole card is several kilobytes."""
    path = f"goods/{quote(code, safe='')}"
    data = pick(http.request(path, _BY_ETM_CODE).document, "data")
    card = pick(data, "rows[0]") or data
    if not isinstance(card, dict):
        raise SupplierError(f"ETM's reply for the card of {code} has no `data`.")
    unit = pick(card, "gdsUnitName || edizm")
    if not unit:
        unit = pick(http.request(f"{path}/remains", _BY_ETM_CODE).document, "data.UnitName")
    return {
        "unit": unit,
        "barcode": _find_barcode(pick(card, "barcodes || add_info_card.barcodes")),
        "min_pack": pick(card, "minPack || add_info_card.minPack || min_cnt"),
    }


def _find_barcode(barcodes: Any) -> str | None:
    """The shape of an entry is unknown. Several barcodes may be those of boxes too, so only a lone one is taken."""
    entries = as_list(barcodes)
    values = {str(v) for entry in entries for v in (entry.values() if isinstance(entry, dict) else [entry])}
    found = [value for value in values if value.isdecimal() and len(value) in (8, 12, 13, 14)]
    return found[0] if len(found) == 1 else None
