"""Decodes a sound reply about codes straight into items, several times quicker than a reply of any shape is."""

import time
from contextlib import suppress
from itertools import chain

import httpx
import msgspec

from resources.http.client import HttpClient, _Call
from resources.http.reply import Reply
from resources.registry.answers import Item

_LARGEST_QUICK_BYTES = 8 * 1024 * 1024
_DECODER = msgspec.json.Decoder(list[Item])


class ItemClient(HttpClient):
    """A reply that is flawed, huge or slow goes the usual way, with its tolerance, its limits and its errors."""

    def _read(self, call: _Call, response: httpx.Response) -> Reply:
        if call.sign_in_auth:
            return super()._read(call, response)
        deadline = time.monotonic() + self._settings.timeout_seconds
        chunks, start = response.iter_bytes(), bytearray()
        for chunk in chunks:
            start += chunk
            if len(start) > _LARGEST_QUICK_BYTES or time.monotonic() > deadline:
                break
        else:
            with suppress(ValueError, RecursionError):
                items = _DECODER.decode(start)
                return Reply(
                    response.status_code, response.url, response.headers, None, items, items, len(items), True, ""
                )
        again = httpx.Response(response.status_code, content=chain([bytes(start)], chunks), request=response.request)
        return super()._read(call, again)
