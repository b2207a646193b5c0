"""Drafts the block for a spreadsheet or a CSV. The sheets that make one list are judged together."""

from collections.abc import Sequence
from dataclasses import replace
from typing import IO

from ingestion_assets.drafting.blocks import add_blocks
from ingestion_assets.drafting.columns import ColumnSample
from ingestion_assets.drafting.draft import Block, Draft
from ingestion_assets.drafting.roles import Roles, assign_roles
from ingestion_assets.drafting.sheets import SheetSample, has_titles, sample_sheet
from ingestion_assets.drafting.titles import read_price_title
from resources.errors import ConfigError
from resources.formats.tables.csv import TextOptions
from resources.formats.tables.sheets import open_sheets
from resources.formats.tables.vocabulary import simplify
from resources.formats.tables.workbooks import Row, format_cell, format_column
from resources.redaction import shorten
from resources.sources.file.table import find_columns_header, find_sheet
from resources.sources.file.table_rows import locate_column
from resources.sources.mapper_settings import Column
from resources.text import format_count, format_first_few

_Twins = dict[SheetSample, ColumnSample]
"""One column of the list, in each sheet that has it."""


def draft_table(draft: Draft, name: str, file: IO[bytes], encoding: str | None) -> None:
    opened = open_sheets(name, file, TextOptions(encoding), has_titles)
    visible = [sheet for sheet in opened if not sheet.is_hidden] or opened
    sheets = list(map(sample_sheet, [find_sheet(name, opened, draft.sheet)] if draft.sheet else visible))
    if not (keyed := [sheet for sheet in sheets if sheet.roles.key]):
        _draft_unknown(draft.source, name, [row for sheet in sheets for row in sheet.start])
        return
    main = _choose_main(keyed)
    if is_lettered := not _is_found(
        main, {column: Column.model_validate(column.spell()) for column in main.roles.used}
    ):
        for index, column in enumerate(main.columns):
            column.reference = {"column": format_column(index)}
        remark = "" if main.header_rows else "it has no titles, so columns go by their letters"
        draft.source.add("header_row", main.header_rows.stop, remark)
    group = _gather(main, keyed, is_lettered=is_lettered)
    while True:
        pooled = _pool(group)
        roles = assign_roles(list(pooled)) if group[1:] else main.roles
        used = {sample: Column.model_validate(sample.spell()) for sample in roles.used}
        twins = {sheet: {pooled[s][sheet]: used[s] for s in used if sheet in pooled.get(s, ())} for sheet in group}
        lost = [sheet for sheet in group if not _is_found(sheet, twins[sheet], list(used.values()))]
        if is_lettered or not (lost and group[1:]):
            break
        group = group[:-1] if lost == [main] else [sheet for sheet in group if sheet is main or sheet not in lost]

    others = [sheet for sheet in sheets if sheet not in group and any(sheet.start)]
    by_letter = any(column.column for column in used.values()) and len(group) + len(others) > 1
    if (
        by_letter
        or draft.sheet
        or any(find_columns_header(sheet.start, list(used.values()), None) for sheet in others)
        or (is_lettered and sheets[1:])
        or any(sheet.is_hidden and sheet.name == main.name for sheet in opened)
    ):
        draft.source.add("sheet", [sheet.name for sheet in group])
    if not draft.sheet:
        _note_other_sheets(draft, [sheet for sheet in others if _has_amounts(sheet)], group)
    if beside := sum(sheet.unread_rows for sheet in group):
        draft.unread_rows += beside
        draft.doubts.append(
            f"Not read: {format_count(beside, 'row')} above the header, or beside the table under other titles. "
            "Move them below the others, or to a sheet of their own."
        )
    if not main.header_rows:
        draft.doubts.append("The file has no titles, so each column was judged by its values alone. Check `fields`.")
    add_blocks(draft, roles, [note for sheet in group for note in sheet.notes])
    kept = {column for twins in pooled.values() for column in twins.values()}
    draft.left_out += [f"{c.label} of {sheet.name}" for sheet in group for c in sheet.roles.samples if c not in kept]


