"""Requests to a supplier: paced, retried, bounded in time and size, and silent about secrets.

httpx puts whole URLs in its log and its errors, so neither gets past this module.
"""

import io
import logging
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import IO

import httpx
import tenacity

from resources.config.expressions import Expression
from resources.config.settings import SourceSettings
from resources.errors import RequestRefusedError, SupplierError, SupplierUnavailableError, WaitRequiredError
from resources.http.auth import Auth
from resources.http.json_stream import ValueTooLargeError
from resources.http.pacing import Pacer, parse_retry_after, sleep_unless
from resources.http.reply import STREAM_ABOVE_BYTES, Reply, read_reply
from resources.redaction import Secrets, shorten

MAX_REPLY_BYTES = 1024**3
MAX_REDIRECTS = 5
LONGEST_WAIT_IN_RUN_SECONDS = 60
TIMEOUTS_PER_REPLY = 10

_BACKOFF = tenacity.wait_random_exponential(multiplier=1, min=0.1, max=30)
_PASSING_STATUSES = {408, 425, 429}

Params = Mapping[str, str | int | Sequence[str]]

for _name in ("httpx", "httpcore"):
    logging.getLogger(_name).setLevel(logging.WARNING)


class HttpClient:
    """One credential's way to one supplier. Safe to share between threads."""

    def __init__(self, settings: SourceSettings, auth: Auth, secrets: Secrets) -> None:
        self._settings = settings
        self._origin = _get_origin(httpx.URL(settings.base_url))
        self._auth = auth
        self._secrets = secrets
        self._stop = threading.Event()
        self._pacer = Pacer(settings.rate_rps, self._stop)
        self._client = httpx.Client(
            timeout=httpx.Timeout(settings.timeout_seconds, connect=min(settings.timeout_seconds, 15)),
            headers={"Accept": "application/json", "User-Agent": "supplier-ingestion"},
        )

    def close(self) -> None:
        """Also wakes any thread that waits to retry."""
        self._stop.set()
        self._client.close()

    def build_url(self, path: str, params: Params | None = None) -> httpx.URL:
        url = httpx.URL(f"{self._settings.base_url}/{path.lstrip('/')}" if path else self._settings.base_url)
        return url.copy_merge_params(params) if params else url

    def resolve_link(self, base: httpx.URL, link: str) -> httpx.URL:
        """A link from a reply, as given. Credentials go to the configured origin alone."""
        try:
            url = base.join(link)
        except (httpx.InvalidURL, ValueError):
            url = httpx.URL()
        if _get_origin(url) != self._origin:
            raise SupplierError(
                f"The reply points to {self._quote(link)}, which is not on base_url's origin, so it was not "
                "followed. If that address is the supplier's, use it as base_url."
            )
        return url

    def get(self, url: httpx.URL, records: Expression, *, or_bare: bool = False) -> Reply:
        """Fetch JSON whose records are at `records` or, with `or_bare`, are the whole reply."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(SupplierUnavailableError),
            stop=tenacity.stop_after_attempt(self._settings.max_attempts),
            wait=_choose_wait,
            sleep=partial(sleep_unless, self._stop),
            reraise=True,
        )
        try:
            return retrying(self._attempt, url, records, or_bare)
        except SupplierUnavailableError as error:
            message = f"{error} Gave up after {self._settings.max_attempts} attempts (max_attempts)."
            if error.retry_after_seconds:
                raise WaitRequiredError(message, _from_now(error.retry_after_seconds)) from None
            raise SupplierUnavailableError(message) from None

    def _attempt(self, url: httpx.URL, records: Expression, or_bare: bool) -> Reply:
        request = f"GET {self._quote(str(url))}"
        failure: SupplierError
        try:
            return self._exchange(url, request, records, or_bare)
        except (httpx.LocalProtocolError, UnicodeEncodeError):
            failure = SupplierError(
                f"{request} cannot be sent. Look for a line break, a stray space or a non-Latin letter "
                "in the token and the headers."
            )
        except httpx.HTTPError as error:
            failure = SupplierUnavailableError(
                f"{request} failed: {type(error).__name__} ({self._quote(str(error))}). "
                "Check base_url, the network and timeout_seconds."
            )
        raise failure  # Out here, httpx's error is not chained to it.

    def _exchange(self, url: httpx.URL, request: str, records: Expression, or_bare: bool) -> Reply:
        for _ in range(MAX_REDIRECTS + 1):
            self._pacer.wait_for_turn()
            if any(url.params.get(name) != value for name, value in self._auth.params.items()):
                url = url.copy_merge_params(self._auth.params)
            with self._client.stream("GET", url, headers=self._auth.headers) as response:
                if response.has_redirect_location:
                    url = self.resolve_link(url, response.headers["Location"])
                    continue
                if not response.is_success:
                    raise self._explain_status(response, request)
                return self._parse(response, self._download(response, request), request, records, or_bare)
        raise SupplierError(f"{request} was redirected more than {MAX_REDIRECTS} times. Check the path.")

    def _explain_status(self, response: httpx.Response, request: str) -> Exception:
        status = response.status_code
        start = next(response.iter_bytes(8192), b"").decode(errors="replace")
        message = f"{request} answered {status}: {self._quote(start) or '(no body)'}."
        if status < 500 and status not in _PASSING_STATUSES:
            remedy = "the credential and its rights" if status in (401, 403) else "the path and its parameters"
            return RequestRefusedError(f"{message} Check {remedy}.", status)
        seconds = parse_retry_after(response.headers.get("Retry-After"))
        if seconds:
            self._pacer.pause(min(seconds, LONGEST_WAIT_IN_RUN_SECONDS))
        if seconds and seconds > LONGEST_WAIT_IN_RUN_SECONDS:
            return WaitRequiredError(f"{message} It asks for a wait of {seconds:.0f} s.", _from_now(seconds))
        return SupplierUnavailableError(message, seconds)

    def _download(self, response: httpx.Response, request: str) -> IO[bytes]:
        seconds = self._settings.timeout_seconds * TIMEOUTS_PER_REPLY
        deadline = time.monotonic() + seconds
        body = tempfile.SpooledTemporaryFile(STREAM_ABOVE_BYTES)  # noqa: SIM115 - the reply takes it over
        try:
            for chunk in response.iter_bytes():
                body.write(chunk)
                if max(body.tell(), int(response.headers.get("Content-Length", 0))) > MAX_REPLY_BYTES:
                    raise SupplierError(f"{request} is over 1 GiB, the limit for a reply. Ask for smaller pages.")
                if time.monotonic() > deadline:
                    raise SupplierUnavailableError(
                        f"{request} was still arriving after {seconds:.0f} s. Raise timeout_seconds."
                    )
        except BaseException:
            body.close()
            raise
        return body

    def _parse(
        self, response: httpx.Response, body: IO[bytes], request: str, records: Expression, or_bare: bool
    ) -> Reply:
        size = body.tell()
        body.seek(0)
        start = body.read(8192).decode(errors="replace")
        body.seek(0)
        text = io.TextIOWrapper(body, encoding="utf-8-sig")
        failure: SupplierError
        try:
            reply = read_reply(response, text, size, records, or_bare=or_bare)
            if reply.records is not None:
                return reply
            failure = SupplierUnavailableError(
                f"{request} has no array at `{records.text}`. It answered: {self._quote(start)}. "
                "If that is a good reply, correct `records`."
            )
        except ValueTooLargeError:
            failure = SupplierError(
                f"{request} has a JSON value over 16 MiB, the limit for one record and for all but the records. "
                "Ask for smaller pages, or make `records` a plain path such as data.items, which is streamed."
            )
        except RecursionError:
            failure = SupplierError(f"{request} is nested too deeply to read. Check the path.")
        except UnicodeDecodeError:
            failure = SupplierUnavailableError(f"{request} is not UTF-8. Ask the supplier for JSON in UTF-8.")
        except ValueError as error:
            failure = SupplierUnavailableError(
                f"{request} is not the JSON expected ({error}). It answered: {self._quote(start) or '(no body)'}."
            )
        raise failure

    def _quote(self, text: str) -> str:
        return shorten(self._secrets.conceal(text), 300)


def _get_origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _choose_wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return getattr(error, "retry_after_seconds", None) or _BACKOFF(state)


def _from_now(seconds: float) -> datetime:
    return datetime.now(UTC) + timedelta(seconds=seconds)
