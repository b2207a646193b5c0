"""Verifies a delivery: asks the registry about its codes and those in its boxes, and keeps the verdicts.

A dropped UPD is verified unasked. Nobody has seen its verdict, so a bad one is a problem until it is seen to.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import datetime, time
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.marking.answers import (
    OMITTED,
    VANISHED,
    count_vanished,
    is_blind,
    is_bulk_vanishing,
    list_contents,
    save_answers,
)
from ingestion_assets.marking.codes import canonicalize_if_known, list_scanned_readings
from ingestion_assets.marking.deliveries.acceptance import note_acceptances
from ingestion_assets.marking.deliveries.delivery import MAX_CODES, Delivery, Packing, TooManyCodesError, read_delivery
from ingestion_assets.marking.deliveries.scan import Scan, Tally
from ingestion_assets.marking.deliveries.verdicts import NOT_CHECKED, Terms, Verdict, Verification, judge
from ingestion_assets.marking.imports.importer import get_import, store_contents
from ingestion_assets.marking.queue import Lease, Queue, compact_tally, lease_codes, look_up_codes
from ingestion_assets.marking.readings import find_readings, replace_codes
from ingestion_assets.marking.warnings import close_pass
from ingestion_assets.runs.failures import Account, clear_failures, is_rejected, note_failure
from ingestion_assets.runs.pauses import CODES, read_pauses, require_unpaused
from resources.database.arrays import to_array
from resources.database.engine import limit_idle_transactions
from resources.database.queries import query
from resources.errors import ConfigError, IngestError, PausedError, SignInError, is_rejection
from resources.registry.answers import Answers, State, is_not_found
from resources.registry.client import RegistryClient
from resources.registry.settings import Marking

_NOT_A_CODE = "Its box lists it, but it is not a code that can be imported. See marking.serial_lengths."

_VERDICTS_AT_ONCE = 20_000


def verify_import(
    engine: Engine,
    marking: Marking,
    import_id: int,
    owner_inn: str | None = None,
    run_id: str | None = None,
    scan: Scan | None = None,
) -> Verification:
    """Like `--force`, it is an exception to once a day. If the registry fails, the codes' verdicts say so."""
    require_unpaused(engine, CODES)
    delivery = read_delivery(engine, import_id, marking.settings)
    with closing(RegistryClient(marking, engine)) as registry:
        inquiry = _Inquiry(engine, marking, registry, delivery)
        inquiry.ask_about_delivery()
        if scan:
            inquiry.ask_about_scan(scan)
    _note_access(engine, marking, inquiry.failure, run_id, has_answer=inquiry.has_answer)
    close_pass(engine, marking.settings)
    note_acceptances(engine)
    _recall_past(engine, delivery, marking)
    if not scan:
        _recall_scan(engine, delivery)
    verification = judge(delivery, scan, Terms(owner_inn, marking.settings.own_inns, datetime.now(marking.timezone)))
    faults = verification.faults
    unchecked = sum(fault.kind == NOT_CHECKED for fault in faults)
    with engine.begin() as connection:
        _save(connection, verification, verification.summary, len(faults) - unchecked, unchecked, run_id)
    return verification


def read_verification(engine: Engine, import_id: int, verification_id: int | None = None) -> Verification | None:
    """One of an import's, by default its last. None if there is no such."""
    key = {"import_id": import_id, "verification_id": verification_id}
    with engine.connect() as connection:
        subject = get_import(connection, import_id)
        if not (kept := connection.execute(query("deliveries/get_verification"), key).first()):
            return None
        rows = connection.execute(query("deliveries/list_verdicts"), key | {"verification_id": kept.verification_id})
        verdicts = [Verdict(*row) for row in rows]
    if not verdicts and kept.verdict.startswith(NOT_CHECKED):  # It could not even begin.
        verdicts = [Verdict(None, kept.verdict, None)]
    tallies = msgspec.json.decode(kept.tallies, type=list[Tally])
    notes = kept.notes or []
    return Verification(subject, kept.verified_at, kept.expected_owner_inn, verdicts, notes, kept.scan_name, tallies)


