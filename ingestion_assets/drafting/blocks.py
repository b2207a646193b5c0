"""Drafts `catalog` and `commerce` from the roles of the columns."""

import re
from collections.abc import Sequence
from typing import Any

from ingestion_assets.drafting.columns import ColumnSample
from ingestion_assets.drafting.draft import Block, Draft, Key
from ingestion_assets.drafting.prices import add_prices, name_columns
from ingestion_assets.drafting.roles import Roles
from ingestion_assets.drafting.titles import shows
from resources.redaction import shorten
from resources.text import format_first_few

_DECIMAL_COMMA = re.compile(r"[\d\s.]+,(\d\d?|\d{4,})")
_DECIMAL_POINT = re.compile(r"[\d\s,]+\.(\d\d?|\d{4,})")
_PIECES = re.compile(r"[<>]? ?\d+ ?(шт|pcs)\.?")
_LEAST_CODE = 10_000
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
    if suspects := [each.label for each in unread if roles.prices and _may_be_an_amount(each, roles)]:
        listed = format_first_few([shorten(label, 60) for label in suspects], ", ", 10)
        draft.doubts.append(
            f"These columns may hold prices or stock, and are left out: {listed}. If so, add them to `fields`."
        )
    if (name := roles.others.get("name")) and name.titles and name.claim[0] != "name":
        draft.doubts.append(f"By its values, {name.label} is taken for the products' names. Check `name`.")
    amounts = [title for each in unread if each.is_amount and each.is_titled for title in (each.reference, *each.also)]
    ignore = [Key("ignore", amounts, "or a change of these amounts would be a change of the product")] * bool(amounts)
    draft.source.add("catalog", Block([*start_block("catalog"), *shared, *ignore, Key("fields", fields)]))
    draft.source.append(commerce)


def _may_be_an_amount(sample: ColumnSample, roles: Roles) -> bool:
    is_like_a_price = sample.holds_money or any(map(sample.follows, roles.prices[:3]))
    if sample not in roles.unknown_numbers:
        is_a_count = sample.claim[0] == "quantity" and not roles.quantities
        is_a_count |= sample.claim[0] is None and sample.measure(_PIECES.fullmatch) > 0.5
        return (is_a_count and sample.distinct > 3) or (is_like_a_price and not shows(sample.title, "sum"))
    is_money = is_like_a_price or any(number % 1 for number in sample.numbers)
    is_no_stock = roles.quantities or min(sample.numbers) >= _LEAST_CODE or shows(sample.title, "pack")
    return sample.distinct > 3 and (is_money or not is_no_stock)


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
        if roles.fills_down and sample is roles.identifier:
            return sample.write(fill_down=True)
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
    elif roles.levels:
        listed = format_first_few([each.label for each in roles.levels], ", ", 10)
        draft.doubts.append(f"These rise and fall with the price, so they are taken for prices too: {listed}.")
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


def _find_untitled_price(draft: Draft, fields: Block, roles: Roles) -> None:
    """The one column that looks like money is taken and remarked on, or else several that rise and fall together."""
    numbers = roles.unknown_numbers
    if not numbers:
        odd = [f" {each.label} has cells such as `{shorten(each.filled[0], 40)}`." for each in roles.find("price")]
        draft.doubts.append(f"No column holds prices, so none are stored.{''.join(odd[:1])}")
        return
    money = [each for each in numbers if each.usual_number > 50 or any(number % 1 for number in each.numbers)]
    levels = max(
        ([each for each in numbers if each is one or each.follows(one)] for one in money[:20]), key=len, default=[]
    )
    # A lone column of numbers beside a stock report's stock is more likely a warehouse.
    is_sure = levels[1:] or (len(money) == 1 and not (roles.quantities and money[0].titles))
    guess = levels if is_sure and any(len(each.filled) > len(each.cells) / 2 for each in levels) else []
    labels = [sample.label for sample in numbers]
    meanwhile = (
        f"By the values, it is taken to be {format_first_few([each.label for each in guess], ' or ', 8)}."
        if guess
        else f"It may be {format_first_few(labels, ' or ', 8)}, and none is stored. Set `price`."
    )
    answer = draft.settle("Which column is the price?", labels, meanwhile)
    roles.prices = [numbers[labels.index(answer)]] if answer else guess
    for sample in () if roles.prices else numbers[:5]:
        fields.offer("price", sample.write(), "if that is what it holds")
