"""Cuts a page into chunks that are stored one at a time, so that a page of any length takes the same memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ingestion_assets.sweeps.known.digests import Digester, Numbers
from ingestion_assets.sweeps.known.index import Sightings
from ingestion_assets.sweeps.records import BadRecord, GoodRecord, read_records
from resources.formats.json_cutting import CutRecords, decode_pieces
from resources.sources.connector import Connector, LightRecords

MAX_RECORDS = 1000
_MAX_BYTES = 1536 * 1024
_BYTES_IF_UNKNOWN = _MAX_BYTES // 100

Records = dict[int, GoodRecord | BadRecord]
"""By their places in a chunk, in order."""

ReadAll = Callable[[list[Any]], Iterable[GoodRecord | BadRecord]]


class Chunk:
    """Records as they were sent. Each is read only when it is asked for, and only once."""

    def __init__(self, sent: list[Any], digests: Numbers, read_all: ReadAll) -> None:
        self.digests = digests
        self.known: Sightings | None = None
        """The rows that the run's index has for these digests, once it has been asked."""
        self._sent = sent
        self._read_all = read_all
        self._records: Records = {}

    def __len__(self) -> int:
        return len(self._sent)

    def read(self, but: Numbers | None = None) -> Records:
        """All but the records at these places."""
        is_wanted = np.ones(len(self), bool)
        if but is not None:
            is_wanted[but] = False
        places = is_wanted.nonzero()[0].tolist()
        if places != list(self._records):
            unread = [place for place in places if place not in self._records]
            self._records.update(zip(unread, self._read_all([self._sent[place] for place in unread]), strict=True))
            self._records = {place: self._records[place] for place in places}
        return self._records


class Chunker:
    def __init__(self, connector: Connector) -> None:
        self._connector = connector
        self._digester = Digester(connector)

    def cut(self, records: Iterable[Any], listing: str, *, is_stable: bool = False) -> Iterator[Chunk]:
        """In a list that is not stable, a lot may come twice."""
        may_repeat_lots = self._connector.get_row_rules(listing).adds_up_stock and not is_stable
        read_all = partial(read_records, self._connector, listing=listing, are_lots=may_repeat_lots)
        if isinstance(records, CutRecords) and self._digester.may_digest_as_sent(records):
            for start in range(0, len(records), MAX_RECORDS):
                pieces = records.pieces[start : start + MAX_RECORDS]
                yield Chunk(pieces, self._digester.digest(pieces, listing), lambda some: read_all(decode_pieces(some)))
        else:
            for sent, spellings in _gather(records, self._digester.spell):
                yield Chunk(sent, self._digester.digest(spellings, listing), read_all)


def _gather(records: Iterable[Any], spell: Callable[[Any], bytes]) -> Iterator[tuple[list[Any], list[bytes]]]:
    max_records = len(records) if isinstance(records, LightRecords) else MAX_RECORDS
    sent, spellings, size = [], [], 0
    for record in records:
        sent.append(record)
        spellings.append(spelling := spell(record))
        size += len(spelling) or _BYTES_IF_UNKNOWN
        if size > _MAX_BYTES or len(sent) == max_records:
            yield sent, spellings
            sent, spellings, size = [], [], 0
    if sent:
        yield sent, spellings
