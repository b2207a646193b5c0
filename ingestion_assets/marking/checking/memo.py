"""A batch's memo: the current state of each of its codes, and the digest of the item that gave it, as one value.

So a check reads a few pages however long the history is, and a change rewrites nothing but the memo.
"""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import msgspec
from sqlalchemy import Connection

from resources.database.queries import query
from resources.registry.answers import Compared


class Code(msgspec.Struct, frozen=True, gc=False):
    code_id: int
    compared: Compared | None
    digest: bytes | None

    @property
    def status(self) -> str | None:
        return self.compared[0] if self.compared else None


class _Memo(msgspec.Struct, array_like=True):
    """`places` and `digests` are in order of code_id. A place is an index into `states`, which has no repeats."""

    states: list[Compared | None]
    places: list[int]
    digests: list[bytes | None]


def read_codes(connection: Connection, batch_id: int) -> dict[str, Code]:
    """In order of their ids."""
    codes, code_ids, packed = connection.execute(query("marking/list_batch"), {"batch_id": batch_id}).one()
    if packed is None:
        rows = connection.execute(query("marking/list_last_states"), {"batch_id": batch_id}).all()
        last: dict[int, Any] = {row[0]: row[1:] for row in rows}
        members = map(Code, code_ids, map(last.get, code_ids), repeat(None))
    else:
        memo = msgspec.msgpack.decode(packed, type=_Memo)
        members = map(Code, code_ids, [memo.states[place] for place in memo.places], memo.digests)
    return dict(zip(codes.split("\n"), members, strict=True))


def save_memo(connection: Connection, batch_id: int, codes: Sequence[Code]) -> None:
    """Call whenever the batch's codes or their states change, with all of them in order of their ids."""
    states: dict[Compared | None, int] = {}
    places = [states.setdefault(code.compared, len(states)) for code in codes]
    packed = msgspec.msgpack.encode(_Memo(list(states), places, [code.digest for code in codes]))
    connection.execute(query("marking/save_memo"), {"batch_id": batch_id, "states": packed})
