"""A dropped UPD is verified unasked. Nobody has seen its verdict, so a bad one is a problem until it is seen to."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Engine

from ingestion_assets.marking.verifying.delivery import TooManyCodesError
from ingestion_assets.marking.verifying.judging import Verification
from ingestion_assets.marking.verifying.verifier import save_summary, verify_import
from ingestion_assets.runs.accounts import Account
from ingestion_assets.runs.pauses import CODES, read_pauses
from ingestion_assets.runs.rejections import is_rejected
from resources.database.queries import query
from resources.errors import ConfigError, PausedError
from resources.registry.settings import Marking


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
                    save_summary(connection, import_id, verdict, int(is_final), int(not is_final), run_id)


def read_failed_deliveries(engine: Engine) -> list[FailedDelivery]:
    """The newest first."""
    with engine.connect() as connection:
        return [FailedDelivery(*row) for row in connection.execute(query("deliveries/list_failed"))]


def dismiss_failed_deliveries(engine: Engine) -> str:
    """Stop reporting the dropped UPDs that failed their check. Their verdicts stay in `ingest.marking_verdicts`."""
    with engine.begin() as connection:
        return f"Deliveries dismissed: {connection.execute(query('deliveries/dismiss')).rowcount:,}."
