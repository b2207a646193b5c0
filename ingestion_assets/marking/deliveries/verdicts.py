"""The rules that a delivery must pass, and the verdicts that they give. It does no I/O."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import msgspec

from ingestion_assets.marking.codes import QUANTITY_LINE
from ingestion_assets.marking.deliveries.delivery import Delivery
from ingestion_assets.marking.deliveries.lines import Finding, LineCheck, format_line_numbers
from ingestion_assets.marking.deliveries.scan import Scan, ScanCheck, Tally
from ingestion_assets.marking.imports.importer import Import
from resources.redaction import shorten
from resources.registry.answers import NOT_FOUND, State
from resources.text import format_count

OK = "ok"
NOW_YOURS = "now yours"
NOT_CHECKED = "not checked"

_IN_CIRCULATION = ("INTRODUCED", "INTRODUCED_RETURNED")
# Values of `statusEx`. One that is in neither list is noted.
_HARMLESS_STATES = {None, "WAIT_SHIPMENT", "MOVING_BY_UD", "WAIT_TRANSFER_TO_OWNER", "INDIVIDUAL", "NON_INDIVIDUAL"}
_BARRING_STATES = {
    "LOST_INVENTORY": "lost at a stocktaking",
    "RESERVED_NOT_USED": "reserved, and not to be used",
    "CONNECT_TAP": "connected to a tap",
    "LOAN_RETIRED": "sold by instalments",
    "RETIRED_CANCELLATION": "written off",
    "WAIT_REMARK": "waiting for a new code",
    "REMARK_RETIRED": "replaced by a new code",
    "EXPORTED": "declared for export",
    "FTS_CONTROL": "under customs control",
    "FTS_RESPOND_NOT_OK": "refused by customs",
    "EAS_RESPOND_NOT_OK": "refused by another EAEU country",
}
_SHOWN = 10


class Verdict(msgspec.Struct, frozen=True, gc=False):
    cis: str | None
    verdict: str
    """`ok`, `now yours`, or the reasons. Each is its rule's name, and after a colon the particulars."""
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

    @property
    def passes(self) -> bool:
        return self.verdict in (OK, NOW_YOURS)


class Terms(NamedTuple):
    owner_inn: str | None
    """Whose the codes must be, if not the seller's."""
    own_inns: list[str]
    moment: datetime


@dataclass(frozen=True)
class Verification:
    subject: Import
    verified_at: datetime
    owner_inn: str | None
    """Whose the codes had to be. None if that was not checked."""
    verdicts: list[Verdict]
    notes: list[str] = field(default_factory=list)
    """What was not checked, and is no fault."""
    scan_name: str | None = None
    tallies: list[Tally] = field(default_factory=list)

    @property
    def faults(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if not verdict.passes]

    @property
    def summary(self) -> str:
        if not (faults := self.faults):
            return NOW_YOURS if {verdict.verdict for verdict in self.verdicts} == {NOW_YOURS} else OK
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in Counter(fault.kind for fault in faults).items())
        return f"{len(faults):,} of {len(self.verdicts):,} did not pass: {kinds}"


class _Case:
    """All that the rules look at, and the reasons that they have given so far."""

    def __init__(self, delivery: Delivery, scan: Scan | None, terms: Terms) -> None:
        self.delivery, self.terms, self.header = delivery, terms, delivery.subject.header
        self.owner_inn = terms.owner_inn or self.header.seller_inn
        self.known = {c: a for c, a in delivery.answers.items() if isinstance(a, State) and a.status != NOT_FOUND}
        self.lines = LineCheck(delivery)
        self.scan = ScanCheck(delivery, scan, self.lines.line_of)
        self.now_yours = self._find_accepted()
        self.reasons: dict[tuple[str | None, int | None], list[str]] = defaultdict(list)

    def _find_accepted(self) -> set[str]:
        """Acceptance moves a UPD's codes together. One that is the buyer's while the rest are not was so before."""
        buyer, own_inns = self.header.buyer_inn, self.terms.own_inns
        if self.terms.owner_inn or buyer in (None, self.owner_inn) or (own_inns and buyer not in own_inns):
            return set()
        buyers = {cis for cis, state in self.known.items() if state.owner_inn == buyer} - self.delivery.owned_before
        sellers = {cis for cis, state in self.known.items() if state.owner_inn == self.owner_inn}
        added = self.delivery.unpack(self.delivery.added)
        moved = buyers - added if sellers <= added else set()
        return buyers if not sellers else moved | (buyers & self.delivery.once_sellers)


class Rule(NamedTuple):
    name: str
    """The verdict on what breaks it."""
    requires: str
    find: Callable[[_Case], Iterable[Finding]]


