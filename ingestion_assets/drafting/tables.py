"""Drafts the block for a spreadsheet or a CSV."""

from collections.abc import Sequence
from itertools import islice
from typing import IO

from ingestion_assets.drafting.columns import ColumnSample, add_catalog, add_commerce, assign_roles
from ingestion_assets.drafting.draft import Block, Key
from resources.errors import ConfigError
from resources.formats.tables.csv import SAMPLE_ROWS, TextOptions
from resources.formats.tables.sheets import Header, find_header, open_sheets
from resources.formats.tables.vocabulary import count_usual_titles, is_total, rank_title
from resources.formats.tables.workbooks import Row, Sheet, format_cell, format_column
from resources.redaction import shorten
from resources.sources.file.table import find_columns_header
from resources.sources.mapper_settings import Column

_SAMPLE_ROWS = 100_000
_MAX_COLUMNS = 200
_SAMPLE_CELLS = 1_000_000


def draft_table(source: Block, name: str, file: IO[bytes], encoding: str | None) -> None:
    sheets = open_sheets(name, file, TextOptions(encoding), _guess_header)
    starts = [(sheet, list(islice(sheet.read_rows(), SAMPLE_ROWS))) for sheet in sheets if not sheet.is_hidden]
    headed = [(sheet, rows, header) for sheet, rows in starts if (header := _guess_header(rows))]
    if not headed:
        return _draft_unknown(source, name, [row for _, rows in starts for row in rows])
    sheet, start, header = headed[0]
    samples = _sample_columns(sheet, header)
    roles = assign_roles(samples)
    if not roles.sku:
        return _draft_unknown(source, name, start[header.last_row - 1 :])
    used = [*roles.sku, *roles.prices[:1], *roles.quantities, *roles.others.values()]
    columns = [Column(title=sample.reference) for sample in used if isinstance(sample.reference, str)]
    fitting = [other.name for other, rows in starts if find_columns_header(rows, columns, None)]
    if len(fitting) > 1:
        source.add("sheet", sheet.name)
        source.offer("sheet", fitting, "in place of the line above: all these have the columns")
    notes = [" ".join(map(format_cell, row)) for row in start[: header.last_row - 1]]
    if roles.prices:  # The cell below its title may go on with it. The rest of that row may be a product's.
        index = samples.index(roles.prices[0])
        notes += [format_cell(cell) for row in start[header.last_row :][:1] for cell in row[index : index + 1]]
    unmapped = [sample.title for sample in (*roles.prices[1:], *roles.overlapping) if isinstance(sample.reference, str)]
    ignore = Key("ignore", unmapped, "or a change of these amounts would be a change of the product")
    add_catalog(source, roles, *[ignore] * bool(unmapped))
    return add_commerce(source, roles, notes, has_warehouses=True)


def _guess_header(rows: Sequence[Row]) -> Header | None:
    """The first of the rows that have the most usual titles. The row below joins it if it names further prices."""
    rows = [row[:_MAX_COLUMNS] for row in rows]
    best = find_header(rows, lambda header: max(count_usual_titles(header.titles) - 1, 0))
    if best and best.last_row < len(rows):
        below = rows[best.last_row]
        new_titles = [format_cell(lower) for upper, lower in zip(best.titles, below, strict=False) if not upper]
        if any(rank_title(title, "price") is not None for title in new_titles):
            return Header(best.last_row + 1, best.cells, below)
    return best


def _sample_columns(sheet: Sheet, header: Header) -> list[ColumnSample]:
    """Headings and totals are left out, since they would make a column of articles look like one of names."""
    width = len(header.titles)
    rows = islice(sheet.read_rows(), header.last_row, header.last_row + min(_SAMPLE_ROWS, _SAMPLE_CELLS // width))
    spelt = [[format_cell(cell).strip() for cell in row[:width]] + [""] * (width - len(row)) for row in rows]
    products = [row for row in spelt if sum(map(bool, row)) > 1 and not is_total(row)]
    return [
        ColumnSample(title, _refer(header, index), [row[index] for row in products])
        for index, title in enumerate(header.titles)
    ]


def _refer(header: Header, index: int) -> str | dict[str, str]:
    """By its title, unless it has none of its own, or the config would take part of it for a variable."""
    title = header.titles[index]
    is_unique = len(header.find(title)) == 1
    return title if is_unique and title.isprintable() and "${" not in title else {"column": format_column(index)}


def _draft_unknown(source: Block, name: str, rows: Sequence[Row]) -> None:
    widest = max(rows, key=lambda row: sum(cell != "" for cell in row), default=())
    cells = [f"{format_column(i)}: {shorten(format_cell(cell), 30)}" for i, cell in enumerate(widest) if cell != ""]
    if not cells:
        raise ConfigError(f"{name} is empty. Check that it is the file that you meant.")
    catalog, commerce = Block(), Block()
    catalog.add("fields", {"sku": {"column": "A"}, "name": {"column": "B"}})
    commerce.add("fields", {"sku": {"column": "A"}, "price": {"column": "C"}})
    source.offer("header_row", 1, f"or 0 for none. No usual titles were found. A row has {', '.join(cells[:20])}")
    source.offer("catalog", catalog, "name each column by its title or its letter")
    source.offer("commerce", commerce, "")
