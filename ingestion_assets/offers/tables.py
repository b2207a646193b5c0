"""The tables that a purchaser keeps by hand: discounts, and links between products."""

import io
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from pydantic import ValidationError

from resources.config.settings import OffersSettings
from resources.errors import ConfigError, SupplierError
from resources.formats.tables.csv import SAMPLE_ROWS, TextOptions
from resources.formats.tables.sheets import Header, find_header, open_sheets
from resources.formats.tables.vocabulary import keep_letters
from resources.formats.tables.workbooks import Cell, Row, ShownNumber, fill_merged, format_cell
from resources.settings.discounts import Discount

_MAX_BYTES = 20 * 2**20
_REMARK = (
    "|n|no|пп|nпп|номер|id|notes?|comments?|remarks?|description|описание|примечани.|комментари."
    "|договор.*|contract.*|менеджер|manager"
)
_DISCOUNT_TITLES = {
    "percent": "percent|процент|discount(percent|rate)?"
    "|(размер|процент|наша)?скидк[аи](подоговору|отпрайса|оттарифа|в|проц.*)?[0-9]*",
    "brand": "brand|manufacturer|maker|бр[еэ]нд|производитель|(торговая)?марка",
    "article_prefix": "(article)?prefix|article|(префикс|начало)(артикула)?|артикул(начинаетсяс|начинаетсяна)?",
    "from": "(valid)?from|start(date)?|(действует|дата)?[сc]|от|(дата)?начал[оа](действия)?",
    "to": "(valid)?(to|until)|end(date)?|(действует|дата)?[пд]о|(дата)?окончани[ея](действия)?",
    "attribute": "attributes?",
    "source": "source|supplier|поставщик",
    "remark": _REMARK,
}
_LINK_TITLES = {"same": "same", "different": "different", "kind": "kind|link|relation|rule|type|verdict|связь|тип"}
_KINDS = dict.fromkeys(("same", "да", "yes"), "same") | dict.fromkeys(("different", "нет", "no"), "different")
_ANY = ("", "-", "—", "*", "все", "all", "любой", "бессрочно")


def read_discounts(path: Path, source: str) -> dict[str, Discount]:
    """By where each is written. A column of no known meaning is an attribute, as ignoring it would widen its rules."""
    rules = {}
    for place, titles, row in _read_rows(path, _DISCOUNT_TITLES, "percent"):
        values: dict[str, object] = {}
        attribute: dict[str, str] = {}
        for title, cell in zip(titles, row, strict=False):
            field, text = _name_column(title, _DISCOUNT_TITLES), format_cell(cell).strip()
            if text.casefold() in _ANY or field == "remark":
                continue
            if field == "attribute":
                key, value = [*re.split("[:=]", text.strip("{}"), maxsplit=1), ""][:2]
                attribute[key.strip()] = value.strip()
            elif field is None:
                attribute[re.sub(r"^attributes?[.:] ?", "", title)] = text
            elif field in values:
                raise ConfigError(f"{place}: two columns give its `{field}`. Keep only the one that applies.")
            else:
                values[field] = _read_percent(cell, place) if field == "percent" else text
        is_heading = "percent" not in values and len(values) + len(attribute) <= 1
        if is_heading or keep_letters(str(values.pop("source", source))) != keep_letters(source):
            continue
        try:
            rules[place] = Discount.model_validate(values | {"attribute": attribute})
        except ValidationError as error:
            first = error.errors()[0]
            problem = first["msg"].removeprefix("Value error, ")
            raise ConfigError(f"{place}: {' '.join(map(str, first['loc'])) or 'the rule'}: {problem}.") from None
    if not rules:
        raise ConfigError(f"{path} has no discount for `{source}`. Add one, or name the source in its supplier column.")
    return rules


def _read_percent(cell: Cell, place: str) -> str:
    """A workbook keeps a cell that shows 25% as 0.25. A plain 0.25 may mean either."""
    if isinstance(cell, ShownNumber) and cell.is_percent:
        return str(cell * 100)
    if re.fullmatch(r"0[.,]0*[1-9]\d*", text := format_cell(cell).strip()):
        raise ConfigError(f"{place}: the discount {text} may be a share or a percentage. Write it with %, like 25%.")
    return text


def read_links(path: Path, settings: OffersSettings) -> OffersSettings:
    """The settings with the table's pairs. A row names its products as `source/sku`, and says `same` or `different`."""
    rules = {"same": list(settings.same), "different": list(settings.different)}
    for place, titles, row in _read_rows(path, _LINK_TITLES, None):
        cells = [
            (_name_column(title, _LINK_TITLES), text)
            for title, cell in zip(titles, row, strict=False)
            if (text := format_cell(cell).strip()) and not (title and re.fullmatch(_REMARK, keep_letters(title)))
        ]
        names = [text for _, text in cells if "/" in text]
        kinds = {_KINDS.get(text.casefold()) or field or "" for field, text in cells} & rules.keys()
        if len(kinds) != 1 or len(names) < 2:
            raise ConfigError(f"{place} is no link. Write it like: same;etm/7000101;iek/PX10-1")
        rules[kinds.pop()].append(names)
    try:
        return OffersSettings.model_validate(rules | {"brand_aliases": settings.brand_aliases})
    except ValidationError as error:
        raise ConfigError(f"{path}: a link {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def _name_column(title: str, patterns: Mapping[str, str]) -> str | None:
    letters = "percent" if title.strip() == "%" else keep_letters(title)
    return next((field for field, pattern in patterns.items() if re.fullmatch(pattern, letters)), None)


def _read_rows(path: Path, patterns: Mapping[str, str], needed: str | None) -> Iterator[tuple[str, list[str], Row]]:
    """The rows below the header, on each sheet with the `needed` column, or else from its first pair on."""

    def score(header: Header) -> float:
        fields = {_name_column(title, patterns) for title in header.titles if title}
        return len(fields) if needed in fields else 0

    try:
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
        if len(content) > _MAX_BYTES:
            raise ConfigError(f"{path} is over {_MAX_BYTES // 2**20} MiB. Save the table alone.")
        find = (lambda rows: find_header(rows, score)) if needed else (lambda rows: any(map(_is_pair, rows)))
        sheets = open_sheets(str(path), io.BytesIO(content), TextOptions(None, may_be_cut_off=False), find)
        tables = [(sheet.name, list(sheet.read_rows())) for sheet in sheets if not sheet.is_hidden]
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except SupplierError as error:
        raise ConfigError(str(error)) from None
    headers = [find_header(islice(rows, SAMPLE_ROWS), score) if needed else _find_pairs(rows) for _, rows in tables]
    if not any(headers):
        raise ConfigError(f"{path} has no {f'column `{needed}`' if needed else 'row with two products as source/sku'}.")
    for (name, rows), header in zip(tables, headers, strict=True):
        for number, row in enumerate(rows, 1):
            if header and number > header.last_row and any(format_cell(cell).strip() for cell in row):
                titles = header.titles + [""] * (len(row) - len(header.titles))
                yield f"{path.name}, {f'{name}, ' if len(tables) > 1 else ''}row {number}", titles, fill_merged(row)


def _is_pair(row: Row) -> bool:
    return sum("/" in format_cell(cell) for cell in row) > 1


def _find_pairs(rows: list[Row]) -> Header | None:
    first = next((number for number, row in enumerate(rows) if _is_pair(row)), None)
    return None if first is None else Header(first, rows[first - 1] if first else ())