class _Inquiry:
    """Asks the registry about a delivery. Once it has failed, it is asked no more, and each answer is the failure."""

    def __init__(self, engine: Engine, marking: Marking, registry: RegistryClient, delivery: Delivery) -> None:
        self._engine, self._marking, self._registry, self._delivery = engine, marking, registry, delivery
        self._settings = settings = marking.settings
        self._queue = Queue(limit_idle_transactions(engine, max(settings.lease_seconds, 10)), settings)
        self._readings: dict[str, str] = {}
        self.failure: IngestError | None = None
        self.has_answer = False

    def ask_about_delivery(self) -> None:
        """The answers are saved, and the codes in its boxes join the import."""
        delivery = self._delivery
        level = self._fill(delivery, [cis for cis, _ in delivery.listings], self._settle_and_save)
        delivery.replace_codes(self._readings)
        delivery.line_of = dict(reversed(delivery.listings))
        while found := self._open_boxes(delivery, level):
            delivery.line_of |= {cis: delivery.line_of[box] for cis, box in found.items()}
            if lines := {cis: delivery.line_of[cis] for cis in found if cis not in delivery.answers}:
                with self._engine.begin() as connection:
                    store_contents(connection, delivery.subject.import_id, lines, self._settings.batch_size)
            level = self._fill(delivery, list(lines), self._save)

    def ask_about_scan(self, scan: Scan) -> None:
        """About the codes that the delivery lacks, any of which may be a box. Nothing is saved."""
        scan.spell_like(self._delivery, self._settings)
        scan.answers, scan.contents, self._readings = dict(self._delivery.answers), dict(self._delivery.contents), {}
        level = self._fill(scan, list(scan.lines), self._settle)
        scan.replace_codes(self._readings)
        while found := self._open_boxes(scan, level):
            level = self._fill(scan, list(found), self._look_up)

    def _fill(self, packing: Packing, codes: list[str], ask: Callable[[list[str]], Answers]) -> list[str]:
        """Gives an answer to each of the codes that has none, and returns those."""
        codes, size = [cis for cis in dict.fromkeys(codes) if cis not in packing.answers], self._settings.batch_size
        for start in range(0, len(codes), size):
            try:
                answers = {} if self.failure else ask(codes[start : start + size])
            except IngestError as error:
                kind = SignInError if is_rejection(error) else IngestError
                answers, self.failure = {}, kind(self._registry.secrets.conceal(str(error)))
            for cis in self._respell(codes[start : start + size]):
                answer = answers.get(cis, str(self.failure or OMITTED))
                assert isinstance(answer, State | str)  # No digest was sent, so none is the same as before.
                packing.answers[cis] = answer
                self.has_answer |= isinstance(answer, State)
        return self._respell(codes)

    def _respell(self, codes: list[str]) -> list[str]:
        return list(dict.fromkeys(self._readings.get(cis, cis) for cis in codes))

    def _look_up(self, codes: list[str]) -> Answers:
        return self._registry.look_up(dict.fromkeys(codes))

    def _settle(self, codes: list[str]) -> Answers:
        answers = self._look_up(codes)
        readings = find_readings(self._registry, self._settings, _list_unknown(answers), list_scanned_readings)
        self._readings |= readings
        return answers | self._look_up(list(readings.values()))

    def _settle_and_save(self, codes: list[str]) -> Answers:
        return self._save(codes, may_be_misread=True)

    def _save(self, codes: list[str], *, may_be_misread: bool = False) -> Answers:
        """The verdict needs only the answers. The leases keep a worker's older answer from being saved after them."""
        with self._queue.engine.begin() as connection:
            code_ids = list(filter(None, look_up_codes(connection, codes).code_ids))
            leases = lease_codes(connection, code_ids, self._settings.lease_seconds)
        try:
            answers = self._look_up(codes)
            doubtful = _list_unknown(answers) if may_be_misread else []
            if not (readings := find_readings(self._registry, self._settings, doubtful)):
                return self._save_under(leases, answers)
        finally:
            with suppress(SQLAlchemyError):
                for lease in leases:
                    self._queue.release(lease)
                compact_tally(self._queue.engine)
        replace_codes(self._engine, self._settings, readings)
        self._readings |= readings
        return self._save(self._respell(codes))

    def _save_under(self, leases: list[Lease], answers: Answers) -> Answers:
        """Takes each lease from the list as it ends. A code that is held has no answer."""
        known = {cis: code for lease in leases for cis, code in lease.codes.items()}
        vanishing = count_vanished(known, {cis: answer for cis, answer in answers.items() if cis in known})
        hold = is_bulk_vanishing(vanishing, self._settings.max_vanish_ratio)
        hold = hold or is_blind(self._engine, self._registry, known, answers)
        while leases:
            save_answers(self._queue.engine, self._marking, leases[-1], answers, hold=hold)
            leases.pop()
        return {cis: VANISHED if hold and is_not_found(answer) else answer for cis, answer in answers.items()}

    def _open_boxes(self, packing: Packing, codes: list[str]) -> dict[str, str]:
        """Returns the codes inside these that had no answer, each with its box."""
        found: dict[str, str] = {}
        for box in codes:
            if (facts := packing.get_facts(box)).contents:
                packing.contents[box] = list_contents(facts, self._settings)
                found |= {cis: box for cis in packing.contents[box] if cis not in packing.answers}
            if len(packing.answers) + len(found) > MAX_CODES:
                raise TooManyCodesError(self._delivery.subject)
        packing.answers |= {cis: _NOT_A_CODE for cis in found if not canonicalize_if_known(cis, self._settings)}
        return found


