"""A sweep has every record that stood throughout, or says that it may not. Nothing that is listed retires or goes to 0.

Each case makes an API from its seed and sweeps it a few times. `make paging` runs more of them.
"""

import threading
from collections import Counter
from contextlib import contextmanager
from random import Random

import pytest
from sqlalchemy import Connection, event

from ingestion_assets.sweeps.loop import RunOptions, run_sweep
from resources.errors import IngestError
from tests.faults.generated_api import LOSSES, Design, GeneratedApi

pytestmark = pytest.mark.slow

SWEEPS_PER_CASE = 3
RUNS_PER_SWEEP = 7
CASES_PER_TEST = 100
QUICK_CASES = 60

STORED = {
    "catalog": "SELECT sku, CASE WHEN is_active THEN CAST(name AS int) ELSE 0 END FROM products WHERE source = :source",
    "commerce": "SELECT sku, CAST(quantity AS int) FROM stock WHERE source = :source",
}


class Killed(BaseException):
    """Nothing catches it, and the connection to PostgreSQL is dropped in mid-transaction."""


@contextmanager
def killing(engine, statements):
    """Kills the run when it has made that many statements."""
    left = iter(range(statements, -1, -1))

    def count(connection, cursor, statement, *rest):
        if threading.current_thread() is threading.main_thread() and "unlock" not in statement and next(left, 1) == 0:
            raise Killed

    event.listen(engine, "before_cursor_execute", count)
    try:
        yield
    finally:
        event.remove(engine, "before_cursor_execute", count)


def wait_for_threads(but):
    """A page that was asked for ahead must not reach the API during the next run."""
    while late := set(threading.enumerate()) - but:
        for thread in filter(threading.Thread.is_alive, late):
            thread.join()


