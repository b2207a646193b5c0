"""The headers of a message or of one of its parts, in the spellings that mailers really use."""

import email
import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from email.errors import HeaderParseError
from email.header import decode_header
from email.utils import parsedate_to_datetime, unquote
from urllib.parse import unquote_to_bytes

from resources.redaction import printable

_MAX_HEADER_BYTES = 64 * 1024
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[bq]\?[^?]*\?=(?:\s+(?==\?))?)+", re.IGNORECASE)
_PERCENT_ENCODED = re.compile(r"(?:%[89a-f][0-9a-f]){2}", re.IGNORECASE)
_QUOTED_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"|\((?:\\.|[^()\\])*\)')
_DMARC_RESULT = re.compile(r"(?:^|;)\s*dmarc\s*=\s*(\w+)", re.IGNORECASE)
_COMMON_LETTERS = "оеаинтсрп"


class Headers:
    def __init__(self, raw: bytes) -> None:
        lines = re.sub(rb"\r?\n(?=[ \t])", b"", raw[:_MAX_HEADER_BYTES]).splitlines()
        self._message = email.message_from_string("\n".join(map(_decode, lines)))

    @property
    def sender(self) -> str | None:
        """The address in `From`. None if that has several, as a display name that poses as an address makes it."""
        text = _blank_quotations(",".join(self._message.get_all("From", [])))
        addresses = {word.lower() for word in re.split(r"[\s<>,;:]+", text) if "@" in word}
        addresses |= {enclosed.strip().lower() for enclosed in re.findall(r"<([^<>]*)", text)}
        with suppress(ValueError):
            (address,) = addresses
            return normalize_address(address) if address.count("@") == 1 else None
        return None

    @property
    def subject(self) -> str:
        return _decode_words(self._message.get("Subject", ""))

    @property
    def sent_at(self) -> datetime | None:
        return parse_header_date(self._message.get("Date", ""))

    @property
    def has_failed_dmarc(self) -> bool:
        """Each server adds its verdict on top, so the first is the receiver's. Those below may be the sender's own."""
        for header in self._message.get_all("Authentication-Results", []):
            if results := _DMARC_RESULT.findall(_blank_quotations(header)):
                return "fail" in map(str.lower, results)
        return False

    @property
    def file_name(self) -> str | None:
        for header, key in (("Content-Disposition", "filename"), ("Content-Type", "name")):
            with suppress(TypeError, ValueError):  # Python's parser raises these on some malformed parameters.
                # Of a plain name and an extended one, the latter comes last.
                if value := dict(self._message.get_params([], header)).get(key):
                    return printable(unicodedata.normalize("NFC", re.split(r"[/\\]", _decode_parameter(value))[-1]))
        return None


def parse_header_date(text: str) -> datetime | None:
    """A date as mail and HTTP write it."""
    with suppress(ValueError, OverflowError):
        time = parsedate_to_datetime(text)
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    return None


def normalize_address(address: str) -> str:
    """In lower case, with a domain such as .рф in its ASCII form. Raises `ValueError` if it cannot have one."""
    name, _, domain = address.lower().rpartition("@")
    return f"{name}@{domain.encode('idna').decode()}"


def fold(text: str) -> str:
    """For comparing without regard to case and spacing. A Mac writes й as two characters."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().replace("ё", "е").split())


def _blank_quotations(text: str) -> str:
    return _QUOTED_OR_COMMENT.sub(lambda match: '""' if match[0][0] == '"' else " ", text)


def _decode_parameter(value: str | tuple[str | None, str | None, str]) -> str:
    if isinstance(value, tuple):  # RFC 2231. The parser gives its bytes as Latin-1.
        value = _decode(unquote(value[2]).encode("raw-unicode-escape"), value[0])
    elif _PERCENT_ENCODED.search(value):
        value = _decode(unquote_to_bytes(value))
    return _decode_words(value)


def _decode_words(text: str) -> str:
    """RFC 2047. A run of words is decoded as one, since mailers cut it in the middle of a letter."""

    def decode(run: re.Match[str]) -> str:
        with suppress(HeaderParseError):
            return "".join(
                _decode(part, charset) if isinstance(part, bytes) else part for part, charset in decode_header(run[0])
            )
        return run[0]

    return _ENCODED_WORDS.sub(decode, text)


def _decode(raw: bytes, charset: str | None = None) -> str:
    """Bytes that name no charset and are not UTF-8 are in whichever Russian code page reads more like Russian."""
    for encoding in filter(None, (charset, "utf-8")):
        with suppress(LookupError, ValueError):
            return raw.decode(encoding)
    readings = (raw.decode(encoding, "replace") for encoding in ("cp1251", "koi8-r"))
    return max(readings, key=lambda text: sum(letter in _COMMON_LETTERS for letter in text.lower()))