def _for_each_code(check: Callable[[_Case, str, State], str | bool | None]) -> Callable[[_Case], Iterator[Finding]]:
    """`check` is given each code that the registry knows, and returns the particulars if it breaks the rule."""
    return lambda case: (
        Finding(particulars, cis)
        for cis, state in case.known.items()
        if isinstance(particulars := check(case, cis, state), str)
    )


def _find_other_addressee(case: _Case) -> Iterator[Finding]:
    buyer, own_inns = case.header.buyer_inn, case.terms.own_inns
    if own_inns and case.delivery.subject.is_document and buyer not in own_inns:
        yield Finding(f"it is addressed to {buyer}, not to {' or '.join(own_inns)}" if buyer else "it names no buyer")


def _find_no_codes(case: _Case) -> Iterator[Finding]:
    delivery = case.delivery
    if not (delivery.answers or delivery.is_corrected or any(_find_refused(case))):
        yield Finding("it gives only quantities, which the registry cannot confirm")


def _find_refused(case: _Case) -> Iterator[Finding]:
    return (Finding(why, text, line) for line, text, why in case.delivery.refusals if text and why != QUANTITY_LINE)


def _find_unanswered(case: _Case) -> Iterator[Finding]:
    yield from case.scan.not_checked
    yield from (Finding(shorten(why, 300), cis) for cis, why in case.delivery.answers.items() if isinstance(why, str))


def _find_unknown(case: _Case) -> Iterator[Finding]:
    for cis, answer in case.delivery.answers.items():
        if isinstance(answer, State) and cis not in case.known:
            yield Finding("the registry does not know it", cis)


@_for_each_code
def _find_out_of_circulation(case: _Case, cis: str, state: State) -> str | bool:
    reason = f" ({state.withdraw_reason})" if state.withdraw_reason else ""
    return state.status not in _IN_CIRCULATION and state.status + reason


@_for_each_code
def _find_withdrawn(case: _Case, cis: str, state: State) -> str | bool | None:
    return state.status in _IN_CIRCULATION and state.mark_withdraw and "by someone other than its owner"


@_for_each_code
def _find_barred(case: _Case, cis: str, state: State) -> str | None:
    meaning = _BARRING_STATES.get(state.status_ex or "")
    return meaning and f"{meaning} ({state.status_ex})"


@_for_each_code
def _find_other_owner(case: _Case, cis: str, state: State) -> str | None:
    if not case.owner_inn or state.owner_inn in (None, case.owner_inn) or cis in case.now_yours:
        return None
    return f"{state.owner_inn}{' (the buyer)' * (state.owner_inn == case.header.buyer_inn)}, not {case.owner_inn}"


@_for_each_code
def _find_ownerless(case: _Case, cis: str, state: State) -> str | bool | None:
    return case.owner_inn and not state.owner_inn and state.status in _IN_CIRCULATION and "the registry names none"


@_for_each_code
def _find_blocked(case: _Case, cis: str, state: State) -> str | None:
    return state.blocked_by and f"by {state.blocked_by}"


@_for_each_code
def _find_expired(case: _Case, cis: str, state: State) -> str | None:
    expires_at, now = state.facts.expires_at, case.terms.moment
    return f"on {expires_at.astimezone(now.tzinfo):%Y-%m-%d}" if expires_at and expires_at <= now else None


@_for_each_code
def _find_unreadable_expiry(case: _Case, cis: str, state: State) -> str | None:
    return state.facts.unreadable_expiry and f"the registry gives {shorten(state.facts.unreadable_expiry, 50)}"


@_for_each_code
def _find_part_sold(case: _Case, cis: str, state: State) -> str | None:
    return state.facts.part_sold


@_for_each_code
def _find_empty_boxes(case: _Case, cis: str, state: State) -> str | bool:
    is_empty = cis not in case.delivery.contents and case.delivery.is_transport_package(cis)
    return is_empty and "the registry lists nothing in it"


def _find_delivered_before(case: _Case) -> Iterator[Finding]:
    for cis, earlier in case.delivery.delivered_before.items():
        yield Finding(f"in {earlier.header.title} (import {earlier.import_id})", cis)


def _find_repeats(case: _Case) -> Iterator[Finding]:
    """Several lines of a document may share a box, but not a unit."""
    delivery, lines = case.delivery, defaultdict(list)
    for cis, line in delivery.listings:
        if line is not None:
            lines[cis].append(line)
    for cis, numbers in lines.items():
        if len(numbers) > 1 and not (
            delivery.lines and (cis in delivery.contents or delivery.is_transport_package(cis))
        ):
            yield Finding(f"on line{'s' * (len(set(numbers)) > 1)} {format_line_numbers(numbers)}", cis)


def _find_bad_contents(case: _Case) -> list[Finding]:
    delivery = case.delivery
    bad = {box: sum((cis, None) in case.reasons for cis in delivery.unpack([box]) - {box}) for box in delivery.contents}
    return [Finding(f"{format_count(count, 'code')} inside did not pass", box) for box, count in bad.items() if count]


