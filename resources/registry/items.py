"""The registry's items: the fields that we read, and a quick way to them.

A sound reply is only cut into items. Most are the same bytes as the day before, and are never decoded.
"""

import time
from contextlib import suppress
from itertools import chain
from typing import Any

import httpx
import msgspec

from resources.errors import SupplierUnavailableError
from resources.formats.json_stream import DECODER
from resources.http.client import HttpClient, _Call
from resources.http.reply import Reply
from resources.redaction import printable

_LARGEST_CUT_BYTES = 8 * 1024 * 1024


class Info(msgspec.Struct, rename="camel", gc=False):
    requested_cis: str
    cis: Any = None
    general_package_type: Any = None
    status: Any = None
    status_ex: Any = None
    owner_inn: Any = None
    parent: Any = None
    withdraw_reason: Any = None
    mark_withdraw: Any = None
    ogvs: Any = None
    owner_name: Any = None
    product_name: Any = None
    product_group: Any = None
    gtin: Any = None
    package_type: Any = None
    expiration_date: Any = None
    child: Any = None


class Item(msgspec.Struct, rename="camel", gc=False):
    cis_info: Info
    error_code: Any = None
    error_message: Any = None


_CUTTER = msgspec.json.Decoder(list[msgspec.Raw])
_ITEM_DECODER = msgspec.json.Decoder(Item)


def decode_item(record: Any) -> Item | None:
    """Takes a record of an `ItemClient`'s reply. None if it names no code."""
    if isinstance(record, msgspec.Raw):
        try:
            return _ITEM_DECODER.decode(record)
        except ValueError:
            record = _decode_leniently(record)
    with suppress(ValueError):
        return msgspec.convert(record, Item)
    return None


def _decode_leniently(record: msgspec.Raw) -> Any:
    try:
        return DECODER.decode(bytes(record).decode())
    except UnicodeDecodeError:
        raise SupplierUnavailableError("The registry's reply is not UTF-8. Check marking.base_url.") from None


def read_text(value: Any) -> str | None:
    """A field of an item, as one harmless line."""
    if value is None:
        return None
    text = str(value).strip()
    return (text if text.isprintable() else printable(text)) or None


class ItemClient(HttpClient):
    """Its records are `msgspec.Raw`, unless the reply is flawed, huge or slow. Then it is read like any other."""

    def _read(self, call: _Call, response: httpx.Response) -> Any:
        if call.sign_in_auth:
            return super()._read(call, response)
        deadline = time.monotonic() + self._settings.timeout_seconds
        chunks, read, size = response.iter_bytes(), [], 0
        for chunk in chunks:
            read.append(chunk)
            size += len(chunk)
            if size > _LARGEST_CUT_BYTES or time.monotonic() > deadline:
                break
        else:
            with suppress(ValueError, RecursionError):
                raw = _CUTTER.decode(b"".join(read))
                return Reply(response.status_code, response.url, response.headers, None, raw, raw, len(raw), True, "")
        again = httpx.Response(response.status_code, content=chain(read, chunks), request=response.request)
        return super()._read(call, again)