def _note_other_sheets(draft: Draft, others: list[SheetSample], group: list[SheetSample]) -> None:
    """The rows of one that repeats the list's products are not counted as lost."""
    keys = {key for sheet in group if sheet.roles.identifier for key in sheet.roles.identifier.filled}
    for sheet in others:
        own = sheet.roles.identifier
        draft.unread_rows += 0 if own and _repeats(own, keys) else sheet.priced_rows
        keys.update(own.filled if own else ())
    if others:
        listed = format_first_few([f"{sheet.name} ({format_count(sheet.size, 'row')})" for sheet in others], ", ", 10)
        draft.doubts.append(
            f"These sheets do not go on with the list, and each needs a source of its own: {listed}. "
            "Add each with --sheet."
        )


def _repeats(column: ColumnSample, keys: set[str]) -> bool:
    return len(keys.intersection(column.filled)) > 0.8 * column.distinct


def _has_amounts(sheet: SheetSample) -> bool:
    roles = sheet.roles
    has_amounts = roles.prices or roles.quantities or (roles.unknown_numbers and sheet.size > 10)
    return bool(has_amounts and (roles.key or any(each.holds_words or each.claim[0] for each in roles.samples)))


def _choose_main(sheets: list[SheetSample]) -> SheetSample:
    """The first that is about as long as any, of those that look most like a price list."""

    def judge(sheet: SheetSample) -> tuple[bool, ...]:
        return bool(sheet.roles.prices), bool(sheet.roles.quantities and not sheet.roles.prices), _has_amounts(sheet)

    best = [sheet for sheet in sheets if judge(sheet) == max(map(judge, sheets))]
    return next(sheet for sheet in best if 2 * sheet.size >= max(each.size for each in best))


def _gather(main: SheetSample, sheets: list[SheetSample], *, is_lettered: bool) -> list[SheetSample]:
    """The sheets that go on with its list. One that repeats most of it is another version, or for other buyers."""
    roles = main.roles
    assert roles.identifier
    group, keys = [main], set(roles.identifier.filled)
    for sheet in sheets:
        twins, own = _match(main, main.columns, sheet), sheet.roles
        if is_lettered:
            is_alike = sheet.header_rows == main.header_rows and len(sheet.columns) == len(main.columns)
            fits = is_alike and all(
                _find_role(sheet, sheet.columns[main.columns.index(c)]) == _find_role(main, c) for c in roles.used
            )
        else:
            amounts = [each for each in (*own.prices, *own.quantities) if each.is_titled or each in twins.values()]
            fits = bool(amounts or not (roles.prices or roles.quantities)) and own.identifier is not None
            fits = fits and any(column in twins for column in (roles.identifier, roles.others.get("name")))
            # A letter must mean the same in every sheet.
            fits = fits and _list_lettered(roles) <= set(twins) and _list_lettered(own) <= set(twins.values())
        if sheet is main or not fits or not own.identifier:
            continue
        is_special_offer = 3 * sheet.size < main.size and any(column in twins for column in roles.prices)
        listed = set(own.identifier.filled)
        is_a_copy = any(set(each.roles.identifier.filled) == listed for each in group if each.roles.identifier)
        if (is_special_offer and not is_a_copy) or not _repeats(own.identifier, keys):
            group.append(sheet)
            keys |= listed
    return group


def _list_lettered(roles: Roles) -> set[ColumnSample]:
    """The columns without a title that a list cannot do without."""
    needed = [*roles.key, roles.others.get("name"), *roles.prices, *roles.quantities]
    return {column for column in needed if column and not column.is_titled}


def _find_role(sheet: SheetSample, column: ColumnSample) -> object:
    roles = sheet.roles
    if column in roles.prices:
        return read_price_title(column.title)
    if column.claim[0] == "variant" and column is not roles.identifier:
        return "variant"
    found = [role for role, each in roles.others.items() if each is column and role != "article"]
    return found or ("sku" if column is roles.identifier else "quantity" if [column] == roles.quantities else None)


