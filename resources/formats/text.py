"""Turns a file's bytes into lines of text."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import IO

import chardet

from resources.formats.content import UnreadableFileError

MAX_LINE_CHARACTERS = 100_000

_USUAL_ENCODINGS = ["utf-8", "utf-16", "cp1251", "cp1252"]
_CP866_CONFIDENCE = 0.15
"""CP866 has letters where the others have a no-break space or a pound sign, so a weak guess of it is passed over."""
_SAMPLE_BYTES = 1024 * 1024
_SAMPLE_WORDS = 2000
_WORD = re.compile(rb"[^\x00-\x20]+")
_BLOCK_CHARACTERS = 32 * 1024


def is_encoding(name: str) -> bool:
    """Python has codecs that are not for text, such as `zip`."""
    with suppress(LookupError, ValueError):
        b"a".decode(name, "ignore")
        return True
    return False


def detect_encoding(sample: bytes) -> str:
    """What it cannot tell is taken for UTF-8, in which a mistake is an error and not garbled text."""
    found = chardet.detect(sample, include_encodings=[*_USUAL_ENCODINGS, "cp866"], no_match_encoding="utf-8")
    if found["encoding"] == "IBM866" and found["confidence"] < _CP866_CONFIDENCE:
        found = chardet.detect(sample, include_encodings=_USUAL_ENCODINGS, no_match_encoding="utf-8")
    return found["encoding"] or "utf-8"


@contextmanager
def open_text(name: str, file: IO[bytes], encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """The file from its start, without a BOM and with its line ends as they are. It stays open afterwards."""
    encoding = codecs.lookup(encoding or detect_encoding(_take_sample(file))).name
    file.seek(0)
    text = io.TextIOWrapper(file, encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="")
    try:
        yield text
    except UnicodeError:
        raise UnreadableFileError(
            f"{name} is not {encoding} text throughout. Name its encoding, such as cp1251 or utf-16, "
            "with `encoding` in the config or --encoding."
        ) from None
    finally:
        if not file.closed:
            text.detach()


def read_lines(name: str, text: IO[str]) -> Iterator[str]:
    return chain.from_iterable(_read_blocks(name, text))


def _read_blocks(name: str, text: IO[str]) -> Iterator[Iterable[str]]:
    """Whole lines, many at a time. Only a block with a bad line is gone through line by line."""
    first_number = 1
    while block := text.read(_BLOCK_CHARACTERS) + text.readline(MAX_LINE_CHARACTERS):
        lines = io.StringIO(block, newline="").readlines()
        has_bad_line = "\x00" in block or max(map(len, lines)) >= MAX_LINE_CHARACTERS
        yield _refuse_bad_line(name, lines, first_number) if has_bad_line else lines
        first_number += len(lines)


def _refuse_bad_line(name: str, lines: list[str], first_number: int) -> Iterator[str]:
    for number, line in enumerate(lines, first_number):
        if len(line) >= MAX_LINE_CHARACTERS:
            raise UnreadableFileError(
                f"{name}, line {number} is over {MAX_LINE_CHARACTERS:,} characters. Put one record on a line."
            )
        if "\x00" in line:
            raise UnreadableFileError(
                f"{name}, line {number} has a NUL character, so the file is damaged or is not text. If it is UTF-16 "
                "with no BOM, name its encoding, utf-16-le, with `encoding` in the config or --encoding."
            )
        yield line


def _take_sample(file: IO[bytes]) -> bytes:
    """The first words that are not ASCII, however far down. The rest, and the separators in codes, mislead a guess."""
    file.seek(0)
    while chunk := file.read(_SAMPLE_BYTES):
        if chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return chunk[:4096]
        if not chunk.isascii():
            words = (match[0] for match in _WORD.finditer(chunk + file.readline(_SAMPLE_BYTES)))
            return b"".join(islice((word + b" " for word in words if not word.isascii()), _SAMPLE_WORDS))
    return b""
