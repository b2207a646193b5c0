"""What a page or a listing shows about whether a sweep has everything."""

from enum import IntEnum
from typing import NamedTuple


class Certainty(IntEnum):
    """From the best to the worst. A sweep is as certain as its worst finding."""

    WHOLE = 0
    """What it lacks is absent: stock becomes 0 at once where the list is complete by contract."""
    UNPROVEN = 1
    """Nothing shows a skip, or rules one out. A row must be absent from two sweeps in a row."""
    DOUBTFUL = 2
    """There are signs of a skip. Absence counts for nothing."""
    SHORT = 3
    """The supplier's own figures show a skip. Absence counts for nothing, and `complete_listing` fails."""


class Finding(NamedTuple):
    certainty: Certainty
    text: str
    """A whole sentence or two, with the remedy if there is one. With `WHOLE` it is only a warning."""