class Case:
    def __init__(self, project, seed, outcomes):
        self.project = project
        self.outcomes = outcomes
        self.random = random = Random(seed)
        self.kind = random.choice(["catalog", "commerce", "commerce"])
        self.design = Design.draw(random)
        self.api = GeneratedApi(self.design, random)
        self.story = [f"Case {seed}: {self.kind}, {self.design}"]
        self.source = self._declare(f"case{seed}")
        self.stored = {}
        self.unseen_misses = Counter()
        """By SKU, the sweeps in a row that missed it with no figure to show that."""
        self.excused = set()
        """Versions that a sweep missed, and said so. One of changes need not ask for them again."""
        self.calm_absences = Counter()

    def _declare(self, name):
        mapping = {
            "catalog": {"fields": {"sku": "art", "name": "value"}},
            "commerce": {"fields": {"sku": "art", "quantity": "value"}, "absent_stock": "zero"},
        }
        self.project.supplier.answer = self.api.answer
        self.project.supplier.requests.clear()
        self.project.sources.clear()
        self.project.declare_exactly(
            name,
            connector="rest",
            base_url=self.project.supplier.url,
            concurrency=self.design.concurrency,
            **{self.kind: self.api.declare() | mapping[self.kind]},
        )
        return self.project.config.get_source(name)

    def play(self):
        random, api = self.random, self.api
        is_always_calm = random.random() < 0.15
        for number in range(SWEEPS_PER_CASE):
            is_calm = is_always_calm or random.random() < (0.2 if number else 0.8)
            is_full = is_always_calm or random.random() < 0.5
            troubles, before = api.begin(is_calm=is_calm), api.listed
            kill_after = None if is_calm or random.random() < 0.7 else random.randrange(120)
            self.story.append(f"{before}, {troubles}, kill after {kill_after}")
            sweep = self._sweep(is_full, kill_after)
            if not self._judge(sweep, before, is_calm=is_calm):
                return
            api.move_on()

    def _sweep(self, is_full, kill_after):
        """Runs it until it is complete. None if it fails for good."""
        project, partition = self.project, self.source.list_partitions(self.kind, None)[0]
        options = RunOptions(holder="test", full=is_full)
        threads = set(threading.enumerate())
        for run in range(RUNS_PER_SWEEP):
            try:
                if run or kill_after is None:
                    return run_sweep(self.source, partition, project.engine, project.cursors, options)
                with killing(project.engine, kill_after):
                    return run_sweep(self.source, partition, project.engine, project.cursors, options)
            except (IngestError, Killed) as error:
                self.outcomes["runs that were killed" if isinstance(error, Killed) else "runs that failed"] += 1
                self.story.append(f"  {error!r}")
                self.api.weather.struck.add("stop")
            finally:
                wait_for_threads(but=threads)
        return None

    def _judge(self, sweep, before, *, is_calm):
        """Returns whether the case can go on."""
        design, weather = self.design, self.api.weather
        earlier, self.stored = self.stored, dict(self.project.sql(STORED[self.kind], source=self.source.name))
        stood = {sku: version for sku, version in self.api.listed.items() if sku in before}
        missed = {sku for sku, version in stood.items() if self.stored.get(sku) != version}
        closed = {sku for sku in stood if earlier.get(sku) and not self.stored.get(sku)}
        if sweep is None:
            self.outcomes["sweeps that failed for good"] += 1
            assert not closed, "a sweep that failed closed rows"
            assert weather.struck & set(LOSSES), "it never completes, though nothing is wrong any more"
            return False
        self.story.append(f"  {self.stored}, full {sweep.is_full}, short {sweep.shortfall}, caveat {sweep.caveat}")
        self.outcomes["short" if sweep.shortfall else "with a caveat" if sweep.caveat else "whole"] += 1
        if not sweep.is_full:
            missed = {sku for sku in missed if stood[sku] not in self.excused}
        has_lost = bool(weather.struck & {*LOSSES, "repeat"})
        if has_lost and weather.false_totals_met and missed and not sweep.shortfall:
            self.outcomes["not judged, as a false total was met"] += 1
            return False

        assert not missed or sweep.shortfall or sweep.caveat, f"{missed} were missed in silence"
        assert not missed or has_lost or sweep.shortfall, f"{missed} would have been served"
        has_steady_total = design.total in ("honest", "with pages") and not weather.struck & {"deletion", "insertion"}
        may_have_lost_parent = design.is_nested and "404" in weather.struck  # Then no total of its list was given.
        if has_steady_total and design.way != "revision" and not may_have_lost_parent:
            assert not missed or sweep.shortfall, f"{missed} were missed against an honest total"
        self.outcomes["sweeps that missed records and said so"] += bool(missed)

        for sku in stood:
            if sku not in missed and self.stored.get(sku) != earlier.get(sku):
                self.unseen_misses[sku] = 0
            elif sweep.is_full and not sweep.shortfall and has_lost:
                self.unseen_misses[sku] += 1
        assert all(self.unseen_misses[sku] >= 2 for sku in closed), f"{closed} were closed, but are listed"
        self.outcomes["rows closed, as two sweeps missed them unseen"] += len(closed)
        self.excused = set() if sweep.shortfall else self.excused | {stood[sku] for sku in missed}
        if is_calm:
            self._judge_calm(sweep, missed, earlier)
        return True

    def _judge_calm(self, sweep, missed, earlier):
        """Doubt is no way out: a calm API is swept whole, and what has gone from it is closed."""
        design = self.design
        assert not missed
        assert not self.api.weather.struck, "a run failed"
        if design.total == "too high" or self.api.weather.has_ended_like_a_limit:
            return
        assert not sweep.shortfall, "a false alarm"
        is_proven = design.total in ("honest", "with pages") and (design.past_end != 500 or design.declares_end)
        assert not (is_proven and sweep.is_full and sweep.caveat), "a needless caveat"
        for sku in earlier.keys() - self.api.listed.keys() if sweep.is_full else ():
            self.calm_absences[sku] += 1
            if self.calm_absences[sku] >= (1 if is_proven and self.kind == "commerce" else 2):
                assert not self.stored.get(sku), f"{sku} has gone, but is still open"
                self.outcomes["rows rightly closed"] += bool(earlier.get(sku))


@pytest.fixture(autouse=True)
def _keep_sessions(project, monkeypatch):
    """Starting a session and planning its statements would take most of the time. A kill still ends its session."""
    invalidate = Connection.invalidate
    monkeypatch.setattr(Connection, "invalidate", lambda self, error=None: error and invalidate(self, error))
    event.listen(project.engine, "connect", lambda session, _: setattr(session, "prepare_threshold", 0))
    project.engine.dispose()


def pytest_generate_tests(metafunc):
    option = metafunc.config.getoption
    first = (option("--seed") - 1) * 1_000_000
    seeds = range(first, first + (option("--cases") or QUICK_CASES))
    slices = [seeds[start : start + CASES_PER_TEST] for start in range(0, len(seeds), CASES_PER_TEST)]
    metafunc.parametrize("seeds", slices, ids=[f"{part[0]}-{part[-1]}" for part in slices])


def test_sweep_has_everything_or_says_that_it_may_not(project, seeds):
    outcomes, failures = Counter(), []
    for seed in seeds:
        case = Case(project, seed, outcomes)
        try:
            case.play()
        except AssertionError as error:
            failures.append("\n".join([*case.story, str(error).splitlines()[0]]))
    print(f"{len(seeds)} cases: {dict(outcomes)}")
    if failures:
        pytest.fail("\n\n".join([f"{len(failures)} cases failed.", *failures]), pytrace=False)
    assert outcomes["rows rightly closed"]
    assert outcomes["sweeps that missed records and said so"]
