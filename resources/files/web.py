"""A file over HTTP, with the source's auth, pacing, TLS and proxy."""

import httpx

from resources.errors import SupplierError
from resources.files.transport import CHUNK_BYTES, Entry, Stamp, Transport, Version, Write, can_stamp
from resources.formats.mime import parse_header_date
from resources.http.client import HttpClient


class WebTransport(Transport):
    retries_by_itself = True

    def __init__(self, url: str, http: HttpClient) -> None:
        self._url = url
        self._name = http.describe_download(url)
        self._http = http

    def list_matches(self) -> list[Entry]:
        return [Entry(self._name)]

    def fetch(self, entry: Entry, known: Stamp, write: Write) -> Version | None:
        """A stamp is the headers that make the request conditional."""
        body = self._http.download(self._url, known)
        if body.status == httpx.codes.NOT_MODIFIED and known:
            return None
        if body.status != httpx.codes.OK:  # Such as 202 for an export that is not ready, or 206 for a part.
            raise SupplierError(f"{self._name} answered {body.status}, and not with the whole file. Check `url`.")
        while chunk := body.file.read(CHUNK_BYTES):
            write(chunk)
        modified_at = parse_header_date(body.headers.get("Last-Modified", ""))
        stamp = {}
        if (tag := body.headers.get("ETag", "")) and tag.isascii():
            stamp = {"If-None-Match": tag}
        elif can_stamp(modified_at):
            stamp = {"If-Modified-Since": body.headers["Last-Modified"]}
        return Version(self._name, modified_at, stamp)
