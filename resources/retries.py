"""Trying again: how long to wait, and how to find the few items that make a server refuse a whole batch."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")


def compute_backoff(failures: int, first_seconds: float, longest_seconds: float) -> float:
    """The wait after that many failures in a row: none after none, then the first, doubling up to the longest."""
    return min(first_seconds * 2.0 ** min(failures - 1, 32), longest_seconds) if failures > 0 else 0


def ask_in_halves(
    items: Sequence[_Item], ask: Callable[[list[_Item]], _Answer | None]
) -> Iterator[tuple[list[_Item], _Answer | None]]:
    """Each part with its answer, in order. An item that is refused alone has None.

    `ask` returns None for a refusal. It may reorder the batch first, to change how that is halved.
    """
    pending = [list(items)] if items else []
    while pending:
        batch = pending.pop()
        answer = ask(batch)
        if answer is None and len(batch) > 1:
            middle = len(batch) // 2
            pending += [batch[middle:], batch[:middle]]
        else:
            yield batch, answer
