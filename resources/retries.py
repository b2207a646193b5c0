"""Trying again: how long to wait, and how to find the few items that make a server refuse a whole batch."""

from collections.abc import Callable, Iterator, Sequence, Sized
from enum import Enum, auto
from typing import TypeVar

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")


def compute_backoff(failures: int, first_seconds: float, longest_seconds: float) -> float:
    """The wait after that many failures in a row: none after none, then the first, doubling up to the longest."""
    return min(first_seconds * 2.0 ** min(failures - 1, 32), longest_seconds) if failures > 0 else 0


class BatchOutcome(Enum):
    ANSWERED = auto()
    HALVED = auto()
    """The batch was refused, and its first half is asked about next."""
    REFUSED_ALONE = auto()
    """Its one item is the cause, and is passed over."""

    @classmethod
    def of(cls, batch: Sized, answer: object) -> "BatchOutcome":
        if answer is not None:
            return cls.ANSWERED
        return cls.HALVED if len(batch) > 1 else cls.REFUSED_ALONE

    def choose_next_size(self, size: int) -> int:
        """Batches grow again once they are answered. The caller caps them."""
        return {BatchOutcome.ANSWERED: size * 2, BatchOutcome.HALVED: size // 2, BatchOutcome.REFUSED_ALONE: size}[self]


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
        outcome = BatchOutcome.of(batch, answer)
        if outcome is BatchOutcome.HALVED:
            middle = outcome.choose_next_size(len(batch))
            pending += [batch[middle:], batch[:middle]]
        else:
            yield batch, answer
