"""Writes the `catalog` and `commerce` blocks for columns whose roles are known."""

import re

from ingestion_assets.drafting.columns import ColumnSample, Roles
from ingestion_assets.drafting.draft import Block, Key
from ingestion_assets.drafting.terms import add_price_terms


def start_block(kind: str) -> Block:
    block = Block()
    block.offer("cron", "0 2 * * *" if kind == "catalog" else "0 * * * *", "when to sweep")
    return block


def add_catalog(source: Block, roles: Roles, *shared: Key) -> None:
    fields = _start_fields(roles)
    for field in ("name", "brand", "article", "barcode", "unit"):
        if field in roles.others:
            fields.add(field, roles.others[field].reference)
        elif field == "brand":
            fields.offer(field, {"value": "BRAND"}, "if all are of one brand; offers are matched by brand and article")
        elif field == "article" and roles.sku[-1] is not roles.others.get("name"):
            fields.offer(field, roles.sku[-1].reference, "if this is the maker's article; offers are matched by it")
    source.add("catalog", Block([*start_block("catalog"), *shared, Key("fields", fields)]))


def add_commerce(source: Block, roles: Roles, notes: list[str], *shared: Key, has_warehouses: bool) -> None:
    """`notes` are the lines around the header, which may name the currency or the VAT."""
    if not (roles.prices or roles.quantities):
        block = Block([*shared, Key("fields", Block([*_start_fields(roles), Key("price", "PRICE")]))])
        source.offer("commerce", block, "no column looks like a price or a quantity")
        return
    block, fields = Block([*start_block("commerce"), *shared]), _start_fields(roles)
    if roles.prices:
        fields.add("price", roles.prices[0].reference)
        if len(roles.prices) > 1:
            fields.offer("price", _name_each(roles.prices), "in place of the line above, to keep every type of price")
        add_price_terms(block, fields, roles, notes)
    if len(roles.quantities) > 1 and has_warehouses:
        fields.add("quantity", _name_each(roles.quantities), "a warehouse for each column; leave out any total")
    elif roles.quantities:
        fields.add("quantity", roles.quantities[0].reference)
    if "unit" in roles.others:
        fields.add("unit", roles.others["unit"].reference)
    if roles.find_decimal_separator() == ",":
        block.add("decimal_separator", ",")
    source.add("commerce", Block([*block, Key("fields", fields)]))


def _start_fields(roles: Roles) -> Block:
    key = [sample.reference for sample in roles.sku]
    return Block([Key("sku", key if len(key) > 1 else key[0], roles.sku_remark)])


def _name_each(samples: list[ColumnSample]) -> dict[str, object]:
    names = [re.sub(r"\W+", "_", sample.title.lower()).strip("_") for sample in samples]
    return {
        name
        if names.count(name) == 1 and name not in ("", "title", "column", "value")
        else f"{name}_{number}": s.reference
        for number, (name, s) in enumerate(zip(names, samples, strict=True), 1)
    }
