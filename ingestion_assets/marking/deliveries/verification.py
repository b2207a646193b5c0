"""Verifies a delivery: asks the registry about its codes and those in its boxes, and keeps the verdicts.

A dropped UPD is verified unasked. Nobody has seen its verdict, so a bad one is a problem until it is seen to.
"""

from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from typing import NamedTuple

import msgspec
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.marking.answers import OMITTED, count_vanished, is_bulk_vanishing, list_contents, save_answers
from ingestion_assets.marking.codes import canonicalize_if_known
from ingestion_assets.marking.deliveries.delivery import MAX_CODES, Delivery, TooManyCodesError, read_delivery
from ingestion_assets.marking.deliveries.verdicts import NOT_CHECKED, Terms, Verification, judge
from ingestion_assets.marking.imports.importer import get_import, store_contents
from ingestion_assets.marking.queue import Queue, compact_tally, lease_codes, look_up_codes
from ingestion_assets.marking.warnings import close_pass
from ingestion_assets.runs.failures import Account, clear_failures, is_rejected, note_failure
from ingestion_assets.runs.pauses import CODES, read_pauses, require_unpaused
from resources.database.engine import limit_idle_transactions
from resources.database.queries import query
from resources.errors import ConfigError, IngestError, PausedError, SignInError, is_rejection
from resources.registry.answers import Answers, State
from resources.registry.client import RegistryClient
from resources.registry.settings import Marking

_NOT_A_CODE = "Its box lists it, but it is not a code that can be imported. See marking.serial_lengths."

_VERDICTS_AT_ONCE = 20_000


def verify_import(
    engine: Engine, marking: Marking, import_id: int, owner_inn: str | None = None, run_id: str | None = None
) -> Verification:
    """Like `--force`, it is an exception to once a day. If the registry fails, the codes' verdicts say so."""
    require_unpaused(engine, CODES)
    delivery = read_delivery(engine, import_id, marking.settings)
    failure = _ask_about(engine, marking, delivery)
    _note_access(engine, marking, failure, run_id, has_asked=bool(delivery.listed))
    close_pass(engine, marking.settings)
    terms = Terms(owner_inn or delivery.subject.header.seller_inn, datetime.now(marking.timezone))
    verification = judge(delivery, terms)
    faults, key = verification.faults, {"import_id": import_id}
    unchecked = sum(fault.kind == NOT_CHECKED for fault in faults)
    with engine.begin() as connection:
        _save_summary(connection, import_id, verification.summary, len(faults) - unchecked, unchecked, run_id)
        for start in range(0, len(verification.verdicts), _VERDICTS_AT_ONCE):
            verdicts = msgspec.json.encode(verification.verdicts[start : start + _VERDICTS_AT_ONCE]).decode()
            connection.execute(query("deliveries/add_verdicts"), key | {"verdicts": verdicts, "start": start})
    return verification


def _ask_about(engine: Engine, marking: Marking, delivery: Delivery) -> IngestError | None:
    """Fills in the delivery's answers. Returns the registry's failure, if one left some codes unchecked."""
    queue = Queue(limit_idle_transactions(engine, max(marking.settings.lease_seconds, 10)), marking.settings)
    size, failure = marking.settings.batch_size, None
    with closing(RegistryClient(marking, engine)) as registry:
        level = list(delivery.listed)
        while level:
            for start in range(0, len(level), size):
                codes = level[start : start + size]
                try:
                    answers = {} if failure else _ask(queue, marking, registry, codes)
                except IngestError as error:
                    kind = SignInError if is_rejection(error) else IngestError
                    answers, failure = {}, kind(registry.secrets.conceal(str(error)))
                for cis in codes:
                    answer = answers.get(cis, str(failure or OMITTED))
                    assert isinstance(answer, State | str)  # No digest was sent, so none is the same as before.
                    delivery.answers[cis] = answer
            level = _open_boxes(engine, marking, delivery, level)
    return failure


