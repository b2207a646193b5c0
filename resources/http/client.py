"""Requests to a supplier: paced, signed, retried, bounded in time and size, and silent about secrets.

httpx puts whole URLs in its log and its errors, so neither gets past this module.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote, unquote_plus, urlencode

import httpx
import socksio

from resources.errors import (
    BadReplyError,
    RequestRefusedError,
    SignInError,
    SupplierError,
    SupplierUnavailableError,
)
from resources.formats.expressions import compile_expression
from resources.formats.json import encode
from resources.http.auth import Auth, TokenAuth, TokenKeeper, TokenStore
from resources.http.pacing import Budget, Pacer, Retry, call_with_retries
from resources.http.recording import MAX_RECORDED_BYTES, Recording
from resources.http.replies import Body, Dialect, Reply, ReplyReader, StatusInBodyError
from resources.http.routes import Routes
from resources.redaction import Secrets, conceal_url_parts, find_url_keys, hide_url, shorten
from resources.settings.common import HttpSettings
from resources.text import unescape_letters

_MAX_REDIRECTS = 5
TIMEOUTS_PER_REPLY = 10

Params = Mapping[str, str | int | Sequence[str]]

_QUOTED_BYTES = 8192
_Read = TypeVar("_Read")

for _name in ("httpx", "httpcore"):
    logging.getLogger(_name).setLevel(logging.WARNING)


@dataclass(frozen=True, kw_only=True)
class _Call:
    method: str
    url: httpx.URL
    read: Callable[[Body], Any]
    json: Any = None
    form: Mapping[str, str] | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    answer_statuses: tuple[int, ...] = ()
    sign_in_auth: Auth | None = None
    links: list[str] = field(default_factory=list)
    """Of a download: its address, and those that it was redirected to. Any part of them may be a key."""

    @property
    def is_download(self) -> bool:
        return bool(self.links)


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
        tokens: TokenStore | None = None,
    ) -> None:
        """Only a `TokenAuth` needs `tokens`."""
        self._settings = settings
        self._dialect = dialect
        self._secrets = secrets
        self.pacer = Pacer(budget)
        self.recording: Recording | None = None
        self._auth: Auth | TokenKeeper
        if isinstance(auth, Auth):
            self._auth = auth
        else:
            assert tokens
            self._auth = TokenKeeper(auth, tokens, self.pacer, secrets)
        self._client = httpx.Client(
            transport=Routes(settings),
            timeout=httpx.Timeout(settings.timeout_seconds, connect=min(settings.timeout_seconds, 15)),
            headers={"Accept": "application/json", "User-Agent": "supplier-ingestion"},
        )

    def close(self) -> None:
        """Also wakes any thread that waits."""
        self.pacer.stop()
        self._client.close()

    def send(
        self,
        url: httpx.URL,
        read: Callable[[Body], _Read],
        *,
        method: str = "GET",
        json: Any = None,
        headers: Mapping[str, str] | None = None,
        answer_statuses: tuple[int, ...] = (),
        retry: Retry = Retry.ANY_FAULT,
    ) -> _Read:
        """Make a request, and return what `read` makes of its bytes. If that raises `BadReplyError`, it is retried.

        `answer_statuses` are handed to `read` like a 200.
        """
        call = _Call(
            method=method, url=url, read=read, json=json, headers=headers or {}, answer_statuses=answer_statuses
        )
        result: _Read = self._call(call, retry)
        return result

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
        may_retry: bool = True,
        may_cut: bool = False,
    ) -> Reply:
        """Fetch JSON from a path under `base_url`, or from what `resolve_link` returned.

        `records` is where the array of records must be. With `or_bare` it may be the whole reply instead,
        and with `or_missing` it may be absent or blank. A large array is streamed, and is empty in `document`.
        So is any array with `may_cut`, which spares decoding known records if the connector passes them on unread.
        """
        blanks: tuple[Any, ...] = (None, False, "", {}) if or_missing else ()
        reader = ReplyReader(
            read_status=self._dialect.read_status, or_bare=or_bare, left_out_as=blanks, may_cut=may_cut
        )
        read = partial(reader.read, records=None if records is None else compile_expression(records))
        retry = Retry.ANY_FAULT if may_retry else Retry.NEVER
        return self.send(self.build_url(target, params), read, method=method, json=json, retry=retry)

    def download(self, url: str | httpx.URL, headers: Mapping[str, str] | None = None) -> Body:
        """A file's bytes, or status 304 and none. It may be redirected to another host, which gets no credential."""
        headers = {"Accept": "*/*", **(headers or {})}
        call = _Call(
            method="GET",
            url=httpx.URL(url),
            read=lambda body: body,
            headers=headers,
            answer_statuses=(304,),
            links=[str(url)],
        )
        body: Body = self._call(call, Retry.ANY_FAULT)
        body.file.seek(0)
        return body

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
        read = ReplyReader(read_status=self._dialect.read_status).read
        url = self.build_url(target, params)
        for name, key in find_url_keys([str(url)]).items():
            self._secrets.add(f"sign_in_{name}", key)
        call = _Call(method=method, url=url, read=read, json=json, form=form, sign_in_auth=auth or Auth())
        # Where sign-ins are rationed, a retry would be one too many.
        is_rationed = isinstance(self._auth, TokenKeeper) and self._auth.auth.min_sign_in_interval_seconds
        try:
            return self._call(call, Retry.NEVER if is_rationed else Retry.ANY_FAULT).document
        except RequestRefusedError as refusal:
            answer = f"{self._name(call)} answered {refusal.status}: {refusal.body or '(no body)'}"
            failure: SupplierError = SignInError(f"Signing in failed. {answer}. Check the credential.", refusal.body)
        except SupplierUnavailableError as error:
            # It has had its retries, so the request that needed it must not begin them again.
            failure = SupplierError(str(error))
        raise failure

    def build_url(self, target: str | httpx.URL, params: Params | None = None) -> httpx.URL:
        base = self._settings.base_url
        url = httpx.URL(f"{base}/{target.lstrip('/')}" if target else base) if isinstance(target, str) else target
        return _add_params(url, params)

    def resolve_link(self, link: str, base: httpx.URL | None = None) -> httpx.URL:
        """A link from a reply, as given. Credentials go to the configured origin alone."""
        if url := join_on_origin(base or self.build_url(""), link):
            return url
        raise self._refuse_link(link)

    def describe_download(self, url: str) -> str:
        """Its address without what may be a key."""
        return hide_url(url, self._secrets)

    def _refuse_link(self, link: str, links: Sequence[str] = ()) -> SupplierError:
        place = self._quote(link.partition("?")[0], links)
        return SupplierError(
            f"The reply points to {place}, which is not on base_url's origin, so it was not "
            "followed. If that address is the supplier's, use it as base_url."
        )

    def _call(self, call: _Call, retry: Retry) -> Any:
        return call_with_retries(partial(self._authorize, call), retry, self._settings.max_attempts, self.pacer)

    def _authorize(self, call: _Call) -> Any:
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

    def _attempt(self, call: _Call, auth: Auth) -> Any:
        failure: SupplierError
        try:
            return self._exchange(call, auth)
        except (httpx.LocalProtocolError, UnicodeEncodeError):
            failure = SupplierError(
                f"{self._name(call)} cannot be sent. Look for a line break, a stray space or a non-Latin letter "
                "in the token and the headers."
            )
        except (httpx.HTTPError, socksio.SOCKSError) as error:  # httpx lets the second through.
            failure = SupplierUnavailableError(
                f"{self._name(call)} failed: {type(error).__name__} ({self._quote(str(error), call.links)}). "
                "Check the address, the network, timeout_seconds and, for a private authority or a proxy, "
                "ca_file and proxy."
            )
        raise failure  # Out here, httpx's error is not chained to it.

    def _exchange(self, call: _Call, auth: Auth) -> Any:
        url = call.url
        content = None if call.json is None else encode(call.json)
        headers = httpx.Headers({"Content-Type": "application/json"} if content else {})
        headers.update(call.headers)
        for _ in range(_MAX_REDIRECTS + 1):
            url = _add_params(url, {key: value for key, value in auth.params.items() if url.params.get(key) != value})
            signed = headers.copy()
            signed.update(auth.headers)
            with self._open(call, url, signed, content) as response:
                if call.is_download and response.has_redirect_location:
                    call.links.append(response.headers["Location"])
                if response.is_success or response.status_code in call.answer_statuses:
                    return self._read(call, response)
                start = next(response.iter_bytes(_QUOTED_BYTES), b"").decode(errors="replace")
                self._record(call, response, start)
            if not response.has_redirect_location:
                raise self._explain(call, response, response.status_code, start)
            url, auth = self._redirect(call, url, auth, response.headers["Location"])
            self.pacer.wait_for_turn()
        raise SupplierError(f"{self._name(call)} was redirected more than {_MAX_REDIRECTS} times. Check the path.")

    @contextmanager
    def _open(
        self, call: _Call, url: httpx.URL, headers: httpx.Headers, content: bytes | None
    ) -> Iterator[httpx.Response]:
        extensions = {"trace": self.pacer.build_trace()}
        with self._client.stream(
            call.method, url, headers=headers, content=content, data=call.form, extensions=extensions
        ) as response:
            try:
                yield response
            finally:
                response.close()
                # httpx's stream points back at the response, which would then wait for a sweep's rare collections.
                response.stream = httpx.ByteStream(b"")

    def _redirect(self, call: _Call, url: httpx.URL, auth: Auth, location: str) -> tuple[httpx.URL, Auth]:
        is_upgrade = url.scheme == "http" and location.lower().startswith("https:")  # Asking as before would loop.
        if not is_upgrade and (same_origin := join_on_origin(url, location)):
            return same_origin, auth
        if call.is_download and location.lower().startswith(("https://", f"{url.scheme}://", "//")):
            return url.join(location), Auth()
        raise self._refuse_link(location, call.links)

    def _read(self, call: _Call, response: httpx.Response) -> Any:
        failure: Exception
        try:
            body = Body(response, self._settings.timeout_seconds * TIMEOUTS_PER_REPLY)
            self._record(call, response, body.peek(MAX_RECORDED_BYTES if self.recording else 0))
            return call.read(body)
        except StatusInBodyError as error:
            failure = self._explain(call, response, error.status, body.peek(_QUOTED_BYTES))
        except BadReplyError as error:
            answer = self._quote(body.peek(_QUOTED_BYTES), call.links) or "(no body)"
            quoted = "" if call.sign_in_auth else f" It answered: {answer}."  # That reply may be the token itself.
            failure = BadReplyError(f"{self._name(call)} {shorten(self._secrets.conceal(str(error)), 600)}{quoted}")
        except SupplierError as error:
            failure = type(error)(f"{self._name(call)} {error}")
        raise failure

    def _explain(self, call: _Call, response: httpx.Response, status: int, body: str) -> Exception:
        quoted = self._quote(body, call.links)
        return self._dialect.explain(status, response.headers, self._name(call), quoted, self.pacer.budget)

    def _record(self, call: _Call, response: httpx.Response, body: str) -> None:
        if self.recording:
            self.recording.add(response, body, is_sign_in=bool(call.sign_in_auth), links=call.links)

    def _name(self, call: _Call) -> str:
        url = str(call.url)
        return f"{call.method} {self._quote(self.describe_download(call.links[0]) if call.is_download else url)}"

    def _quote(self, text: str, links: Sequence[str] = ()) -> str:
        return shorten(unescape_letters(conceal_url_parts(self._secrets.conceal(text), links)), 300)


def _add_params(url: httpx.URL, params: Params | None) -> httpx.URL:
    """The rest of the query stays byte for byte, since it may be signed. A space is %20, which every server reads."""
    if not params:
        return url
    kept = [pair for pair in url.query.decode().split("&") if unquote_plus(pair.partition("=")[0]) not in params]
    added = urlencode(params, doseq=True, safe="$", quote_via=quote)
    return url.copy_with(query="&".join(filter(None, [*kept, added])).encode())


def join_on_origin(base: httpx.URL, link: str) -> httpx.URL | None:
    """The link, if it is on the origin of `base`.

    A server behind a proxy often names itself with the wrong scheme. Such a link is asked for on our own origin.
    """
    try:
        url = base.join(link)
    except (httpx.InvalidURL, ValueError):
        return None
    if url.host != base.host or url.scheme not in ("http", "https"):
        return None
    if url.scheme == base.scheme:
        return url if url.port == base.port else None
    is_same_port = url.port is None or url.port == (base.port or (443 if base.scheme == "https" else 80))
    return url.copy_with(scheme=base.scheme, port=base.port) if is_same_port else None
