"""Attachments in an IMAP folder. It is opened read-only, and only the attachment that is wanted is downloaded."""

import email
import logging
import ssl
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import islice
from typing import Any, NamedTuple

from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError, LoginError

from resources.errors import SignInError, SupplierError, SupplierUnavailableError
from resources.files.servers import Access, is_busy
from resources.files.transport import Entry, Location, Stamp, Transport, Version, Write, fits_any
from resources.formats.mime import Headers, fold
from resources.redaction import shorten
from resources.text import format_count, format_first_few, format_time

MAX_MESSAGES_SEARCHED = 10_000
MAX_MESSAGES_LISTED = 500
MAX_ATTACHMENT_BYTES = 256 * 1024**2

_BATCH_MESSAGES = 100
_BATCH_DATES = 1000
_FIELDS = "BODY.PEEK[HEADER.FIELDS (FROM SUBJECT DATE AUTHENTICATION-RESULTS)]"
_LISTS = [f"*.{suffix}" for suffix in ("xls*", "ods", "csv", "tsv", "txt", "xml", "yml", "json", "zip", "gz")]
_FORGED = "failed DMARC"

_log = logging.getLogger(__name__)
logging.getLogger("imapclient").setLevel(logging.WARNING)  # Below that, it logs all that it sends.


class _Attachment(NamedTuple):
    uid: int
    section: str
    name: str
    headers: bytes
    encoded_size: int
    sent_at: datetime


