"""What IEK says of how a product is counted and sold.

The migration that added these fields fills them in for older rows by the same rules, so an upgrade adds no history.
"""

import re
from decimal import Decimal
from typing import Any

from resources.formats.expressions import pick

_COUNT = re.compile(r"[1-9][0-9]{0,8}(\.[0-9]{1,6})?")


def read_packing(record: dict[str, Any]) -> dict[str, Any]:
    """A value of another shape is passed over: it stays in `attributes`."""
    individual = pick(record, "LogisticParameters.individual")
    quantity = _read_count(pick(individual, "quantity"))
    multiple = _read_count(record.get("order_multiplicity"))
    # Goods that are ordered by whole packs' worth, such as 305 m of cable, are counted and priced by the unit.
    is_priced_by_unit = quantity and quantity > 1 and multiple and multiple % quantity == 0
    return {
        "unit": _read_text(pick(individual, "unit")),
        "barcode": _read_text(pick(individual, "barcode")),
        "pack_size": None if is_priced_by_unit else quantity,
        "order_multiple": multiple,
    }


def _read_count(value: Any) -> Decimal | None:
    return Decimal(str(value)) if _COUNT.fullmatch(str(value)) else None


def _read_text(value: Any) -> str | None:
    return str(value).strip(" ") or None if type(value) in (str, int) else None
