"""Tells a CSV row that has lost a cell from one whose writer leaves out the empty cells at its end."""

import re
from collections.abc import Iterable, Sequence

from resources.formats.tables.cells import Row

_NUMBER = re.compile(r"\d[\d\s.,]*")
_USUAL_SHARE = 0.1


class ShortRows:
    def __init__(self, sample: Sequence[Row], width: int, details: Iterable[int]) -> None:
        """`sample` is the first rows below the header, and `details` are the columns that may hold words."""
        products = [row for row in sample if sum(cell != "" for cell in row) > 1]
        full = [row for row in products if len(row) >= width]
        self._width = width
        self._are_usual = len(products) - len(full) > max(1, _USUAL_SHARE * len(products))
        self._are_empty_cells_written = any(row[width - 1] == "" for row in full)
        self._wordy = [
            index
            for index in details
            if any(row[index] for row in full) and not any(_NUMBER.fullmatch(str(row[index])) for row in full)
        ]

    def has_lost_a_cell(self, row: Row) -> bool:
        if len(row) >= self._width or self._are_usual:
            return False
        return self._are_empty_cells_written or any(
            _NUMBER.fullmatch(str(row[index])) for index in self._wordy if index < len(row)
        )
