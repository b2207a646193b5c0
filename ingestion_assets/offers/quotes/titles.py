"""Which column of a buyer's list holds what: an order, a project's specification, a bill of materials or a quote."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from resources.errors import ConfigError
from resources.formats.tables.csv import SAMPLE_ROWS
from resources.formats.tables.sheets import SURE, Header, find_header
from resources.formats.tables.vocabulary import keep_letters, rank_title, simplify
from resources.formats.tables.workbooks import Row, format_cell, format_column, parse_column

FIELDS = ("barcode", "article", "quantity", "brand", "unit", "name", "type")
"""Those that a user can name. `type` is a specification's designation, which stands in for a missing article."""

Columns = dict[str, int]

_MAKER = r"(manufacturers?|manuf|mf[rg]|mfgr|maker)"
# They are matched against a title's letters and digits, and are surer than a price list's usual titles.
_OWN_TITLES = {
    "article": rf"{_MAKER}(part(number|num|no)?|pn|no|number)1?|mpn.{0, 20}|номердеталипроизводителя|herstellernummer",
    "quantity": r"(общ(ее)?|total)(кол(ичество|во)?|qty|quantity)(числоштук|шт)?",
    "brand": rf"{_MAKER}(name)?1?|(завод|фирма|предприятие)(изг|произв).*|завод|изготов\w{{0,5}}",
    "type": r"типмар.*|маркатип.*|типобозн.*",
    "position": r"поз|позиция",
    "designators": r"(ref(erence)?)?des(ignators?)?|refs|references|поз(иционное)?обозн.*",
    "footprint": r"footprint|package|value|comment",
    "not_fitted": r"dn[pif]|donot(populate|place|fit|install)|excludefrombom",
    "fitted": r"populated?|fitted",
}
# These count only where no usual title is found.
_LAST_TITLES = {
    "article": r"код(обор|прод|изд|матер).*|номеризделия",
    "quantity": r"коли(ч(ес?т?в?)?)?",
    "brand": r"поставщик(изготовитель|производитель)",
    "unit": r"един(ица|ицы)?(из.*)?",
    "name": r"наим.*|value|comment",
}
# A maker's article is known to every supplier, and a code perhaps only to the buyer.
_KNOWN_AS = {"article": ("article", "sku"), "quantity": ("order_quantity",)}
_SEVERAL_TITLES = re.compile(r"[;|\t]")
_AN_ARTICLE = re.compile(r"(?<!ean)(?<!ean-)\b\d", re.IGNORECASE)
_COLUMN_LETTERS = re.compile("[A-Z]{1,2}")
_UNIT_IN_TITLE = re.compile(r"[,(\s](к?м|кг|т|уп|тыс\.? ?шт|k?m|kg|t)\.?\)?$", re.IGNORECASE)

_OF_A_QUOTE = {field: field for field in ("article", "brand", "quantity", "unit", "sku", "status", "suggestions")} | {
    "name": "asked_name"
}


class Titles:
    def __init__(self, named: Mapping[str, str] | None = None) -> None:
        """`named` overrules: for each field, its column's title or letter, or nothing if the list lacks it."""
        self.named = dict(named or {})
        if unknown := self.named.keys() - FIELDS:
            raise ConfigError(f'A list has no field "{min(unknown)}". Name one of: {", ".join(sorted(FIELDS))}.')

    def find_header(self, rows: Iterable[Row]) -> Header | None:
        """The first row to name a product and a quantity, or else the one that names the most."""

        def score(header: Header) -> float:
            columns = self.read(header.cells)
            return SURE if "quantity" in columns else len(columns)

        return find_header(islice(rows, SAMPLE_ROWS), score)

    def read(self, row: Row) -> Columns:
        """The column of each field. Empty if the row is no header."""
        titles = [format_cell(cell) for cell in row]
        named = {field: _find_named(titles, title) for field, title in self.named.items() if title}
        if None in named.values():
            return {}
        found = {field: place for field, place in named.items() if place is not None}
        guessed = _assign_columns(titles, found.values())
        columns = {field: place for field, place in guessed.items() if field not in self.named} | found
        if any(simplify(titles[place]) == simplify(self.named[f]) for f, place in found.items() if place < len(titles)):
            return columns
        is_phrase = sum(map(bool, titles)) == 1 and has_loose_titles(row)
        seen = _assign_columns(titles).keys() if found else columns.keys()
        is_header = seen & {"article", "barcode"} or ("quantity" in seen and seen & {"name", "type"})
        is_lone_name = len(titles) == 1 and "name" in seen
        return columns if (is_header or is_lone_name) and not is_phrase else {}

    def read_letters(self) -> Columns:
        """For a list with no titles. Empty unless all the columns are named by their letters."""
        letters = {field: title for field, title in self.named.items() if title}
        if all(map(_COLUMN_LETTERS.fullmatch, letters.values())):
            return {field: parse_column(title) for field, title in letters.items()}
        return {}

    def list_doubts(self, row: Row) -> Iterator[str]:
        titles, columns = [format_cell(cell) for cell in row], self.read(row)
        if not columns.keys() & {"quantity", "designators"} and len(titles) > len(columns):
            yield "No column is titled Quantity, so each line is quoted for 1. Name it with --column quantity=TITLE."
        for field in ("article", "quantity"):
            if field in columns and field not in self.named and "suggestions" not in columns:
                ranks = [rank[0] for place, title in enumerate(titles) if (rank := _rank(title, field))]
                if len(ranks) > 1 and ranks.count(0) != 1:
                    letter, title = format_column(columns[field]), " ".join(titles[columns[field]].split())
                    yield f'Several columns could be the {field}. It was read from {letter}, "{title}".'


