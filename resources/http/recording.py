"""A record of a client's exchanges, safe to show to others."""

import re
from typing import Any

import httpx

from resources.redaction import Secrets

MAX_RECORDED_BYTES = 1024 * 1024
_PRIVATE_HEADERS = {"authorization", "cookie", "set-cookie"}
_JSON_STRING_VALUE = re.compile(r'("(?:[^"\\]|\\.)*")(\s*:)?')


class Recording:
    def __init__(self) -> None:
        self._exchanges: list[dict[str, Any]] = []

    def add(self, response: httpx.Response, body: str, *, is_sign_in: bool) -> None:
        request = response.request
        headers = _list_headers(response.headers)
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
                "request": f"{request.method} {request.url}",
                "request_headers": _list_headers(request.headers),
                "request_body": request.content.decode(errors="replace"),
                "status": response.status_code,
                "headers": headers,
                "body": body,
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
