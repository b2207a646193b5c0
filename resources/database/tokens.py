"""One token row per account, in `ingest.token`."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from sqlalchemy import Engine

from resources.database.queries import query
from resources.http.auth import Token
from resources.http.client import TIMEOUTS_PER_REPLY
from resources.settings.common import HttpSettings


class AccountTokens:
    """Rows are keyed by the account, not by its name, so two sources with one login do not revoke each other."""

    def __init__(self, engine: Engine, names: tuple[str, str], settings: HttpSettings, account: object) -> None:
        """`names` are the source and the credential. `account` is all that decides who signs in, as JSON values."""
        self._engine = engine
        self._names = names
        self._base_url = settings.base_url
        self._account = account
        # A process that holds the lock for longer than any reply may take is frozen, and loses it.
        self._lock_seconds = settings.timeout_seconds * TIMEOUTS_PER_REPLY

    @contextmanager
    def lock(self) -> Iterator[None]:
        # The other methods use connections of their own, so that a sign-in's attempt is committed before it is made.
        with self._engine.begin() as connection:
            connection.execute(query("connectors/lock_token"), self._key | {"timeout": f"{self._lock_seconds:f}s"})
            yield

    def get(self) -> Token | None:
        with self._engine.connect() as connection:
            row = connection.execute(query("connectors/get_token"), self._key).one_or_none()
        return Token(*row) if row else None

    def save(self, token: Token) -> None:
        with self._engine.begin() as connection:
            values = {"value": token.value, "lifetime_seconds": token.lifetime_seconds}
            connection.execute(query("connectors/save_token"), self._key | values)

    def claim_sign_in(self, min_interval_seconds: float) -> float:
        with self._engine.begin() as connection:
            values = self._key | {"interval_seconds": min_interval_seconds}
            return float(connection.scalar(query("connectors/claim_sign_in"), values))

    @cached_property
    def _key(self) -> dict[str, object]:
        account = json.dumps(self._account, sort_keys=True)
        # A slow hash, because its input holds a password.
        digest = hashlib.pbkdf2_hmac("sha256", account.encode(), self._base_url.encode(), 100_000)
        return {"account": digest.hex(), "source": self._names[0], "credential": self._names[1]}
