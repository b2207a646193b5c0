"""How a kind of problem is declared."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ingestion_assets.operations.problems.model import Ending, Problem
from ingestion_assets.operations.problems.overview import Overview
from resources.config.loaded import Config

Finder = Callable[[Overview], Iterable[Problem]]
EndExplainer = Callable[[Problem, Overview], Ending | None]


@dataclass(frozen=True)
class Check:
    """An asset check. It fails while an error or a warning of its rules names its asset."""

    name: str
    list_assets: Callable[[Config], list[str]]
    guards: str
    """Its description, in words that are right whether it passes or fails."""
    all_clear: str
    figure: str | None = None
    """The metadata key for its problems' figures."""
    combine: Callable[[list[int]], int] = sum
    table: str | None = None
    """The metadata key for its problems' details."""
    subjects: str = "failing"
    """The metadata key for what fails it."""
    shows: Callable[[Problem], bool] = lambda problem: True
    """Where a rule has several checks, whether a problem is one for this one."""


@dataclass(frozen=True)
class ProblemRule:
    kind: str
    label: str
    checks: tuple[Check, ...]
    find: Finder
    recovery: str
    explain_end: EndExplainer | None


def rule(
    kind: str, label: str, check: Check | tuple[Check, ...], recovery: str, explain_end: EndExplainer | None = None
) -> Callable[[Finder], ProblemRule]:
    """Declares a kind of problem by the function that finds it. That gives it a check, alerts, a metric and a status.

    `kind` is one word. It is stored, so it must never change. `label` is its badge on the status page.
    `recovery` says what is true once the problem is gone, and may name the `{subject}`. `explain_end` gives
    another ending where that one would not be true.
    """
    return lambda find: ProblemRule(
        kind, label, check if isinstance(check, tuple) else (check,), find, recovery, explain_end
    )
