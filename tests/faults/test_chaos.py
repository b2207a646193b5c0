"""Seeded rounds of faults. `make chaos` runs many, and a round's name is enough to run it again."""

from random import Random

import pytest

from ingestion_assets.demo.simulator import serve
from tests.faults.jobs import make_job
from tests.faults.saboteur import IN_PROCESSES, IN_REPLIES, UNDER_THE_DAEMON, Saboteur

pytestmark = pytest.mark.slow

JOBS = ["etm", "codes", "iek", "russvet", "codes", "dkc", "systeme", "rest", "nested", "file", "parts"]
WITH_TOKENS = ("etm", "dkc", "codes")
FAULTS_PER_ROUND = 4
SLICE = [
    ("etm", ["revoke_tokens", "truncated", "restart_postgres", "429"]),
    ("codes", ["cut", "freeze_run", "kill_run", "503"]),
    ("rest", ["slow", "cut_database_connections", "500"]),
    ("nested", ["kill_run", "truncated"]),
    ("parts", ["cut", "kill_run"]),
]


def plan_rounds(faults, seed):
    random, rounds = Random(seed), []
    while faults > 0:
        job = JOBS[len(rounds) % len(JOBS)]
        kinds = [*IN_REPLIES, *IN_PROCESSES * 2, *["revoke_tokens"] * 2 * (job in WITH_TOKENS)]
        chosen = (
            random.sample(UNDER_THE_DAEMON, 2) if len(rounds) % 9 == 8 else random.choices(kinds, k=FAULTS_PER_ROUND)
        )
        rounds.append((job, chosen[:faults]))
        faults -= len(chosen)
    return rounds


def pytest_generate_tests(metafunc):
    faults, seed = metafunc.config.getoption("faults"), metafunc.config.getoption("seed")
    rounds = plan_rounds(faults, seed) if faults else SLICE
    metafunc.parametrize(
        ("seed", "name", "faults"),
        [pytest.param(f"{seed}/{n}", *r, id="-".join([str(n), r[0], *r[1]])) for n, r in enumerate(rounds)],
    )


def test_data_equals_an_undisturbed_run_and_nothing_is_stuck(project, embedded, seed, name, faults):
    calm, victim = (make_job(name, each) for each in (project, embedded))
    saboteur = Saboteur(victim, Random(seed))
    first_hit_day = saboteur.random.randrange(2)  # The first load, or a day with changes.
    with serve(calm.app) as calm_url, serve(saboteur) as victim_url:
        calm.connect(calm_url), victim.connect(victim_url)
        for day in range(12):
            calm.begin_day(day), victim.begin_day(day)
            if day == first_hit_day:
                saboteur.pending = list(faults)
            for step in calm.steps:
                calm.do(step)
                if saboteur.pending:
                    saboteur.run_step(step, by_daemon=faults[0] in UNDER_THE_DAEMON)
                else:
                    victim.do(step)
                # A command that is started again after its sweep has completed makes another, and two misses retire.
                for _ in range(victim.count_passes() - calm.count_passes()):
                    calm.do(step)
                assert victim.read() == calm.read(), f"after {saboteur.struck}"
                assert saboteur.list_leftovers() == []
            if day > 0 and not saboteur.pending:
                break
    assert saboteur.struck == faults
