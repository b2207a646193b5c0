"""What last went wrong for a subject. It outlives the retries, until something goes right.

A secret that was rejected is not sent again unasked, since repeated tries lock accounts. A seal tells that the secret
has changed without storing it.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache, lru_cache
from hashlib import pbkdf2_hmac
from typing import Any, Literal, NamedTuple

from sqlalchemy import Engine
from sqlalchemy.exc import SQLAlchemyError

from ingestion_assets.runs.pauses import CODES
from resources.config.loader import Config, reload_config
from resources.database.queries import query
from resources.errors import IngestError, LockLostError, PartitionBusyError, PausedError, SweepError, is_rejection
from resources.registry.settings import Marking
from resources.settings.common import KINDS, SweepSettings
from resources.settings.source import Partition, Source
from resources.text import unescape_letters

_SALT_BYTES = 16
_HASH_ROUNDS = 600_000

FailureKind = Literal["error", "rejection", "check"]
TableRow = dict[str, str | int | None]
IN_FILE: TableRow = {"fault": "in the file"}

NO_NEW_TRY = "It is not tried again until the secret changes or a person launches a run."


@dataclass(frozen=True)
class Account:
    subjects: list[str]
    """All the work that signs in with it."""
    secret: str = field(repr=False)
    """Everything in the config that may decide whether it is let in."""

    @classmethod
    def at_supplier(cls, source: Source, credential: str) -> "Account":
        partitions = [partition for kind in source.kinds for partition in source.list_partitions(kind, credential)]
        # A key may also stand in a block's parameters or headers, so only what surely is none is left out.
        timing = set(SweepSettings.model_fields)
        left_out: dict[str, Any] = {"credentials": True, "description": True, **dict.fromkeys(KINDS, timing)}
        settings = source.settings.model_dump(exclude=left_out, exclude_defaults=True)
        values = {key: value.get_secret_value() for key, value in source.settings.credentials[credential] if value}
        return cls(list(map(str, partitions)), json.dumps([settings, values], sort_keys=True, default=str))

    @classmethod
    def at_registry(cls, marking: Marking) -> "Account":
        return cls([CODES], marking.settings.model_dump_json(include={"base_url", "auth", "pg"}))

    def make_seal(self) -> bytes:
        return _seal(self.secret, os.urandom(_SALT_BYTES))

    def matches(self, seal: bytes) -> bool:
        return _seal(self.secret, seal[:_SALT_BYTES]) == seal


@lru_cache(256)  # The sensors ask every few seconds, and the hash is slow on purpose.
def _seal(secret: str, salt: bytes) -> bytes:
    return salt + pbkdf2_hmac("sha256", secret.encode(), salt, _HASH_ROUNDS)


class Failure(NamedTuple):
    subject: str
    kind: FailureKind
    message: str
    run_id: str | None
    details: list[TableRow]
    seal: bytes | None
    """Of the secret that was rejected."""
    first_failed_at: datetime
    failed_at: datetime
    times: int


def name_codes(outcome: str) -> str:
    """The subject under which the last run that had `failed` or `held` codes is kept, for their checks to link to."""
    return f"{outcome} codes"


def name_poll(partition: Partition) -> str:
    """The subject under which a failure to look for its file is kept."""
    return f"{partition}/poll"


def note_failure(
    engine: Engine,
    subject: str,
    kind: FailureKind,
    message: str,
    run_id: str | None,
    *,
    details: Sequence[TableRow] = (),
    seal: bytes | None = None,
) -> None:
    values = {"subject": subject, "kind": kind, "message": unescape_letters(message), "run_id": run_id}
    with engine.begin() as connection:
        connection.execute(query("operations/note_failure"), values | {"details": json.dumps(details), "seal": seal})


def clear_failures(engine: Engine, subject: str, account: Account | None = None) -> None:
    """Give the account if it has just been let in."""
    sharing = account.subjects if account else []
    with engine.begin() as connection:
        connection.execute(query("operations/clear_failures"), {"subject": subject, "sharing": sharing})


def read_failures(engine: Engine) -> list[Failure]:
    """The newest first."""
    with engine.connect() as connection:
        return [Failure(*row) for row in connection.execute(query("operations/list_failures"))]


@contextmanager
def track_failures(engine: Engine, subject: str, account: Account, run_id: str) -> Iterator[Callable[[], None]]:
    """Notes the block's failure. Call what it gives whenever work is saved, to clear the earlier ones."""
    try:
        yield cache(lambda: clear_failures(engine, subject, account))
    except (PausedError, PartitionBusyError, LockLostError):
        raise  # None of these says anything of the supplier.
    except IngestError as error:
        with suppress(SQLAlchemyError):
            if is_rejection(error):
                note_failure(engine, subject, "rejection", str(error), run_id, seal=account.make_seal())
            else:
                is_in_file = isinstance(error, SweepError) and error.is_in_file
                note_failure(engine, subject, "error", str(error), run_id, details=[IN_FILE] * is_in_file)
        raise


def is_rejected(engine: Engine, account: Account) -> bool:
    return _is_among(account, read_failures(engine))


def find_rejected(engine: Engine, loaded: Config) -> set[str]:
    """The subjects that no schedule or sensor may start: those whose secret is still the one that was rejected."""
    rejections = [failure for failure in read_failures(engine) if failure.seal]
    if not rejections:
        return set()
    config = reload_config(loaded)  # A run would read the secrets afresh, too.
    accounts = [Account.at_supplier(s, ref) for s in config.sources.values() for ref in s.settings.credentials]
    if config.marking:
        accounts.append(Account.at_registry(config.marking))
    return {subject for account in accounts if _is_among(account, rejections) for subject in account.subjects}


def _is_among(account: Account, failures: list[Failure]) -> bool:
    return any(f.seal and f.subject in account.subjects and account.matches(f.seal) for f in failures)
