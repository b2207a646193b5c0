"""Finds the row of titles in a buyer's list, and what each column holds."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from resources.formats.tables.cells import Row, format_cell, format_column
from resources.formats.tables.delimited import SAMPLE_ROWS
from resources.sources.file.tables.titles import rank_title, simplify

# What the buyer wants, from the surest title to the least sure. A price list's titles are about what is in stock.
_QUANTITY_TITLES = (
    re.compile(r"(кол(ичество|во)?)?(к|для|в)?заказ[уае]?(ать)?(шт)?|order(ed)?(qty|quantity)|(qty|quantity)toorder"),
    re.compile(r"(кол(ичество|во)?|кво|кількість|qty|quantity|qnty|menge|anzahl)(шт|штук|ед|pcs|needed|required)?"),
    re.compile(r"(количество|колво|qty|quantity)(?!.*(упак|склад|мест|pack|stock|box)).*|потребность.*|нужно|count"),
)
_UNIT_IN_TITLE = re.compile(r"[,(\s](к?м|кг|т|уп|тыс\.? ?шт|k?m|kg|t)\.?\)?$", re.IGNORECASE)


class ListHeader(NamedTuple):
    number: int
    titles: Row
    columns: dict[str, int]

    @property
    def unit(self) -> str:
        """As in `Quantity, km`. Lists say `pcs` there whatever they hold."""
        title = format_cell(self.titles[self.columns["quantity"]]) if "quantity" in self.columns else ""
        return found[1] if (found := _UNIT_IN_TITLE.search(title[:200].strip())) else ""


def find_header(rows: Iterable[Row]) -> ListHeader | None:
    """The first row to name a product and a quantity, or else the one that names the most. A heading may name one."""
    headers = [header for pair in enumerate(islice(rows, SAMPLE_ROWS), 1) if (header := read_header(*pair))]
    fullest = max(headers, key=lambda header: len(header.columns), default=None)
    return next((header for header in headers if "quantity" in header.columns), fullest)


def read_header(number: int, row: Row) -> ListHeader | None:
    columns = _assign_columns(row)
    is_header = columns.keys() & {"article", "barcode"} and not (
        sum(cell != "" for cell in row) == 1 and has_loose_titles(row)
    )
    return ListHeader(number, row, columns) if is_header else None


def has_loose_titles(row: Row) -> bool:
    """Whether it names a quantity among other things, be it in words with only spaces between them."""
    cells = [format_cell(cell) for cell in row if cell != ""]
    columns = _assign_columns(cells[0][:200].split() if len(cells) == 1 else cells)
    return "quantity" in columns and len(columns) > 1


def _assign_columns(row: Row) -> dict[str, int]:
    columns: dict[str, int] = {}
    for field in ("barcode", "article", "quantity", "brand", "unit", "name"):
        if best := [place for place in _list_candidates(row, field) if place not in columns.values()]:
            columns[field] = best[0]
    return columns


def _list_candidates(row: Row, field: str) -> list[int]:
    """The places of the titles that suit the field, the best first."""
    ranked = [(rank, place) for place, cell in enumerate(row) if cell and (rank := _rank(format_cell(cell), field))]
    return [place for _, place in sorted(ranked)]


def _rank(title: str, field: str) -> tuple[int, ...]:
    """Empty if the title does not suit. One with digits is an article, and one with a delimiter is several titles."""
    title = title[:200].partition("(")[0]
    if re.search(
        r"[;|\t]" if field in ("quantity", "unit") else r"[;|\t,]|(?<!ean)(?<!ean-)\b\d", title, re.IGNORECASE
    ):
        return ()
    if field == "quantity":
        letters = re.sub(r"[\W_]", "", simplify(title))
        return tuple(rank for rank, pattern in enumerate(_QUANTITY_TITLES) if pattern.fullmatch(letters))[:1]
    # A maker's article is known to every supplier, and a code perhaps only to the buyer.
    for order, known_as in enumerate(("article", "sku") if field == "article" else (field,)):
        if (rank := rank_title(title, known_as)) is not None:
            return (order, rank)
    return ()


def list_doubts(header: ListHeader) -> Iterator[str]:
    if "quantity" not in header.columns and len(header.titles) > len(header.columns):
        yield "No column is titled Quantity, so each line is quoted for 1."
    for field in ("article", "quantity"):
        if field in header.columns and len(_list_candidates(header.titles, field)) > 1:
            place = header.columns[field]
            title = " ".join(format_cell(header.titles[place]).split())
            yield f'Several columns could be the {field}. It was read from {format_column(place)}, "{title}".'
