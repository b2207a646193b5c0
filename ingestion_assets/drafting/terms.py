"""Drafts what a price means: its currency, its VAT, and how many units it buys."""

import re

from ingestion_assets.drafting.columns import Roles
from ingestion_assets.drafting.draft import Block

_NOTIONAL_UNITS = "у.е."
_CURRENCY_WORDS = {
    "RUB": r"(?<![^\W\d])руб(л[ьияе][йх]?)?\b|₽|\bRU[BR]\b|валюта.*\b643\b",
    "UAH": r"(?<![^\W\d])грн\b|₴|\bUAH\b|валюта.*\b980\b",
    "KZT": r"\bтенге\b|₸|\bKZT\b",
    "BYN": r"\bBYN\b|\bбел(\.|орусских)\s*руб",
    "USD": r"\$|\bUSD\b|\bдоллар(ах|ы|ов)?\b|валюта.*\b840\b",
    # The word alone is part of many firms' and goods' names.
    "EUR": r"€|(\bв|\b(цен|валют)\w*|ндс|[,(:])\s*евро(?![\w-])|\bEUR\b|валюта.*\b978\b",
    _NOTIONAL_UNITS: r"\bу\.\s?е\b",
}
_WITH_VAT = re.compile(r"\b(с|з|вкл\w*\.?|включая)\s*(уч[её]том\s+)?(ндс|пдв)|\b(incl\w*\.?|with) vat", re.IGNORECASE)
_WITHOUT_VAT = re.compile(r"\bбез\s+(уч[её]та\s+)?(ндс|пдв)|\b(excl?\w*\.?|without) vat", re.IGNORECASE)
_PER_LOT = re.compile(r"(?:\bза|\bper|/)\s*(10+|1\s000)\s*(?:шт|ед|м|pcs?|pieces|units|m)\b", re.IGNORECASE)
_UNIT_OF_MANY = re.compile(r"\d\d|тыс", re.IGNORECASE)


def add_price_terms(block: Block, fields: Block, roles: Roles, notes: list[str]) -> None:
    """The price's own title is heard first, and the notes only if they agree."""
    texts = (roles.prices[0].title, "\n".join(notes))
    if "currency" in roles.others:
        fields.add("currency", roles.others["currency"].reference)
    else:
        _add_currency(block, texts)
    _add_vat_basis(block, texts)
    _add_lot(fields, roles)


def _add_currency(block: Block, texts: tuple[str, str]) -> None:
    in_title, in_notes = (
        [code for code, words in _CURRENCY_WORDS.items() if re.search(words, text, re.IGNORECASE)] for text in texts
    )
    named = in_title or in_notes
    if len(named) == 1 and named != [_NOTIONAL_UNITS]:
        block.add("currency", named[0])
    else:
        block.offer("currency", "RUB", f"the file names {' and '.join(named)}" if named else "the file does not say")


def _add_vat_basis(block: Block, texts: tuple[str, str]) -> None:
    in_title, in_notes = (
        [basis for basis, form in ((True, _WITH_VAT), (False, _WITHOUT_VAT)) if form.search(text)] for text in texts
    )
    if len(stated := in_title or in_notes) == 1:
        block.add("vat_included", stated[0])
    else:
        block.offer("vat_included", True, "or false; the file does not say")


def _add_lot(fields: Block, roles: Roles) -> None:
    if lot := _PER_LOT.search(roles.prices[0].title):
        count = {"value": int("".join(lot[1].split()))}
        if "unit" in roles.others and roles.others["unit"].measure(_UNIT_OF_MANY.search):
            fields.offer("price_per", count, "unless the unit is already that many")
        else:
            fields.add("price_per", count, "as the price's title says")
