"""One token row per account, in `ingest.token`."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from sqlalchemy import Engine

from resources.config.source import Credential, Source
from resources.database.queries import query
from resources.http.auth import Token


class AccountTokens:
    """Rows are keyed by the account, not by its name, so two sources with one login do not revoke each other."""

    def __init__(self, engine: Engine, source: Source, credential: Credential) -> None:
        self._engine = engine
        self._source = source
        self._credential = credential

    @contextmanager
    def lock(self) -> Iterator[None]:
        # The other methods use connections of their own, so that a sign-in's attempt is committed before it is made.
        with self._engine.begin() as connection:
            connection.execute(query("state/lock_token"), self._key)
            yield

    def get(self) -> Token | None:
        with self._engine.connect() as connection:
            row = connection.execute(query("state/get_token"), self._key).one_or_none()
        return Token(*row) if row else None

    def save(self, token: Token) -> None:
        with self._engine.begin() as connection:
            values = {"value": token.value, "lifetime_seconds": token.lifetime_seconds}
            connection.execute(query("state/save_token"), self._key | values)

    def claim_sign_in(self, min_interval_seconds: float) -> float:
        with self._engine.begin() as connection:
            values = self._key | {"interval_seconds": min_interval_seconds}
            return float(connection.scalar(query("state/claim_sign_in"), values))

    @cached_property
    def _key(self) -> dict[str, object]:
        settings = self._source.settings
        auth = settings.model_dump(include={"connector", "auth"}, exclude_defaults=True)
        account = json.dumps([auth, self._credential.values], sort_keys=True)
        # A slow hash, because its input holds a password.
        digest = hashlib.pbkdf2_hmac("sha256", account.encode(), settings.base_url.encode(), 100_000)
        return {"account": digest.hex(), "source": self._source.name, "credential": self._credential.ref}
