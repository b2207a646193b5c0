"""Verifies an import, and keeps its verdicts."""

from datetime import datetime

import msgspec
from sqlalchemy import Connection, Engine

from ingestion_assets.marking.checking.watching import close_pass
from ingestion_assets.marking.importing.imports import get_import
from ingestion_assets.marking.verifying.asking import ask_about
from ingestion_assets.marking.verifying.delivery import read_delivery
from ingestion_assets.marking.verifying.judging import NOT_CHECKED, Terms, Verification, judge
from ingestion_assets.runs.accounts import Account
from ingestion_assets.runs.failures import clear_failures, note_failure
from ingestion_assets.runs.pauses import CODES, require_unpaused
from resources.database.queries import query
from resources.errors import IngestError, is_rejection
from resources.registry.settings import Marking

_VERDICTS_AT_ONCE = 20_000


def verify_import(
    engine: Engine, marking: Marking, import_id: int, owner_inn: str | None = None, run_id: str | None = None
) -> Verification:
    """Like `--force`, it is an exception to once a day. If the registry fails, the codes' verdicts say so."""
    require_unpaused(engine, CODES)
    delivery = read_delivery(engine, import_id, marking.settings)
    failure = ask_about(engine, marking, delivery)
    _note_access(engine, marking, failure, run_id, has_asked=bool(delivery.listed))
    close_pass(engine, marking.settings)
    terms = Terms(owner_inn or delivery.subject.header.seller_inn, datetime.now(marking.timezone))
    verification = judge(delivery, terms)
    faults, key = verification.faults, {"import_id": import_id}
    unchecked = sum(fault.kind == NOT_CHECKED for fault in faults)
    with engine.begin() as connection:
        save_summary(connection, import_id, verification.summary, len(faults) - unchecked, unchecked, run_id)
        for start in range(0, len(verification.verdicts), _VERDICTS_AT_ONCE):
            verdicts = msgspec.json.encode(verification.verdicts[start : start + _VERDICTS_AT_ONCE]).decode()
            connection.execute(query("deliveries/add_verdicts"), key | {"verdicts": verdicts, "start": start})
    return verification


def save_summary(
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
