"""Products that a line may mean. None is priced until the buyer writes it into the list."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ingestion_assets.offers.search import Product
from resources.redaction import printable

MOST_SUGGESTED = 3
_BETWEEN = " — "
_ONLY_IN_FULL = "write it with its source"


class Suggestion(NamedTuple):
    source: str
    sku: str
    brand: str | None
    article: str | None
    name: str | None

    def describe(self) -> str:
        """It starts with what the buyer writes to accept it."""
        parts = (f"{self.source}/{self.sku}", f"{self.brand or ''} {self.article or ''}", self.name or "")
        return _BETWEEN.join(filter(None, map(printable, parts)))


def choose_suggestions(products: Iterable[Product]) -> list[Suggestion]:
    """The first few, and one for all the suppliers of a product."""
    by_match: dict[int, Suggestion] = {}
    for each in products:
        by_match.setdefault(each.match_id, Suggestion(each.source, each.sku, each.brand, each.article, each.name))
    return list(by_match.values())[:MOST_SUGGESTED]


def format_suggestions(suggestions: Sequence[Suggestion], written: Collection[str | None]) -> str:
    """For a cell. A SKU that is already `written` in the row must not pass for the buyer's choice."""
    return "\n".join(each.describe() + (_BETWEEN + _ONLY_IN_FULL) * (each.sku in written) for each in suggestions)


def find_accepted(suggestions: str, written: str) -> str | None:
    """The `source/sku` of the one suggestion that the buyer has pasted, or whose SKU they have written."""
    found = set()
    for suggestion in suggestions.splitlines():
        key = suggestion.partition(_BETWEEN)[0]
        sku = "" if suggestion.endswith(_ONLY_IN_FULL) else key.partition("/")[2]
        if written and written in (suggestion, key, sku):
            found.add(key)
    return found.pop() if len(found) == 1 else None
