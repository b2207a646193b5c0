"""Gives each code of a delivery its verdict, and compares each line's quantity with its codes. It does no I/O."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

import msgspec

from ingestion_assets.marking.codes import QUANTITY_LINE
from ingestion_assets.marking.deliveries.delivery import Delivery, DeliveryLine
from ingestion_assets.marking.imports.importer import Import
from resources.redaction import shorten
from resources.registry.answers import NOT_FOUND, State
from resources.text import format_count

# By OKEI: a piece or a pair; and a set, a packet, a pack, a kit, a case, a bottle, a jar, a flask or a carton.
_PIECES = {None, "796", "715"}
_PACKS = {"704", "728", "778", "839", "812", "868", "881", "872", "8751"}
_TRANSPORT_PACKAGES = {"BOX", "ATK"}
_SOLD_WHOLE = {"GROUP", "BUNDLE", "SET"}

OK = "ok"
NOT_CHECKED = "not checked"
_IN_CIRCULATION = ("INTRODUCED", "INTRODUCED_RETURNED")
_SHOWN = 10


class Verdict(msgspec.Struct, frozen=True, gc=False):
    cis: str | None
    verdict: str
    """`ok`, or the reasons. Each is its kind, and after a colon the particulars."""
    line: int | None
    product_name: str | None = None
    box: str | None = None
    status: str | None = None
    owner_inn: str | None = None
    expires_at: datetime | None = None

    @property
    def kind(self) -> str:
        """Of its first reason."""
        return self.verdict.partition(":")[0].partition(";")[0]


class Terms(NamedTuple):
    owner_inn: str | None
    """Whose the codes must be. None if that is not checked."""
    moment: datetime


@dataclass(frozen=True)
class Verification:
    subject: Import
    terms: Terms
    verdicts: list[Verdict]
    notes: list[str]
    """What was not checked, and is no fault."""

    @property
    def faults(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.verdict != OK]

    @property
    def summary(self) -> str:
        if not self.faults:
            return OK
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(f.kind for f in self.faults).items())
        return f"{len(self.faults):,} of {len(self.verdicts):,} did not pass: {kinds}"


def judge(delivery: Delivery, terms: Terms) -> Verification:
    comparison = _compare_quantities(delivery)
    boxes = {cis: box for box, contents in delivery.contents.items() for cis in contents}
    own_reasons = {cis: list(_list_reasons(cis, answer, delivery, terms)) for cis, answer in delivery.answers.items()}
    names = {line.line: line.product_name for line in delivery.lines}
    repeats = _find_repeats(delivery)
    verdicts = []
    for cis, answer in delivery.answers.items():
        reasons = own_reasons[cis] + comparison.of_boxes.get(cis, [])
        if cis in repeats:
            reasons.append(f"listed twice: on lines {_format_line_numbers(repeats[cis])}")
        if cis in delivery.contents and (bad := sum(bool(own_reasons[c]) for c in delivery.unpack([cis]) - {cis})):
            reasons.append(f"bad contents: {format_count(bad, 'code')} inside did not pass")
        line, state = delivery.get_line(cis), answer if isinstance(answer, State) else State("")
        name = names.get(line or 0) or (state.facts.goods.product_name if state.facts.goods else None)
        said = (state.status or None, state.owner_inn, state.facts.expires_at)
        verdicts.append(Verdict(cis, "; ".join(reasons) or OK, line, name, boxes.get(cis), *said))
    for line, text, reason in delivery.refusals:
        if text and reason != QUANTITY_LINE:
            verdicts.append(Verdict(text, f"not a code: {reason}", line, names.get(line)))
    verdicts += [Verdict(None, reason, line, names[line]) for line, reason in comparison.of_lines.items()]
    if not verdicts:
        verdicts.append(Verdict(None, "no codes: it gives only quantities, which the registry cannot confirm", None))
    verdicts.sort(key=lambda verdict: verdict.line or 0)
    return Verification(delivery.subject, terms, verdicts, list(_list_notes(delivery, terms, comparison.not_compared)))


def _list_reasons(cis: str, answer: State | str, delivery: Delivery, terms: Terms) -> Iterator[str]:
    if isinstance(answer, str):
        yield f"{NOT_CHECKED}: {shorten(answer, 300)}"
        return
    if answer.status == NOT_FOUND:
        yield "not found: the registry does not know it"
        return
    if answer.status not in _IN_CIRCULATION:
        yield f"not in circulation: {answer.status}" + (
            f" ({answer.withdraw_reason})" if answer.withdraw_reason else ""
        )
    if terms.owner_inn and answer.owner_inn and answer.owner_inn != terms.owner_inn:
        is_buyer = answer.owner_inn == delivery.subject.header.buyer_inn
        yield f"another owner: {answer.owner_inn}{' (the buyer)' * is_buyer}, not {terms.owner_inn}"
    if answer.blocked_by:
        yield f"blocked: by {answer.blocked_by}"
    if (expires_at := answer.facts.expires_at) and expires_at <= terms.moment:
        yield f"expired: on {expires_at.astimezone(terms.moment.tzinfo):%Y-%m-%d}"
    if cis not in delivery.contents and _is_transport_package(cis, answer):
        yield "empty box: the registry lists nothing in it"
    if terms.owner_inn and not answer.owner_inn and answer.status in _IN_CIRCULATION:
        yield "unknown owner: the registry names none"
    if answer.facts.unreadable_expiry:
        yield f"unknown expiry: the registry gives {shorten(answer.facts.unreadable_expiry, 50)}"


def _find_repeats(delivery: Delivery) -> dict[str, list[int]]:
    """Several lines may share a box, but not a unit."""
    lines = defaultdict(list)
    for line in delivery.lines:
        for cis in line.codes:
            lines[cis].append(line.line)
    return {
        cis: numbers
        for cis, numbers in lines.items()
        if len(numbers) > 1
        and cis not in delivery.contents
        and isinstance(answer := delivery.answers.get(cis), State)
        and not _is_transport_package(cis, answer)
    }


def _list_notes(delivery: Delivery, terms: Terms, not_compared: list[int]) -> Iterator[str]:
    if not terms.owner_inn:
        yield "Owners were not checked, because the file names no seller's INN. Give one with --owner."
    if not_compared:
        yield f"Lines whose quantity could not be compared with their codes: {_format_line_numbers(not_compared)}."
    if by_count := [refusal.line for refusal in delivery.refusals if refusal.reason == QUANTITY_LINE]:
        numbers = _format_line_numbers(by_count)
        yield f"Lines that give a GTIN and a count in place of codes, which are not checked: {numbers}."
    for reason in sorted({refusal.reason for refusal in delivery.refusals if not refusal.text})[:_SHOWN]:
        yield f"A part of the file was passed over: {shorten(reason)}."


def _format_line_numbers(numbers: list[int]) -> str:
    distinct = sorted(set(numbers))
    return ", ".join(map(str, distinct[:_SHOWN])) + "…" * (len(distinct) > _SHOWN)


@dataclass
class Comparison:
    of_boxes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """What is wrong, by the box that is blamed."""
    of_lines: dict[int, str] = field(default_factory=dict)
    """What is wrong with a line that has no box to blame."""
    not_compared: list[int] = field(default_factory=list)


def _compare_quantities(delivery: Delivery) -> Comparison:
    comparison = Comparison()
    refused = {refusal.line for refusal in delivery.refusals}
    for lines in _pool(delivery):
        named = {cis for line in lines for cis in line.codes if cis in delivery.answers}
        everything = delivery.unpack(named)
        expected = [_get_expected(line) for line in lines]
        is_countable = all(_is_countable(delivery, cis) for cis in everything)
        if None in expected or not is_countable or any(line.line in refused for line in lines):
            comparison.not_compared += [line.line for line in lines]
            continue
        total, units = sum(filter(None, expected), Decimal(0)), _count_units(delivery, everything)
        if total != units and total not in set(_count_in_packs(delivery, lines, named, everything)):
            _blame(comparison, delivery, lines, named, total, units)
    for box, missing in _count_missing(delivery):
        comparison.of_boxes[box].append(f"short box: it lacks {format_count(missing, 'code')} that the UPD puts in it")
    return comparison


def _is_transport_package(cis: str, state: State) -> bool:
    package_type = state.facts.goods and state.facts.goods.package_type
    return package_type in _TRANSPORT_PACKAGES if package_type else bool(re.fullmatch("(00)?[0-9]{18}", cis))


def _pool(delivery: Delivery) -> list[list[DeliveryLine]]:
    """Lines that share a code, as those of a mixed box do, can only be counted together."""
    pools = {line.line: [line] for line in delivery.lines}
    first_lines: dict[str, int] = {}
    for line in delivery.lines:
        for other in {first_lines.setdefault(cis, line.line) for cis in delivery.unpack(line.codes)}:
            if (theirs := pools[other]) is not (ours := pools[line.line]):
                theirs += ours
                pools |= {member.line: theirs for member in ours}
    return [sorted(pool, key=lambda line: line.line) for number, pool in pools.items() if pool[0].line == number]


def _get_expected(line: DeliveryLine) -> Decimal | None:
    """Kilograms or metres say nothing of how many codes there are."""
    if line.unit_code in _PIECES and line.quantity is not None:
        return line.quantity
    if line.marked_quantity is None and line.unit_code in _PACKS:
        return line.quantity
    return line.marked_quantity


def _is_countable(delivery: Delivery, cis: str) -> bool:
    """One that is not has a bad verdict of its own."""
    answer = delivery.answers[cis]
    return isinstance(answer, State) and not (answer.status == NOT_FOUND and _is_transport_package(cis, answer))


def _count_units(delivery: Delivery, codes: set[str]) -> int:
    answers = ((cis, delivery.answers[cis]) for cis in codes if cis not in delivery.contents)
    return sum(isinstance(answer, State) and not _is_transport_package(cis, answer) for cis, answer in answers)


def _count_in_packs(
    delivery: Delivery, lines: list[DeliveryLine], named: set[str], everything: set[str]
) -> Iterator[int]:
    """The other counts that the quantity may rightly be: of sets and multipacks, or for a line in packs, of boxes."""
    boxes = everything & delivery.contents.keys()
    whole = {cis for cis in boxes if _get_package_type(delivery, cis) in _SOLD_WHOLE}
    inside = delivery.unpack(cis for box in whole for cis in delivery.contents[box])
    yield len(whole - inside) + _count_units(delivery, everything - inside)
    if boxes and all(line.unit_code in _PACKS and line.marked_quantity is None for line in lines):
        yield len(named - {cis for box in boxes for cis in delivery.contents[box]})
        yield sum(boxes.isdisjoint(delivery.contents[box]) for box in boxes)


def _get_package_type(delivery: Delivery, cis: str) -> str | None:
    answer = delivery.answers[cis]
    return answer.facts.goods.package_type if isinstance(answer, State) and answer.facts.goods else None


def _blame(
    comparison: Comparison, delivery: Delivery, lines: list[DeliveryLine], named: set[str], total: Decimal, units: int
) -> None:
    """Which of several boxes is the wrong one cannot be known, so each is told what it holds."""
    numbers = ", ".join(str(line.line) for line in lines[:5]) + "…" * (len(lines) > 5)
    says = f"line {numbers} says" if len(lines) == 1 else f"lines {numbers}, which share codes, say"
    gap = f"{says} {total.normalize():f}, and the codes make {units}"
    boxes = named & delivery.contents.keys()
    for box in boxes:
        held = _count_units(delivery, delivery.unpack([box]))
        comparison.of_boxes[box].append(f"{'short' if units < total else 'overfull'} box: it holds {held}; {gap}")
    if not boxes:
        comparison.of_lines[lines[0].line] = f"wrong quantity: {gap}"


def _count_missing(delivery: Delivery) -> Iterator[tuple[str, int]]:
    packed = defaultdict(set)
    for line in delivery.lines:
        for cis, box in line.codes.items():
            if box and box in delivery.contents:
                packed[box].add(cis)
    for box, codes in packed.items():
        held = delivery.unpack([box])
        if codes - held and all(_is_countable(delivery, cis) for cis in held):
            yield box, len(codes - held)
