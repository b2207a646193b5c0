"""A delivery: what its documents say has come, once their corrections are applied, and what the registry says of it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Connection, Engine

from ingestion_assets.marking.codes import canonicalize_if_known, find_gtin
from ingestion_assets.marking.imports.importer import Import, get_import
from ingestion_assets.marking.readings import recall_readings
from resources.database.queries import query
from resources.errors import ConfigError
from resources.registry.answers import Facts, State
from resources.registry.settings import CodeRules

MAX_CODES = 200_000

_TRANSPORT_PACKAGES = {"BOX", "ATK"}
_SSCC = re.compile("(00)?[0-9]{18}")


class DeliveryLine(NamedTuple):
    line: int
    product_name: str | None
    quantity: Decimal | None
    unit_code: str | None
    marked_quantity: Decimal | None
    gtin: str | None
    codes: dict[str, str | None]
    """Each with the box that the line puts it in."""
    corrected_line: int | None
    codes_before: dict[str, None]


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


@dataclass(kw_only=True)
class Packing:
    """What the registry says of some codes, and of all that is inside them."""

    answers: dict[str, State | str] = field(default_factory=dict)
    """For every code: its state, or why it has none."""
    contents: dict[str, list[str]] = field(default_factory=dict)

    @cached_property
    def boxes(self) -> dict[str, str]:
        """For each code in a box, the box. Read it once they are all open."""
        return {cis: box for box, contents in self.contents.items() for cis in contents}

    def unpack(self, codes: Iterable[str]) -> set[str]:
        """These codes and all that is inside them, at any depth."""
        seen = set(codes)
        waiting = list(seen & self.contents.keys())
        while waiting:
            inner = set(self.contents.get(waiting.pop(), ())) - seen
            seen |= inner
            waiting += inner
        return seen

    def get_facts(self, cis: str) -> Facts:
        return answer.facts if isinstance(answer := self.answers.get(cis), State) else Facts()

    def get_package_type(self, cis: str) -> str | None:
        return goods.package_type if (goods := self.get_facts(cis).goods) else None

    def get_gtin(self, cis: str) -> str | None:
        return find_gtin(cis) or (goods.gtin if (goods := self.get_facts(cis).goods) else None)

    def is_transport_package(self, cis: str) -> bool:
        package_type = self.get_package_type(cis)
        return package_type in _TRANSPORT_PACKAGES if package_type else bool(_SSCC.fullmatch(cis))


@dataclass
class Delivery(Packing):
    subject: Import
    listings: list[tuple[str, int | None]]
    """Each time that it lists a code, with the line."""
    lines: list[DeliveryLine]
    refusals: list[RefusedLine]
    notes: list[str] = field(default_factory=list)
    is_corrected: bool = False
    """A UKD has taken codes away, so it may rightly have none."""
    added: set[str] = field(default_factory=set)
    """The codes that a UKD has added."""
    line_of: dict[str, int | None] = field(default_factory=dict)
    """For every code: its first line, or else its box's."""
    delivered_before: dict[str, Import] = field(default_factory=dict)
    once_sellers: set[str] = field(default_factory=set)
    """The codes that an earlier verification found with the seller."""
    owned_before: set[str] = field(default_factory=set)
    """The codes that have been the buyer's since before the UPD's date."""

    def replace_codes(self, readings: Mapping[str, str]) -> None:
        self.listings = [(readings.get(cis, cis), line) for cis, line in self.listings]
        self.lines = [
            line._replace(
                codes={readings.get(cis, cis): box for cis, box in line.codes.items()},
                codes_before={readings.get(cis, cis): None for cis in line.codes_before},
            )
            for line in self.lines
        ]


def read_delivery(engine: Engine, import_id: int, rules: CodeRules) -> Delivery:
    """A UKD lists only the lines that change. Its delivery is its UPD, with it and the UKDs before it applied."""
    with engine.connect() as connection:
        own = _read_document(connection, import_id, rules)
        related = connection.execute(query("deliveries/list_related"), {"import_id": import_id}).all()
        place = [other_id for other_id, _ in related].index(import_id)
        delivery = own
        if own.subject.kind == "ukd":
            earlier = [_read_document(connection, id_, rules) for id_, replaced in related[:place] if not replaced]
            delivery = _combine([*earlier, own])
        if later := related[place + 1 :]:
            delivery.notes.append(f"It is corrected by {get_import(connection, later[-1].import_id)}: verify that.")
        elif place and own.subject.kind == "upd":
            replaced = get_import(connection, related[place - 1].import_id)
            delivery.notes.append(f"It replaces {replaced}, which has the same number and date.")
    return delivery


