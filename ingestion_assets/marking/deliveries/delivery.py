"""A delivery: what an import says has come, and what the registry says of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from sqlalchemy import Engine

from ingestion_assets.marking.codes import canonicalize_if_known
from ingestion_assets.marking.imports.importer import Import, get_import
from resources.database.queries import query
from resources.errors import ConfigError
from resources.registry.answers import State
from resources.registry.settings import CodeRules

MAX_CODES = 200_000


class DeliveryLine(NamedTuple):
    line: int
    product_name: str | None
    quantity: Decimal | None
    unit_code: str | None
    marked_quantity: Decimal | None
    codes: dict[str, str | None]
    """Each with the box that the line puts it in."""


class RefusedLine(NamedTuple):
    line: int
    text: str
    reason: str


class TooManyCodesError(ConfigError):
    def __init__(self, subject: Import) -> None:
        super().__init__(
            f"With the contents of its boxes, {subject} has over {MAX_CODES:,} codes, which is too many to verify "
            "at once. Split the file. Its codes are imported, and are checked like any others."
        )


@dataclass
class Delivery:
    subject: Import
    listed: dict[str, int | None]
    """The file's own codes, each with its first line."""
    lines: list[DeliveryLine]
    refusals: list[RefusedLine]
    found: dict[str, int | None] = field(default_factory=dict)
    """The other codes in its boxes, each with its box's line."""
    answers: dict[str, State | str] = field(default_factory=dict)
    """For every code: its state, or why it has none."""
    contents: dict[str, list[str]] = field(default_factory=dict)

    def get_line(self, cis: str) -> int | None:
        return self.listed[cis] if cis in self.listed else self.found[cis]

    def unpack(self, codes: Iterable[str]) -> set[str]:
        """These codes and all that is inside them, at any depth."""
        seen = set(codes)
        waiting = list(seen)
        while waiting:
            inner = set(self.contents.get(waiting.pop(), ())) - seen
            seen |= inner
            waiting += inner
        return seen


def read_delivery(engine: Engine, import_id: int, rules: CodeRules) -> Delivery:
    values = {"import_id": import_id, "limit": MAX_CODES + 1}
    with engine.connect() as connection:
        subject = get_import(connection, import_id)
        codes = connection.execute(query("deliveries/list_codes"), values).all()
        refusals = [RefusedLine(*row) for row in connection.execute(query("deliveries/list_refusals"), values)]
        if len(codes) + len(refusals) > MAX_CODES:
            raise TooManyCodesError(subject)
        lines = [DeliveryLine(*row) for row in connection.execute(query("deliveries/list_lines"), values)]
    listed: dict[str, int | None] = {}
    for cis, line in codes:
        listed.setdefault(cis, line)
    # A line that was once refused may have been imported since, under other rules.
    refusals = [refusal for refusal in refusals if canonicalize_if_known(refusal.text, rules) not in listed]
    return Delivery(subject, listed, lines, refusals)