def _match(
    home: SheetSample, columns: Sequence[ColumnSample], sheet: SheetSample, taken: Sequence[ColumnSample] = ()
) -> dict[ColumnSample, ColumnSample]:
    """For columns of `home`, those of the other sheet that have the same title, or else the same role."""
    twins: dict[ColumnSample, ColumnSample] = {}
    free = [each for each in sheet.columns if each not in taken]
    by_title = {simplify(each.reference): each for each in free if each.is_titled}
    for column in columns:
        if column.is_titled and (twin := by_title.get(simplify(column.reference))):
            twins[column] = twin
    for column in columns:
        if column not in twins and (role := _find_role(home, column)):
            alike = [each for each in free if each not in twins.values() and _find_role(sheet, each) == role]
            alike = [e for e in alike if e.reference == column.reference or (e.is_titled and column.is_titled)]
            twins |= {column: alike[0]} if len(alike) == 1 else {}
    return twins


def _pool(sheets: list[SheetSample]) -> dict[ColumnSample, _Twins]:
    """Each column of the list, with the cells of all its sheets. One that goes by its letter must be in each."""
    if not sheets[1:]:
        return {column: {sheets[0]: column} for column in sheets[0].columns}
    columns: list[_Twins] = []
    taken: dict[SheetSample, list[ColumnSample]] = {sheet: [] for sheet in sheets}
    for place, home in enumerate(sheets):
        new = {column: {home: column} for column in home.columns if column not in taken[home]}
        for sheet in sheets[place + 1 :]:
            if any(column.is_titled for column in sheets[0].columns):
                found = _match(home, list(new), sheet, taken[sheet])
            else:
                found = dict(zip(new, sheet.columns, strict=False))
            for column, twin in found.items():
                new[column][sheet] = twin
                taken[sheet].append(twin)
        columns += new.values()
    pooled = {}
    for twins in columns:
        first, is_optional = next(iter(twins.values())), len(twins) < len(sheets)
        if first.is_titled or not is_optional:
            cells = [cell for s in sheets for cell in (twins[s].cells if s in twins else [""] * s.size)]
            titles = {simplify(twin.reference): twin.reference for twin in reversed(twins.values()) if first.is_titled}
            also = [title for title in reversed(titles.values()) if title != first.reference]
            pooled[replace(first, cells=cells, also=also, is_optional=is_optional)] = twins
    return pooled


def _is_found(sheet: SheetSample, own: dict[ColumnSample, Column], columns: list[Column] | None = None) -> bool:
    """Whether a sweep that looks for `columns` would find each of the sheet's `own` where it is, and no other."""
    columns = columns or list(own.values())
    header = find_columns_header(sheet.start, columns, None) if any(column.title for column in columns) else None
    if not header or header.last_row - 1 not in sheet.header_rows:
        return False
    places = {sheet.columns.index(sample): locate_column(header, column) for sample, column in own.items()}
    return (
        all(found[:1] == [index] for index, found in places.items())
        and len(set(map(len, places.values()))) == 1  # More than one each, where tables stand side by side.
        and not any(locate_column(header, column) for column in columns if column not in own.values())
    )


def _draft_unknown(source: Block, name: str, rows: Sequence[Row]) -> None:
    widest = max(rows, key=lambda row: sum(cell != "" for cell in row), default=())
    cells = [f"{format_column(i)}: {shorten(format_cell(cell), 30)}" for i, cell in enumerate(widest) if cell != ""]
    if not cells:
        raise ConfigError(f"{name} is empty. Check that it is the file that you meant.")
    catalog, commerce = Block(), Block()
    catalog.add("fields", {"sku": {"column": "A"}, "name": {"column": "B"}})
    commerce.add("fields", {"sku": {"column": "A"}, "price": {"column": "C"}})
    source.offer("header_row", 1, f"or 0 for none. No column holds codes or names. A row has {', '.join(cells[:20])}")
    source.offer("catalog", catalog, "name each column by its title or its letter")
    source.offer("commerce", commerce, "")