def _read_document(connection: Connection, import_id: int, rules: CodeRules) -> Delivery:
    # A file that was imported twice may have each of its lines stored twice.
    values = {"import_id": import_id, "limit": MAX_CODES + 1, "read_limit": 3 * MAX_CODES + 1}
    subject = get_import(connection, import_id)
    listings = [(cis, line) for cis, line in connection.execute(query("deliveries/list_codes"), values)]
    refusals = [RefusedLine(*row) for row in connection.execute(query("deliveries/list_refusals"), values)]
    if len(listings) + len(refusals) > MAX_CODES:
        raise TooManyCodesError(subject)
    lines = [DeliveryLine(*row) for row in connection.execute(query("deliveries/list_lines"), values)]
    # A line that was once refused may have been imported since, under other rules.
    listed = {cis for cis, _ in listings}
    refusals = [refusal for refusal in refusals if canonicalize_if_known(refusal.text, rules) not in listed]
    document = Delivery(subject, listings, lines, refusals)
    document.replace_codes(recall_readings(connection, rules, (c for n in lines for c in (*n.codes, *n.codes_before))))
    # What an earlier release imported has only each code's first line among its listings.
    on_lines = {(cis, line.line) for line in document.lines for cis in line.codes if cis in listed}
    document.listings += sorted(on_lines.difference(listings))
    return document


def _combine(documents: list[Delivery]) -> Delivery:
    """The UPDs come first. The lines keep their numbers in the first of them."""
    subject = documents[-1].subject
    upds = [name for each in documents if each.subject.kind == "upd" for name in each.subject.header.upds or ()]
    whole = Delivery(subject, [], [], [])
    for document in documents:
        _apply(whole, document, by_number=document.subject.header.corrects == upds and len(upds) == 1)
    if absent := [f"UPD {name}" for name in subject.header.corrects or ["?"] if name not in upds]:
        whole.notes.append(f"Only the lines that it changes were checked, as {', '.join(absent)} is not imported.")
    return whole


def _apply(whole: Delivery, document: Delivery, *, by_number: bool) -> None:
    lines = {line.line: line for line in whole.lines}
    lines_by_code = {cis: line.line for line in whole.lines for cis in line.codes}
    lines_by_code |= {refusal.text: refusal.line for refusal in whole.refusals}
    refused = {refusal.line for refusal in document.refusals}
    numbers: dict[int | None, int] = {}
    relisted = set()
    for line in document.lines:
        number = line.corrected_line if by_number else None
        if number not in lines and document.subject.kind == "ukd":
            number = next((lines_by_code[c] for c in (*line.codes_before, *line.codes) if c in lines_by_code), number)
        is_marked = bool(line.codes or line.codes_before or line.line in refused)
        if number is not None and number in lines:
            lines[number] = _correct(lines[number], line)
        elif is_marked or document.subject.kind == "upd":
            number = number or line.corrected_line or line.line
            number = max(lines) + 1 if number in lines else number
            lines[number] = line._replace(line=number)
        if is_marked and number is not None:
            numbers[line.line] = number
            relisted.add(number)
        if document.subject.kind == "ukd":
            whole.is_corrected |= bool(line.codes_before)
            whole.added |= {cis for cis in line.codes if cis not in line.codes_before and cis not in lines_by_code}
    listings = [(cis, numbers.get(line)) for cis, line in document.listings]
    fresh = set(listings)
    whole.listings = [(c, n) for c, n in whole.listings if (c, n) not in fresh and (n is None or c in lines[n].codes)]
    whole.listings += listings
    whole.refusals = [refusal for refusal in whole.refusals if refusal.line not in relisted]
    whole.refusals += [refusal._replace(line=numbers.get(refusal.line, refusal.line)) for refusal in document.refusals]
    whole.lines = [lines[number] for number in sorted(lines)]


def _correct(line: DeliveryLine, correction: DeliveryLine) -> DeliveryLine:
    """A UKD may list all of the line's codes, only those that change, or none. It may list a box as its units."""
    before = correction.codes_before.keys()
    is_repacked = bool(before) and before.isdisjoint(line.codes) and bool(correction.codes or not correction.quantity)
    kept = {} if is_repacked else {cis: box for cis, box in line.codes.items() if cis not in before}
    return line._replace(
        quantity=line.quantity if correction.quantity is None else correction.quantity,
        unit_code=correction.unit_code or line.unit_code,
        marked_quantity=correction.marked_quantity if before or correction.codes else line.marked_quantity,
        gtin=correction.gtin or line.gtin,
        codes=kept | correction.codes,
        codes_before=line.codes_before | correction.codes_before,
    )