def _list_unknown(answers: Answers) -> list[str]:
    return [cis for cis, answer in answers.items() if is_not_found(answer)]


def _recall_past(engine: Engine, delivery: Delivery, marking: Marking) -> None:
    """What earlier deliveries and verifications say of a document's codes. Call once their states are saved."""
    subject, header = delivery.subject, delivery.subject.header
    if not subject.is_document:
        return
    states = {cis: answer for cis, answer in delivery.answers.items() if isinstance(answer, State)}
    # An earlier UPD may have listed only the box, which was never opened.
    boxed = {cis: state.parent for cis, state in states.items() if state.parent}
    values = {
        "import_id": subject.import_id,
        "seller_inn": header.seller_inn,
        "buyers": [header.buyer_inn or "", *(inn for inn in marking.settings.own_inns if inn != header.seller_inn)],
        "codes": to_array([*delivery.answers, *boxed]),
        "holders": to_array([*delivery.answers, *boxed.values()]),
    }
    with engine.connect() as connection:
        earlier = connection.execute(query("deliveries/list_delivered_before"), values).all()
        imports = {import_id: get_import(connection, import_id) for import_id in {row.import_id for row in earlier}}
        delivery.delivered_before = {cis: imports[import_id] for cis, import_id in earlier}
        if not (buyers := [cis for cis, state in states.items() if state.owner_inn == header.buyer_inn]):
            return
        delivery.once_sellers = set(connection.scalars(query("deliveries/list_once_sellers"), values))
        if subject.kind == "upd" and header.document_date:
            issued_at = datetime.combine(header.document_date, time.min, marking.timezone)
            owned = {"codes": to_array(buyers), "buyer_inn": header.buyer_inn, "issued_at": issued_at}
            delivery.owned_before = set(connection.scalars(query("deliveries/list_owned_before"), owned))


