"""Reads a reply as JSON with an array of records, which is what the named connectors and plug-ins ask for."""

from resources.errors import BadReplyError
from resources.formats.documents import read_document
from resources.formats.expressions import Expression, pick
from resources.http.dialect import Dialect, find_complaint
from resources.http.reply import Body, Reply


class StatusInBodyError(Exception):
    """An HTTP 200 holds another status, which is the true one."""

    def __init__(self, status: int) -> None:
        self.status = status


def read_json_reply(
    body: Body,
    *,
    dialect: Dialect,
    records: Expression | None = None,
    or_bare: bool = False,
    or_missing: bool = False,
    may_stream: bool = True,
) -> Reply:
    document = read_document(body.file, body.size, records.keys if records and may_stream else None)
    if (status := dialect.read_status(document.value)) != 200:
        raise StatusInBodyError(status)
    if records is None:
        return body.as_reply(document.value, None)
    is_bare = or_bare and isinstance(document.value, list)
    found = document.take_list(document.value if is_bare else pick(document.value, records.text))
    complaint = find_complaint(document.value)
    if complaint and not (found and found.count):
        raise BadReplyError("reports an error in place of records.")
    if found is None and not or_missing:
        raise BadReplyError(f"has no array at `{records.text}`.")
    return body.as_reply(document.value, found, complaint)
