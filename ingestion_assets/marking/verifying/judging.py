"""Gives each code of a delivery its verdict. It does no I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import msgspec

from ingestion_assets.marking.importing.canonical import QUANTITY_LINE
from ingestion_assets.marking.importing.imports import Import
from ingestion_assets.marking.verifying.delivery import Delivery
from ingestion_assets.marking.verifying.quantities import compare_quantities, is_transport_package
from ingestion_assets.runs.words import format_count
from resources.redaction import shorten
from resources.registry.answers import NOT_FOUND, State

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
    comparison = compare_quantities(delivery)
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
    if cis not in delivery.contents and is_transport_package(cis, answer):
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
        and not is_transport_package(cis, answer)
    }


def _list_notes(delivery: Delivery, terms: Terms, not_compared: list[int]) -> Iterator[str]:
    if not terms.owner_inn:
        yield "Owners were not checked, because the file names no seller's INN. Give one with --owner."
    if not_compared:
        yield f"Lines whose quantity could not be compared with their codes: {_format_line_numbers(not_compared)}."
    if by_count := [refusal.line for refusal in delivery.refusals if refusal.reason == QUANTITY_LINE]:
        yield f"Lines that give a GTIN and a count in place of codes, which are not checked: {_format_line_numbers(by_count)}."
    for reason in sorted({refusal.reason for refusal in delivery.refusals if not refusal.text})[:_SHOWN]:
        yield f"A part of the file was passed over: {shorten(reason)}."


def _format_line_numbers(numbers: list[int]) -> str:
    distinct = sorted(set(numbers))
    return ", ".join(map(str, distinct[:_SHOWN])) + "…" * (len(distinct) > _SHOWN)
