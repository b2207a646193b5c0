"""What a request carries to say who is asking: a fixed credential, or a token that is signed in for."""

import re
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from resources.errors import SignInError
from resources.http.pacing import Pacer
from resources.redaction import Secrets

_EARLIEST_RENEWAL_SECONDS = 60


@dataclass(frozen=True)
class Auth:
    """Headers and query parameters for every request to the supplier's own origin."""

    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    params: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def basic(cls, login: str, password: str) -> "Auth":
        return cls(headers={"Authorization": f"Basic {b64encode(f'{login}:{password}'.encode()).decode()}"})


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    lifetime_seconds: float | None = None
    """From now. None is until the supplier rejects it."""

    @classmethod
    def read(cls, value: Any, where: str, lifetime_seconds: Any = None) -> "Token":
        """From a sign-in's reply, which the error does not quote: the token may be elsewhere in it."""
        if not (isinstance(value, str) and value and value.isprintable()):
            raise SignInError(f"Signing in gave no token at `{where}`. `ingest preview --raw` shows the reply's keys.")
        is_known = re.fullmatch(r"[1-9]\d{0,8}(\.\d+)?", str(lifetime_seconds))
        return cls(value, float(lifetime_seconds) if is_known else None)


@dataclass(frozen=True, kw_only=True)
class TokenAuth:
    """Auth by a token, which all of an account's runs share."""

    sign_in: Callable[[], Token]
    present: Callable[[str], Auth]
    rejected_with: tuple[int, ...] = (401,)
    min_sign_in_interval_seconds: float = 0


class TokenStore(Protocol):
    """One account's token row."""

    def lock(self) -> AbstractContextManager[None]: ...

    def get(self) -> Token | None:
        """The token, with what is left of its lifetime, unless it has none left."""

    def save(self, token: Token) -> None: ...

    def claim_sign_in(self, min_interval_seconds: float) -> float:
        """Record an attempt and return 0, or return the seconds until one is allowed."""


class TokenKeeper:
    """Signs in once, however many threads and processes find the token expired."""

    def __init__(self, auth: TokenAuth, store: TokenStore, pacer: Pacer, secrets: Secrets) -> None:
        self.auth = auth
        self._store = store
        self._pacer = pacer
        self._secrets = secrets
        self._lock = threading.Lock()
        self._current: tuple[str, float] = ("", 0)
        self._refusal: SignInError | None = None

    def get(self, rejected: str | None = None) -> str:
        with self._lock:
            value, expires_at = self._current
            if value == rejected or time.monotonic() >= expires_at:
                token = self._obtain(rejected)
                lifetime = float("inf") if token.lifetime_seconds is None else token.lifetime_seconds
                self._secrets.add("access_token", token.value)
                self._current = (token.value, time.monotonic() + lifetime)
            return self._current[0]

    def is_current(self, value: str) -> bool:
        return value == self._current[0] and time.monotonic() < self._current[1]

    def _sign_in(self) -> Token:
        try:
            return self.auth.sign_in()
        except SignInError as refusal:
            self._refusal = SignInError(str(refusal), refusal.body)
            raise

    def _obtain(self, rejected: str | None) -> Token:
        while True:
            with self._store.lock():
                stored = self._store.get()
                if stored and stored.value != rejected:
                    return stored
                if self._refusal:  # The other threads must not try the same password in their turn.
                    raise SignInError(str(self._refusal), self._refusal.body)
                wait_seconds = self._store.claim_sign_in(self.auth.min_sign_in_interval_seconds)
                if not wait_seconds:
                    token = _renew_early(self._sign_in())
                    self._store.save(token)
                    return token
                if stored:
                    return stored
            interval = self.auth.min_sign_in_interval_seconds
            self._pacer.wait(wait_seconds, f"The supplier allows one sign-in in {interval:g} s.")


def _renew_early(token: Token) -> Token:
    if token.lifetime_seconds is None:
        return token
    return Token(token.value, token.lifetime_seconds - min(token.lifetime_seconds / 10, _EARLIEST_RENEWAL_SECONDS))