RULES = (
    Rule("not ours", "The document's buyer is in `own_inns`.", _find_other_addressee),
    Rule("no codes", "The document lists codes.", _find_no_codes),
    Rule("not a code", "Each code is readable.", _find_refused),
    Rule(NOT_CHECKED, "The registry answers now.", _find_unanswered),
    Rule("not found", "The registry knows it.", _find_unknown),
    Rule("not in circulation", "The status is `INTRODUCED` or `INTRODUCED_RETURNED`.", _find_out_of_circulation),
    Rule("withdrawn", "Nobody withdrew it (`markWithdraw`).", _find_withdrawn),
    Rule("not for sale", "`statusEx` does not bar it, as `LOST_INVENTORY` does.", _find_barred),
    Rule("already delivered", "No earlier UPD has it, unless it was yours and left since.", _find_delivered_before),
    Rule("another owner", "The seller owns it.", _find_other_owner),
    Rule("unknown owner", "The registry names an owner.", _find_ownerless),
    Rule("blocked", "No authority blocks it.", _find_blocked),
    Rule("expired", "It has not expired.", _find_expired),
    Rule("unknown expiry", "Its expiry is readable.", _find_unreadable_expiry),
    Rule("part sold", "Its pack is whole.", _find_part_sold),
    Rule("other goods", "It, or its pack, has its line's `ГТИН`.", lambda case: case.lines.other_goods),
    Rule("listed twice", "It is listed once.", _find_repeats),
    Rule("wrong quantity", "A line's codes make its quantity.", lambda case: case.lines.wrong_quantities),
    Rule("empty box", "A box holds something.", _find_empty_boxes),
    Rule("short box", "A box holds its line's quantity.", lambda case: case.lines.short_boxes),
    Rule("overfull box", "A box holds no more.", lambda case: case.lines.overfull_boxes),
    Rule("missing", "What is listed was scanned.", lambda case: case.scan.missing),
    Rule("surplus", "What was scanned is listed.", lambda case: case.scan.surplus),
    Rule("bad contents", "All inside a box passes.", _find_bad_contents),
    Rule("scanned twice", "It was scanned once, alone or in its box.", lambda case: case.scan.twice),
    Rule("unreadable scan", "Each scanned line is a code.", lambda case: case.scan.unreadable),
)


def judge(delivery: Delivery, scan: Scan | None, terms: Terms) -> Verification:
    case = _Case(delivery, scan, terms)
    for rule in RULES:
        for particulars, cis, line in rule.find(case):
            case.reasons[cis, None if cis in delivery.answers else line].append(f"{rule.name}: {particulars}")
    names = {line.line: line.product_name for line in delivery.lines}
    verdicts, packing = [], scan or delivery
    for cis, line in [
        *((cis, None) for cis in delivery.answers),
        *(k for k in case.reasons if k[0] not in delivery.answers),
    ]:
        verdict = "; ".join(case.reasons.get((cis, line), ())) or (NOW_YOURS if cis in case.now_yours else OK)
        line = case.lines.line_of.get(cis or "", line)
        state = answer if isinstance(answer := packing.answers.get(cis or ""), State) else State("")
        name = names.get(line or 0) or (state.facts.goods.product_name if state.facts.goods else None)
        said = (state.status or None, state.owner_inn, state.facts.expires_at)
        verdicts.append(Verdict(cis, verdict, line, name, packing.boxes.get(cis or ""), *said))
    # What is wrong with the whole document comes first, and what belongs to no line last.
    verdicts.sort(key=lambda each: (each.line is None and each.cis is not None, each.line or 0))
    notes = list(_list_notes(case))
    scan_name = scan.name if scan else None
    return Verification(delivery.subject, terms.moment, case.owner_inn, verdicts, notes, scan_name, case.scan.tallies)


def _list_notes(case: _Case) -> Iterator[str]:
    delivery = case.delivery
    yield from delivery.notes
    if delivery.subject.is_document and not case.terms.own_inns:
        yield "The addressee was not checked, because marking.own_inns is not set."
    if not case.owner_inn:
        yield "Owners were not checked, because the file names no seller's INN. Give one with --owner."
    yield from case.lines.notes
    yield from case.scan.notes
    states = Counter(state.status_ex for state in case.known.values())
    for name in sorted(filter(None, states.keys() - _HARMLESS_STATES - _BARRING_STATES.keys()))[:_SHOWN]:
        yield f"The statusEx {shorten(name, 50)}, of {format_count(states[name], 'code')}, was not judged."
    for reason in sorted({refusal.reason for refusal in delivery.refusals if not refusal.text})[:_SHOWN]:
        yield f"A part of the file was passed over: {shorten(reason)}."
