"""A batch's memo: the current state of each of its codes, as one value.

So a check reads a few pages however long the history is, and a change rewrites nothing but the memo.
"""

from collections.abc import Sequence

import msgspec
from sqlalchemy import Connection

from resources.database.queries import query
from resources.registry.answers import Compared

_DECODER = msgspec.msgpack.Decoder(list[Compared])


class Code(msgspec.Struct, frozen=True, gc=False):
    code_id: int
    status: str | None
    compared: Compared | None


def read_codes(connection: Connection, batch_id: int) -> tuple[dict[str, Code], bool]:
    """The batch's codes in order of their ids, and whether it has a memo."""
    codes, code_ids, memo = connection.execute(query("marking/list_batch"), {"batch_id": batch_id}).one()
    if memo is None:
        rows = connection.execute(query("marking/list_last_states"), {"batch_id": batch_id})
        last = {row[0]: row[1:] for row in rows}
        states: Sequence[Compared | None] = [last.get(code_id) for code_id in code_ids]
    else:
        states = _DECODER.decode(memo)
    members = zip(codes.split("\n"), code_ids, states, strict=True)
    return {cis: Code(code_id, state and state[0], state) for cis, code_id, state in members}, memo is not None


def save_memo(connection: Connection, batch_id: int, states: Sequence[Compared]) -> None:
    """Call whenever the batch's codes or their states change, with a state for each in order of their ids."""
    connection.execute(query("marking/save_memo"), {"batch_id": batch_id, "states": msgspec.msgpack.encode(states)})
