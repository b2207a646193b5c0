"""Asks the registry about a delivery's codes now, then about those in its boxes, and saves the answers."""

from contextlib import closing, suppress

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.marking.checking.describing import list_contents
from ingestion_assets.marking.checking.moving import lease_codes
from ingestion_assets.marking.checking.queue import Queue, compact_tally
from ingestion_assets.marking.checking.saving import OMITTED, count_vanished, is_bulk_vanishing, save_answers
from ingestion_assets.marking.importing.adding import look_up_codes
from ingestion_assets.marking.importing.canonical import canonicalize_if_known
from ingestion_assets.marking.importing.imports import store_contents
from ingestion_assets.marking.verifying.delivery import MAX_CODES, Delivery, TooManyCodesError
from resources.database.engine import limit_idle_transactions
from resources.errors import IngestError, SignInError, is_rejection
from resources.registry.answers import Answers, State
from resources.registry.client import RegistryClient
from resources.registry.settings import Marking

_NOT_A_CODE = "Its box lists it, but it is not a code that can be imported. See marking.serial_lengths."


def ask_about(engine: Engine, marking: Marking, delivery: Delivery) -> IngestError | None:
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
