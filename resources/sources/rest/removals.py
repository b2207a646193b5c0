"""What `cursor.removed` says is gone, and which records are only the notice of that."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from resources.errors import BadRecordError, SupplierError
from resources.formats.expressions import compile_expression, pick
from resources.formats.xml import as_list
from resources.sources.rest.declared_reply import DeclaredReply
from resources.sources.values import parse_identifier

ReadSku = Callable[[Any], Any]


def separate_removals(reply: DeclaredReply, records_at: str, read_sku: ReadSku) -> tuple[Iterable[Any], list[str]]:
    """The records to store, and the SKUs to retire."""
    selected = reply.read("removed")
    removed = _read_skus(selected, read_sku)
    if not (removed or isinstance(selected, list | None)):
        raise SupplierError(f"{reply.where}.cursor.removed does not select an array. Point it at a list of SKUs.")
    entries = _split_entries(reply.reply.document, reply.name("removed") or "") if removed else []
    if not any(pick(entry, records_at) for entry in entries):
        return reply.reply.records, removed
    # One list holds both, as with `removed: "items[?deleted]"`. For each SKU, the later entry stands.
    gone: set[str] = set()
    kept: list[Any] = []
    settled: set[str] = set()
    for entry in reversed(entries):
        if notices := _read_skus(pick(entry, reply.name("removed") or ""), read_sku):
            gone.update(set(notices) - settled)
            continue
        for record in reversed(pick(entry, records_at) or ()):
            skus = _read_skus([record], read_sku)
            if not gone.intersection(skus):
                kept.append(record)
                settled.update(skus)
    return kept[::-1], sorted(gone)


def _split_entries(document: Any, removed_at: str) -> list[Any]:
    """The list that the expression filters, as a reply of its own for each entry."""
    path, bracket, _ = removed_at.partition("[")
    with suppress(ValueError):
        keys = compile_expression(path.strip() or "@").keys
        if bracket and keys is not None and isinstance(entries := pick(document, path.strip() or "@"), list):
            return [_nest(keys, [entry]) for entry in entries]
    return []


def _nest(keys: tuple[str, ...], value: Any) -> Any:
    return {keys[0]: _nest(keys[1:], value)} if keys else value


def _read_skus(selected: Any, read_sku: ReadSku) -> list[str]:
    skus = []
    for item in as_list(selected):
        with suppress(BadRecordError):  # No stored product can have such a SKU.
            skus.append(parse_identifier(read_sku(item) if isinstance(item, dict) else item, "sku"))
    return skus
