"""A column of an unknown table or list: what its title claims, and what its values are like."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from statistics import median
from typing import Any

from ingestion_assets.drafting.titles import read_claim, shows
from resources.errors import BadRecordError
from resources.formats.tables.vocabulary import is_row_number, rank_title
from resources.sources.values import (
    parse_price,
    read_price,
)

MEASURED_CELLS = 1000

_CODE = re.compile(r"(?=.*\d)\S{1,30}( \S{1,8})?|[A-Z][A-Z_/.-]{1,29}")
_LETTER = re.compile(r"[^\W\d_]")
_LINK = re.compile(r"https?://|\d{4}-\d\d-\d\d|\d\d\.\d\d\.\d{4}$")


@dataclass(eq=False)
class ColumnSample:
    """A table's column, or a key of some records."""

    titles: Sequence[str]
    """One from each row of the header that has one, from the top."""
    reference: Any
    """How `fields` names it."""
    cells: list[str]
    """One for each row, empty ones too."""
    heading: str = ""
    """A title to its left that may stand over it too."""
    also: Sequence[str] = ()
    """Its titles in other sheets."""
    is_optional: bool = False
    """Some sheets lack it."""

    @property
    def is_titled(self) -> bool:
        return isinstance(self.reference, str)

    def spell(self, **details: Any) -> dict[str, Any]:
        """In full, as a table's config has a column."""
        own = {"title": self.reference} if self.is_titled else self.reference
        return (
            dict(own | {key: value for key, value in (("also", self.also), ("optional", self.is_optional)) if value})
            | details
        )

    def write(self, **details: Any) -> Any:
        """As briefly as the config can have it."""
        return self.spell(**details) if details or self.also or self.is_optional else self.reference

    @property
    def title(self) -> str:
        return " ".join(filter(None, [self.heading, *self.titles]))

    @property
    def label(self) -> str:
        return " ".join(self.titles) or f"column {self.reference['column']}"

    @cached_property
    def claim(self) -> tuple[str | None, int]:
        return read_claim(self.titles, self.heading)

    @cached_property
    def filled(self) -> list[str]:
        return list(filter(None, self.cells))

    @cached_property
    def distinct(self) -> int:
        return len(set(self.filled))

    @cached_property
    def spread(self) -> list[str]:
        """Filled cells from all over the file, few enough to look at closely."""
        return self.filled[:: len(self.filled) // MEASURED_CELLS + 1]

    @cached_property
    def numbers(self) -> list[Decimal]:
        return [number for cell in self.spread if (number := read_amount(cell)) is not None]

    @property
    def usual_number(self) -> Decimal:
        return median(self.numbers or [Decimal(0)])

    def measure(self, test: Callable[[str], object]) -> float:
        """The share of its filled cells that pass."""
        return sum(bool(test(cell)) for cell in self.spread) / len(self.spread) if self.spread else 0

    def is_read_by(self, parse: Callable[[str], object]) -> bool:
        """One cell that is not would put its whole row in quarantine."""
        with suppress(BadRecordError):
            for cell in set(self.filled):
                parse(cell)
            return True
        return False

    def follows(self, price: "ColumnSample") -> bool:
        """Whether it is near that price in row after row, as the price rises and falls: another level of it."""
        rows = islice(zip(self.cells, price.cells, strict=True), None, None, len(self.cells) // MEASURED_CELLS + 1)
        pairs = [(own, other) for row in rows if (own := read_amount(row[0])) and (other := read_amount(row[1]))]
        amounts, ratios = sorted(other for _, other in pairs), [float(own / other) for own, other in pairs]
        if len(set(amounts)) < 4 or amounts[-1 - len(amounts) // 10] < 2 * amounts[len(amounts) // 10]:
            return False
        usual = median(ratios)
        return 0.4 < usual < 2.5 and sum(0.8 < ratio / usual < 1.25 for ratio in ratios) > 0.85 * len(ratios)

    @property
    def holds_codes(self) -> bool:
        return self.measure(_CODE.fullmatch) > 0.8 and self.measure(_LINK.match) < 0.5

    @cached_property
    def signs(self) -> list[str | None]:
        """For each of its amounts, the currency that the cell names."""
        return [read_price(cell)[1] for cell in self.spread if read_amount(cell)]

    @property
    def holds_money(self) -> bool:
        return sum(map(bool, self.signs)) > len(self.spread) / 2

    @property
    def holds_words(self) -> bool:
        return self.measure(_LETTER.search) > 0.5 and self.measure(_LINK.match) < 0.5

    @property
    def holds_prices(self) -> bool:
        """Many may be "on request". Formulas that were never calculated count, so that a sweep names that fault."""
        return len(self.numbers) > 0.1 * len(self.spread) or self.measure(lambda cell: cell.startswith("=")) > 0.5

    @property
    def is_amount(self) -> bool:
        """Whether it changes with prices or stock."""
        words = [*self.titles, *self.title.split()]
        return any(rank_title(word, role) is not None for word in words for role in ("price", "quantity")) and (
            self.claim[0] in ("price", "quantity") or (self.claim[0] == "other" and self.holds_prices)
        )

    @property
    def is_stable(self) -> bool:
        """Whether a product is likely to have the same cell in the next list, so that it can be part of a key."""
        is_number = len(self.numbers) > len(self.spread) / 2 or self.measure(lambda cell: "%" in cell) > 0.5
        if is_number and self.claim[0] in (None, "other") and (not self.claim[0] or shows(self.title, "not a price")):
            return False
        return not (
            self.claim[0] == "quantity"
            or (is_number and self.is_amount)
            or self.counts_rows
            or self.measure(_LINK.match)
        )

    @property
    def counts_rows(self) -> bool:
        numbers = [int(cell) for cell in self.filled[:MEASURED_CELLS] if cell.isdecimal() and len(cell) < 7]
        steps = sum(after - before == 1 for before, after in pairwise(numbers))
        is_titled = any(map(is_row_number, self.titles)) and not (self.holds_codes and not numbers)
        return is_titled or (numbers[:1] == [1] and steps > 0.6 * min(len(self.filled) - 1, MEASURED_CELLS))


@lru_cache(maxsize=4096)
def read_amount(cell: str) -> Decimal | None:
    """A number above 0, as a price may be written."""
    for separator in ".," if len(cell) < 40 else "":
        with suppress(BadRecordError):
            return parse_price(read_price(cell)[0], "price", separator).number or None
    return None