def _recall_scan(engine: Engine, delivery: Delivery) -> None:
    """So that a verdict with no scan does not seem to say that missing goods have come."""
    with engine.connect() as connection:
        last = connection.execute(query("deliveries/get_last_scan"), {"import_id": delivery.subject.import_id}).first()
    if last and any(tally.differs for tally in msgspec.json.decode(last.tallies, type=list[Tally])):
        delivery.notes.append(
            f"The scan {last.scan_name} differed in verification {last.verification_id}, and was not compared again."
        )


def _save(
    connection: Connection, verification: Verification, verdict: str, failures: int, unchecked: int, run_id: str | None
) -> None:
    key = {"import_id": verification.subject.import_id}
    outcome = {"verdict": verdict, "failures": failures, "unchecked": unchecked, "run_id": run_id}
    details = {"owner_inn": verification.owner_inn, "scan_name": verification.scan_name, "notes": verification.notes}
    tallies = {"tallies": msgspec.json.encode(verification.tallies).decode()}
    if not (
        added := connection.execute(query("deliveries/add_verification"), key | outcome | details | tallies).first()
    ):
        raise ConfigError(f"While it was being verified, {verification.subject} was undone.")
    key |= added._asdict()
    connection.execute(query("deliveries/save_summary"), key | outcome)
    connection.execute(query("deliveries/supersede"), key)
    for start in range(0, len(verification.verdicts), _VERDICTS_AT_ONCE):
        verdicts = msgspec.json.encode(verification.verdicts[start : start + _VERDICTS_AT_ONCE]).decode()
        connection.execute(query("deliveries/add_verdicts"), key | {"verdicts": verdicts, "start": start})


def _note_access(
    engine: Engine, marking: Marking, failure: IngestError | None, run_id: str | None, *, has_answer: bool
) -> None:
    """So that no sensor sends a rejected secret again, and none is held back by one that works."""
    account = Account.at_registry(marking)
    if failure and is_rejection(failure):
        note_failure(engine, CODES, "rejection", str(failure), run_id, seal=account.make_seal())
    elif has_answer and not failure:
        clear_failures(engine, CODES, account)


class FailedDelivery(NamedTuple):
    import_id: int
    name: str
    kind: str
    document_number: str | None
    seller_name: str | None
    verdict: str
    failures: int
    unchecked: int
    verdict_changed_at: datetime
    run_id: str | None


def list_due_deliveries(engine: Engine) -> list[int]:
    """None while the checking of codes is paused."""
    with engine.connect() as connection:
        due = list(connection.scalars(query("deliveries/list_due")))
    return [] if due and CODES in read_pauses(engine) else due


def verify_dropped(
    engine: Engine, marking: Marking, run_id: str | None, *, is_unattended: bool
) -> Iterator[Verification]:
    """One that the registry cannot answer for gets the verdict `not checked`, and is verified again later."""
    for import_id in list_due_deliveries(engine):
        try:
            if is_unattended and is_rejected(engine, Account.at_registry(marking)):
                raise ConfigError("The registry has rejected the credential. Check marking.auth.")
            yield verify_import(engine, marking, import_id, run_id=run_id)
        except PausedError:
            return
        except ConfigError as error:
            is_final = isinstance(error, TooManyCodesError)
            verdict = f"{NOT_CHECKED}: {error}".removesuffix(".")
            with suppress(ConfigError), engine.begin() as connection:  # It may have been undone.
                attempt = Verification(get_import(connection, import_id), datetime.now(marking.timezone), None, [])
                _save(connection, attempt, verdict, int(is_final), int(not is_final), run_id)


def read_failed_deliveries(engine: Engine) -> list[FailedDelivery]:
    """The newest first."""
    with engine.connect() as connection:
        return [FailedDelivery(*row) for row in connection.execute(query("deliveries/list_failed"))]


def dismiss_failed_deliveries(engine: Engine) -> str:
    """Stop reporting the dropped UPDs that failed their check, and the deliveries that are overdue. Verdicts stay."""
    with engine.begin() as connection:
        return f"Deliveries dismissed: {connection.scalar(query('deliveries/dismiss')):,} that failed, and any overdue."
