"""Turns a file's bytes into lines of text."""

import codecs
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import IO

from resources.formats.content import UnreadableFileError

MAX_LINE_CHARACTERS = 100_000

_USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1251", "cp1252", "cp866"]
_SAMPLE_BYTES = 1024 * 1024
_SAMPLE_LINES = 200
_BLOCK_CHARACTERS = 32 * 1024


def is_encoding(name: str) -> bool:
    """Python has codecs that are not for text, such as `zip`."""
    with suppress(LookupError, ValueError):
        b"a".decode(name, "ignore")
        return True
    return False


def detect_encoding(sample: bytes) -> str:
    with suppress(UnicodeError):  # Asked about valid UTF-8 such as `5 ₽` or `20°C`, the library may answer cp1251.
        sample.decode()
        return "utf_8"
    from charset_normalizer import from_bytes  # Slow to import, and UTF-8 does not need it.

    # Articles and dimensions look like noise to it, so no amount of noise rules an encoding out.
    best = from_bytes(sample, cp_isolation=_USUAL_ENCODINGS, threshold=1).best()
    return best.encoding if best else "utf_8"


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
    """The first lines that are not ASCII, however far down. The others say nothing of the encoding."""
    file.seek(0)
    while chunk := file.read(_SAMPLE_BYTES):
        if chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return chunk[:4096]
        if not chunk.isascii():
            lines = (chunk + file.readline(_SAMPLE_BYTES)).splitlines()
            return b"\n".join(islice((line for line in lines if not line.isascii()), _SAMPLE_LINES))
    return b""
