"""Drafts `catalog` and `commerce` from the roles of the columns."""

import re
from collections.abc import Sequence
from typing import Any

from ingestion_assets.drafting.columns import ColumnSample, read_amount
from ingestion_assets.drafting.draft import Block, Draft, Key
from ingestion_assets.drafting.prices import add_prices, name_columns
from ingestion_assets.drafting.roles import Roles
from resources.redaction import shorten
from resources.text import format_first_few

_DECIMAL_COMMA = re.compile(r"[\d\s.]+,(\d\d?|\d{4,})")
_DECIMAL_POINT = re.compile(r"[\d\s,]+\.(\d\d?|\d{4,})")
_PRICE_DETAILS = {"min_quantity": "min_quantity", "order_multiple": "order_multiple", "vat rate": "vat_rate"}


def start_block(kind: str) -> Block:
    block = Block()
    block.offer("cron", "0 2 * * *" if kind == "catalog" else "0 * * * *", "when to sweep")
    return block


def add_blocks(draft: Draft, roles: Roles, notes: Sequence[str] = (), shared: Sequence[Key] = ()) -> None:
    """`notes` are the lines around a table, which may name the currency or the VAT. Any other source has `shared`
    keys in both blocks, such as `records`.
    """
    commerce = _draft_commerce(draft, roles, notes, shared)
    fields = _draft_catalog_fields(roles)
    read = list(_list_references([fields, commerce]))
    unread = [sample for sample in roles.samples if sample.reference not in read]
    draft.left_out = [sample.label for sample in unread if not sample.counts_rows]
    amounts = [title for each in unread if each.is_amount and each.is_titled for title in (each.reference, *each.also)]
    ignore = [Key("ignore", amounts, "or a change of these amounts would be a change of the product")] * bool(amounts)
    draft.source.add("catalog", Block([*start_block("catalog"), *shared, *ignore, Key("fields", fields)]))
    draft.source.append(commerce)


def _list_references(value: Any) -> list[Any]:
    """Whatever in these keys may name a column."""
    if isinstance(value, Key):
        return [] if value.is_choice else _list_references(value.value)
    if isinstance(value, dict):
        letters = [{"column": value["column"]}] if "column" in value else []
        return letters + _list_references([each for key, each in value.items() if key not in ("column", "value")])
    return [each for item in value for each in _list_references(item)] if isinstance(value, list | tuple) else [value]


def _start_fields(roles: Roles) -> Block:
    def write(sample: ColumnSample) -> Any:
        is_lacking = roles.stand_in and sample is roles.identifier
        return sample.write(otherwise=roles.stand_in.write()) if roles.stand_in and is_lacking else sample.write()

    key = list(map(write, roles.key))
    return Block([Key("sku", key if len(key) > 1 else key[0], roles.key_remark)])


def _draft_catalog_fields(roles: Roles) -> Block:
    fields = _start_fields(roles)
    for field in ("name", "brand", "article", "barcode", "unit", "order_multiple"):
        if field in roles.others:
            fields.add(field, roles.others[field].write())
        elif field == "brand":
            fields.offer(field, {"value": "BRAND"}, "if all are of one brand; offers are matched by brand and article")
        elif field == "article" and roles.identifier and roles.identifier is not roles.others.get("name"):
            fields.offer(field, roles.identifier.write(), "if this is the maker's article; offers are matched by it")
    return fields


def _draft_commerce(draft: Draft, roles: Roles, notes: Sequence[str], shared: Sequence[Key]) -> Key:
    block, fields, is_table = Block([*start_block("commerce"), *shared]), _start_fields(roles), not shared
    if not roles.prices:
        _find_untitled_price(draft, fields, roles)
    if len(roles.quantities) > 1 and is_table:
        fields.add("quantity", name_columns(roles.quantities), "a warehouse for each column")
    elif roles.quantities:
        fields.add("quantity", roles.quantities[0].write())
        if "warehouse" in roles.others:
            fields.add("warehouse", roles.others["warehouse"].write())
    if roles.prices:
        add_prices(draft, block, fields, roles, notes, is_table=is_table)
    for role, field in {"unit": "unit", **(_PRICE_DETAILS if roles.prices else {})}.items():
        if role in roles.others and all(key.name != field for key in fields):
            fields.add(field, roles.others[role].write())
    # A table settles its own separator, each time that it is read.
    cells = {cell for sample in (*roles.prices, *roles.quantities) if not is_table for cell in sample.filled}
    if any(map(_DECIMAL_COMMA.fullmatch, cells)) and not any(map(_DECIMAL_POINT.fullmatch, cells)):
        block.add("decimal_separator", ",")
    if roles.prices or roles.quantities:
        return Key("commerce", Block([*block, Key("fields", fields)]))
    price = roles.unknown_numbers[0].write() if roles.unknown_numbers else "PRICE"
    block = Block([*shared, Key("fields", Block([*_start_fields(roles), Key("price", price)]))])
    return Key("commerce", block, "no column is surely a price or a quantity", is_choice=True)


def _are_one_price(columns: list[ColumnSample]) -> bool:
    """A few columns that rise and fall together are one price at several discounts."""
    rows = [
        [amount for cell in row if (amount := read_amount(cell))]
        for row in zip(*(c.cells[:1000] for c in columns), strict=True)
    ]
    return len(columns) < 4 and sum(max(row) > 2 * min(row) for row in rows if row) <= len(rows) / 20


def _find_untitled_price(draft: Draft, fields: Block, roles: Roles) -> None:
    """One column that looks like money, where no other does, is taken and remarked on. Among several, none is."""
    numbers = roles.unknown_numbers
    if not numbers:
        odd = [f" {each.label} has cells such as `{shorten(each.filled[0], 40)}`." for each in roles.find("price")]
        draft.doubts.append(f"No column holds prices, so none are stored.{''.join(odd[:1])}")
        return
    money = [each for each in numbers if each.usual_number > 50 or any(number % 1 for number in each.numbers)]
    # The numbers beside a stock report's stock are more likely its warehouses.
    guess = [max(money, key=lambda each: each.usual_number)] if money and _are_one_price(money) else []
    guess = [
        each for each in guess if len(each.filled) > len(each.cells) / 2 and not (roles.quantities and each.titles)
    ]
    labels = [sample.label for sample in numbers]
    meanwhile = (
        f"By its values, {guess[0].label} is taken for it."
        if guess
        else f"It may be {format_first_few(labels, ' or ', 8)}, and none is stored. Set `price`."
    )
    answer = draft.settle("Which column is the price?", labels, meanwhile)
    roles.prices = [numbers[labels.index(answer)]] if answer else guess
    for sample in numbers[:5] if not answer else ():
        if sample not in guess:
            fields.offer(
                "quantity" if guess and not roles.quantities else "price", sample.write(), "if that is what it holds"
            )
