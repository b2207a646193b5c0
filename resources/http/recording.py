"""A record of a client's exchanges, safe to show to others."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import httpx

from resources.redaction import Secrets, conceal_url_parts

MAX_RECORDED_BYTES = 1024 * 1024
_PRIVATE_HEADERS = {"authorization", "cookie", "set-cookie"}
_JSON_STRING_VALUE = re.compile(r'("(?:[^"\\]|\\.)*")(\s*:)?')


class Recording:
    def __init__(self) -> None:
        self._exchanges: list[dict[str, Any]] = []

    def add(self, response: httpx.Response, body: str, *, is_sign_in: bool, links: Sequence[str]) -> None:
        """`links` are those of a download, of which no part is kept."""
        request, conceal = response.request, partial(conceal_url_parts, urls=links)
        headers = {name: conceal(value) for name, value in _list_headers(response.headers).items()}
        if is_sign_in and not response.is_error:
            # It may hold secrets that we never learn of, such as a refresh token. Its keys are what matters.
            headers = {name: value if name == "content-type" else "…" for name, value in headers.items()}
            body = (
                _JSON_STRING_VALUE.sub(lambda match: match[0] if match[2] else '"…"', body)
                if body.lstrip().startswith("{")
                else "…"
            )
        self._exchanges.append(
            {
                "request": f"{request.method} {conceal(str(request.url))}",
                "request_headers": _list_headers(request.headers),
                "request_body": request.content.decode(errors="replace"),
                "status": response.status_code,
                "headers": headers,
                "body": body if response.is_success else conceal(body),
            }
        )

    def redact(self, secrets: Secrets) -> list[dict[str, Any]]:
        """Done last, when the tokens are known too. The cut drops any secret that the end of a body has halved."""
        exchanges: list[dict[str, Any]] = secrets.conceal_within(self._exchanges)
        for exchange, raw in zip(exchanges, self._exchanges, strict=True):
            if len(raw["body"].encode()) >= MAX_RECORDED_BYTES - 4:
                exchange["body"] = exchange["body"][:-8192] + "…"
        return exchanges


def _list_headers(headers: httpx.Headers) -> dict[str, str]:
    return {name: "…" if name in _PRIVATE_HEADERS else value for name, value in headers.items()}
