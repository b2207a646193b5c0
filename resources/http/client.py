"""Requests to a supplier: paced, signed, retried, bounded in time and size, and silent about secrets.

httpx puts whole URLs in its log and its errors, so neither gets past this module.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx
import tenacity

from resources.errors import (
    RequestRefusedError,
    SignInError,
    SupplierError,
    SupplierUnavailableError,
    WaitRequiredError,
)
from resources.formats.expressions import Expression, compile_expression
from resources.http.auth import Auth, TokenAuth, TokenKeeper, TokenStore
from resources.http.dialect import Dialect
from resources.http.pacing import LONGEST_WAIT_IN_RUN_SECONDS, Budget, Pacer
from resources.http.recording import MAX_RECORDED_BYTES, Recording
from resources.http.reply import Body, Reply
from resources.redaction import Secrets, shorten
from resources.settings.common import HttpSettings

MAX_REDIRECTS = 5
TIMEOUTS_PER_REPLY = 10

_BACKOFF = tenacity.wait_random_exponential(multiplier=1, min=0.1, max=30)
_QUOTED_BYTES = 8192

Params = Mapping[str, str | int | Sequence[str]]

for _name in ("httpx", "httpcore"):
    logging.getLogger(_name).setLevel(logging.WARNING)


@dataclass(frozen=True, kw_only=True)
class _Call:
    method: str
    url: httpx.URL
    json: Any = None
    form: Mapping[str, str] | None = None
    records: Expression | None = None
    or_bare: bool = False
    or_missing: bool = False
    may_stream: bool = True
    sign_in_auth: Auth | None = None


class HttpClient:
    """One credential's way to one supplier. Safe to share between threads."""

    def __init__(
        self,
        settings: HttpSettings,
        *,
        auth: Auth | TokenAuth,
        dialect: Dialect,
        secrets: Secrets,
        budget: Budget,
        tokens: TokenStore,
    ) -> None:
        self._settings = settings
        self._dialect = dialect
        self._secrets = secrets
        self.pacer = Pacer(budget)
        self.recording: Recording | None = None
        self._auth = auth if isinstance(auth, Auth) else TokenKeeper(auth, tokens, self.pacer, secrets)
        self._client = httpx.Client(
            timeout=httpx.Timeout(settings.timeout_seconds, connect=min(settings.timeout_seconds, 15)),
            headers={"Accept": "application/json", "User-Agent": "supplier-ingestion"},
        )

    def close(self) -> None:
        """Also wakes any thread that waits."""
        self.pacer.stop()
        self._client.close()

    def request(
        self,
        target: str | httpx.URL,
        params: Params | None = None,
        *,
        method: str = "GET",
        json: Any = None,
        records: str | None = None,
        or_bare: bool = False,
        or_missing: bool = False,
        may_stream: bool = True,
        may_retry: bool = True,
    ) -> Reply:
        """Fetch JSON from a path under `base_url`, or from what `resolve_link` returned.

        `records` is where the array of records must be. With `or_bare` it may be the whole reply instead,
        and with `or_missing` it may be absent. A large array is streamed, and is empty in the reply's `document`.
        """
        expression = None if records is None else compile_expression(records)
        call = _Call(method=method, url=self.build_url(target, params), json=json, records=expression)
        return self._retry(
            replace(call, or_bare=or_bare, or_missing=or_missing, may_stream=may_stream),
            self._settings.max_attempts if may_retry else 1,
        )

    def sign_in(
        self,
        target: str | httpx.URL,
        params: Params | None = None,
        *,
        method: str = "POST",
        json: Any = None,
        form: Mapping[str, str] | None = None,
        auth: Auth | None = None,
    ) -> Any:
        """Make the request that earns a token, and return its JSON. It carries no token, and only this `auth`."""
        call = _Call(
            method=method, url=self.build_url(target, params), json=json, form=form, sign_in_auth=auth or Auth()
        )
        # Where sign-ins are rationed, a retry would be one too many.
        is_rationed = isinstance(self._auth, TokenKeeper) and self._auth.auth.min_sign_in_interval_seconds
        try:
            return self._retry(call, 1 if is_rationed else self._settings.max_attempts).document
        except RequestRefusedError as refusal:
            answer = f"{self._name(call)} answered {refusal.status}: {refusal.body or '(no body)'}"
        raise SignInError(f"Signing in failed. {answer}. Check the credential.")

    def build_url(self, target: str | httpx.URL, params: Params | None = None) -> httpx.URL:
        base = self._settings.base_url
        url = httpx.URL(f"{base}/{target.lstrip('/')}" if target else base) if isinstance(target, str) else target
        return url.copy_merge_params(params) if params else url

    def resolve_link(self, link: str, base: httpx.URL | None = None) -> httpx.URL:
        """A link from a reply, as given. Credentials go to the configured origin alone."""
        base = base or self.build_url("")
        try:
            url = base.join(link)
        except (httpx.InvalidURL, ValueError):
            url = httpx.URL()
        if (url.scheme, url.host, url.port) != (base.scheme, base.host, base.port):
            raise SupplierError(
                f"The reply points to {self._quote(link)}, which is not on base_url's origin, so it was not "
                "followed. If that address is the supplier's, use it as base_url."
            )
        return url

    def _retry(self, call: _Call, attempts: int) -> Reply:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_worth_waiting_for),
            stop=tenacity.stop_after_attempt(attempts),
            wait=_choose_wait,
            before_sleep=self._wait_to_retry,
            sleep=lambda seconds: None,
            reraise=True,
        )
        try:
            return retrying(self._authorize, call)
        except SupplierUnavailableError as error:
            message, seconds, status = str(error), error.retry_after_seconds, error.status
        if seconds:
            raise WaitRequiredError(message, datetime.now(UTC) + timedelta(seconds=seconds))
        message += f" Gave up after {attempts} attempts (max_attempts)." if attempts > 1 else ""
        # A sign-in has had its retries, so the request that needed it must not begin them again.
        raise SupplierError(message) if call.sign_in_auth else SupplierUnavailableError(message, status=status)

    def _wait_to_retry(self, state: tenacity.RetryCallState) -> None:
        error = state.outcome.exception() if state.outcome else None
        self.pacer.sleep(state.upcoming_sleep, f"A request will be retried. {error}")

    def _authorize(self, call: _Call) -> Reply:
        keeper = self._auth
        if call.sign_in_auth or isinstance(keeper, Auth):
            self.pacer.wait_for_turn()
            return self._attempt(call, call.sign_in_auth or keeper)  # type: ignore[arg-type]
        renewed = False
        while True:
            token = keeper.get()
            self.pacer.wait_for_turn()
            if not keeper.is_current(token):  # It expired, or was replaced, while we waited.
                token = keeper.get()
                self.pacer.wait_for_turn()
            try:
                return self._attempt(call, keeper.auth.present(token))
            except RequestRefusedError as refusal:
                # A token too young to be replaced was not rejected for its age, so the refusal stands.
                if renewed or refusal.status not in keeper.auth.rejected_with or keeper.get(rejected=token) == token:
                    raise
            renewed = True

    def _attempt(self, call: _Call, auth: Auth) -> Reply:
        failure: SupplierError
        try:
            return self._exchange(call, auth)
        except (httpx.LocalProtocolError, UnicodeEncodeError):
            failure = SupplierError(
                f"{self._name(call)} cannot be sent. Look for a line break, a stray space or a non-Latin letter "
                "in the token and the headers."
            )
        except httpx.HTTPError as error:
            failure = SupplierUnavailableError(
                f"{self._name(call)} failed: {type(error).__name__} ({self._quote(str(error))}). "
                "Check base_url, the network and timeout_seconds."
            )
        raise failure  # Out here, httpx's error is not chained to it.

    def _exchange(self, call: _Call, auth: Auth) -> Reply:
        url = call.url
        for _ in range(MAX_REDIRECTS + 1):
            if any(url.params.get(name) != value for name, value in auth.params.items()):
                url = url.copy_merge_params(auth.params)
            with self._client.stream(
                call.method, url, headers=auth.headers, json=call.json, data=call.form
            ) as response:
                if response.is_success or (
                    response.status_code in self._dialect.answer_statuses and not call.sign_in_auth
                ):
                    return self._read(call, response)
                start = next(response.iter_bytes(_QUOTED_BYTES), b"").decode(errors="replace")
                self._record(call, response, start)
            if not response.has_redirect_location:
                raise self._explain(call, response, response.status_code, start)
            url = self.resolve_link(response.headers["Location"], url)
            self.pacer.wait_for_turn()
        raise SupplierError(f"{self._name(call)} was redirected more than {MAX_REDIRECTS} times. Check the path.")

    def _read(self, call: _Call, response: httpx.Response) -> Reply:
        try:
            body = Body(response, self._settings.timeout_seconds * TIMEOUTS_PER_REPLY)
            self._record(call, response, body.peek(MAX_RECORDED_BYTES if self.recording else 0))
            reply = body.parse(call.records, or_bare=call.or_bare, may_stream=call.may_stream)
        except SupplierError as error:
            failure = type(error)(f"{self._name(call)} {error}")
        except ValueError as error:
            # A sign-in's reply may be the token itself.
            start = (
                "" if call.sign_in_auth else f" It answered: {self._quote(body.peek(_QUOTED_BYTES)) or '(no body)'}."
            )
            failure = SupplierUnavailableError(f"{self._name(call)} is not the JSON expected ({error}).{start}")
        else:
            if (status := self._dialect.read_status(reply.document)) != 200:
                raise self._explain(call, response, status, body.peek(_QUOTED_BYTES))
            if not call.records or reply.has_records or call.or_missing:
                return reply
            failure = SupplierUnavailableError(
                f"{self._name(call)} has no array at `{call.records.text}`. "
                f"It answered: {self._quote(body.peek(_QUOTED_BYTES))}. In a `rest` source, check `records`."
            )
        raise failure

    def _explain(self, call: _Call, response: httpx.Response, status: int, body: str) -> Exception:
        retry_after = response.headers.get("Retry-After")
        return self._dialect.explain(status, retry_after, self._name(call), self._quote(body), self.pacer)

    def _record(self, call: _Call, response: httpx.Response, body: str) -> None:
        if self.recording:
            self.recording.add(response, body, is_sign_in=bool(call.sign_in_auth))

    def _name(self, call: _Call) -> str:
        return f"{call.method} {self._quote(str(call.url))}"

    def _quote(self, text: str) -> str:
        return shorten(self._secrets.conceal(text), 300)


def _is_worth_waiting_for(error: BaseException) -> bool:
    return (
        isinstance(error, SupplierUnavailableError) and (error.retry_after_seconds or 0) < LONGEST_WAIT_IN_RUN_SECONDS
    )


def _choose_wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return getattr(error, "retry_after_seconds", None) or _BACKOFF(state)