def has_loose_titles(row: Row) -> bool:
    """Whether the row names a quantity and another field, even in one cell, as `Артикул Количество` does."""
    cells = [format_cell(cell) for cell in row if cell != ""]
    columns = _assign_columns(cells[0][:200].split() if len(cells) == 1 else cells)
    return "quantity" in columns and len(columns) > 1


def lacks_product_title(row: Row) -> bool:
    """Whether the row is a header, though no title in it is known to name the product."""
    titles = [format_cell(cell) for cell in row if cell != ""]
    return len(titles) > 3 and "quantity" in _assign_columns(titles)


def find_unit(title: str) -> str:
    """The unit in a title such as `Quantity, km`. `pcs` is passed over, as lists say that whatever they hold."""
    return found[1] if (found := _UNIT_IN_TITLE.search(title[:200].strip())) else ""


def _find_named(titles: list[str], title: str) -> int | None:
    simple = list(map(simplify, titles))
    if simplify(title) in simple:
        return simple.index(simplify(title))
    return parse_column(title) if _COLUMN_LETTERS.fullmatch(title) else None


def _assign_columns(titles: list[str], taken: Iterable[int] = ()) -> Columns:
    if set(_OF_A_QUOTE.values()) <= set(titles):
        return {field: titles.index(title) for field, title in _OF_A_QUOTE.items()}
    free = {place: title for place, title in enumerate(titles) if title and place not in set(taken)}
    letters = {keep_letters(title): place for place, title in free.items()}
    columns: Columns = {}
    if "reference" in letters and any(_rank(title, "footprint") for title in free.values()):
        columns["designators"] = letters["reference"]
    for field in (*FIELDS, "position", "designators", "not_fitted", "fitted"):
        ranked = [(rank, p) for p, title in free.items() if p not in columns.values() and (rank := _rank(title, field))]
        if ranked:
            columns.setdefault(field, min(ranked)[1])
    if "type" in columns and "поставщик" in letters:  # The newer standard form has the maker under this title.
        columns.setdefault("brand", letters["поставщик"])
    return columns


def _rank(title: str, field: str) -> tuple[int, ...]:
    """Lower is surer. Empty for an unsuitable title: one with digits is an article, one with a delimiter is several."""
    title = title[:200].partition("(")[0]
    letters = keep_letters(title)
    if _SEVERAL_TITLES.search(title) or not letters:
        return ()
    is_many = title.count(",") > 3 or (field == "name" and "," in title)
    if field in _OWN_TITLES and not is_many and re.fullmatch(_OWN_TITLES[field], letters):
        return (0, 0)
    if field not in FIELDS[:-1] or (field not in ("quantity", "unit") and _AN_ARTICLE.search(title)):
        return ()
    if field in ("quantity", "unit") or "," not in title:
        for order, known_as in enumerate(_KNOWN_AS.get(field, (field,)), 1):
            if (rank := rank_title(title, known_as)) is not None:
                return (order, rank)
    is_last = field in _LAST_TITLES and re.fullmatch(_LAST_TITLES[field], letters)
    return (3, 0) if is_last and (field == "name" or not is_many) else ()
