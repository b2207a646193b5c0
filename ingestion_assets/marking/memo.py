"""A batch's memo: the current state of each of its codes, and digests of its item and of its facts, as one value.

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
    facts_digest: int | None

    @property
    def status(self) -> str | None:
        return self.compared[0] if self.compared else None

    @property
    def owner_inn(self) -> str | None:
        return self.compared[2] if self.compared else None

    @property
    def blocked_by(self) -> str | None:
        return self.compared[6] if self.compared else None


class _Memo(msgspec.Struct, array_like=True):
    """`places` and `digests` are in order of code_id. A place is an index into `states` and `facts_digests`."""

    states: list[Compared | None]
    places: list[int]
    digests: list[bytes | None]
    facts_digests: list[int | None]


def read_codes(connection: Connection, batch_id: int) -> dict[str, Code]:
    """In order of their ids."""
    codes, code_ids, packed, is_new = connection.execute(query("marking/list_batch"), {"batch_id": batch_id}).one()
    memo = packed and msgspec.msgpack.decode(packed, type=_Memo)
    if not memo:
        rows = [] if is_new else connection.execute(query("marking/list_last_states"), {"batch_id": batch_id}).all()
        last: dict[int, Any] = {row[0]: row[1:] for row in rows}
        members = map(Code, code_ids, map(last.get, code_ids), repeat(None), repeat(None))
    else:
        states = [memo.states[place] for place in memo.places]
        members = map(Code, code_ids, states, memo.digests, [memo.facts_digests[place] for place in memo.places])
    return dict(zip(codes.split("\n"), members, strict=True))


def save_memo(connection: Connection, batch_id: int, codes: Sequence[Code]) -> None:
    """Call whenever the batch's codes or their states change, with all of them in order of their ids."""
    pairs: dict[tuple[Compared | None, int | None], int] = {}
    places = [pairs.setdefault((code.compared, code.facts_digest), len(pairs)) for code in codes]
    memo = _Memo([state for state, _ in pairs], places, [code.digest for code in codes], [facts for _, facts in pairs])
    packed = msgspec.msgpack.encode(memo)
    connection.execute(query("marking/save_memo"), {"batch_id": batch_id, "states": packed})
