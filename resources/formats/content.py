"""Tells what a file is from its first bytes, since names are often wrong."""

import codecs
import re
import zipfile
from enum import Enum
from typing import IO

from resources.errors import SupplierError

HEAD_BYTES = 4096


class UnreadableFileError(SupplierError):
    """A file as a whole cannot be read."""


class Content(Enum):
    """Each value completes the sentence "The file is ..."."""

    TEXT = "text"
    JSON = "JSON"
    XML = "XML"
    WEB_PAGE = "a web page"
    XLSX = "an xlsx workbook"
    XLS = "an xls workbook"
    ODS = "an ods workbook"
    ZIP = "a ZIP archive"
    GZIP = "a gzip archive"
    OTHER = "in a format that is not read"

    @property
    def is_workbook(self) -> bool:
        return self in (Content.XLSX, Content.XLS, Content.ODS)


_SIGNATURES = {
    b"\xd0\xcf\x11\xe0": Content.XLS,
    b"\x1f\x8b": Content.GZIP,
    b"%PDF-": Content.OTHER,
    b"Rar!\x1a": Content.OTHER,
    b"7z\xbc\xaf": Content.OTHER,
    b"{\\rtf": Content.OTHER,
}
_STARTS = {
    Content.WEB_PAGE: re.compile(
        r"\s*(?:<[?!](?!doctype)[^>]*>\s*)*<(?:!doctype\s+html|html|head|body|meta|script|table|div|form|h1|br)[\s>/]",
        re.IGNORECASE,
    ),
    Content.XML: re.compile(r"\s*<(?!GS>)[?!\w]"),
    Content.JSON: re.compile(r"""\s*(?:\[\s*(?:["\[\]{]|[0-9]{14})|\{\s*["}])"""),
}


def identify(name: str, file: IO[bytes]) -> Content:
    """Leaves the file at its start."""
    file.seek(0)
    head = file.read(HEAD_BYTES)
    try:
        return _identify_archive(name, file) if head.startswith((b"PK\x03\x04", b"PK\x05\x06")) else _identify(head)
    finally:
        file.seek(0)


def _identify(head: bytes) -> Content:
    for signature, content in _SIGNATURES.items():
        if head.startswith(signature):
            return content
    is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    start = head.decode("utf-16" if is_wide else "utf-8-sig", "replace").replace("\ufffd", "_")
    return next((content for content, pattern in _STARTS.items() if pattern.match(start)), Content.TEXT)


def _identify_archive(name: str, file: IO[bytes]) -> Content:
    try:
        with zipfile.ZipFile(file) as archive:
            members = {member.lower().replace("\\", "/") for member in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        raise UnreadableFileError(f"{name} is damaged or cut off: its ZIP directory is lost. Get it again.") from None
    if "xl/workbook.xml" in members:
        return Content.XLSX
    if {"mimetype", "content.xml"} <= members:
        return Content.ODS
    return Content.OTHER if "[content_types].xml" in members else Content.ZIP