def _ask(queue: Queue, marking: Marking, registry: RegistryClient, codes: list[str]) -> Answers:
    """The verdict needs only the answers. The leases keep a worker's older answer from being saved after them."""
    with queue.engine.begin() as connection:
        code_ids = list(filter(None, look_up_codes(connection, codes).code_ids))
        leases = lease_codes(connection, code_ids, marking.settings.lease_seconds)
    try:
        answers = registry.look_up(dict.fromkeys(codes))
        known = {cis: code for lease in leases for cis, code in lease.codes.items()}
        vanishing = count_vanished(known, {cis: answer for cis, answer in answers.items() if cis in known})
        hold = is_bulk_vanishing(vanishing, marking.settings.max_vanish_ratio)
        while leases:
            save_answers(queue.engine, marking, leases[-1], answers, hold=hold)
            leases.pop()
        return answers
    finally:
        with suppress(SQLAlchemyError):
            for lease in leases:
                queue.release(lease)
            compact_tally(queue.engine)


def _open_boxes(engine: Engine, marking: Marking, delivery: Delivery, codes: list[str]) -> list[str]:
    """Returns the codes inside these that have yet to be asked about. They join the import."""
    found: dict[str, int | None] = {}
    for box in codes:
        if isinstance(answer := delivery.answers[box], State) and answer.facts.contents:
            delivery.contents[box] = list_contents(answer.facts, marking.settings)
            found |= {cis: delivery.get_line(box) for cis in delivery.contents[box] if cis not in delivery.answers}
        if len(delivery.answers) + len(found) > MAX_CODES:
            raise TooManyCodesError(delivery.subject)
    delivery.found |= found
    readable = {cis: line for cis, line in found.items() if canonicalize_if_known(cis, marking.settings)}
    delivery.answers |= dict.fromkeys(found.keys() - readable.keys(), _NOT_A_CODE)
    if readable:
        with engine.begin() as connection:
            store_contents(connection, delivery.subject.import_id, readable, marking.settings.batch_size)
    return list(readable)


def _save_summary(
    connection: Connection, import_id: int, verdict: str, failures: int, unchecked: int, run_id: str | None
) -> None:
    """It takes the place of the import's earlier verification."""
    key = {"import_id": import_id}
    values = {"verdict": verdict, "failures": failures, "unchecked": unchecked, "run_id": run_id}
    connection.execute(query("deliveries/save_summary"), key | values)
    get_import(connection, import_id)  # It may have been undone.
    connection.execute(query("deliveries/delete_verdicts"), key)
    connection.execute(query("deliveries/supersede"), key)


def _note_access(
    engine: Engine, marking: Marking, failure: IngestError | None, run_id: str | None, *, has_asked: bool
) -> None:
    """So that no sensor sends a rejected secret again, and none is held back by one that works."""
    account = Account.at_registry(marking)
    if failure and is_rejection(failure):
        note_failure(engine, CODES, "rejection", str(failure), run_id, seal=account.make_seal())
    elif has_asked and not failure:
        clear_failures(engine, CODES, account)


class FailedDelivery(NamedTuple):
    import_id: int
    name: str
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
            with engine.begin() as connection:
                if connection.execute(query("imports/get"), {"import_id": import_id}).first():  # Or it was undone.
                    verdict = f"not checked: {error}".removesuffix(".")
                    _save_summary(connection, import_id, verdict, int(is_final), int(not is_final), run_id)


def read_failed_deliveries(engine: Engine) -> list[FailedDelivery]:
    """The newest first."""
    with engine.connect() as connection:
        return [FailedDelivery(*row) for row in connection.execute(query("deliveries/list_failed"))]


def dismiss_failed_deliveries(engine: Engine) -> str:
    """Stop reporting the dropped UPDs that failed their check. Their verdicts stay in `ingest.marking_verdicts`."""
    with engine.begin() as connection:
        return f"Deliveries dismissed: {connection.execute(query('deliveries/dismiss')).rowcount:,}."