class MailTransport(Transport):
    """A message is to its attachments what a folder is to its files."""

    def __init__(
        self,
        location: Location,
        access: Access,
        tls: ssl.SSLContext,
        *,
        senders: Sequence[str],
        subject: str | None,
        attachment: str | None,
    ) -> None:
        self._location = location
        self._access = access
        self._tls = tls
        self._senders = senders
        self._subject = f"*{_make_pattern(subject or '')}*"
        self._patterns = [_make_pattern(attachment)] if attachment else _LISTS
        self._attachments: dict[Entry, _Attachment] = {}
        self._passed_over = Counter[str]()

    @contextmanager
    def connect(self) -> Iterator[None]:
        place, seconds = self._location, self._access.timeout_seconds
        try:
            with IMAPClient(
                place.host, place.port, ssl=place.scheme == "imaps", ssl_context=self._tls, timeout=seconds
            ) as self._imap:
                self._imap.normalise_times = False
                self._sign_in()
                self._validity = self._imap.select_folder(self._find_folder(), readonly=True)[b"UIDVALIDITY"]
                yield
        except (IMAPClientError, OSError) as error:
            raise SupplierUnavailableError(
                f"{place.describe()} failed: {type(error).__name__} ({shorten(str(error))}). "
                "Check the address, the network and, for a private authority, ca_file."
            ) from None

    def list_matches(self) -> list[Entry]:
        messages = list(islice(self._find_messages(), MAX_MESSAGES_LISTED))
        if forged := self._passed_over[_FORGED]:
            _log.warning(f"Not taken, as the receiving server says they {_FORGED}: {format_count(forged, 'message')}.")
        if not messages:
            reasons = format_first_few([f"{reason}: {count:,}" for reason, count in self._passed_over.items()])
            raise SupplierError(
                f"No message in {self._location.describe()} matches. "
                f"{f'Passed over: {reasons}' if reasons else f'None is from {self._senders[0]}'}. Check `mail`."
            )
        return [entry for message in reversed(messages) for entry in message]

    def find_newest(self) -> Entry | None:
        """It reads no further back than the newest message that matches."""
        return next((message[-1] for message in self._find_messages()), None)

    def list_beside(self, entry: Entry, patterns: Sequence[str]) -> list[Entry]:
        uid = self._attachments[entry].uid
        return [
            each for each, found in self._attachments.items() if found.uid == uid and fits_any(found.name, patterns)
        ]

    def fetch(self, entry: Entry, known: Stamp, write: Write) -> Version | None:
        """A message never changes, so its place is its stamp."""
        stamp, attachment = {"entry": entry.path}, self._attachments[entry]
        if stamp == known:
            return None
        name = self._location.describe(f"{self._location.path}/{attachment.name}")
        if attachment.encoded_size > MAX_ATTACHMENT_BYTES:
            raise SupplierError(f"{name} is over the limit of {MAX_ATTACHMENT_BYTES >> 20} MiB. Ask for it packed.")
        reply = self._imap.fetch([attachment.uid], [f"BODY.PEEK[{attachment.section}]"]).get(attachment.uid, {})
        if (body := reply.get(f"BODY[{attachment.section}]".encode())) is None:
            raise SupplierUnavailableError(f"{name} was moved or deleted while it was read.")
        part = email.message_from_bytes(attachment.headers)
        part.set_payload(body.decode("ascii", "surrogateescape"))
        content = part.get_payload(decode=True)
        if not isinstance(content, bytes) or any("Base64" in type(defect).__name__ for defect in part.defects):
            raise SupplierError(f"{name} of {format_time(attachment.sent_at)} is damaged. Ask for it again.")
        write(content)
        return Version(name, attachment.sent_at, stamp)

    def _sign_in(self) -> None:
        host, login, password = self._location.host, self._access.login, self._access.password
        if not (login and password):
            raise SignInError(f"{host} needs a `login` and a `password`. Give them in `credentials`.")
        if self._location.scheme == "imap":
            if not self._imap.has_capability("STARTTLS"):
                raise SupplierError(f"{host} does not offer STARTTLS, so no password was sent. Use imaps://.")
            self._imap.starttls(self._tls)
        is_plain_text = (login + password).isascii() and (login + password).isprintable()
        try:
            (self._imap.login if is_plain_text else self._imap.plain_login)(login, password)
        except LoginError as error:
            if isinstance(error.__context__, IMAPClientAbortError) or is_busy(str(error)):
                raise
            raise SignInError(
                f"Signing in to {host} failed: {shorten(str(error))}. "
                "Check the credential. Many providers want an app password, and IMAP switched on."
            ) from None

    def _find_folder(self) -> str:
        """`url` parts the levels with slashes, whatever the server uses."""
        names = {
            name.replace((delimiter or b"/").decode(), "/"): name for _, delimiter, name in self._imap.list_folders()
        }
        wanted = self._location.path[1:]
        for path, name in sorted(names.items(), key=lambda pair: wanted not in pair):
            if fold(wanted) in (fold(path), fold(name)):
                return str(name)
        raise SupplierError(
            f"{self._location.describe()} is no folder. Choose from: {shorten(', '.join(sorted(names)), 600)}."
        )

    def _search(self) -> list[int]:
        """Messages that may be the senders'. The server only narrows the choice: it also matches display names."""
        try:
            uids = {uid for sender in self._senders for uid in self._imap.search(["FROM", sender.removeprefix("@")])}
        except IMAPClientAbortError:
            raise
        except IMAPClientError:
            uids = set()
        # Mail.ru refuses to search by sender, and some other servers find nothing.
        return sorted(uids or self._imap.search("ALL"))[-MAX_MESSAGES_SEARCHED:]

    def _find_messages(self) -> Iterator[list[Entry]]:
        """The matching attachments of each message that has any, from the newest message."""
        self._passed_over.clear()
        arrived: dict[int, datetime] = {}
        for batch in _cut(self._search(), _BATCH_DATES):
            for uid, reply in self._imap.fetch(batch, ["INTERNALDATE", "FLAGS"]).items():
                if b"\\Deleted" not in reply[b"FLAGS"]:
                    arrived[uid] = reply[b"INTERNALDATE"]
        # An old message that is moved into the folder gets the highest UID.
        for batch in _cut(sorted(arrived, key=lambda uid: (arrived[uid], uid), reverse=True), _BATCH_MESSAGES):
            sent = {}
            for uid, reply in self._imap.fetch(batch, [_FIELDS]).items():
                headers = Headers(next(value or b"" for key, value in reply.items() if key.startswith(b"BODY[")))
                if self._accept(headers):
                    # A date in the future must not make a message the newest for ever.
                    sent[uid] = min(headers.sent_at or arrived[uid], arrived[uid])
            attachments = self._list_attachments(sent)
            for uid in sorted(sent, key=lambda uid: (sent[uid], uid), reverse=True):
                if entries := self._choose(attachments[uid]):
                    yield entries

    def _accept(self, headers: Headers) -> bool:
        sender = headers.sender or ""
        if not any(sender.endswith(each) if each.startswith("@") else sender == each for each in self._senders):
            return False
        if not fnmatchcase(fold(headers.subject), self._subject):
            self._passed_over["another subject"] += 1
        elif headers.has_failed_dmarc:
            self._passed_over[_FORGED] += 1
        else:
            return True
        return False

    def _list_attachments(self, sent: dict[int, datetime]) -> dict[int, list[_Attachment]]:
        """Names are read from the parts' own headers, as servers differ in what they make of them."""
        sizes: dict[int, dict[str, int]] = {}
        by_sections = defaultdict(list)
        for uid, reply in self._imap.fetch(list(sent), ["BODYSTRUCTURE"]).items():
            sizes[uid] = dict(_list_parts(reply[b"BODYSTRUCTURE"], ""))
            by_sections[tuple(sizes[uid])].append(uid)
        attachments = defaultdict(list)
        for sections, uids in by_sections.items():
            places = {section: f"{section}.MIME" if section else "HEADER" for section in sections}
            for uid, reply in self._imap.fetch(uids, ["UID", *(f"BODY.PEEK[{p}]" for p in places.values())]).items():
                for section, place in places.items():
                    headers = reply.get(f"BODY[{place}]".encode()) or b""
                    if name := Headers(headers).file_name:
                        found = _Attachment(uid, section or "1", name, headers, sizes[uid][section], sent[uid])
                        attachments[uid].append(found)
        return attachments

    def _choose(self, attachments: list[_Attachment]) -> list[Entry]:
        entries, names = {}, Counter(each.name for each in attachments)
        for each in attachments:
            name = f"{each.section} {each.name}" if names[each.name] > 1 else each.name
            entries[Entry(f"{self._validity}.{each.uid:010}/{name}", modified_at=each.sent_at)] = each
        self._attachments |= entries
        chosen = [entry for entry, each in entries.items() if fits_any(fold(each.name), self._patterns)]
        if not chosen:
            listed = shorten(", ".join(names))
            self._passed_over[f"only {listed} attached" if listed else "no attachment"] += 1
        return chosen


def _list_parts(structure: Any, section: str) -> Iterator[tuple[str, int]]:
    """The section and the size of each. A message that is attached whole is someone else's, and is left out."""
    if structure.is_multipart:
        for number, part in enumerate(structure[0], 1):
            yield from _list_parts(part, f"{section}.{number}".lstrip("."))
    elif structure[0].lower() != b"message":
        yield section, structure[6]


def _make_pattern(text: str) -> str:
    """Brackets are common in subjects and names, so only `*` and `?` are special."""
    return fold(text).replace("[", "[[]")


def _cut(uids: list[int], size: int) -> Iterator[list[int]]:
    return (uids[start : start + size] for start in range(0, len(uids), size))
